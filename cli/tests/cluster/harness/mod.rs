mod api;
mod cluster;
mod jwt;
mod machines;
mod postgres;

use std::env::var_os;
use std::fmt::Debug;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use api::{Answer, Api, crowd, order_of, tally};
pub use chaos::rig::{Signal, own_host};
pub use cluster::{Cluster, Output, Process, stockade};
pub use jwt::{claims, hs256, jwt};
pub use machines::{Machine, Machines};
pub use postgres::Postgres;

/// Far longer than anything takes. No test measures speed.
const PATIENCE: Duration = Duration::from_secs(90);

/// Where `scripts/setup` has put a tool.
pub fn fetched(tool: &str) -> PathBuf {
    let home = PathBuf::from(var_os("HOME").unwrap());
    var_os("XDG_CACHE_HOME").map_or(home.join(".cache"), PathBuf::from).join("stockade").join(tool)
}

/// Waits until `look` gives what is expected.
pub async fn until<T: PartialEq + Debug>(what: &str, expected: T, mut look: impl AsyncFnMut() -> T) {
    let start = Instant::now();
    loop {
        let found = look().await;
        if found == expected {
            return;
        }
        assert!(start.elapsed() < PATIENCE, "waited for {what} to be {expected:?}, but it is {found:?}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// This machine's time, some seconds from now.
pub fn in_seconds(seconds: i64) -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).to_string()
}
