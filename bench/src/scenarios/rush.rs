//! A crowd for 1,000 units, on servers that have had no request yet.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reqwest::Method;

use super::CONNECTIONS;
use crate::Bench;
use crate::cluster::Cluster;
use crate::measure::median;
use crate::report::Finding;
use crate::wrk::Requests;

const UNITS: u64 = 1000;
const BUYERS: u64 = 100_000;

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let mut millis = Vec::new();
    for _ in 0..bench.rounds {
        let cluster = Cluster::start(&bench.stockade, 3).await?;
        cluster.open_sale(1, UNITS).await?;
        // Earlier than the first request, by the time that `wrk` takes to start and to connect.
        let (start, mut buyers) = (Timestamp::now(), 0);
        while buyers < bench.scaled(BUYERS) {
            buyers += cluster.wrk(CONNECTIONS).run(&Requests::plain(&format!("after-{buyers}-")), 2)?.requests;
        }
        let page = cluster.call(Method::GET, "/orders?limit=1000", None).await?;
        ensure!(cluster.held_units().await? == UNITS, "not all units were taken");
        let last: Timestamp =
            page["orders"][UNITS as usize - 1]["created_at"].as_str().context("an order is missing")?.parse()?;
        millis.push(last.duration_since(start).as_secs_f64() * 1000.0);
    }
    Ok(vec![Finding::at_most("100,000 buyers: until the last of 1,000 units is taken", 100.0, median(millis), " ms")])
}
