use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ledger::Millis;
use ledger::shard::Claim;
use tokio::time::Instant;

/// Gives requests their places in the line for stock.
pub struct Claims {
    origin: (Millis, Instant),
    next_nonce: AtomicU64,
}

impl Claims {
    /// `first_nonce` must be far from every other router's, as a random one is.
    pub fn new(now: Millis, first_nonce: u64) -> Self {
        Self { origin: (now, Instant::now()), next_nonce: first_nonce.into() }
    }

    pub(crate) fn since(&self, start: Instant) -> Claim {
        let (time, instant) = self.origin;
        Claim {
            since: time + start.duration_since(instant).as_millis() as Millis,
            nonce: self.next_nonce.fetch_add(1, Relaxed),
        }
    }
}
