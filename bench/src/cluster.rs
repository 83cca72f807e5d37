//! Three node processes and a router on loopback, with default settings. They end when it is dropped.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use local::{PATIENCE, Process, Signal, output_of, own_host, within};
use prost::Message;
use prost::bytes::Bytes;
use proto::api::order_result::Outcome;
use proto::api::orders_client::OrdersClient;
use proto::api::{Ask, MAX_BATCH_ORDERS, NewOrder, Order, OrderResult, PlaceOrdersRequest};
use proto::keys::{ADMIN_KEY, Keys};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tonic::transport::Channel;

use crate::wrk::Wrk;

const NODES: [&str; 3] = ["a", "b", "c"];
/// The node that leads the first shards, and so the most.
pub const LEADER: usize = 1;
const FIRST_PORT: usize = 17100;
const FIRST_OPS_PORT: usize = 17200;
const CALLS_AT_ONCE: usize = 4;
/// More than any run sells.
pub const AMPLE: u64 = 100_000_000;

pub struct Cluster {
    pub nodes: Vec<Process>,
    /// The first serves `url`.
    pub routers: Vec<Process>,
    pub url: String,
    pub keys: Keys,
    stockade: PathBuf,
    host: String,
    pub http: reqwest::Client,
    pub scratch: TempDir,
}

/// What `stockade bench --json` prints.
#[derive(Deserialize)]
pub struct Rehearsal {
    pub orders: u64,
    pub orders_per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
    unsent: Option<u64>,
    answers: BTreeMap<String, u64>,
}

impl Rehearsal {
    /// An order that was due and never sent has waited without end.
    pub fn p99_of_all_due(&self) -> f64 {
        if self.unsent > Some(self.orders / 100) { f64::INFINITY } else { self.p99_ms }
    }
}

/// `stockade bench`, while it runs.
pub struct Rehearsing(Process);

impl Rehearsing {
    pub fn finish(mut self) -> Result<Rehearsal> {
        let (status, log) = (self.0.wait(), self.0.log());
        ensure!(status.success(), "`stockade bench` failed: {log}");
        let run: Rehearsal = serde_json::from_str(&log)?;
        ensure!(run.answers.keys().eq(["created"]), "some orders failed: {:?}", run.answers);
        Ok(run)
    }
}

impl Cluster {
    pub async fn start(stockade: &Path, shards: u16) -> Result<Self> {
        let stockade = stockade.canonicalize().with_context(|| format!("there is no {}", stockade.display()))?;
        let (scratch, host) = (TempDir::new()?, own_host());
        let mut init = Command::new(&stockade);
        init.arg("init").arg(scratch.path()).arg(format!("--shards={shards}"));
        output_of(init.args((FIRST_PORT..).zip(NODES).map(|(port, name)| format!("--node={name}={host}:{port}"))))?;
        let keys = Keys::load(&proto::cluster::Cluster::load(scratch.path())?)?;
        let (url, http) =
            (format!("http://{host}:{}", FIRST_PORT + NODES.len()), reqwest::Client::builder().no_proxy().build()?);
        let mut cluster = Self { nodes: Vec::new(), routers: Vec::new(), url, keys, stockade, host, http, scratch };
        cluster.nodes = (0..NODES.len()).map(|node| cluster.start_node(node, false)).collect::<Result<_>>()?;
        cluster.start_router(&[])?;
        cluster.until_ready(&cluster.url).await.map(|()| cluster)
    }

    /// The binary, as a client of this cluster.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.stockade);
        command
            .current_dir(&self.scratch)
            .env_clear()
            .env("STOCKADE_URL", &self.url)
            .env(ADMIN_KEY, &self.keys.admin.current);
        command
    }

    pub fn spawn(&self, name: &str, arguments: &[&str]) -> Result<Process> {
        Process::start(self.command().args(arguments), &self.scratch.path().join(format!("{name}.log")))
    }

    fn ops_address(&self, node: usize) -> String {
        format!("{}:{}", self.host, FIRST_OPS_PORT + node)
    }

    fn start_node(&self, node: usize, with_ops: bool) -> Result<Process> {
        let (name, ops) = (NODES[node], self.ops_address(node));
        let mut arguments = vec!["node", "--cluster=.", "--name", name, "--data", name];
        arguments.extend(with_ops.then_some(["--ops-listen", &ops]).into_iter().flatten());
        self.spawn(name, &arguments)
    }

    pub fn start_router(&mut self, flags: &[&str]) -> Result<()> {
        let listen = format!("--listen={}:{}", self.host, FIRST_PORT + NODES.len() + self.routers.len());
        self.routers.push(self.spawn("router", &[&["router", "--cluster=.", &listen], flags].concat())?);
        Ok(())
    }

    async fn until_ready(&self, url: &str) -> Result<()> {
        let is_ready = async || self.http.get(format!("{url}/readyz")).send().await.ok()?.error_for_status().ok();
        within(PATIENCE, is_ready).await.map(drop).with_context(|| format!("{url} did not get ready"))
    }

    /// From SIGKILL until the node has its orders in memory again, and has joined its groups.
    pub async fn restart(&mut self, node: usize) -> Result<Duration> {
        let start = Instant::now();
        self.nodes[node].signal(Signal::KILL);
        self.nodes[node].wait();
        self.nodes[node] = self.start_node(node, true)?;
        self.until_ready(&format!("http://{}", self.ops_address(node))).await.map(|()| start.elapsed())
    }

    pub fn data_bytes(&self, node: usize) -> Result<u64> {
        let files = fs::read_dir(self.scratch.path().join(NODES[node]))?;
        Ok(files.flatten().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum())
    }

    /// A call on the sale `s`, or with `rest`, on something of it.
    pub async fn call(&self, method: Method, rest: &str, body: Option<Value>) -> Result<Value> {
        let request =
            self.http.request(method, format!("{}/v1/sales/s{rest}", self.url)).bearer_auth(&self.keys.admin.current);
        let response = body.iter().fold(request, reqwest::RequestBuilder::json).send().await?;
        let (status, answer) = (response.status(), response.json().await?);
        ensure!(status.is_success(), "the router answered {answer}");
        Ok(answer)
    }

    /// Opens the sale `s`, with the items `A`, `A1`, `A2` and so on.
    pub async fn open_sale(&self, items: u32, stock: u64) -> Result<()> {
        let sku = |item| if item == 0 { "A".into() } else { format!("A{item}") };
        let items: Vec<_> = (0..items).map(|item| json!({"sku": sku(item), "stock": stock})).collect();
        self.call(Method::PUT, "", Some(json!({"hold_seconds": 3600, "items": items}))).await.map(drop)
    }

    /// Of all items, by an audit, which must balance.
    pub async fn held_units(&self) -> Result<u64> {
        let audit = self.call(Method::GET, "/audit", None).await?;
        ensure!(audit["balanced"] == true, "the audit does not balance: {audit}");
        Ok(audit["items"].as_array().into_iter().flatten().filter_map(|item| item["held"].as_u64()).sum())
    }

    pub async fn grpc(&self) -> Result<OrdersClient<Channel>> {
        Ok(OrdersClient::connect(self.url.clone()).await?)
    }

    /// A call for these orders, each encoded.
    pub fn batch(&self, orders: Vec<Bytes>) -> Result<tonic::Request<PlaceOrdersRequest>> {
        proto::api::with_bearer(&self.keys.server.current, PlaceOrdersRequest { sale: "s".into(), orders })
    }

    pub async fn confirm(&self, order: &str) -> Result<()> {
        let request =
            self.http.post(format!("{}/v1/orders/{order}/confirm", self.url)).bearer_auth(&self.keys.server.current);
        request.send().await?.error_for_status()?.bytes().await?;
        Ok(())
    }

    /// Has each of these buyers order a unit of `A`, and shows `made` the orders.
    pub async fn fill(&self, buyers: Range<u64>, mut made: impl FnMut(Order)) -> Result<()> {
        let client = self.grpc().await?;
        let order = |buyer| {
            let (buyer, items) = (format!("filler-{buyer}"), vec![Ask { sku: "A".into(), quantity: None }]);
            NewOrder { idempotency_key: Some(format!("key-{buyer}")), buyer, items, ..NewOrder::default() }
                .encode_to_vec()
                .into()
        };
        let call = async |first: u64| {
            let orders = (first..buyers.end).take(MAX_BATCH_ORDERS).map(order).collect();
            anyhow::Ok(client.clone().place_orders(self.batch(orders)?).await?.into_inner().results)
        };
        let mut calls = stream::iter(buyers.clone().step_by(MAX_BATCH_ORDERS)).map(&call).buffered(CALLS_AT_ONCE);
        while let Some(results) = calls.try_next().await? {
            for result in results {
                match OrderResult::decode(result)?.outcome {
                    Some(Outcome::Order(order)) => made(order),
                    other => bail!("an order failed: {other:?}"),
                }
            }
        }
        Ok(())
    }

    pub fn wrk(&self, connections: u32) -> Wrk<'_> {
        Wrk { url: &self.url, key: &self.keys.server.current, scratch: self.scratch.path(), connections }
    }

    pub fn rehearse(&self, seconds: u64, flag: &str) -> Result<Rehearsing> {
        self.spawn("bench", &["bench", "--json", &format!("--seconds={seconds}"), flag]).map(Rehearsing)
    }
}
