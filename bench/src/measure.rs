//! One load on one system, on fresh servers. A run fails unless every answer was of the expected kind.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use ledger::GroupId;
use local::{Process, output_of};
use tokio::time::sleep;

use crate::Bench;
use crate::cluster::{AMPLE, Cluster, LEADER};
use crate::peers::Peer;
use crate::usage::{cpu_micros, written_bytes};
use crate::wrk::{Requests, Run, Wrk};

const SALE_PAGE: Requests = Requests::Get("/v1/sales/s");
const FEW_UNITS: u64 = 100;
/// More requests than `wrk`'s one thread makes in a second.
const LISTED_A_SECOND: u64 = 150_000;
/// More orders than a cluster takes over HTTP in a second, and than a debug build does.
const ORDERS_A_SECOND: u64 = 80_000;
const FEWEST_BUYERS: u64 = 40_000;
/// By then the last load's orders are in, and the nodes have written what they had put off, as after an audit.
const SETTLING: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum System {
    Peer(Peer),
    Stockade { shards: u16 },
}

pub const STOCKADE: System = System::Stockade { shards: 3 };

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Orders {
        items: u32,
        lines: u32,
    },
    OnOneShard,
    SoldOut,
    Page,
    /// The storefront's, and its poll for one item of a large sale.
    ItemPage,
    ItemPoll,
    Confirm,
    Cancel,
    Read,
    /// These three with buyer tokens.
    OrdersWithPass,
    Join,
    Poll,
    /// Over gRPC, from `stockade bench`.
    Batches(u32),
}

pub const PLAIN: Work = Work::Orders { items: 1, lines: 1 };

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// Microseconds for each answer: of the router, the node that leads most, and each other node.
    pub cpu: Option<[f64; 3]>,
    /// By all nodes.
    pub written_bytes: f64,
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

impl Figures {
    pub fn of(run: &Run) -> Self {
        Self {
            per_second: run.requests as f64 / run.seconds,
            p50_ms: run.p50_ms,
            p99_ms: run.p99_ms,
            ..Self::default()
        }
    }

    /// But for the bytes written, of which it gives the most.
    pub fn median(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure));
        let cpu = |process: usize| median(runs.iter().filter_map(|run| Some(run.cpu?[process])));
        Self {
            per_second: of(|run| run.per_second),
            p50_ms: of(|run| run.p50_ms),
            p99_ms: of(|run| run.p99_ms),
            cpu: runs[0].cpu.map(|_| std::array::from_fn(cpu)),
            written_bytes: runs.iter().map(|run| run.written_bytes).fold(0.0, f64::max),
        }
    }
}

impl Bench {
    pub async fn measure(&self, system: System, work: Work, connections: u32) -> Result<Figures> {
        // The last run's files must not be written, or discarded, during this one.
        output_of(&mut Command::new("sync"))?;
        let stock = if work == Work::SoldOut { FEW_UNITS } else { AMPLE };
        match system {
            System::Peer(peer) => {
                let running = peer.start(stock).await?;
                let wrk = Wrk { url: &running.url, key: "none", scratch: running.scratch.path(), connections };
                wrk.run(&Requests::plain("warm-"), 1)?;
                let run =
                    wrk.run(&if work == Work::Page { SALE_PAGE } else { Requests::plain("buyer-") }, self.seconds)?;
                check_refusals(&run, work == Work::SoldOut && peer != Peer::Null)?;
                Ok(Figures::of(&run))
            }
            System::Stockade { shards } => {
                let cluster = Cluster::start(&self.stockade, shards).await?;
                let items = match work {
                    Work::Orders { items, .. } => items,
                    Work::ItemPoll => 10_000,
                    _ => 1,
                };
                cluster.open_sale(items, stock).await?;
                cluster.wrk(connections).run(&Requests::plain("warm-"), 1)?;
                let requests = self.requests(&cluster, shards, work).await?;
                self.load(&cluster, work, &requests, connections).await
            }
        }
    }

    async fn requests(&self, cluster: &Cluster, shards: u16, work: Work) -> Result<Requests> {
        let listed = self.scaled(LISTED_A_SECOND * self.seconds).max(LISTED_A_SECOND);
        let buyers = self.scaled(ORDERS_A_SECOND * self.seconds).max(FEWEST_BUYERS);
        let each = async |method, path| {
            let mut ids = Vec::new();
            cluster.fill(0..listed, |order| ids.push(order.id)).await?;
            anyhow::Ok(Requests::Each { method, path, ids })
        };
        Ok(match work {
            Work::Orders { items, lines } => Requests::Orders { prefix: "buyer-".into(), items, lines },
            Work::SoldOut | Work::Batches(_) => Requests::plain("buyer-"),
            Work::OnOneShard => {
                let ring = router::Ring::new(&(1..=shards).map(GroupId).collect::<Vec<_>>());
                let buyers = (0..).map(|n| format!("buyer-{n}")).filter(|buyer| ring.home(buyer) == GroupId(1));
                Requests::Buyers(buyers.take(listed as usize).collect())
            }
            Work::Page => SALE_PAGE,
            Work::ItemPage => Requests::Get("/item?sale=s&sku=A"),
            Work::ItemPoll => Requests::Get("/v1/sales/s?sku=A9999"),
            Work::Confirm => each("POST", "/confirm").await?,
            Work::Cancel => each("POST", "/cancel").await?,
            Work::Read => each("GET", "").await?,
            Work::OrdersWithPass => cluster.orders_with_passes(buyers).await?,
            Work::Join => cluster.joins(buyers).await?,
            Work::Poll => cluster.polls(buyers).await?,
        })
    }

    /// On a cluster that is warm.
    pub async fn load(&self, cluster: &Cluster, work: Work, requests: &Requests, connections: u32) -> Result<Figures> {
        let cpu = || {
            cluster.nodes.iter().chain(&cluster.routers).map(Process::id).map(cpu_micros).collect::<Result<Vec<_>>>()
        };
        let written = || cluster.nodes.iter().map(Process::id).map(written_bytes).sum::<Result<u64>>();
        sleep(SETTLING).await;
        let held = cluster.held_units().await?;
        sleep(SETTLING).await;
        let (cpu_before, written_before) = (cpu()?, written()?);
        let (answers, figures) = if let Work::Batches(size) = work {
            let run = cluster.rehearse(self.seconds, &format!("--batch={size}"))?.finish()?;
            (
                run.orders,
                Figures {
                    per_second: run.orders_per_second,
                    p50_ms: run.p50_ms,
                    p99_ms: run.p99_ms,
                    ..Figures::default()
                },
            )
        } else {
            let run = cluster.wrk(connections).run(requests, self.seconds)?;
            check_refusals(&run, work == Work::SoldOut)?;
            (run.requests, Figures::of(&run))
        };
        let each: Vec<_> =
            cpu()?.iter().zip(cpu_before).map(|(now, before)| (now - before) as f64 / answers as f64).collect();
        let (nodes, router) = each.split_at(cluster.nodes.len());
        let follower = (nodes.iter().sum::<f64>() - nodes[LEADER]) / (nodes.len() - 1) as f64;
        let figures = Figures {
            cpu: Some([router[0], nodes[LEADER], follower]),
            written_bytes: (written()? - written_before) as f64,
            ..figures
        };

        let now_held = cluster.held_units().await?;
        let is_in_the_books = match work {
            Work::Orders { lines, .. } => now_held >= held + answers * u64::from(lines),
            Work::OnOneShard | Work::OrdersWithPass => now_held >= held + answers,
            Work::Join => cluster.waiting().await? >= answers,
            Work::Confirm | Work::Cancel => now_held + answers <= held,
            // `stockade bench` has audited its own sale.
            Work::SoldOut
            | Work::Page
            | Work::ItemPage
            | Work::ItemPoll
            | Work::Read
            | Work::Poll
            | Work::Batches(_) => now_held == held,
        };
        ensure!(is_in_the_books, "{answers} answers took the held units from {held} to {now_held}");
        Ok(figures)
    }
}

fn check_refusals(run: &Run, all_are_refused: bool) -> Result<()> {
    ensure!(run.refused == if all_are_refused { run.requests } else { 0 }, "unexpected answers: {run:?}");
    Ok(())
}
