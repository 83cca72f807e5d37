//! `stockade bench`: a crowd of new buyers for one item of a test sale, and then the audit.

mod caller;
mod crowd;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use caller::{Caller, SKU};
use clap::{Args, value_parser};
use crowd::{Crowd, Tally};
use futures_util::future::try_join_all;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::{SignedDuration, Timestamp};
use proto::api::MAX_BATCH_ORDERS;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use crate::client::{Client, Target};
use crate::output::{plain, say};
use crate::sale::{check_balanced, print_audit};

/// The sale and its holds outlast the run by this much. Then the nodes can let it leave memory.
const AFTERLIFE_SECONDS: u64 = 600;
const CONNECTIONS: u64 = 256;
/// Large batches get fewer connections, so that no more orders than this are under way.
const ORDERS_AT_ONCE: u64 = 4 * MAX_BATCH_ORDERS as u64;

#[derive(Args)]
pub struct Bench {
    /// How long to send orders for
    #[arg(long, value_name = "S", default_value_t = 10, value_parser = value_parser!(u64).range(1..=86_400))]
    seconds: u64,
    /// Send the orders over gRPC, this many in a call
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_BATCH_ORDERS as u64))]
    batch: Option<u64>,
    /// Send this many orders a second, whatever the answers do, and count latency from when each was due
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=100_000_000))]
    rate: Option<u64>,
    /// How many calls may wait for an answer at once [default: 256, or as few as 4 for large batches]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=50_000))]
    connections: Option<u64>,
    /// The units on sale. With few, the run rehearses selling out
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    stock: u64,
    #[command(flatten)]
    target: Target,
}

impl Bench {
    pub async fn run(self) -> Result<()> {
        let (client, batch) = (self.target.client()?, self.batch.unwrap_or(1));
        let connections = self.connections.unwrap_or(CONNECTIONS.min(ORDERS_AT_ONCE / batch));
        let sale = self.open_sale(&client).await?;
        let caller = async |_| {
            anyhow::Ok(if self.batch.is_some() { Caller::Grpc(client.grpc(&sale).await?) } else { Caller::Http })
        };
        let callers = try_join_all((0..connections).map(&caller)).await?;
        let (start, (next_buyer, sent)) = (Instant::now(), Default::default());
        let end = start + Duration::from_secs(self.seconds);
        let crowd = Arc::new(Crowd { client, sale, start, end, batch, rate: self.rate, next_buyer, sent });
        let buying = try_join_all(callers.into_iter().map(|caller| tokio::spawn(crowd.clone().buy(caller))));
        self.show_progress(&crowd).await?;
        let tally = buying.await?.into_iter().fold(Tally::new(), Tally::add);
        let (seconds, orders) = (start.elapsed().as_secs_f64(), tally.orders());

        let Crowd { client, sale, .. } = &*crowd;
        let audit = client.send::<Value>(client.sale(Method::GET, sale, "/audit")?).await;
        let audit = audit.with_context(|| format!("{orders} orders were made, but {sale} can't be audited"))?;
        let report = json!({
            "sale": sale,
            "seconds": (seconds * 100.0).round() / 100.0,
            "connections": connections,
            "batch": self.batch,
            "rate": self.rate,
            "unsent": crowd.all_due().map(|due| due - crowd.sent.load(Relaxed)),
            "gave_up": tally.gave_up,
            "orders": orders,
            "orders_per_second": (orders as f64 / seconds).round() as u64,
            "answers_per_second": (tally.answers.values().sum::<u64>() as f64 / seconds).round() as u64,
            "p50_ms": tally.millis_at(0.5),
            "p90_ms": tally.millis_at(0.9),
            "p99_ms": tally.millis_at(0.99),
            "max_ms": tally.millis_at(1.0),
            "answers": tally.answers,
            "audit": audit,
        });
        if self.target.json { say!("{report:#}") } else { print_report(&report) }?;
        check_balanced(sale, &audit)?;
        let held = audit["items"][0]["held"].as_u64().unwrap_or(0);
        let agrees = (orders..=orders + tally.unsettled).contains(&held);
        ensure!(agrees, "buyers were told of {orders} orders, but {held} are held. Keep the nodes' data and logs");
        Ok(())
    }

    async fn open_sale(&self, client: &Client) -> Result<String> {
        let time: Value = client.send(client.request(Method::GET, "/v1/time")).await?;
        let now: Timestamp = plain(&time["now"]).parse()?;
        let sale = format!("bench-{}-{:04x}", now.strftime("%Y%m%d-%H%M%S"), rand::random::<u16>());
        let lifetime = self.seconds + AFTERLIFE_SECONDS;
        let terms = json!({
            "test": true,
            "ends_at": (now + SignedDuration::from_secs(lifetime as i64)).to_string(),
            "hold_seconds": lifetime,
            "items": [{"sku": SKU, "stock": self.stock}],
        });
        client.send::<Value>(client.sale(Method::PUT, &sale, "")?.json(&terms)).await?;
        Ok(sale)
    }

    /// A bar on a terminal, and elsewhere a line each second.
    async fn show_progress(&self, crowd: &Crowd) -> Result<()> {
        let bar = ProgressBar::new(self.seconds).with_style(ProgressStyle::with_template("{bar:30} {msg}")?);
        let mut before = 0;
        for second in 1..=self.seconds {
            sleep_until(crowd.start + Duration::from_secs(second)).await;
            let buyers = crowd.sent.load(Relaxed);
            let message =
                format!("{second}/{} s: {buyers} buyers, {} in the last second", self.seconds, buyers - before);
            if bar.is_hidden() && !self.target.json {
                eprintln!("{message}");
            }
            bar.set_message(message);
            bar.set_position(second);
            before = buyers;
        }
        bar.finish_and_clear();
        Ok(())
    }
}

fn print_report(report: &Value) -> Result<()> {
    let of = |field: &str| plain(&report[field]);
    let answers = report["answers"].as_object().into_iter().flatten().map(|(code, count)| format!("{count} {code}"));
    let way = report["batch"].as_u64().map_or("HTTP".into(), |batch| format!("gRPC, in batches of {batch}"));
    say!("Sale        {}, over {way}, {} at a time", of("sale"), of("connections"))?;
    say!("Orders      {} in {} s", of("orders"), of("seconds"))?;
    if report["unsent"].as_u64().is_some_and(|unsent| unsent > 0) {
        say!("Behind      {} orders were due at {} a second, and not sent by the end", of("unsent"), of("rate"))?;
    }
    if report["gave_up"] != 0 {
        say!("Gave up     {} buyers still had a 503, a 504 or no answer at the end", of("gave_up"))?;
    }
    say!("Throughput  {} orders/s, {} answers/s", of("orders_per_second"), of("answers_per_second"))?;
    say!(
        "Latency     p50 {} ms, p90 {} ms, p99 {} ms, max {} ms",
        of("p50_ms"),
        of("p90_ms"),
        of("p99_ms"),
        of("max_ms")
    )?;
    say!("Answers     {}\n", answers.collect::<Vec<_>>().join(", "))?;
    print_audit(&report["audit"])?;
    say!("The test sale is left in place. `stockade sale delete {}` removes it.", of("sale"))
}
