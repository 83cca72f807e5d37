//! The limits on what callers send, and the error that names a field which breaks one.

use std::fmt::Display;
use std::ops::RangeInclusive;

pub const MAX_ITEMS: usize = 10_000;
pub const MAX_LINES: usize = 100;
pub const MAX_STOCK: u64 = 1_000_000_000_000;
pub const MAX_QUANTITY: u64 = 1_000_000;
pub const MAX_METADATA_BYTES: usize = 1024;
pub const MAX_SALE_ID_BYTES: usize = 128;
pub const MAX_ID_BYTES: usize = 255;
pub const MAX_NAME_BYTES: usize = 1024;
pub const MAX_DESCRIPTION_BYTES: usize = 8192;
pub const MAX_URL_BYTES: usize = 2048;
/// Ten years, which keeps every `expires_at` within what Postgres and RFC 3339 can say.
pub const MAX_HOLD_SECONDS: u64 = 315_360_000;
pub const MAX_WEIGHT: u64 = MAX_STOCK;
pub const MAX_PASS_SECONDS: u64 = 86_400;
/// More would take a phone longer than a challenge lasts.
pub const MAX_WORK_BITS: u64 = 26;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
pub struct Invalid {
    pub field: String,
    pub problem: String,
}

impl Invalid {
    pub fn new(field: impl Display, problem: impl Display) -> Self {
        Self { field: field.to_string(), problem: problem.to_string() }
    }

    pub fn required(field: impl Display) -> Self {
        Self::new(field, "is required")
    }
}

/// Checks a SKU, buyer, key, channel or reference.
pub fn check_id(field: impl Display, text: &str) -> Result<(), Invalid> {
    check_text(field, text, MAX_ID_BYTES)
}

pub fn check_text(field: impl Display, text: &str, max_bytes: usize) -> Result<(), Invalid> {
    if text.is_empty() {
        Err(Invalid::new(field, "must not be empty"))
    } else if text.len() > max_bytes {
        Err(Invalid::new(field, format_args!("is {} bytes long, and the limit is {max_bytes}", text.len())))
    } else if let Some(control) = text.chars().find(|letter| letter.is_control()) {
        Err(Invalid::new(field, format_args!("contains the control character U+{:04X}", u32::from(control))))
    } else {
        Ok(())
    }
}

/// Unlike a name, it may have several lines.
pub fn check_description(field: impl Display, text: &str) -> Result<(), Invalid> {
    check_text(field, &text.replace(['\r', '\n', '\t'], " "), MAX_DESCRIPTION_BYTES)
}

/// A page will follow it, so it must not be a script, nor a path that a browser takes for another host.
pub fn check_link(field: impl Display, link: &str, schemes: &[&str]) -> Result<(), Invalid> {
    check_text(&field, link, MAX_URL_BYTES)?;
    let host = schemes.iter().find_map(|scheme| link.strip_prefix(scheme)).filter(|host| !host.is_empty());
    if host.or(link.strip_prefix('/')).is_some_and(|rest| !rest.starts_with(['/', '\\', ' ', '?', '#'])) {
        return Ok(());
    }
    Err(Invalid::new(field, format_args!("must begin with {}, or be a path from /", schemes.join(" or "))))
}

pub fn check_sale_id(id: &str) -> Result<(), Invalid> {
    check_slug("sale", id)
}

/// Checks an id that stands in a URL as it is.
pub fn check_slug(field: &str, id: &str) -> Result<(), Invalid> {
    check_text(field, id, MAX_SALE_ID_BYTES)?;
    if !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
        Err(Invalid::new(field, "may contain only ASCII letters, digits, `-`, `_` and `.`"))
    } else if matches!(id, "." | "..") {
        Err(Invalid::new(field, "must not be `.` or `..`, which HTTP clients remove from a URL"))
    } else {
        Ok(())
    }
}

pub fn check_range(field: impl Display, value: u64, range: RangeInclusive<u64>) -> Result<(), Invalid> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Invalid::new(field, format_args!("must be from {} to {}, not {value}", range.start(), range.end())))
}
