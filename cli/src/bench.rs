//! `stockade bench`: a crowd of new buyers for one item of a test sale, and then the audit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use futures_util::future::try_join_all;
use hdrhistogram::Histogram;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::client::{Client, Target};
use crate::output::{plain, say};
use crate::sale::{check_balanced, print_audit};

/// The sale and its holds outlast the run by this much. Then the nodes can let it leave memory.
const AFTERLIFE_SECONDS: u64 = 600;
/// How long past the end a buyer goes on asking what became of an order.
const SETTLING: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Bench {
    /// How long to send orders for
    #[arg(long, value_name = "S", default_value_t = 10, value_parser = value_parser!(u64).range(1..=86_400))]
    seconds: u64,
    /// How many buyers are waiting for an answer at any time
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = value_parser!(u64).range(1..=50_000))]
    connections: u64,
    /// The units on sale. With few, the run rehearses selling out
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    stock: u64,
    #[arg(long, hide = true)]
    batch: Option<u64>,
    #[command(flatten)]
    target: Target,
}

struct Crowd {
    client: Client,
    sale: String,
    end: Instant,
    buyers: AtomicU64,
}

struct Tally {
    /// By `code`, or `created`, `replayed` or `no_answer`.
    answers: BTreeMap<String, u64>,
    orders: u64,
    /// Buyers who never learned whether they had an order.
    unsettled: u64,
    micros: Histogram<u64>,
}

impl Tally {
    fn new() -> Self {
        let micros = Histogram::new(2).expect("two digits of precision are allowed");
        Self { answers: BTreeMap::new(), orders: 0, unsettled: 0, micros }
    }

    fn add(mut self, other: Self) -> Self {
        other.answers.into_iter().for_each(|(code, count)| *self.answers.entry(code).or_default() += count);
        self.micros += other.micros;
        Self { orders: self.orders + other.orders, unsettled: self.unsettled + other.unsettled, ..self }
    }

    fn millis_at(&self, quantile: f64) -> f64 {
        self.micros.value_at_quantile(quantile) as f64 / 1000.0
    }
}

impl Crowd {
    /// One connection's buyers, one after the other. Each repeats an order until its outcome is known, as a shop should.
    async fn buy(self: Arc<Self>) -> Tally {
        let mut tally = Tally::new();
        while Instant::now() < self.end {
            let (buyer, mut in_doubt) = (self.buyers.fetch_add(1, Relaxed), false);
            loop {
                let start = Instant::now();
                let answer = self.order(buyer).await.unwrap_or_else(|_| "no_answer".into());
                tally.micros += start.elapsed().as_micros() as u64;
                let is_fault = matches!(&*answer, "no_answer" | "outcome_unknown" | "unavailable" | "overloaded");
                in_doubt |= matches!(&*answer, "no_answer" | "outcome_unknown");
                tally.orders += u64::from(matches!(&*answer, "created" | "replayed"));
                *tally.answers.entry(answer).or_default() += 1;
                if !is_fault {
                    break;
                }
                if Instant::now() > self.end + if in_doubt { SETTLING } else { Duration::ZERO } {
                    tally.unsettled += u64::from(in_doubt);
                    break;
                }
                sleep(RETRY_PAUSE).await;
            }
        }
        tally
    }

    async fn order(&self, buyer: u64) -> Result<String> {
        let request = self.client.sale(Method::POST, &self.sale, "/orders")?.header(CONTENT_TYPE, "application/json");
        let body = format!(r#"{{"buyer":"buyer-{buyer}","items":[{{"sku":"unit"}}]}}"#);
        let response = request.header("Idempotency-Key", buyer).body(body).send().await?;
        let (status, body) = (response.status().as_u16(), response.bytes().await?);
        Ok(match status {
            201 => "created".into(),
            200 => "replayed".into(),
            _ => serde_json::from_slice::<Value>(&body)?["code"].as_str().context("not a router's answer")?.into(),
        })
    }
}

impl Bench {
    pub async fn run(self) -> Result<()> {
        ensure!(self.batch.is_none(), "--batch needs the gRPC API, which is not supported yet: leave it out");
        let client = self.target.client()?;
        let sale = self.open_sale(&client).await?;
        let start = Instant::now();
        let crowd = Arc::new(Crowd { client, sale, end: start + Duration::from_secs(self.seconds), buyers: 0.into() });
        let buying = try_join_all((0..self.connections).map(|_| tokio::spawn(crowd.clone().buy())));
        self.show_progress(&crowd, start).await?;
        let tally = buying.await?.into_iter().fold(Tally::new(), Tally::add);
        let seconds = start.elapsed().as_secs_f64();

        let Crowd { client, sale, .. } = &*crowd;
        let audit = client.send::<Value>(client.sale(Method::GET, sale, "/audit")?).await;
        let audit = audit.with_context(|| format!("{} orders were made, but {sale} can't be audited", tally.orders))?;
        let report = json!({
            "sale": sale,
            "seconds": (seconds * 100.0).round() / 100.0,
            "connections": self.connections,
            "orders": tally.orders,
            "orders_per_second": (tally.orders as f64 / seconds).round() as u64,
            "answers_per_second": (tally.micros.len() as f64 / seconds).round() as u64,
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
        let agrees = (tally.orders..=tally.orders + tally.unsettled).contains(&held);
        ensure!(
            agrees,
            "buyers were told of {} orders, but {held} are held. Keep the nodes' data and logs",
            tally.orders
        );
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
            "items": [{"sku": "unit", "stock": self.stock}],
        });
        client.send::<Value>(client.sale(Method::PUT, &sale, "")?.json(&terms)).await?;
        Ok(sale)
    }

    /// A bar on a terminal, and elsewhere a line each second.
    async fn show_progress(&self, crowd: &Crowd, start: Instant) -> Result<()> {
        let bar = ProgressBar::new(self.seconds).with_style(ProgressStyle::with_template("{bar:30} {msg}")?);
        let mut before = 0;
        for second in 1..=self.seconds {
            tokio::time::sleep_until(start + Duration::from_secs(second)).await;
            let buyers = crowd.buyers.load(Relaxed);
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
    say!("Sale        {}, over {} connections", of("sale"), of("connections"))?;
    say!("Orders      {} in {} s", of("orders"), of("seconds"))?;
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
