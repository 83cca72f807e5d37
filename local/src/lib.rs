//! Processes and a Postgres on this machine, for tests, chaos runs and benchmarks.

mod postgres;
mod process;

use std::time::Duration;

pub use postgres::Postgres;
pub use process::{Process, output_of, own_host};
pub use rustix::process::Signal;
use tokio::time::{Instant, sleep};

/// Far longer than anything takes that works.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Looks until there is something to see, or the time is up.
pub async fn within<T>(patience: Duration, mut look: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match look().await {
            None if start.elapsed() < patience => sleep((start.elapsed() / 20).max(Duration::from_millis(2))).await,
            seen => return seen,
        }
    }
}
