//! The commands that start real processes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use ledger::topology::Survive;
use stockade_chaos::check::Promise;
use stockade_chaos::plant::{BUGS, Nursery};
use stockade_chaos::real::{self, Fault, Plan, failover, tour};
use stockade_chaos::report;
use stockade_chaos::rig::{Layout, output_of};
use tokio::signal::unix::{SignalKind, signal};

/// How often progress is printed where there is no terminal to show it on.
const LOG_INTERVAL: Duration = Duration::from_secs(10);
const MEDIAN_FAILOVER_SECONDS: f64 = 1.0;
const WORST_FAILOVER_SECONDS: f64 = 2.0;
const SHOWN_EVIDENCE_CHARS: usize = 400;

/// A signal drops the work, and with it every process and scratch folder that it made.
pub fn with_progress(work: impl AsyncFnOnce(&ProgressBar) -> Result<bool>) -> Result<bool> {
    let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {prefix}{wide_msg}")?;
    let progress = ProgressBar::new_spinner().with_style(style);
    progress.enable_steady_tick(Duration::from_millis(200));
    let log = async {
        loop {
            tokio::time::sleep(LOG_INTERVAL).await;
            if progress.is_hidden() {
                eprintln!("{:>5} s {}{}", progress.elapsed().as_secs(), progress.prefix(), progress.message());
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        tokio::select! {
            outcome = work(&progress) => outcome,
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
            never = log => never,
        }
    });
    progress.finish_and_clear();
    outcome
}

#[derive(Args)]
struct Binary {
    /// The binary to test
    #[arg(long, value_name = "PATH", default_value = "target/release/stockade")]
    stockade: PathBuf,
}

impl Binary {
    fn checked(self) -> Result<PathBuf> {
        let version =
            self.stockade.canonicalize().ok().and_then(|path| output_of(Command::new(path).arg("--version")).ok());
        ensure!(
            version.is_some_and(|version| version.starts_with("stockade ")),
            "{} is not a stockade binary that runs. Build one with `make build`, or give --stockade",
            self.stockade.display()
        );
        Ok(self.stockade)
    }
}

#[derive(Args)]
struct Out {
    /// A new folder for reports and logs [default: one in target/chaos]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Out {
    fn folder(self, name: &str) -> PathBuf {
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S");
        self.out.unwrap_or_else(|| format!("target/chaos/{now}-{name}").into())
    }
}

fn shortened(evidence: &str) -> String {
    evidence.chars().take(SHOWN_EVIDENCE_CHARS).collect()
}

#[derive(Args)]
pub struct Run {
    /// It fixes the sales, the calls and the faults, but not how they race [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// How long to inject faults for, up to 900. A run keeps all its calls in memory, so for more, use more seeds
    #[arg(long, value_name = "S", default_value_t = 120, value_parser = value_parser!(u64).range(1..=900))]
    seconds: u64,
    /// Go on until this many faults have been injected, too
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u16).range(0..=250))]
    injections: u16,
    /// The faults to choose from, with commas between them [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    faults: Vec<Fault>,
    /// Run three regions that survive a zone or a region, under the faults for regions
    #[arg(long, value_name = "zone|region")]
    survive: Option<Survive>,
    /// One fault at a time, where otherwise up to three overlap
    #[arg(long)]
    alone: bool,
    #[command(flatten)]
    binary: Binary,
    #[command(flatten)]
    out: Out,
}

impl Run {
    pub async fn run(self, progress: &ProgressBar) -> Result<bool> {
        let seed = self.seed.unwrap_or_else(|| rand::random_range(0..1_000_000));
        let layout = self.survive.map_or(Layout::OneRegion, Layout::Regions);
        let all = Fault::all_in(layout);
        if let Some(fault) = self.faults.iter().find(|fault| !all.contains(fault)) {
            bail!(
                "the fault {fault} is for runs {} --survive",
                if self.survive.is_some() { "without" } else { "with" }
            );
        }
        let plan = Plan {
            layout,
            stockade: self.binary.checked()?,
            seed,
            faults: if self.faults.is_empty() { all } else { self.faults },
            seconds: self.seconds,
            injections: self.injections.into(),
            mixed: !self.alone,
            folder: self.out.folder(&format!("seed-{seed}")),
        };
        progress.suspend(|| println!("{}", report::command(&plan)));
        let run = real::run(plan, progress).await?;
        progress.finish_and_clear();
        println!("{}\n", report::summary(&run));
        for (promise, name) in Promise::ALL {
            println!("  {name:<40}{}", report::verdict(&run, promise).1);
            if let Some((sale, violation)) = run.violations_of(promise).next() {
                println!("      {}: {}", sale.unwrap_or("the cluster"), shortened(&violation.evidence));
            }
        }
        println!("\nReport: {}", run.report().display());
        Ok(run.all_violations().next().is_none())
    }
}

#[derive(Args)]
pub struct Plant {
    /// The bugs to plant [default: all]
    #[arg(value_parser = PossibleValuesParser::new(BUGS.iter().map(|bug| bug.name)))]
    bugs: Vec<String>,
    #[command(flatten)]
    out: Out,
}

impl Plant {
    pub async fn run(self, progress: &ProgressBar) -> Result<bool> {
        let (nursery, folder, mut all_caught) = (Nursery::beside(Path::new("."))?, self.out.folder("planted"), true);
        for bug in BUGS.iter().filter(|bug| self.bugs.is_empty() || self.bugs.iter().any(|name| name == bug.name)) {
            progress.set_prefix(format!("{}: ", bug.name));
            let run = nursery.hunt(bug, &folder, progress).await?;
            all_caught &= bug.evidence(&run).is_some();
            progress.suspend(|| {
                match bug.evidence(&run) {
                    Some(evidence) => {
                        println!(
                            "{} is caught in run {} by {}\n    {}",
                            bug.name,
                            run.plan.seed,
                            bug.breaks,
                            shortened(evidence)
                        );
                    }
                    None => println!("{} is NOT CAUGHT by {}", bug.name, bug.breaks),
                }
                println!("    {}", run.report().display());
            });
        }
        Ok(all_caught)
    }
}

#[derive(Args)]
pub struct Failover {
    /// How many times to kill a node, and as many to silence one
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = value_parser!(u16).range(1..=1000))]
    kills: u16,
    /// How long to run at full load
    #[arg(long, value_name = "S", default_value_t = 60, value_parser = value_parser!(u64).range(1..=600))]
    seconds: u64,
    #[command(flatten)]
    binary: Binary,
    #[command(flatten)]
    out: Out,
}

impl Failover {
    pub async fn run(self, progress: &ProgressBar) -> Result<bool> {
        let (stockade, logs) = (self.binary.checked()?, real::make_folder(&self.out.folder("failover"))?);
        let found = failover::measure(&stockade, self.kills.into(), self.seconds, &logs, progress).await?;
        progress.finish_and_clear();
        println!("Until every shard has taken an order, over {} times each:", self.kills);
        let mut is_met = found.elections_under_load == 0;
        for (how, mut waits) in [("a node is killed", found.killed), ("a node falls silent", found.silent)] {
            waits.sort();
            let [median, worst] = [waits.len() / 2, waits.len() - 1].map(|at| waits[at].as_secs_f64());
            println!("  after {how:<22}median {median:.2} s, worst {worst:.2} s");
            is_met &= median <= MEDIAN_FAILOVER_SECONDS && worst <= WORST_FAILOVER_SECONDS;
        }
        let (elections, rate) = (found.elections_under_load, found.orders_per_second);
        println!("Elections in {} s at {rate:.0} orders a second: {elections}", self.seconds);
        let verdict = if is_met { "met" } else { "MISSED" };
        println!("Targets {verdict}: {MEDIAN_FAILOVER_SECONDS} s, {WORST_FAILOVER_SECONDS} s at worst, no election.");
        Ok(is_met)
    }
}

#[derive(Args)]
pub struct Regions {
    /// What the cluster survives
    #[arg(long, value_name = "zone|region", default_value = "zone")]
    survive: Survive,
    /// How many are on sale. As many buyers come
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = value_parser!(u64).range(100..=1_000_000))]
    units: u64,
    /// Orders a second
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u64).range(1..=100_000))]
    rate: u64,
    #[command(flatten)]
    binary: Binary,
    #[command(flatten)]
    out: Out,
}

impl Regions {
    pub async fn run(self, progress: &ProgressBar) -> Result<bool> {
        let Self { survive, units, rate: orders_per_second, binary, out } = self;
        let (stockade, folder) = (&binary.checked()?, out.folder("regions"));
        let logs = &real::make_folder(&folder)?;
        let report = tour::Tour { stockade, survive, units, orders_per_second, logs, progress }.run().await?;
        progress.finish_and_clear();
        let path = folder.join("report.md");
        std::fs::write(&path, &report)?;
        println!("{report}\nReport: {}", path.display());
        Ok(true)
    }
}
