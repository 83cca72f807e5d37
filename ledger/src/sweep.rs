//! Finding what a router that died, or a shard that was away, left undone. Every remedy is safe to apply twice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::shard::Backlog;
use crate::{Flows, GroupId, Millis, Sale, SaleNo};

/// A few numbers per sale, however many items it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub sales: BTreeMap<SaleNo, SaleDigest>,
    pub expects_feed: bool,
    /// Of real sales.
    pub backlog: Backlog,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SaleDigest {
    pub revision: u64,
    /// These four are added up over the items, the flows wrapping.
    pub flows: Flows,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
    pub awaits_feed: bool,
}

/// The digests of the shards that answered.
#[derive(Clone, Debug, Default)]
pub struct Survey(pub BTreeMap<GroupId, Digest>);

impl Survey {
    /// The shards whose copy of the sale is missing or older.
    pub fn behind(&self, sale: &Sale) -> Vec<GroupId> {
        let is_behind = |digest: &Digest| digest.sales.get(&sale.no).is_none_or(|known| known.revision < sale.revision);
        sale.ring.iter().copied().filter(|shard| self.0.get(shard).is_some_and(is_behind)).collect()
    }

    /// `None` unless all of the sale's shards answered and have it.
    pub fn of(&self, sale: &Sale) -> Option<Vec<&SaleDigest>> {
        sale.ring.iter().map(|shard| self.0.get(shard)?.sales.get(&sale.no)).collect()
    }

    /// Whether a sale has been kept for long enough. The time counts from its last change too, so that an end which is
    /// put in the wrong year drops nothing.
    pub fn is_spent(&self, sale: &Sale, retention: Millis, now: Millis) -> bool {
        let is_idle = |digests: Vec<&SaleDigest>| digests.iter().all(|digest| digest.held == 0 && !digest.awaits_feed);
        sale.terms.settings.ends_at.is_some_and(|end| end.max(sale.changed_at) + retention <= now)
            && self.of(sale).is_some_and(is_idle)
    }

    /// Whether units that had been sent by the time of an earlier survey have still not arrived.
    pub fn has_stranded(&self, earlier: &Survey, sale: &Sale) -> bool {
        let received = |from: GroupId, to: GroupId| match to {
            GroupId::CATALOG => {
                Some(sale.slots.iter().map(|slot| slot.flows.with(from).received).fold(0, u64::wrapping_add))
            }
            shard => Some(self.0.get(&shard)?.sales.get(&sale.no)?.flows.with(from).received),
        };
        let reachable = earlier.0.iter().filter(|(from, _)| self.0.contains_key(from));
        reachable.filter_map(|(from, digest)| Some((*from, digest.sales.get(&sale.no)?))).any(|(from, digest)| {
            let mut sent = digest.flows.iter().filter(|(_, flow)| flow.sent != 0);
            sent.any(|(to, flow)| {
                received(from, to).is_some_and(|received| flow.sent.wrapping_sub(received).cast_signed() > 0)
            })
        })
    }
}
