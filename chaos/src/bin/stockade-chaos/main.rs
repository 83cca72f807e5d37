//! The `stockade-chaos` command.

mod real;
mod simulate;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tests Stockade's promises under faults. It exits with 1 if one is broken, and with 2 if it could not tell.
#[derive(Parser)]
enum Command {
    /// Run real nodes, routers and a Postgres under faults, check the promises, and write a report
    Run(real::Run),
    /// Plant bugs in a copy of the source, one at a time, and see real runs catch each
    Plant(real::Plant),
    /// Measure how long buyers wait when a node is lost, and count the elections under full load
    Failover(real::Failover),
    /// Sell one stock in three regions on this machine, and report the latency in each
    Regions(real::Regions),
    /// Run simulated schedules until one breaks a promise
    Simulate {
        /// The first schedule's seed. The others follow it
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// How many schedules to run
        #[arg(long, default_value_t = 10_000)]
        count: u64,
    },
    /// Print one simulated schedule's history, and the promises that it breaks
    Replay { seed: u64 },
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Run(run) => real::with_progress(async |progress| run.run(progress).await),
        Command::Plant(plant) => real::with_progress(async |progress| plant.run(progress).await),
        Command::Failover(failover) => real::with_progress(async |progress| failover.run(progress).await),
        Command::Regions(regions) => real::with_progress(async |progress| regions.run(progress).await),
        Command::Simulate { seed, count } => Ok(simulate::simulate(seed, count)),
        Command::Replay { seed } => Ok(simulate::replay(seed)),
    };
    match passed {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
