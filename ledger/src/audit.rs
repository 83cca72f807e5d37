//! The check of the first promise: stock = available + held + sold + in transit, with no term negative.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::view::Reading;
use crate::{Bucket, Flows, GroupId, ItemNo, Sale, Text};

/// Units counted from the orders themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub held: u64,
    pub sold: u64,
}

/// One shard's buckets and tallies, for every item, at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recount {
    pub reading: Reading,
    pub tallies: Vec<Tally>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShardAudit {
    pub shard: GroupId,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ItemAudit {
    pub sku: Text,
    pub stock: u64,
    pub available: u64,
    pub held: u64,
    pub sold: u64,
    pub in_transit: i64,
    pub shards: Vec<ShardAudit>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Audit {
    pub balanced: bool,
    /// The donor, receiver, item and `sent` total wherever more was received than sent. A transfer between two reads
    /// looks like this too, but then the next audit finds a higher total.
    pub overdrawn: Vec<(GroupId, GroupId, ItemNo, u64)>,
    pub items: Vec<ItemAudit>,
}

/// `recounts` has every shard of the sale, none with a newer revision than `sale`.
pub fn audit(sale: &Sale, recounts: &BTreeMap<GroupId, Recount>) -> Audit {
    let mut audit = Audit { balanced: true, overdrawn: Vec::new(), items: Vec::new() };
    let none = Bucket::default();
    for (item, slot) in sale.item_numbers().zip(&sale.slots) {
        let mut flows: BTreeMap<GroupId, &Flows> = BTreeMap::from([(GroupId::CATALOG, &slot.flows)]);
        let mut shards = Vec::new();
        for (&shard, recount) in recounts {
            let bucket = recount.reading.buckets.get(item.index()).map_or(&none, |(_, bucket)| bucket);
            let Tally { held, sold } = recount.tallies.get(item.index()).copied().unwrap_or_default();
            audit.balanced &= (held, sold) == (bucket.held, bucket.sold);
            flows.insert(shard, &bucket.flows);
            shards.push(ShardAudit { shard, available: bucket.available, held, sold });
        }
        let mut in_transit = 0;
        for (&from, donor) in &flows {
            for (&to, receiver) in &flows {
                let (sent, received) = (donor.with(to).sent, receiver.with(from).received);
                in_transit += sent.wrapping_sub(received).cast_signed();
                if received > sent {
                    audit.overdrawn.push((from, to, item, sent));
                }
            }
        }
        let sum = |term: fn(&ShardAudit) -> u64| shards.iter().map(term).sum::<u64>();
        let (available, held, sold) = (sum(|shard| shard.available), sum(|shard| shard.held), sum(|shard| shard.sold));
        let stock = sale.stock(item);
        let adds_up = (available + held + sold).checked_add_signed(in_transit) == Some(stock);
        audit.balanced &= adds_up;
        if slot.listed.is_some() || !adds_up {
            audit.items.push(ItemAudit { sku: slot.sku.clone(), stock, available, held, sold, in_transit, shards });
        }
    }
    audit.balanced &= audit.overdrawn.is_empty();
    audit
}
