use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{panic, thread};

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use stockade_chaos::{check::check, sim};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Tests Stockade's promises under faults.
#[derive(Parser)]
enum Command {
    /// Run simulated schedules until one breaks a promise
    Simulate {
        /// The first schedule's seed. The others follow it
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// How many schedules to run
        #[arg(long, default_value_t = 10_000)]
        count: u64,
    },
    /// Print one schedule's history, and the promises that it breaks
    Replay { seed: u64 },
}

fn main() -> ExitCode {
    let kept = match Command::parse() {
        Command::Simulate { seed, count } => simulate(seed, count),
        Command::Replay { seed } => replay(seed),
    };
    if kept { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn simulate(first: u64, count: u64) -> bool {
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} schedules, {eta} left").expect("the template is valid");
    let (progress, next, broken) =
        (ProgressBar::new(count).with_style(style), AtomicU64::new(0), AtomicBool::new(false));
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        eprintln!("That was in the schedule with seed {}.", SEED.get());
        std::process::exit(1);
    }));
    let work = || {
        while let Some(nth) = Some(next.fetch_add(1, Relaxed)).filter(|nth| *nth < count && !broken.load(Relaxed)) {
            let seed = first.wrapping_add(nth);
            SEED.set(seed);
            if let Some(violation) = check(&sim::run(seed)).first() {
                broken.store(true, Relaxed);
                progress.suspend(|| {
                    println!("Seed {seed} breaks {violation}\n`stockade-chaos replay {seed}` shows its history.")
                });
            }
            progress.inc(1);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    progress.finish_and_clear();
    if !broken.load(Relaxed) {
        println!("{count} schedules from seed {first} kept every promise.");
    }
    !broken.into_inner()
}

thread_local! {
    /// The schedule that this thread is running, for the message of a panic.
    static SEED: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

fn replay(seed: u64) -> bool {
    let history = sim::run(seed);
    let calls = history
        .calls
        .iter()
        .map(|call| (call.end, format!("since {}: {:?} -> {:?}", call.start, call.request, call.outcome)));
    let mut lines: Vec<_> =
        history.commits.iter().map(|(time, commit)| (*time, format!("commit {commit:?}"))).chain(calls).collect();
    lines.sort_by_key(|(time, _)| *time);
    println!("Limits: {} in all, {:?}. Calm from {} ms.", history.sale_limit, history.item_limits, history.calm_from);
    lines.iter().for_each(|(time, line)| println!("{time:>6} {line}"));
    let violations = check(&history);
    violations.iter().for_each(|violation| println!("Broken: {violation}"));
    violations.is_empty()
}
