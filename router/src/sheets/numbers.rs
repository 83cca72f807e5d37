//! Numbers as people write them: with thousands set apart, a decimal comma, or their currency's sign.

use ledger::Currency;
use ledger::account::narrow;

use super::sheet::Cell;

const MARKS: [char; 2] = ['.', ','];
const THOUSANDS_ONLY: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

fn narrowed(text: &str) -> String {
    text.chars().map(|sign| if sign == '￥' { '¥' } else { narrow(sign) }).collect()
}

/// What stands before and after the digits, and the digits with their marks.
fn split(text: &str) -> (&str, &str, &str) {
    let start = text.find(|letter: char| letter.is_ascii_digit()).unwrap_or(text.len());
    let digits = text[start..].trim_end_matches(|letter: char| !letter.is_ascii_digit());
    (text[..start].trim(), digits, text[start + digits.len()..].trim())
}

/// In plain digits, if it is a number by this decimal mark.
fn read_as(digits: &str, mark: char) -> Option<String> {
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, "0"));
    let groups: Vec<_> = whole.split(|letter| letter == other(mark) || THOUSANDS_ONLY.contains(&letter)).collect();
    let is_grouped = match &groups[..] {
        [first, rest @ ..] if !rest.is_empty() => {
            first.len() <= 3 && !first.starts_with('0') && rest.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    let is_digits = |part: &&str| !part.is_empty() && part.bytes().all(|digit| digit.is_ascii_digit());
    let plain = format!("{}.{}", groups.concat(), fraction.trim_end_matches('0'));
    (is_grouped && groups.iter().chain([&fraction]).all(is_digits)).then(|| plain.trim_end_matches('.').into())
}

/// How one file writes its numbers.
pub struct Spelling {
    /// The decimal marks that fit all of them.
    marks: Vec<char>,
    signs: Vec<String>,
}

impl Spelling {
    pub fn of<'a>(cells: impl Iterator<Item = &'a Cell>, is_comma_separated: bool, currency: Option<Currency>) -> Self {
        let mut marks = Vec::from(MARKS);
        for cell in cells.filter(|cell| matches!(cell, Cell::Text(_))) {
            let text = narrowed(cell.text());
            let fits = MARKS.map(|mark| read_as(split(&text).1, mark).map(|_| mark));
            marks.retain(|mark| fits == [None, None] || fits.contains(&Some(*mark)));
        }
        let marks = match marks[..] {
            [_, _] if is_comma_separated => vec!['.'],
            // It has both kinds, so each number must speak for itself.
            [] => MARKS.into(),
            _ => marks,
        };
        let known = currency.and_then(|currency| iso_currency::Currency::from_code(currency.code()));
        Self {
            marks,
            signs: known.into_iter().flat_map(|known| [known.code().into(), known.symbol().symbol]).collect(),
        }
    }

    /// In plain digits, with a point if it has decimals.
    pub fn read(&self, cell: &Cell, is_money: bool) -> Result<String, String> {
        let text = match cell {
            Cell::Text(text) => narrowed(text),
            Cell::Number(digits) => return Ok(digits.clone()),
            Cell::Other(what) => return Err((*what).into()),
        };
        let (before, digits, after) = split(&text);
        let is_sign =
            |part: &str| part.is_empty() || is_money && self.signs.iter().any(|sign| sign.eq_ignore_ascii_case(part));
        let mut readings: Vec<_> = self.marks.iter().filter_map(|mark| read_as(digits, *mark)).collect();
        // Nobody means one unit by 1.000, whatever the prices beside it show.
        if !is_money && self.marks.iter().any(|mark| digits.ends_with(&format!("{mark}000"))) {
            readings = MARKS.iter().filter_map(|mark| read_as(digits, *mark)).collect();
        }
        readings.dedup();
        match &readings[..] {
            [only] if is_sign(before) && is_sign(after) => Ok(only.clone()),
            [one, other] if is_sign(before) && is_sign(after) => {
                Err(format!("is {text:?}, which could be {one} or {other}. Write it without the mark"))
            }
            _ if cell.is_scientific() => {
                Err(format!("is {text}, which may have been rounded. Format the column as a number"))
            }
            _ if is_money => Err(format!("must be an amount in the sale's currency, not {text:?}")),
            _ => Err(format!("must be a number, not {text:?}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first of a file's numbers.
    fn first(all: &[&str]) -> Option<String> {
        let cells: Vec<_> = all.iter().map(|text| Cell::Text((*text).into())).collect();
        Spelling::of(cells.iter(), false, "EUR".parse().ok()).read(&cells[0], true).ok()
    }

    #[test]
    fn a_count_that_looks_like_thousands_is_not_read_as_one() {
        let cells = ["1.000", "1,000", "19.99", "5.00"].map(|text| Cell::Text(text.into()));
        let spelling = Spelling::of(cells.iter(), false, None);
        let [dotted, grouped, _, padded] = cells.map(|cell| spelling.read(&cell, false).ok());
        assert_eq!((dotted, grouped, padded), (None, Some("1000".into()), Some("5".into())));
    }

    #[test]
    fn a_number_is_read_by_what_its_file_shows_and_never_by_a_guess() {
        for (all, read) in [
            (&["1.999,50 €"][..], "1999.5"),
            (&["EUR 1,999.50"], "1999.5"),
            (&["1 999"], "1999"),
            (&["１９９９．５０"], "1999.5"),
            (&["1.999", "49,90"], "1999"),
            (&["1.999", "49.90"], "1.999"),
            (&["0,125"], "0.125"),
            (&["1,000,000"], "1000000"),
        ] {
            assert_eq!(first(all).as_deref(), Some(read), "{all:?}");
        }
        for all in [
            &["1.999"][..],
            &["1,999", "1,5", "1.5"],
            &["$5"],
            &["-5"],
            &["(5)"],
            &[".5"],
            &["5%"],
            &["1,23,4"],
            &["1e3"],
            &["ten"],
        ] {
            assert_eq!(first(all), None, "{all:?}");
        }
    }
}
