//! What a shop's own systems use: events, webhooks, a spreadsheet of items, and an export.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::body::Bytes;
use local::{PATIENCE, output_of, own_host, within};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::net::TcpListener;
use tokio::time::sleep;

use super::filled;
use crate::Bench;
use crate::cluster::Cluster;
use crate::measure::median;
use crate::report::{Finding, table_head, thousands};
use crate::usage::resident_bytes;

const ORDERS: u64 = 1_000_000;
const ITEMS: u64 = 10_000;

pub struct Export {
    pub seconds: f64,
    /// Of the command and the router together, after a tenth of the rows and after nine tenths.
    pub memory: [u64; 2],
}

pub fn export(cluster: &Cluster, orders: u64) -> Result<Export> {
    let start = Instant::now();
    let mut exporter = cluster.command().args(["sale", "export", "s"]).stdout(Stdio::piped()).spawn()?;
    let mut rows = BufReader::new(exporter.stdout.take().context("the export has no output")?);
    let (mut count, mut memory) = (0, [0; 2]);
    while rows.skip_until(b'\n')? > 0 {
        count += 1;
        if let Some(at) = [orders / 10, orders / 10 * 9].iter().position(|&row| row == count) {
            // With few orders, the command may have ended, and left the rest in the pipe.
            memory[at] = resident_bytes(exporter.id()).unwrap_or(0) + resident_bytes(cluster.routers[0].id())?;
        }
    }
    ensure!(exporter.wait()?.success() && count == orders + 1, "the export has {count} rows for {orders} orders");
    Ok(Export { seconds: start.elapsed().as_secs_f64(), memory })
}

async fn events_a_second(cluster: &Cluster, orders: u64) -> Result<f64> {
    #[derive(Deserialize)]
    struct Page {
        events: Vec<IgnoredAny>,
        next: String,
    }

    let (start, mut count, mut after) = (Instant::now(), 0, None);
    while count < orders {
        let request = cluster.http.get(format!("{}/v1/events?limit=1000", cluster.url)).query(&[("after", after)]);
        let page: Page = request.bearer_auth(&cluster.keys.server.current).send().await?.json().await?;
        ensure!(!page.events.is_empty(), "the stream has {count} events for {orders} orders");
        (count, after) = (count + page.events.len() as u64, Some(page.next));
    }
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// To an endpoint that only counts, from its first request on.
async fn deliveries_a_second(cluster: &Cluster, orders: u64, seconds: u64) -> Result<f64> {
    let listener = TcpListener::bind((own_host(), 0)).await?;
    let (url, received) = (format!("http://{}", listener.local_addr()?), Arc::new(AtomicU64::new(0)));
    let counter = Arc::clone(&received);
    let endpoint = axum::Router::new().fallback(async move |_: Bytes| _ = counter.fetch_add(1, Relaxed));
    let serving = tokio::spawn(axum::serve(listener, endpoint).into_future());
    output_of(cluster.command().args(["webhook", "set", "w", &url]))?;
    output_of(cluster.command().args(["webhook", "replay", "w", "--all"]))?;
    let first = within(PATIENCE, async || Some(received.load(Relaxed)).filter(|&count| count > 0)).await;
    let (first, start) = (first.context("the webhook got nothing")?, Instant::now());
    while received.load(Relaxed) < orders && start.elapsed().as_secs() < seconds {
        sleep(Duration::from_millis(10)).await;
    }
    let rate = (received.load(Relaxed) - first) as f64 / start.elapsed().as_secs_f64();
    output_of(cluster.command().args(["webhook", "remove", "w"]))?;
    serving.abort();
    Ok(rate)
}

fn seconds_to_apply_items(cluster: &Cluster) -> Result<f64> {
    let rows: String = (0..ITEMS).map(|item| format!("{item:08},商品 {item},{item}.50,100\n")).collect();
    fs::write(cluster.scratch.path().join("items.csv"), format!("sku,name,price,stock\n{rows}"))?;
    fs::write(cluster.scratch.path().join("sale.toml"), "id = 'catalogue'\ncurrency = 'CNY'")?;
    let start = Instant::now();
    let report = output_of(cluster.command().args(["sale", "apply", "sale.toml", "--items=items.csv", "--json"]))?;
    ensure!(report.contains(&format!("{:08}", ITEMS - 1)), "the last item is missing");
    Ok(start.elapsed().as_secs_f64())
}

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let (orders, mut runs) = (bench.scaled(ORDERS), Vec::new());
    for _ in 0..bench.rounds {
        let cluster = filled(bench, orders).await?;
        let Export { seconds, memory: [early, late] } = export(&cluster, orders)?;
        runs.push([
            seconds,
            late as f64 / early as f64,
            events_a_second(&cluster, orders).await?,
            deliveries_a_second(&cluster, orders, bench.seconds).await?,
            seconds_to_apply_items(&cluster)?,
        ]);
    }
    let [export, growth, events, deliveries, apply] = std::array::from_fn(|at| median(runs.iter().map(|run| run[at])));
    table_head(&[&format!("With {} orders", thousands(orders as f64)), "Events/s"]);
    println!("| `GET /v1/events`, by one client, in pages of 1,000 | {} |", thousands(events));
    println!("| One webhook, to an endpoint on the same machine | {} |", thousands(deliveries));
    Ok(vec![
        Finding::at_least("Reading events, in thousands a second", 100.0, events / 1e3, ""),
        Finding::at_most("`stockade sale apply` with 10,000 items in CSV", 2.0, apply, " s"),
        Finding::at_most("`stockade sale export` of a million orders", 10.0, export, " s"),
        Finding::at_most("Its and the router's memory, at nine tenths against one tenth", 1.1, growth, "x"),
    ])
}
