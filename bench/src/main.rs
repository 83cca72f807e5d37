//! Stockade under load, beside the designs that a team would build instead. See `docs/performance.md`.

mod buyers;
mod cluster;
mod front;
mod measure;
mod peers;
mod report;
mod scenarios;
mod usage;
mod wrk;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, value_parser};
use peers::Peer;
use scenarios::Scenario;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Stockade and the alternatives in turns, on loopback, and prints the medians beside the goals.
///
/// Run it with nothing else running. It fails if an answer or an audit is wrong, and not for a missed goal.
#[derive(Parser)]
#[command(name = "stockade-bench")]
struct Bench {
    /// What to measure [default: all, which takes about 40 minutes]
    #[arg(value_enum, value_name = "SCENARIO")]
    scenarios: Vec<Scenario>,
    /// The binary to measure
    #[arg(long, value_name = "PATH", default_value = "target/release/stockade")]
    stockade: PathBuf,
    /// How long each run lasts, after a second's warm-up
    #[arg(long, value_name = "S", default_value_t = 5, value_parser = value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// How many runs each median is of
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u64).range(1..=99))]
    rounds: u64,
    /// Divides the sizes in `expiry`, `feed`, `growth`, `waiting` and `integration`, for a quick look
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..=1000))]
    shrink: u64,
    /// Where `orders` writes a chart, as SVG
    #[arg(long, value_name = "PATH")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    front: Option<Front>,
}

/// With these, the process is an alternative's HTTP server.
#[derive(clap::Args)]
struct Front {
    #[arg(long, hide = true, required = false)]
    front: Peer,
    #[arg(long, hide = true, required = false)]
    listen: String,
    #[arg(long, hide = true)]
    store: Option<String>,
}

impl Bench {
    fn scaled(&self, count: u64) -> u64 {
        count / self.shrink
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let bench = Bench::parse();
    if let Some(Front { front, listen, store }) = bench.front {
        return front::serve(front, &listen, store.unwrap_or_default()).await;
    }
    // Every connection is an open file, in the servers and in `wrk`, which inherit this.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let _ = proto::tls::provider().install_default();
    let mut findings = Vec::new();
    for scenario in if bench.scenarios.is_empty() { Scenario::value_variants() } else { &bench.scenarios } {
        findings.extend(scenario.run(&bench).await.with_context(|| format!("the scenario {scenario:?} failed"))?);
    }
    report::print_findings(&findings);
    Ok(())
}
