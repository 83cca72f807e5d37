//! A group's time and distance, as a router knows them from the replies.

use std::time::Duration;

use ledger::Millis;
use parking_lot::Mutex;
use tokio::time::Instant;

/// A reply that took this much longer than the quickest says too little about when it was stamped.
const TELLING: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Clock {
    stamp: Mutex<Option<(Millis, Instant)>>,
    round_trip: Mutex<Duration>,
}

impl Clock {
    /// For a new leader, which may be somewhere else than the last.
    pub fn restart(&self, round_trip: Duration) {
        *self.round_trip.lock() = round_trip;
    }

    /// The quickest that this leader has answered, which leaves out what load adds.
    pub fn round_trip(&self) -> Duration {
        *self.round_trip.lock()
    }

    pub fn note(&self, stamp: Millis, sent: Instant) {
        self.restart(self.round_trip().min(sent.elapsed()));
        if sent.elapsed() < self.round_trip() + TELLING {
            *self.stamp.lock() = Some((stamp, sent));
        }
    }

    pub fn now(&self) -> Option<Millis> {
        self.stamp.lock().map(|(stamp, sent)| stamp + sent.elapsed().as_millis() as Millis)
    }
}
