//! A CSV or xlsx file as rows of cells, from its column titles on.

use std::collections::BTreeMap;
use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the column titles may be.
const TITLE_ROWS: usize = 50;
/// A small file can unpack into any number.
const MAX_CELLS: usize = 2_000_000;

pub fn text_of(bytes: &[u8]) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_malformed, "it is not UTF-8. Save it again with that encoding");
    Ok(text.into())
}

fn count_cells(seen: &mut usize, more: usize) -> Result<()> {
    *seen += more;
    ensure!(*seen <= MAX_CELLS, "it has over {MAX_CELLS} cells. Keep the items in a file of their own");
    Ok(())
}

#[derive(Clone)]
pub enum Cell {
    Text(String),
    /// In digits with a point, whatever the sheet's language.
    Number(String),
    /// What it is instead, as a sentence's end.
    Other(&'static str),
}

/// Its cells that are not empty, by column from 0.
pub type Row = BTreeMap<usize, Cell>;

pub struct Sheet {
    pub titles: Row,
    /// Those that are not empty, by their number as a spreadsheet shows it.
    pub rows: BTreeMap<usize, Row>,
    /// Then its decimals have points, since a spreadsheet with decimal commas separates by semicolons.
    pub is_comma_separated: bool,
}

impl Cell {
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Number(text) => text,
            Self::Other(_) => "",
        }
    }

    /// As Excel saves a number that is too long for its column.
    pub fn is_scientific(&self) -> bool {
        self.text().contains("E+") && self.text().replace(',', ".").parse::<f64>().is_ok()
    }

    /// As a field's name is spelled.
    pub fn title(&self) -> String {
        self.text()
            .to_lowercase()
            .split([' ', '-', '_', '\n', '\u{a0}'])
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("_")
    }

    fn of_text(text: &str) -> Option<Self> {
        // This is how a CSV file keeps Excel from dropping leading zeros.
        let text = text.trim().strip_prefix("=\"").and_then(|text| text.strip_suffix('"')).unwrap_or(text).trim();
        (!text.is_empty()).then(|| Self::Text(text.into()))
    }

    /// As Excel shows it: to 15 digits, and with the leading zeros of a format such as `00000`.
    fn of_number(number: f64, format: Option<&str>) -> Self {
        let number: f64 = format!("{number:.14e}").parse().unwrap_or(number);
        let width = format.filter(|format| format.bytes().all(|digit| digit == b'0')).map_or(0, str::len);
        Self::Number(format!("{number:0width$}"))
    }
}

impl Sheet {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        ensure!(
            !bytes.starts_with(b"\xD0\xCF\x11\xE0"),
            "it is an old .xls file, or has a password. Save it as .xlsx without one"
        );
        let mut sheets = if bytes.starts_with(b"PK\x03\x04") {
            xlsx(bytes).context("it can't be read as xlsx")?
        } else {
            csv(&text_of(bytes)?)?
        };
        match &sheets[..] {
            [] => bail!("none of its first {TITLE_ROWS} rows has column titles with `sku` among them"),
            [(one, _), (other, _), ..] => {
                bail!("its sheets {one:?} and {other:?} both have items. Hide or delete all but one")
            }
            [_] => Ok(sheets.remove(0).1),
        }
    }

    fn from_titles_on(mut rows: BTreeMap<usize, Row>, is_comma_separated: bool) -> Option<Self> {
        rows.retain(|_, row| !row.is_empty());
        let is_titles = |row: &Row| row.len() > 1 && row.values().any(|cell| cell.title() == "sku");
        let first = *rows.iter().take(TITLE_ROWS).find(|(_, row)| is_titles(row))?.0;
        let mut rows = rows.split_off(&first);
        Some(Self { titles: rows.remove(&first)?, rows, is_comma_separated })
    }
}

/// The separator is the one by which there are column titles.
fn csv(text: &str) -> Result<Vec<(String, Sheet)>> {
    for separator in SEPARATORS {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(text.as_bytes());
        let (mut rows, mut number, mut end, mut seen) = (BTreeMap::new(), 0, 0, 0);
        let mut records = reader.into_records();
        while let Some(record) = records.next().transpose()? {
            count_cells(&mut seen, record.len())?;
            // The reader passes over empty lines, which a spreadsheet counts.
            let before = text[end..].trim_start_matches(['\r', '\n']);
            let start = text[..end].trim_end_matches(['\r', '\n']).len();
            let gap = text[start..text.len() - before.len()].replace("\r\n", "\n").len();
            (number, end) = (number + gap + usize::from(number == 0), records.reader().position().byte() as usize);
            rows.insert(
                number,
                record.iter().enumerate().filter_map(|(at, cell)| Some((at, Cell::of_text(cell)?))).collect(),
            );
        }
        if let Some(sheet) = Sheet::from_titles_on(rows, separator == b',') {
            return Ok(vec![(String::new(), sheet)]);
        }
    }
    Ok(Vec::new())
}

fn xlsx(bytes: &[u8]) -> Result<Vec<(String, Sheet)>> {
    let (mut book, mut sheets) = (Xlsx::new(Cursor::new(bytes))?, Vec::new());
    let shown = book
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    for name in shown.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let (mut rows, mut seen) = (BTreeMap::<_, Row>::new(), 0);
        let mut put = |(row, column): (u32, u32), cell| {
            rows.entry(row as usize + 1).or_default().insert(column as usize, cell);
            count_cells(&mut seen, 1)
        };
        let mut formulas = book.worksheet_cells_reader(&name)?;
        while let Some(formula) = formulas.next_formula()? {
            if !formula.get_value().is_empty() {
                put(
                    formula.get_position(),
                    Cell::Other("is a formula that was never calculated. Open the file, and save it again"),
                )?;
            }
        }
        drop(formulas);
        let mut cells = book.worksheet_cells_reader(&name)?;
        while let Some((cell, style)) = cells.next_cell_with_style_id()? {
            let format =
                cells.styles().get(style).and_then(|style| Some(style.number_format.as_ref()?.format_code.as_str()));
            put(
                cell.get_position(),
                match cell.get_value() {
                    DataRef::Empty => continue,
                    DataRef::String(text) => Cell::of_text(text).unwrap_or(Cell::Text(String::new())),
                    DataRef::SharedString(text) => Cell::of_text(text).unwrap_or(Cell::Text(String::new())),
                    DataRef::Int(number) => Cell::of_number(*number as f64, format),
                    DataRef::Float(number) => Cell::of_number(*number, format),
                    DataRef::Bool(_) => Cell::Other("is true or false"),
                    DataRef::Error(_) => Cell::Other("is a formula's error"),
                    _ => Cell::Other("has been turned into a date. Format the column as text, and type it again"),
                },
            )?;
        }
        rows.values_mut().for_each(|row| row.retain(|_, cell| !matches!(cell, Cell::Text(text) if text.is_empty())));
        drop(cells);
        let Some(mut sheet) = Sheet::from_titles_on(rows, false) else { continue };
        // A cell that is merged down over several items is stored only for the first.
        for Dimensions { start: (top, column), end: (bottom, _) } in book.merge_cells_by_sheet_name(&name)? {
            let mut merged =
                sheet.rows.range_mut(top as usize + 1..).take_while(|(number, _)| **number <= bottom as usize + 1);
            if let Some(cell) = merged.next().and_then(|(_, first)| first.get(&(column as usize)).cloned()) {
                merged.for_each(|(_, row)| _ = row.insert(column as usize, cell.clone()));
            }
        }
        sheets.push((name, sheet));
    }
    Ok(sheets)
}
