//! Which shard a buyer lives on. A buyer who moved could buy twice, so these placements may never change.

use std::hash::{BuildHasher, Hash, Hasher};

use hashring::HashRing;
use ledger::GroupId;
use siphasher::sip::SipHasher13;

/// With this many, shards get within a few percent of an equal share.
const POINTS_PER_SHARD: u16 = 512;

pub struct Ring(HashRing<Point, FixedKeys>);

impl Ring {
    pub fn new(shards: &[GroupId]) -> Self {
        let mut ring = HashRing::with_hasher(FixedKeys);
        ring.batch_add(
            shards.iter().flat_map(|&shard| (0..POINTS_PER_SHARD).map(move |nth| Point { shard, nth })).collect(),
        );
        Self(ring)
    }

    pub fn home(&self, buyer: &str) -> GroupId {
        self.0.get(&Buyer(buyer)).expect("a sale has at least one shard").shard
    }
}

struct FixedKeys;

impl BuildHasher for FixedKeys {
    type Hasher = SipHasher13;

    fn build_hasher(&self) -> SipHasher13 {
        SipHasher13::new()
    }
}

// The standard library's `Hash` may feed other bytes on another platform or version, so both kinds of key write their own.

struct Point {
    shard: GroupId,
    nth: u16,
}

impl Hash for Point {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(&self.shard.0.to_be_bytes());
        hasher.write(&self.nth.to_be_bytes());
    }
}

struct Buyer<'a>(&'a str);

impl Hash for Buyer<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self.0.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ring(shards: u16) -> Ring {
        Ring::new(&(1..=shards).map(GroupId).collect::<Vec<_>>())
    }

    #[test]
    fn placements_never_change() {
        let homes = |ring: Ring| -> String {
            let buyers = (0..36).map(|n| format!("u-{n}")).chain(["王小明", "🛒", " "].map(String::from));
            buyers.map(|buyer| ring.home(&buyer).0.to_string()).collect()
        };
        assert_eq!(
            [homes(ring(3)), homes(ring(8))],
            ["233321221321222211213231333111311233322", "884327556325262285483571373886614858476"]
        );
    }

    #[test]
    fn shards_get_similar_shares() {
        let (ring, mut buyers) = (ring(8), [0; 8]);
        (0..80_000).for_each(|n| buyers[usize::from(ring.home(&format!("buyer-{n}")).0) - 1] += 1);
        assert!(buyers.iter().all(|count| (8_800..11_200).contains(count)), "{buyers:?}");
    }
}
