//! A sale's orders as CSV, a page at a time.

use std::borrow::Cow;
use std::io::{Write, stdout};

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::client::Client;
use crate::output::elements;

const ORDER_FIELDS: [&str; 13] = [
    "id",
    "sale",
    "buyer",
    "status",
    "version",
    "total",
    "currency",
    "channel",
    "reference",
    "metadata",
    "created_at",
    "expires_at",
    "confirmed_at",
];
const LINE_FIELDS: [&str; 4] = ["sku", "name", "quantity", "price"];
/// Without it, Excel reads the file in the system's old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Deserialize)]
struct Page {
    orders: Vec<Value>,
    next: Option<String>,
}

pub async fn export(client: &Client, id: &str, json: bool) -> Result<()> {
    let fetch = async |after: Option<String>| {
        let request =
            client.sale(Method::GET, id, "/orders")?.query(&[("limit", Some("1000".into())), ("after", after)]);
        client.send::<Page>(request).await
    };
    let mut page = fetch(None).await?;
    let mut text = match json {
        true => "{\"orders\": [\n".into(),
        false => format!("{BYTE_ORDER_MARK}{},{}\n", ORDER_FIELDS.join(","), LINE_FIELDS.join(",")).into_bytes(),
    };
    loop {
        if json {
            let orders: Vec<_> = page.orders.iter().map(Value::to_string).collect();
            writeln!(text, "{}{}", orders.join(",\n"), if page.next.is_some() { "," } else { "\n]}" })?;
        } else {
            write_rows(&page.orders, &mut text)?;
        }
        stdout().write_all(&text)?;
        text.clear();
        match page.next {
            Some(next) => page = fetch(Some(next)).await?,
            None => return Ok(()),
        }
    }
}

fn write_rows(orders: &[Value], text: &mut Vec<u8>) -> Result<()> {
    let mut rows = csv::Writer::from_writer(text);
    for order in orders {
        for line in elements(&order["items"]) {
            let values =
                ORDER_FIELDS.iter().map(|field| &order[field]).chain(LINE_FIELDS.iter().map(|field| &line[field]));
            values.map(cell).try_for_each(|cell| rows.write_field(&*cell))?;
            rows.write_record(None::<&[u8]>)?;
        }
    }
    Ok(rows.flush()?)
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}").into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
