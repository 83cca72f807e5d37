//! Buckets, and the running totals by which stock moves between them.

use serde::{Deserialize, Serialize};

use crate::{GroupId, ItemNo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Units {
    pub item: ItemNo,
    pub count: u64,
}

/// All the units that a group has ever exchanged with one peer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    pub sent: u64,
    pub received: u64,
}

/// A [`Flow`] for each peer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flows(Vec<(GroupId, Flow)>);

impl Flows {
    pub fn with(&self, peer: GroupId) -> Flow {
        self.iter().find(|(known, _)| *known == peer).map(|(_, flow)| flow).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (GroupId, Flow)> {
        self.0.iter().copied()
    }

    pub(crate) fn with_mut(&mut self, peer: GroupId) -> &mut Flow {
        let at = self.0.binary_search_by_key(&peer, |(known, _)| *known).unwrap_or_else(|at| {
            self.0.insert(at, (peer, Flow::default()));
            at
        });
        &mut self.0[at].1
    }

    /// How many units this receipt would bring. A late or repeated one brings none.
    pub fn news(&self, receipt: &Receipt) -> u64 {
        receipt.total.saturating_sub(self.with(receipt.from).received)
    }

    pub(crate) fn receive(&mut self, receipt: &Receipt) -> u64 {
        let units = self.news(receipt);
        if units > 0 {
            self.with_mut(receipt.from).received = receipt.total;
        }
        units
    }
}

/// A donor's committed `sent` total. Anyone who has read it may deliver it: late, twice or out of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub from: GroupId,
    pub item: ItemNo,
    pub total: u64,
}

/// One shard's share of one item's stock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    pub available: u64,
    pub held: u64,
    pub sold: u64,
    pub flows: Flows,
}
