//! Refills from other regions. Each takes a good part of a second, so they come early and are large.
//!
//! A shard's **due** is the same part of the free units as it has of those that orders have taken. Shards that all have
//! their due run dry together, and so hardly anybody has to wait for the last units to cross.

use crate::view::View;
use crate::{Bucket, GroupId, Units};

/// A shard imports up to this many times what it has sold. The first few orders say little about the crowd.
const FORESIGHT: u64 = 4;

fn part(of: u64, share: u64, all: u64) -> u64 {
    (u128::from(of) * u128::from(share) / u128::from(all.max(1))) as u64
}

fn taken(bucket: &Bucket) -> u64 {
    bucket.held + bucket.sold
}

/// What each of these donors, which come richest first, is to send a shard that `has` some and whose waiters need more.
pub fn shares(view: &View, needed: Units, to: GroupId, has: u64, donors: &[(GroupId, &Bucket)]) -> Vec<(GroupId, u64)> {
    let buckets = || view.buckets(needed.item);
    let (free, all_taken) = buckets().fold((0, 0), |(free, all), (_, one)| (free + one.available, all + taken(one)));
    let due = |bucket: &Bucket| part(free, taken(bucket), all_taken);
    let own = buckets().find(|(shard, _)| *shard == to).map(|(_, own)| own);
    let wanted = own.map_or(0, |own| due(own).min(FORESIGHT * taken(own)));
    let deficit = if has < wanted - wanted / 5 { wanted - has } else { 0 };

    // Each gives by its surplus, so that shards which import at the same time together take just that.
    let surplus = |bucket: &Bucket| bucket.available.saturating_sub(due(bucket));
    let all_surplus = donors.iter().map(|(_, bucket)| surplus(bucket)).sum();
    // A shard that has run dry has more of a crowd than its due shows.
    let hunger = if has < needed.count { FORESIGHT * (own.map_or(0, taken) + needed.count) } else { 0 };
    let abroad: u64 = donors.iter().map(|(_, bucket)| bucket.available).sum();
    let share = |&(donor, bucket): &(GroupId, &Bucket)| {
        let early = part(deficit.min(all_surplus), surplus(bucket), all_surplus);
        // Shards that run dry at the same time must together leave a donor half.
        let late = part(bucket.available, hunger.min(abroad / (2 * donors.len() as u64)), abroad);
        (donor, early.max(late))
    };
    let mut shares: Vec<_> = donors.iter().map(share).collect();
    let mut lacking = needed.count.saturating_sub(has + shares.iter().map(|(_, count)| count).sum::<u64>());
    for ((_, count), (_, bucket)) in shares.iter_mut().zip(donors) {
        let more = lacking.min(bucket.available - *count);
        (*count, lacking) = (*count + more, lacking - more);
    }
    shares
}
