//! How new stock is shared out: over the regions by the sale's weights, and evenly within each.
//!
//! The odd units fall elsewhere for each item, or one shard would get every single-unit item.

use crate::{GroupId, ItemNo, Sale};

/// 2^32 over the golden ratio. Its multiples are spread evenly, however few are taken.
const SCATTER: u32 = 0x9E37_79B9;

/// Over many items, the odd units follow the weights too.
fn by_weight(units: u64, weights: &[u64], item: ItemNo) -> impl Iterator<Item = u64> {
    let all = u128::from(weights.iter().sum::<u64>());
    let offset = (all * u128::from(!item.0.wrapping_mul(SCATTER))) >> 32;
    let upto =
        move |count| ((u128::from(units) * u128::from(weights[..count].iter().sum::<u64>()) + offset) / all) as u64;
    (0..weights.len()).map(move |at| upto(at + 1) - upto(at))
}

fn evenly(units: u64, shards: &[GroupId], item: ItemNo) -> impl Iterator<Item = (GroupId, u64)> {
    let (count, in_turn) = (shards.len() as u64, shards.iter().cycle().skip(item.index() % shards.len()));
    (0..count).zip(in_turn).map(move |(turn, shard)| (*shard, units / count + u64::from(turn < units % count)))
}

impl Sale {
    pub(crate) fn split(&self, item: ItemNo, units: u64) -> Vec<(GroupId, u64)> {
        let weights: Vec<_> = self.regions.iter().map(|region| self.terms.weight_of(&region.name)).collect();
        let by_region = self.regions.iter().zip(by_weight(units, &weights, item));
        by_region.flat_map(|(region, units)| evenly(units, &region.shards, item)).collect()
    }
}
