//! A million holds that end in the same second, while other buyers keep coming.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use local::{PATIENCE, within};
use reqwest::Method;
use serde_json::json;
use tokio::time::sleep;

use super::STEADY_LOAD;
use crate::Bench;
use crate::cluster::{AMPLE, Cluster};
use crate::measure::median;
use crate::report::Finding;

const HOLDS: u64 = 1_000_000;
/// Few enough to be made in what is left of a second.
const HOLDS_AT_ONCE: u64 = 16_384;
const LATEST_START_MILLIS: i64 = 700;
const SLOWEST_FILL_A_SECOND: u64 = 70_000;
/// The other buyers come from half a second before the holds begin to end.
const LOAD_SECONDS: u64 = 3;

async fn sleep_until(millis: i64) {
    sleep(Duration::from_millis((millis - proto::now()).try_into().unwrap_or(0))).await;
}

/// Gives the first and the last end. They are a second apart at most, since `hold_seconds` falls as the holds are made.
async fn make_holds(cluster: &Cluster, holds: u64) -> Result<(i64, i64)> {
    let end = Timestamp::now().as_second() + 4 + (holds / SLOWEST_FILL_A_SECOND) as i64;
    let (mut first, mut last) = (i64::MAX, 0);
    for buyer in (0..holds).step_by(HOLDS_AT_ONCE as usize) {
        if proto::now() % 1000 > LATEST_START_MILLIS {
            sleep_until(proto::now() / 1000 * 1000 + 1001).await;
        }
        let hold_seconds = end - Timestamp::now().as_second();
        ensure!(hold_seconds > 1, "this machine did not make the holds in time");
        cluster.call(Method::PATCH, "", Some(json!({"hold_seconds": hold_seconds}))).await?;
        let note = |order: proto::api::Order| {
            let ends = order.expires_at.map_or(0, |time| time.seconds * 1000 + i64::from(time.nanos) / 1_000_000);
            (first, last) = (first.min(ends), last.max(ends));
        };
        cluster.fill(buyer..holds.min(buyer + HOLDS_AT_ONCE), note).await?;
    }
    Ok((first, last))
}

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let (mut p99, mut late) = (Vec::new(), Vec::new());
    for _ in 0..bench.rounds {
        let cluster = Cluster::start(&bench.stockade, 3).await?;
        cluster.open_sale(1, AMPLE).await?;
        let (first, last) = make_holds(&cluster, bench.scaled(HOLDS)).await?;
        sleep_until(first - 500).await;
        let others = cluster.rehearse(LOAD_SECONDS, STEADY_LOAD)?;
        sleep_until(last).await;
        let none_is_held = async || {
            sleep(Duration::from_millis(50)).await;
            let page = cluster.call(Method::GET, "/orders?status=held&limit=1", None).await.ok()?;
            page["orders"].as_array()?.is_empty().then(proto::now)
        };
        late.push((within(PATIENCE, none_is_held).await.context("some holds never ended")? - last) as f64);
        let others = others.finish()?;
        println!("\nThe holds ended within {} ms, and the slowest order took {} ms.", last - first, others.max_ms);
        p99.push(others.p99_of_all_due());
    }
    Ok(vec![
        Finding::at_most(
            "A million holds end in a second: p99 of 5,000 other orders a second",
            100.0,
            median(p99),
            " ms",
        ),
        Finding::at_most("From the last one's end until none is held", 1000.0, median(late), " ms"),
    ])
}
