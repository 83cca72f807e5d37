//! `stockade sale export`.

use std::io::{Write, stdout};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::client::Client;
use crate::output::say;

/// Whoever reads the output may be slow.
const PATIENCE: Duration = Duration::from_secs(86_400);

#[derive(Deserialize)]
struct Page {
    orders: Vec<Box<RawValue>>,
    next: Option<String>,
}

pub async fn export(client: &Client, id: &str, json: bool) -> Result<()> {
    if json {
        return print_json(client, id).await;
    }
    let mut csv = client.open(client.sale(Method::GET, id, "/export")?.timeout(PATIENCE)).await?;
    while let Some(rows) = csv.chunk().await.context("the export was cut short. Run it again")? {
        stdout().write_all(&rows)?;
    }
    Ok(())
}

async fn print_json(client: &Client, id: &str) -> Result<()> {
    let (mut opening, mut after) = ("{\"orders\": [\n", None);
    loop {
        let request =
            client.sale(Method::GET, id, "/orders")?.query(&[("limit", Some("1000".into())), ("after", after)]);
        let Page { orders, next } = client.send(request).await?;
        let orders: Vec<_> = orders.iter().map(|order| order.get()).collect();
        say!("{opening}{}{}", orders.join(",\n"), if next.is_some() { "," } else { "\n]}" })?;
        if next.is_none() {
            return Ok(());
        }
        (opening, after) = ("", next);
    }
}
