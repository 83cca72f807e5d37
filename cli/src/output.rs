//! Printing for people and for programs.

use std::io::{Write, stdout};

use anyhow::Result;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

/// `println!` that gives an error where that would panic, as on a closed pipe.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::output::line(format_args!($($format)*))
    };
}
pub(crate) use say;

pub fn line(text: std::fmt::Arguments) -> Result<()> {
    Ok(writeln!(stdout(), "{text}")?)
}

/// A value without JSON's quotes, and with a dash for none.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn elements(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// These fields of each object, in columns under their names.
pub fn table(objects: &[Value], fields: &[&str]) -> Result<()> {
    let mut rows = vec![fields.iter().map(|field| field.to_uppercase()).collect::<Vec<_>>()];
    rows.extend(objects.iter().map(|object| fields.iter().map(|field| plain(&object[field])).collect()));
    let widths: Vec<_> =
        (0..fields.len()).map(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0)).collect();
    for row in rows {
        let cells =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        say!("{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}
