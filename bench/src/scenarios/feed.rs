//! The feed: how fast it works off a backlog, and how far it lags behind a steady sale.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use local::{Postgres, within};
use tokio::time::sleep;
use tokio_postgres::Client;

use super::{STEADY_LOAD, filled};
use crate::Bench;
use crate::measure::median;
use crate::peers::start_postgres;
use crate::report::{Finding, table_head, thousands};

const BACKLOG: u64 = 400_000;
const TABLES: [&str; 3] = ["order_events", "orders", "order_items"];
const PATIENCE: Duration = Duration::from_secs(600);

/// Looks seldom, so as not to slow the feed. Postgres keeps the time of each commit.
async fn until_fed(client: &Client, schema: &str, orders: u64) -> Result<()> {
    let count = format!("SELECT count(*) FROM {schema}.order_events");
    let has_all = async || {
        sleep(Duration::from_secs(1)).await;
        client.query_one(&count, &[]).await.ok().filter(|row| row.get::<_, i64>(0) as u64 == orders)
    };
    within(PATIENCE, has_all).await.map(drop).context("the orders did not reach Postgres")
}

/// Reads the same rows back into the emptied tables, from files beside the server, in one transaction.
async fn bare_copy(postgres: &Postgres, client: &Client) -> Result<Duration> {
    let folder = postgres.folder.path().display();
    let copy =
        |way| TABLES.map(|table| format!("COPY stockade.{table} {way} '{folder}/{table}' (FORMAT binary)")).join(";");
    client.batch_execute(&copy("TO")).await?;
    client.batch_execute(&TABLES.map(|table| format!("TRUNCATE stockade.{table}")).join(";")).await?;
    client.batch_execute("CHECKPOINT").await?;
    let start = Instant::now();
    client.batch_execute(&copy("FROM")).await?;
    Ok(start.elapsed())
}

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let (backlog, mut fed, mut copied, mut lags) = (bench.scaled(BACKLOG), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.rounds {
        let (postgres, client) = start_postgres(&["track_commit_timestamp=on"]).await?;
        let mut cluster = filled(bench, backlog).await?;
        let start = SystemTime::now();
        cluster.start_router(&["--postgres", &postgres.url()])?;
        until_fed(&client, "stockade", backlog).await?;
        let last =
            client.query_one("SELECT max(pg_xact_commit_timestamp(xmin)) FROM stockade.feed_cursors", &[]).await?;
        fed.push(backlog as f64 / last.get::<_, SystemTime>(0).duration_since(start)?.as_secs_f64());
        copied.push(backlog as f64 / bare_copy(&postgres, &client).await?.as_secs_f64());

        // The schema for test sales is made only once there is an order for it.
        let first = cluster.rehearse(1, "--rate=1")?.finish()?.orders;
        until_fed(&client, "stockade_test", first).await?;
        let run = cluster.rehearse(2 * bench.seconds, STEADY_LOAD)?.finish()?;
        until_fed(&client, "stockade_test", first + run.orders).await?;
        let lag = "SELECT percentile_cont(0.99) WITHIN GROUP (ORDER BY extract(epoch FROM pg_xact_commit_timestamp(xmin) - at))
                   FROM stockade_test.order_events";
        let lag = 1000.0 * client.query_one(lag, &[]).await?.get::<_, f64>(0);
        // A lag at a lower rate would prove nothing.
        lags.push(if run.p99_of_all_due().is_finite() { lag } else { f64::INFINITY });
    }
    let (fed, copied) = (median(fed), median(copied));
    table_head(&[&format!("{} orders into Postgres", thousands(backlog as f64)), "Orders/s"]);
    println!("| The feed | {} |\n| A bare `COPY` | {} |", thousands(fed), thousands(copied));
    Ok(vec![
        Finding::at_least("The feed, against a bare `COPY`", 0.5, fed / copied, "x"),
        Finding::at_most("Its p99 lag at 5,000 orders a second", 1000.0, median(lags), " ms"),
    ])
}
