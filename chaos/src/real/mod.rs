//! A real run: node and router processes and a Postgres, under the workload and under faults, judged from outside.

mod client;
mod evidence;
pub mod failover;
mod faults;
mod follower;
mod market;
mod queue;
mod sale;
mod subscriber;
pub mod tour;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use client::Client;
use faults::Stage;
pub use faults::{Fault, Incident};
use follower::Follower;
use futures_util::future::{join, join3};
use indicatif::ProgressBar;
pub use market::Judged;
use market::Market;
use queue::Queue;
use subscriber::Subscriber;
use tokio::time::{sleep, timeout};

use crate::check::{Promise, Violation};
use crate::dice::Dice;
use crate::history::Time;
use crate::report;
use crate::rig::{Layout, PATIENCE, Postgres, Rig};

/// Longer than a batch that was given up on can still be applied.
const SETTLING: Duration = Duration::from_secs(6);

#[derive(Clone)]
pub struct Plan {
    pub stockade: PathBuf,
    pub layout: Layout,
    pub seed: u64,
    pub faults: Vec<Fault>,
    /// The faults go on until both of these are reached.
    pub seconds: u64,
    pub injections: usize,
    /// Whether up to three faults may come at once.
    pub mixed: bool,
    /// For the report, the logs and the histories.
    pub folder: PathBuf,
}

pub struct Run {
    pub plan: Plan,
    pub shards: u16,
    pub incidents: Vec<Incident>,
    /// When the last sale's rush was over.
    pub traded_until: Time,
    pub sales: Vec<Judged>,
    /// How many buyers joined the sale with a queue.
    pub queuers: usize,
    /// Those that belong to none of `sales`.
    pub violations: Vec<Violation>,
}

impl Run {
    /// Each with its sale, if it has one.
    pub fn all_violations(&self) -> impl Iterator<Item = (Option<&str>, &Violation)> {
        let of_sales =
            self.sales.iter().flat_map(|sale| sale.violations.iter().map(|broken| (Some(&*sale.sale), broken)));
        self.violations.iter().map(|broken| (None, broken)).chain(of_sales)
    }

    pub fn violations_of(&self, promise: Promise) -> impl Iterator<Item = (Option<&str>, &Violation)> {
        self.all_violations().filter(move |(_, violation)| violation.promise == promise)
    }

    pub fn report(&self) -> PathBuf {
        self.plan.folder.join("report.html")
    }

    fn save(&self) -> Result<()> {
        fs::write(self.report(), report::page(self))?;
        if self.all_violations().next().is_some() {
            let folder = self.plan.folder.join("histories");
            fs::create_dir(&folder)?;
            for Judged { sale, history, violations, .. } in &self.sales {
                let broken: String = violations.iter().map(|violation| format!("Broken: {violation}\n")).collect();
                fs::write(folder.join(format!("{sale}.txt")), format!("{history}{broken}"))?;
            }
        }
        Ok(())
    }
}

/// Makes a run's folder and gives the one for its logs. What an earlier run left there is never overwritten.
pub fn make_folder(folder: &Path) -> Result<PathBuf> {
    let logs = folder.join("logs");
    let made = fs::create_dir_all(folder).and_then(|()| fs::create_dir(&logs));
    made.with_context(|| format!("can't make {}. Give --out a new folder", logs.display()))?;
    Ok(logs)
}

/// Leaves the report in the plan's folder. It needs a runtime with a worker, on which the network runs.
pub async fn run(plan: Plan, progress: &ProgressBar) -> Result<Run> {
    progress.set_message("starting the cluster");
    let (dice, logs, mut postgres) = (Dice::new(plan.seed), make_folder(&plan.folder)?, Postgres::init()?);
    postgres.start(&logs.join("postgres.log"))?;
    let shards = dice.pick(if plan.layout == Layout::OneRegion { 2..=4 } else { 1..=2 }) as u16;
    let rig = Rig::start(&plan.stockade, plan.layout, shards, Some(&postgres), &logs).await?;
    let client = Client::new(&rig, dice.fork());
    let (market, stage) = (Market::new(&client), Stage::new(&rig, &client, postgres, &logs));
    let subscriber = Subscriber::start(&client).await?;
    let queue = timeout(PATIENCE, Queue::open(&client)).await.context("can't open the sale with a queue")?;
    let follower = Follower::new(&client);

    let performed = {
        let mut trade = std::pin::pin!(join3(
            market.trade(dice.fork()),
            queue.trade(&market.is_open, dice.fork()),
            follower.follow(&market.is_open)
        ));
        let performed = tokio::select! {
            _ = &mut trade => unreachable!("the market is still open"),
            performed = stage.perform(&plan, dice.fork(), progress) => performed,
        };
        progress.set_message("the faults have healed: letting the last sales finish");
        market.is_open.set(false);
        // A sale that is stuck now is one that can't be closed, and that is reported.
        let _ = timeout(PATIENCE, trade).await;
        performed
    };
    let traded_until = client.now();
    sleep(SETTLING).await;
    progress.set_message("selling what is left");
    let ((), (queuers, unfair)) = join(market.close(), queue.judge()).await;

    progress.set_message("checking");
    let (incidents, mut violations, postgres) = stage.finish();
    let (sales, unread) = market.judge(&postgres, &follower, &subscriber).await;
    violations.extend(unread.into_iter().chain(unfair));
    let run = Run { shards: rig.shards, plan, incidents, traded_until, sales, queuers, violations };
    run.save()?;
    performed.with_context(|| format!("the run was cut short. See {}", run.report().display())).map(|()| run)
}
