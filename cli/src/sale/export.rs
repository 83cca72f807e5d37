//! A sale's orders as CSV, a page at a time.

use std::borrow::Cow;
use std::io::{Write, stdout};

use anyhow::Result;
use ledger::{Few, Text};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::client::Client;

/// It begins with a byte order mark, without which Excel reads the file in the system's old code page.
const HEADER: &str = "\u{feff}id,sale,buyer,status,version,total,currency,channel,reference,metadata,\
                      created_at,expires_at,confirmed_at,sku,name,quantity,price\n";

#[derive(Deserialize)]
struct Page<T> {
    orders: Vec<T>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Order {
    id: Text,
    sale: Text,
    buyer: Text,
    status: Text,
    version: u32,
    total: Option<Text>,
    currency: Option<Text>,
    channel: Option<Text>,
    reference: Option<Text>,
    metadata: Box<RawValue>,
    created_at: Text,
    expires_at: Option<Text>,
    confirmed_at: Option<Text>,
    items: Few<Line>,
}

#[derive(Deserialize)]
struct Line {
    sku: Text,
    name: Text,
    quantity: u32,
    price: Option<Text>,
}

pub async fn export(client: &Client, id: &str, json: bool) -> Result<()> {
    if json {
        print_pages(client, id, "{\"orders\": [\n", write_json).await
    } else {
        print_pages(client, id, HEADER, write_rows).await
    }
}

async fn print_pages<T: DeserializeOwned>(
    client: &Client,
    id: &str,
    header: &str,
    write: fn(&Page<T>, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (mut text, mut after) = (Vec::from(header), None);
    loop {
        let request =
            client.sale(Method::GET, id, "/orders")?.query(&[("limit", Some("1000".into())), ("after", after)]);
        let page: Page<T> = client.send(request).await?;
        write(&page, &mut text)?;
        stdout().write_all(&text)?;
        text.clear();
        after = page.next;
        if after.is_none() {
            return Ok(());
        }
    }
}

fn write_json(page: &Page<Box<RawValue>>, text: &mut Vec<u8>) -> Result<()> {
    let orders: Vec<_> = page.orders.iter().map(|order| order.get()).collect();
    Ok(writeln!(text, "{}{}", orders.join(",\n"), if page.next.is_some() { "," } else { "\n]}" })?)
}

fn write_rows(page: &Page<Order>, text: &mut Vec<u8>) -> Result<()> {
    let mut rows = csv::WriterBuilder::new().has_headers(false).from_writer(text);
    for order in &page.orders {
        let (channel, reference) = (order.channel.as_deref().map(inert), order.reference.as_deref().map(inert));
        let who = (&order.id, inert(&order.sale), inert(&order.buyer), &order.status, order.version);
        let what = (&order.total, &order.currency, channel, reference, order.metadata.get());
        let when = (&order.created_at, &order.expires_at, &order.confirmed_at);
        for line in &order.items {
            rows.serialize((&who, &what, when, inert(&line.sku), inert(&line.name), line.quantity, &line.price))?;
        }
    }
    Ok(rows.flush()?)
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
fn inert(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text.into() }
}
