//! The commands for the simulation.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{panic, thread};

use indicatif::{ProgressBar, ProgressStyle};
use stockade_chaos::sim;

pub fn simulate(first: u64, count: u64) -> bool {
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
            if let Some(violation) = sim::run(seed).violations().first() {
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

pub fn replay(seed: u64) -> bool {
    let schedule = sim::run(seed);
    println!("{}Nothing was broken from {} on.", schedule.history, schedule.calm_from);
    let violations = schedule.violations();
    violations.iter().for_each(|violation| println!("Broken: {violation}"));
    violations.is_empty()
}
