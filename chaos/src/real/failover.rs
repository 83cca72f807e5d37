//! A benchmark of how long buyers wait when a node is lost, and of whether load alone is taken for that.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use indicatif::ProgressBar;
use ledger::GroupId;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::client::{Client, Reply, send};
use crate::dice::Dice;
use crate::rig::{Layout, NODES, PATIENCE, ROUTERS, Rig, Server, Signal, output_of, within};

const SHARDS: u16 = 3;
/// The node that leads them whenever it is well.
const HOME: usize = NODES[1];

pub struct Failovers {
    /// From each SIGKILL until every shard had taken an order.
    pub killed: Vec<Duration>,
    /// The same from each SIGSTOP, after which a node is as silent as one whose machine is gone.
    pub silent: Vec<Duration>,
    pub orders_per_second: f64,
    pub elections_under_load: u64,
}

struct Bench<'a> {
    rig: &'a Rig,
    client: Client<'a>,
    dice: Dice,
}

impl Bench<'_> {
    async fn until_leaders_are_home(&self) -> Result<()> {
        let are_home = async || {
            let leaders = join_all((1..=SHARDS).map(|shard| self.rig.leader(shard))).await;
            leaders.into_iter().all(|leader| leader == Some(HOME)).then_some(())
        };
        within(PATIENCE, are_home).await.context("the leaders did not go home")?;
        self.order_from_every_shard().await?;
        self.dice.dawdle(500..=1000).await;
        Ok(())
    }

    async fn order_from_every_shard(&self) -> Result<()> {
        let shards: Vec<_> = (1..=SHARDS).map(GroupId).collect();
        let ring = router::Ring::new(&shards);
        let order = async |shard: &GroupId| {
            let mut buyers = std::iter::repeat_with(|| self.dice.pick(0..=u64::MAX).to_string());
            let body = json!({"buyer": buyers.find(|buyer| ring.home(buyer) == *shard), "items": [{"sku": "A"}]});
            let attempt =
                async || matches!(send(self.client.order("s", "key", &body)).await, Reply::Answer(200 | 201, _));
            within(PATIENCE, async || attempt().await.then_some(())).await
        };
        ensure!(join_all(shards.iter().map(order)).await.iter().all(Option::is_some), "a shard took no order");
        Ok(())
    }

    async fn lose(&self, node: &Server, signal: Signal) -> Result<Duration> {
        self.until_leaders_are_home().await?;
        let start = Instant::now();
        if signal == Signal::KILL {
            Server::kill_all(&[node])
        } else {
            node.signal(signal)
        }
        self.order_from_every_shard().await?;
        let waited = start.elapsed();
        Server::kill_all(&[node]);
        node.start().map(|()| waited)
    }

    /// Every election raises a group's term.
    async fn terms(&self) -> Result<u64> {
        let terms = join_all((0..=SHARDS).map(|group| self.rig.raft_metric(NODES[0], "term", group))).await;
        Ok(terms.into_iter().sum::<Option<f64>>().context("a node did not tell its terms")? as u64)
    }

    async fn load(&self, seconds: u64) -> Result<f64> {
        let mut bench = Command::new(&self.rig.stockade);
        bench.args(["bench", "--json", "--connections=1024", &format!("--seconds={seconds}")]);
        bench.env("STOCKADE_URL", self.rig.url(ROUTERS[0])).env("STOCKADE_ADMIN_KEY", &self.rig.admin_key);
        bench.env_remove("STOCKADE_SERVER_KEY").env("no_proxy", "*");
        let figures: Value = serde_json::from_str(&spawn_blocking(move || output_of(&mut bench)).await??)?;
        figures["orders_per_second"].as_f64().context("the bench gave no rate")
    }
}

pub async fn measure(
    stockade: &Path,
    kills: usize,
    load_seconds: u64,
    logs: &Path,
    progress: &ProgressBar,
) -> Result<Failovers> {
    let rig = &Rig::start(stockade, Layout::OneRegion, SHARDS, None, logs).await?;
    let bench = Bench { rig, client: Client::new(rig, Dice::new(0)), dice: Dice::new(1) };
    let terms = json!({"items": [{"sku": "A", "stock": 1_000_000}]});
    let opened = send(bench.client.request(Method::PUT, "sales/s").json(&terms)).await;
    ensure!(matches!(opened, Reply::Answer(200..=202, _)), "the sale did not open");

    let (mut killed, mut silent) = (Vec::new(), Vec::new());
    for nth in 1..=kills {
        progress.set_message(format!("losing the leader, {nth} of {kills}"));
        killed.push(bench.lose(&rig.servers[HOME], Signal::KILL).await?);
        silent.push(bench.lose(&rig.servers[HOME], Signal::STOP).await?);
    }
    progress.set_message(format!("full load for {load_seconds} s"));
    bench.until_leaders_are_home().await?;
    let before = bench.terms().await?;
    let orders_per_second = bench.load(load_seconds).await?;
    Ok(Failovers { killed, silent, orders_per_second, elections_under_load: bench.terms().await? - before })
}
