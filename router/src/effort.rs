use std::time::Duration;

use tokio::time::Instant;

use crate::Failure;

/// What one request has left to spend, and what it may already have done.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// No attempt begins after this.
    pub deadline: Instant,
    /// An attempt got no answer. It may still commit, even after a later one has been refused.
    pub doubtful: bool,
    pub lane: Lane,
}

/// A batch takes all that waits in one lane before any of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// For payments, the operator, and what keeps a sale going.
    First,
    /// This and the next are shed under overload.
    NewOrders,
    /// For joins, guesses and buyers' own reads, which must not keep those who were admitted from ordering.
    Last,
}

impl Effort {
    pub fn lasting(time: Duration) -> Self {
        Self::until(Instant::now() + time)
    }

    pub fn until(deadline: Instant) -> Self {
        Self { deadline, doubtful: false, lane: Lane::First }
    }

    pub fn in_lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    pub fn is_spent(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Unknown is said as unknown: once in doubt, a request can only succeed or end so.
    pub fn conclude<T>(self, outcome: Result<T, Failure>) -> Result<T, Failure> {
        outcome.map_err(|failure| if self.doubtful { Failure::Unknown } else { failure })
    }
}
