//! Pins. A buyer's shard on the ring of all shards records the region in which they were first seen, and it never
//! changes. So their orders all go to one shard of that region, and their limits stay exact.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::branch::Branch;
use super::entrants::Entrant;
use super::{Reply, Shard, Supply};
use crate::{Decision, Millis, Purchase, RegionNo, Verdict};

/// The order that a pin is wanted for. A buyer with no pin has no orders, so any shard can tell that it would be refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub revision: u64,
    pub purchase: Arc<Purchase>,
    pub verdict: Verdict,
    pub supply: Supply,
    /// The router has a recent view. Until then a shard with too few units answers `Short`, as they may be the last.
    pub has_looked: bool,
}

impl Branch {
    pub fn pin(&self, buyer: &str, wanted: Option<RegionNo>, trial: Option<&Trial>, now: Millis) -> Decision<Shard> {
        let (sale, book) = (&self.head.sale, self.book());
        let entrant = book.entrants.get(sale.secret.lot(buyer));
        let has_orders = || !book.history(buyer).numbers().is_empty();
        let known = entrant.pin.or_else(|| sale.region_of(self.head.shard).filter(|_| has_orders()));
        if known.is_some() || wanted.is_none() {
            return Decision::only(Reply::Pin(known));
        }
        if let Some(Trial { revision, purchase, verdict, supply, has_looked }) = trial {
            match self.place(*revision, purchase, verdict, supply, now).reply {
                Reply::Placed { .. } => {}
                Reply::Short(_) if *has_looked => {}
                other => return Decision::only(other),
            }
        }
        Decision::with(Reply::Pin(wanted), self.noting(Entrant { pin: wanted, ..entrant }))
    }
}
