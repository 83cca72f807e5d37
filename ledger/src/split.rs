//! How new stock is shared out: over the regions by the sale's weights, and evenly within each.

use crate::{GroupId, ItemNo, Sale};

/// The odd units go one each to those that have a weight, from the one at `first` on.
fn shares(units: u64, weights: &[u64], first: usize) -> Vec<u64> {
    let all: u64 = weights.iter().sum();
    let share = |weight: &u64| (u128::from(units) * u128::from(*weight) / u128::from(all)) as u64;
    let mut shares: Vec<_> = weights.iter().map(share).collect();
    let odd = units - shares.iter().sum::<u64>();
    let turns = (first..).map(|turn| turn % weights.len()).filter(|at| weights[*at] > 0);
    turns.take(odd as usize).for_each(|at| shares[at] += 1);
    shares
}

impl Sale {
    /// The odd units start elsewhere for each item, or one shard would get every single-unit item.
    pub(crate) fn split(&self, item: ItemNo, units: u64) -> Vec<(GroupId, u64)> {
        let weights: Vec<_> = self.regions.iter().map(|region| self.terms.weight_of(&region.name)).collect();
        let by_region = self.regions.iter().zip(shares(units, &weights, item.index()));
        let first = item.index() / self.regions.len();
        let by_shard = by_region.flat_map(|(region, units)| {
            region.shards.iter().copied().zip(shares(units, &vec![1; region.shards.len()], first))
        });
        by_shard.collect()
    }
}
