//! One sale to three crowds in three regions, beside the same sale with no distance, and from one region.

use std::cell::Cell;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::{join_all, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use ledger::GroupId;
use ledger::topology::Survive;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::time::{sleep, sleep_until, timeout};

use super::client::{Reply, send};
use crate::rig::{Layout, PATIENCE, REGIONS, Rig, Server, round_trip, within};

const SHARDS: u16 = 3;
/// Of every twenty buyers, eighteen are in the first region, and one is in each of the others.
const CROWDS: [u64; 3] = [18, 1, 1];
/// The layouts that are only there to compare with sell this fraction of the units, at the same rate.
const SAMPLE: u64 = 5;
const PASSES_AT_ONCE: usize = 1024;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub struct Tour<'a> {
    pub stockade: &'a Path,
    pub survive: Survive,
    pub units: u64,
    pub orders_per_second: u64,
    pub logs: &'a Path,
    pub progress: &'a ProgressBar,
}

/// A running cluster, as its crowds reach it.
struct Shop {
    rig: Rig,
    /// For each crowd.
    urls: Vec<String>,
    retries: Cell<u64>,
}

/// Each crowd's latencies in milliseconds, sorted.
struct Latencies([Vec<f64>; 3]);

impl Latencies {
    fn percentile(&self, crowd: usize, percent: usize) -> f64 {
        self.0[crowd][(self.0[crowd].len() - 1) * percent / 100]
    }
}

fn crowd_of(buyer: u64) -> usize {
    let turn = buyer % CROWDS.iter().sum::<u64>();
    (1..=CROWDS.len()).position(|count| turn < CROWDS[..count].iter().sum()).expect("the crowds make up all buyers")
}

impl Shop {
    fn request(&self, crowd: usize, method: Method, path: &str, body: &Value) -> RequestBuilder {
        let url = format!("{}/v1/sales/{path}", self.urls[crowd]);
        self.rig.http.request(method, url).bearer_auth(&self.rig.admin_key).json(body)
    }

    /// Repeats a call while a shop would. Any refusal is an error.
    async fn insist(&self, request: impl Fn() -> RequestBuilder) -> Result<Value> {
        let insisting = async {
            loop {
                match send(request()).await {
                    Reply::Answer(200..300, body) => return Ok(body),
                    Reply::Answer(..500, body) => bail!("a call was refused: {body}"),
                    _ => self.retries.update(|retries| retries + 1),
                }
                sleep(RETRY_PAUSE).await;
            }
        };
        timeout(PATIENCE, insisting).await.context("a call never got through")?
    }

    async fn open(&self, sale: &str, units: u64) -> Result<()> {
        let terms =
            json!({"entry": {"pass_seconds": 3600}, "hold_seconds": 3600, "items": [{"sku": "A", "stock": units}]});
        self.insist(|| self.request(0, Method::PUT, sale, &terms)).await.map(drop)
    }

    async fn pass(&self, crowd: usize, sale: &str, buyer: u64) -> Result<String> {
        let (path, body) = (format!("{sale}/pass"), json!({"buyer": buyer.to_string()}));
        let answer = self.insist(|| self.request(crowd, Method::POST, &path, &body)).await?;
        Ok(answer["pass"].as_str().context("there is no pass")?.into())
    }

    async fn order(&self, crowd: usize, sale: &str, buyer: u64, pass: &str) -> Result<()> {
        let (path, body) = (format!("{sale}/orders"), json!({"buyer": buyer.to_string(), "items": [{"sku": "A"}]}));
        let request = || self.request(crowd, Method::POST, &path, &body).header("Idempotency-Key", "key");
        self.insist(|| request().header("Stockade-Pass", pass)).await.map(drop)
    }

    async fn check_all_held(&self, crowd: usize, units: u64) -> Result<()> {
        let audit = self.insist(|| self.request(crowd, Method::GET, "s/audit", &Value::Null)).await?;
        ensure!(audit["balanced"] == true && audit["items"][0]["held"] == units, "{units} orders were made: {audit}");
        Ok(())
    }

    async fn far_waits(&self) -> f64 {
        let waits = self.rig.routers.clone().map(|router| self.rig.metric(router, "stockade_orders_waited_far_total"));
        join_all(waits).await.into_iter().flatten().fold(0.0, |sum, waits| sum + waits)
    }

    async fn until_leaders_are_home(&self) -> Result<()> {
        let are_home = async || self.rig.are_leaders_home().await.then_some(());
        within(PATIENCE, are_home).await.context("the leaders did not go home")
    }

    /// Gives the time until each of its shards has taken an order through another region, whose audit then has them all.
    async fn lose(&self, region: usize, units: u64) -> Result<Duration> {
        let (sale, other) = (format!("after-{}", REGIONS[region]), (region + 1) % REGIONS.len());
        self.open(&sale, 1000).await?;
        let shards: Vec<_> = (1..=SHARDS).map(|nth| GroupId(region as u16 * SHARDS + nth)).collect();
        let ring = router::Ring::new(&shards);
        let buyers: Vec<_> = shards
            .iter()
            .filter_map(|shard| (0..).find(|buyer: &u64| ring.home(&buyer.to_string()) == *shard))
            .collect();
        let passes = try_join_all(buyers.iter().map(|buyer| self.pass(region, &sale, *buyer))).await?;

        let (servers, _claim) = self.rig.claim(&self.rig.split_at(region).0).await;
        let (start, silence) = (Instant::now(), self.rig.cut_off(region));
        Server::kill_all(&servers);
        try_join_all(buyers.iter().zip(&passes).map(|(buyer, pass)| self.order(other, &sale, *buyer, pass))).await?;
        let waited = start.elapsed();
        self.check_all_held(other, units).await?;
        drop(silence);
        servers.into_iter().try_for_each(Server::start)?;
        self.rig.until_whole().await.context("the region did not come back")?;
        self.until_leaders_are_home().await.map(|()| waited)
    }
}

impl Tour<'_> {
    async fn start(&self, name: &str, layout: Layout) -> Result<Shop> {
        self.progress.set_prefix(format!("{name}: "));
        self.progress.set_message("starting");
        let logs = self.logs.join(name);
        fs::create_dir(&logs)?;
        let (mut rig, mut urls) = (Rig::start(self.stockade, layout, SHARDS, None, &logs).await?, Vec::new());
        for crowd in 0..REGIONS.len() {
            urls.push(match layout {
                Layout::OneRegion if crowd > 0 => {
                    rig.url_from_afar(rig.routers.start, crowd, round_trip(0, crowd) / 2).await?
                }
                _ => rig.url(rig.routers.start + crowd),
            });
        }
        let shop = Shop { rig, urls, retries: 0.into() };
        shop.until_leaders_are_home().await.map(|()| shop)
    }

    /// There is a buyer for each unit, and all must win. Orders come when they are due, whatever the answers do.
    async fn sell(&self, shop: &Shop, units: u64) -> Result<Latencies> {
        shop.open("s", units).await?;
        self.progress.set_message(format!("{units} buyers get their passes"));
        let asking = stream::iter(0..units).map(|buyer| shop.pass(crowd_of(buyer), "s", buyer));
        let passes: Vec<_> = asking.buffered(PASSES_AT_ONCE).try_collect().await?;
        self.progress.set_message(format!("they order, {} a second", self.orders_per_second));
        let start = tokio::time::Instant::now();
        let due = stream::iter((0..).zip(&passes)).then(async |(buyer, pass)| {
            sleep_until(start + Duration::from_micros(buyer * 1_000_000 / self.orders_per_second)).await;
            (buyer, pass)
        });
        let order = async |(buyer, pass): (u64, &String)| {
            let sent = Instant::now();
            shop.order(crowd_of(buyer), "s", buyer, pass).await.map(|()| (crowd_of(buyer), sent.elapsed()))
        };
        let mut latencies = Latencies(Default::default());
        for (crowd, time) in due.map(order).buffer_unordered(usize::MAX).try_collect::<Vec<_>>().await? {
            latencies.0[crowd].push(time.as_secs_f64() * 1000.0);
        }
        latencies.0.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        shop.check_all_held(0, units).await.map(|()| latencies)
    }

    /// Gives the report, in Markdown.
    pub async fn run(&self) -> Result<String> {
        let Self { survive, units, orders_per_second, .. } = *self;
        let shop = self.start("regions", Layout::Regions(survive)).await?;
        let ours = self.sell(&shop, units).await?;
        let (far_waits, retries, mut losses) = (shop.far_waits().await, shop.retries.get(), Vec::new());
        for (region, name) in REGIONS.into_iter().enumerate().filter(|_| survive == Survive::Region) {
            self.progress.set_message(format!("losing {name}"));
            losses.push(format!("{:.1} s for {name}", shop.lose(region, units).await?.as_secs_f64()));
        }
        drop(shop);
        let side_by_side =
            self.sell(&self.start("no-distance", Layout::RegionsSideBySide(survive)).await?, units / SAMPLE).await?;
        let central = self.sell(&self.start("one-region", Layout::OneRegion).await?, units / SAMPLE).await?;

        let mut report = format!(
            "With `--survive {survive}`, {units} buyers ordered at {orders_per_second} a second, and each got one of as many units.\n\n\
             | Crowd | Orders | p50 ms | p99 ms | p50 with no distance | p50 from one region, in {} | Round trip to the nearest region |\n\
             |---|---|---|---|---|---|---|\n",
            REGIONS[0]
        );
        for (crowd, name) in REGIONS.into_iter().enumerate() {
            let nearest =
                (0..REGIONS.len()).filter(|other| *other != crowd).map(|other| round_trip(crowd, other)).min();
            let [p50, p99, no_distance, from_one] = [(&ours, 50), (&ours, 99), (&side_by_side, 50), (&central, 50)]
                .map(|(times, percent)| times.percentile(crowd, percent));
            let (orders, nearest) = (ours.0[crowd].len(), nearest.unwrap_or_default().as_millis());
            writeln!(
                report,
                "| {name} | {orders} | {p50:.1} | {p99:.1} | {no_distance:.1} | {from_one:.1} | {nearest} |"
            )?;
        }
        let share = 100.0 * far_waits / units as f64;
        writeln!(
            report,
            "\nOrders that waited for units from another region: {far_waits}, or {share:.2}%. Calls that were repeated: {retries}."
        )?;
        if !losses.is_empty() {
            writeln!(report, "Losing a region lost no order. Its shards sold again after {}.", losses.join(", "))?;
        }
        Ok(report)
    }
}
