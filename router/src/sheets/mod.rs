//! A sale's items from a spreadsheet. Every fault in it is reported at once, by row and column.

mod numbers;
mod sheet;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use ledger::input::{
    Invalid, MAX_ID_BYTES, MAX_ITEMS, MAX_NAME_BYTES, MAX_STOCK, check_description, check_link, check_text,
};
use ledger::{Amount, Currency};
use numbers::Spelling;
use serde_json::{Map, Value, json};
pub use sheet::text_of;
use sheet::{Cell, Row, Sheet};

const FIELDS: [&str; 8] = ["sku", "name", "price", "list_price", "stock", "per_buyer", "description", "image_url"];
const NUMBERS: [&str; 4] = ["price", "list_price", "stock", "per_buyer"];
/// What a last row of sums begins with.
const TOTALS: [&str; 8] = ["total", "totals", "grand_total", "sum", "summe", "gesamt", "合计", "总计"];
pub const MAX_FILE_BYTES: usize = 32 << 20;
const FAULTS_SHOWN: usize = 200;

/// A for the first.
fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}

/// The fields with their columns, from the left. Other columns are the shop's own, unless they look like a slip.
fn columns_of(titles: &Row, currency: Option<Currency>, notes: &mut Vec<String>) -> Result<Vec<(&'static str, usize)>> {
    let (mut columns, mut others) = (Vec::new(), Vec::new());
    for (at, cell) in titles {
        match FIELDS.into_iter().find(|field| field.replace('_', "") == cell.title().replace('_', "")) {
            Some(field) if columns.iter().any(|(known, _)| *known == field) => {
                bail!("two columns are titled `{field}`")
            }
            Some(field) => columns.push((field, *at)),
            None => others.push((letters(*at), cell)),
        }
    }
    for field in FIELDS.into_iter().filter(|field| columns.iter().all(|(known, _)| known != field)) {
        let is_slip = |cell: &Cell| strsim::damerau_levenshtein(field, &cell.title()) <= 1 + field.len() / 8;
        if let Some((at, cell)) = others.iter().find(|(_, cell)| is_slip(cell)) {
            bail!("column {at} is titled {:?}. If it is `{field}`, spell it so, and else rename it", cell.text());
        }
        ensure!(field != "stock" && (field != "price" || currency.is_none()), "no column is titled `{field}`");
    }
    let note = |(at, cell): (String, &Cell)| {
        format!("Column {at}, {:?}, is no field of an item, and is left out.", cell.text())
    };
    notes.extend(others.into_iter().map(note));
    Ok(columns)
}

fn text(cell: &Cell, check: fn(&str) -> Result<(), Invalid>) -> Result<Value, String> {
    match cell {
        Cell::Other(what) => Err((*what).into()),
        _ => check(cell.text()).map(|()| cell.text().into()).map_err(|invalid| invalid.problem),
    }
}

fn sku(cell: &Cell) -> Result<Value, String> {
    let is_rounded = match cell {
        Cell::Number(digits) => digits.trim_start_matches('0').len() > 15,
        _ => cell.is_scientific(),
    };
    match is_rounded {
        true => Err(format!(
            "is {}, a long number that has been rounded. Format the column as text, and enter it again",
            cell.text()
        )),
        false => text(cell, |sku| check_text("", sku, MAX_ID_BYTES)),
    }
}

struct Reading {
    currency: Option<Currency>,
    spelling: Spelling,
}

impl Reading {
    fn count(&self, cell: &Cell, least: u64) -> Result<Value, String> {
        let digits = self.spelling.read(cell, false)?;
        let count = digits.parse().ok().filter(|count| (least..=MAX_STOCK).contains(count));
        count
            .map(Value::from)
            .ok_or_else(|| format!("must be a whole number from {least} to {MAX_STOCK}, not {digits}"))
    }

    fn money(&self, cell: &Cell) -> Result<Value, String> {
        let (currency, digits) =
            (self.currency.ok_or("needs a `currency` on the sale")?, self.spelling.read(cell, true)?);
        let amount = digits.parse::<Amount>().map_err(|why| format!("is {digits}, and {why}"))?;
        match currency.can_express(amount) {
            true => Ok(currency.show(amount).to_string().into()),
            false => Err(format!("is {digits}, and {} has {} decimals", currency.code(), currency.decimals())),
        }
    }

    fn value(&self, field: &str, cell: Option<&Cell>) -> Result<Value, String> {
        match (field, cell) {
            ("sku" | "stock", None) => Err("is empty".into()),
            ("price", None) if self.currency.is_some() => Err("is empty".into()),
            (_, None) => Ok(Value::Null),
            ("sku", Some(cell)) => sku(cell),
            ("name", Some(cell)) => text(cell, |name| check_text("", name, MAX_NAME_BYTES)),
            ("description", Some(cell)) => text(cell, |text| check_description("", text)),
            ("image_url", Some(cell)) => text(cell, |url| check_link("", url, &["https://"])),
            ("stock", Some(cell)) => self.count(cell, 0),
            ("per_buyer", Some(cell)) if cell.title() == "unlimited" => Ok(json!("unlimited")),
            ("per_buyer", Some(cell)) => self.count(cell, 1),
            (_, Some(cell)) => self.money(cell),
        }
    }
}

/// Gives the `items` of a sale's JSON, and notes on what was left out.
pub fn read(file: &[u8], currency: Option<Currency>) -> Result<(Value, Vec<String>)> {
    let mut notes = Vec::new();
    let Sheet { titles, mut rows, is_comma_separated } = Sheet::read(file)?;
    let columns = columns_of(&titles, currency, &mut notes)?;
    let is_sums =
        |row: &Row| row.values().next().is_some_and(|cell| TOTALS.contains(&cell.title().trim_end_matches(':')));
    if let Some(last) = rows.last_entry().filter(|last| is_sums(last.get())) {
        notes.push(format!("Row {} has sums, and is left out.", last.remove_entry().0));
    }
    ensure!((1..=MAX_ITEMS).contains(&rows.len()), "it has {} items, and a sale has 1 to {MAX_ITEMS}", rows.len());
    let numbers = rows
        .values()
        .flat_map(|row| columns.iter().filter(|(field, _)| NUMBERS.contains(field)).filter_map(|(_, at)| row.get(at)));
    let reading = Reading { currency, spelling: Spelling::of(numbers, is_comma_separated, currency) };

    let (mut items, mut faults, mut first_rows) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (number, row) in &rows {
        let mut item = Map::new();
        for &(field, at) in &columns {
            let once = |value: Value| match *first_rows.entry(value.to_string()).or_insert(number) {
                first if first == number => Ok(value),
                first => Err(format!("is {value}, as in row {first}")),
            };
            let value = reading.value(field, row.get(&at));
            match if field == "sku" { value.and_then(once) } else { value } {
                Ok(value) => _ = item.insert(field.into(), value),
                Err(why) => faults.push(format!("row {number}, column {} ({field}) {why}", letters(at))),
            }
        }
        // In a CSV file, that is how a separator in a name or a number shows.
        let stray = row.keys().find(|at| titles.last_key_value().is_some_and(|(last, _)| *at > last));
        faults.extend(stray.map(|at| format!("row {number}, column {} has no title above it", letters(*at))));
        items.push(item);
    }
    let count = faults.len();
    faults.truncate(FAULTS_SHOWN);
    faults.extend((count > FAULTS_SHOWN).then(|| format!("and {} more", count - FAULTS_SHOWN)));
    ensure!(count == 0, "nothing was applied, because\n  {}", faults.join("\n  "));
    Ok((items.into(), notes))
}
