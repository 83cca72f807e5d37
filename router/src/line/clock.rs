//! A group's time, as a router knows it from the replies.

use std::time::Duration;

use ledger::Millis;
use parking_lot::Mutex;
use tokio::time::Instant;

/// A reply that took longer says too little about when it was stamped.
const TELLING: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Clock(Mutex<Option<(Millis, Instant)>>);

impl Clock {
    pub fn note(&self, stamp: Millis, sent: Instant) {
        if sent.elapsed() < TELLING {
            *self.0.lock() = Some((stamp, sent));
        }
    }

    pub fn now(&self) -> Option<Millis> {
        self.0.lock().map(|(stamp, sent)| stamp + sent.elapsed().as_millis() as Millis)
    }
}
