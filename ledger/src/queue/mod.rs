//! The waiting room, the raffle and the waitlist, which are one mechanism.
//!
//! A buyer's place is a [`Rank`], kept on the buyer's shard. The catalog keeps one [`Cursor`] along the ranks. A router
//! reads a [`Lineup`] from the shards, and has the cursor moved as far as the free stock allows.

mod cursor;
mod lineup;

pub use cursor::{Cursor, Reach, Turn};
pub use lineup::{Ladder, Lineup};
use serde::{Deserialize, Serialize};

use crate::{GroupId, Lot, Millis};

/// Lower comes first. The default comes before every place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank(u64);

impl Rank {
    /// For a buyer who came before the opening.
    pub(crate) fn drawn(Lot(lot): Lot) -> Self {
        Self((lot >> 2) + 1)
    }

    /// For one who came after it: a set top bit, the time, a count within the millisecond, and the shard.
    pub(crate) fn arriving(now: Millis, behind: Self, shard: GroupId) -> Self {
        let arrival = (1 << 55 | now.cast_unsigned() << 12).max((behind.0 >> 8) + 1);
        Self(arrival << 8 | u64::from(shard.0 as u8))
    }
}
