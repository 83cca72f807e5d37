//! Finding what a router that died, or a shard that was away, left undone. Every remedy is safe to apply twice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Flows, GroupId, Sale, SaleNo};

/// A few numbers per sale, however many items it has.
pub type Digest = BTreeMap<SaleNo, SaleDigest>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SaleDigest {
    pub revision: u64,
    /// Added up over the items, wrapping.
    pub flows: Flows,
}

/// The digests of the shards that answered.
#[derive(Clone, Debug, Default)]
pub struct Survey(pub BTreeMap<GroupId, Digest>);

impl Survey {
    /// The shards whose copy of the sale is missing or older.
    pub fn behind(&self, sale: &Sale) -> Vec<GroupId> {
        let is_behind = |digest: &Digest| digest.get(&sale.no).is_none_or(|known| known.revision < sale.revision);
        sale.ring.iter().copied().filter(|shard| self.0.get(shard).is_some_and(is_behind)).collect()
    }

    /// Whether units that had been sent by the time of an earlier survey have still not arrived.
    pub fn has_stranded(&self, earlier: &Survey, sale: &Sale) -> bool {
        let received = |from: GroupId, to: GroupId| match to {
            GroupId::CATALOG => {
                Some(sale.slots.iter().map(|slot| slot.flows.with(from).received).fold(0, u64::wrapping_add))
            }
            shard => Some(self.0.get(&shard)?.get(&sale.no)?.flows.with(from).received),
        };
        let reachable = earlier.0.iter().filter(|(from, _)| self.0.contains_key(from));
        reachable.filter_map(|(from, digest)| Some((*from, digest.get(&sale.no)?))).any(|(from, digest)| {
            let mut sent = digest.flows.iter().filter(|(_, flow)| flow.sent != 0);
            sent.any(|(to, flow)| {
                received(from, to).is_some_and(|received| flow.sent.wrapping_sub(received).cast_signed() > 0)
            })
        })
    }
}
