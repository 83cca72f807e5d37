//! What a router learns of a queue from reading its shards: whom to admit next, and each buyer's position.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Rank;
use crate::{GroupId, Phase};

/// A ladder has a rung for each of its first places, and from then on spaces them by a fraction of those before.
const EXACT_PLACES: usize = 256;
const SPACING: usize = 32;

/// One shard's part of a queue, in a few hundred ranks however many wait. It is read at one instant with the stock, so
/// an admitted buyer who orders counts either as a buyer or as a unit, and never as neither.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ladder {
    pub(crate) revision: u64,
    pub(crate) phase: Phase,
    /// These three are over all items, and the stock is the whole sale's.
    pub(crate) stock: u64,
    pub(crate) held: u64,
    pub(crate) sold: u64,
    /// How many are admitted and have not ordered.
    pub(crate) admitted: u64,
    /// A rank, and how many wait up to and including it. The first is the cursor's, and the last is the last buyer's.
    pub(crate) rungs: Vec<(Rank, u64)>,
}

impl Ladder {
    /// Which of this many waiting buyers get a rung, counting from 1.
    pub(crate) fn places(waiting: usize) -> impl Iterator<Item = usize> {
        let after = move |&place: &usize| {
            (place < waiting).then(|| waiting.min(place + if place < EXACT_PLACES { 1 } else { place / SPACING }))
        };
        std::iter::successors(after(&0), after)
    }

    /// How many wait up to and including this rank: most likely, and at most.
    fn count(&self, rank: Rank) -> (u64, u64) {
        let (before, after) = self.rungs.split_at(self.rungs.partition_point(|(rung, _)| *rung <= rank));
        match (before.last(), after.first()) {
            (Some(&(low, count)), Some(&(high, next))) if low < rank => {
                let (between, way) = (next - count - 1, (rank.0 - low.0) as f64 / (high.0 - low.0) as f64);
                (count + (between as f64 * way) as u64, count + between)
            }
            (rung, _) => rung.map_or((0, 0), |&(_, count)| (count, count)),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lineup {
    /// A shard that did not answer keeps its last ladder, which is good enough for positions.
    ladders: BTreeMap<GroupId, Ladder>,
    missing: Option<GroupId>,
}

impl Lineup {
    /// Takes a new reading of every shard, which is `None` for those that did not answer.
    pub fn update(&mut self, readings: impl IntoIterator<Item = (GroupId, Option<Ladder>)>) {
        self.missing = None;
        for (shard, ladder) in readings {
            self.missing = self.missing.or(ladder.is_none().then_some(shard));
            self.ladders.extend(ladder.map(|ladder| (shard, ladder)));
        }
    }

    /// A shard that did not answer the last time.
    pub fn missing(&self) -> Option<GroupId> {
        self.missing
    }

    fn sum(&self, figure: impl Fn(&Ladder) -> u64) -> u64 {
        self.ladders.values().map(figure).sum()
    }

    fn newest(&self) -> Option<&Ladder> {
        self.ladders.values().max_by_key(|ladder| ladder.revision).filter(|_| self.missing.is_none())
    }

    /// Whether every unit of this revision of the sale, or of a later one, is sold.
    pub fn is_sold_out(&self, revision: u64) -> bool {
        self.newest().is_some_and(|newest| newest.revision >= revision && newest.stock <= self.sum(|one| one.sold))
    }

    /// The rank that the cursor may move to, so that one buyer is admitted for each free unit.
    ///
    /// `None` unless every shard answered and is open. With one away, its buyers would be admitted when they can't order.
    pub fn next(&self) -> Option<Rank> {
        let newest = self.newest().filter(|_| self.ladders.values().all(|ladder| ladder.phase == Phase::Open))?;
        let room = newest.stock.saturating_sub(self.sum(|ladder| ladder.held + ladder.sold + ladder.admitted));
        let fits = |&(rank, _): &(Rank, u64)| self.sum(|ladder| ladder.count(rank).1) <= room;
        let furthest = |ladder: &Ladder| ladder.rungs[..ladder.rungs.partition_point(fits)].last().map(|rung| rung.0);
        self.ladders.values().filter_map(furthest).max()
    }

    fn between(&self, after: Rank, through: Rank) -> u64 {
        self.sum(|ladder| ladder.count(through).0.saturating_sub(ladder.count(after).0))
    }

    /// Counted from 1, behind the last rank that is admitted.
    pub fn position(&self, rank: Rank, admitted: Rank) -> u64 {
        self.between(admitted, Rank(rank.0 - 1)) + 1
    }

    /// How many are behind the last rank that is admitted.
    pub fn waiting(&self, admitted: Rank) -> u64 {
        self.between(admitted, Rank(u64::MAX))
    }

    /// How many are admitted up to this rank, and have not ordered.
    pub fn admitted(&self, admitted: Rank) -> u64 {
        self.sum(|ladder| ladder.admitted) + self.between(Rank::default(), admitted)
    }
}
