mod api;
mod cluster;
mod postgres;

use std::fmt::Debug;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub use api::{Answer, Api, crowd, order_of, tally};
pub use cluster::{Cluster, Output, Process, stockade};
pub use postgres::Postgres;
pub use rustix::process::Signal;

/// Far longer than anything takes. No test measures speed.
const PATIENCE: Duration = Duration::from_secs(90);

/// A loopback address that nothing else uses, so that its ports can be fixed and taken again after a kill.
pub fn own_host() -> String {
    static NEXT: AtomicU8 = AtomicU8::new(1);
    let process = std::process::id();
    format!("127.{}.{}.{}", 1 + process % 250, process / 250 % 250, NEXT.fetch_add(1, Relaxed))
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
