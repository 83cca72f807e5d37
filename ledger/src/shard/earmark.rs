//! Earmarks stop two large orders from taking the last units from each other for ever: the older one wins.

use serde::{Deserialize, Serialize};

use super::Claim;
use crate::{Few, ItemNo, Millis, Units};

/// A router renews it while it gathers, so it only has to outlast one round, and a dead router blocks nobody for long.
const LIFETIME: Millis = 1500;

/// A claim on a shard's available units, those it has and those still to come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Earmark {
    claim: Claim,
    until: Millis,
    units: Few<Units>,
}

impl Earmark {
    pub(super) fn new(claim: Claim, units: Few<Units>, now: Millis) -> Self {
        Self { claim, until: now + LIFETIME, units }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Earmarks(Vec<Earmark>);

impl Earmarks {
    /// How many units of the item are kept for requests older than `claim`.
    pub fn ahead_of(&self, claim: Claim, item: ItemNo, now: Millis) -> u64 {
        let older = self.0.iter().filter(|earmark| earmark.claim < claim && now < earmark.until);
        older.flat_map(|earmark| &earmark.units).filter(|units| units.item == item).map(|units| units.count).sum()
    }

    pub fn has(&self, claim: Claim) -> bool {
        self.0.iter().any(|earmark| earmark.claim == claim)
    }

    pub fn set(&mut self, earmark: Earmark, now: Millis) {
        self.release(earmark.claim, now);
        self.0.push(earmark);
    }

    pub fn release(&mut self, claim: Claim, now: Millis) {
        self.0.retain(|earmark| earmark.claim != claim && now < earmark.until);
    }
}
