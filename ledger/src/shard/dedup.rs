//! The dedup set: each buyer's idempotency keys, and the units that count against their limits.
//!
//! Nearly every buyer has one order. For them the set holds only that order's number, and the order has the rest.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::index::Index;
use super::orders::Orders;
use crate::machine::LOOKAHEAD;
use crate::order::Counted;
use crate::{ItemNo, Text, Units};

#[derive(Default)]
pub(super) struct DedupSet {
    hasher: RandomState,
    /// Each buyer's first order.
    firsts: Index,
    /// The buyers with several orders, by their first.
    regulars: HashMap<u32, Regular>,
}

#[derive(Default)]
struct Regular {
    numbers: Vec<u32>,
    /// The orders whose units count.
    counting: BTreeSet<u32>,
    keys: HashMap<Text, u32>,
    used: HashMap<ItemNo, u64>,
    used_in_all: u64,
}

impl Regular {
    fn add(&mut self, orders: &Orders, number: u32) {
        self.numbers.push(number);
        self.keys.insert(orders.particulars(number).key.into(), number);
        if counts(orders, number) {
            self.recount(orders, number);
        }
    }

    fn recount(&mut self, orders: &Orders, number: u32) {
        let taken = counts(orders, number);
        let _ = if taken { self.counting.insert(number) } else { self.counting.remove(&number) };
        for units in orders.units(number) {
            for used in [self.used.entry(units.item).or_default(), &mut self.used_in_all] {
                *used = if taken { *used + units.count } else { *used - units.count };
            }
        }
    }
}

fn counts(orders: &Orders, number: u32) -> bool {
    orders.standing(number).counted() != Counted::Available
}

/// Brings these buyers' places into the cache. In a loop this short, the waits for memory overlap.
pub(super) fn fetch<'a>(buyers: impl Iterator<Item = (&'a DedupSet, &'a str)>) {
    let places: SmallVec<[_; LOOKAHEAD]> = buyers.map(|(set, buyer)| (set, set.hash(buyer))).collect();
    for (set, hash) in places {
        black_box(set.firsts.find(hash, |_| true));
    }
}

impl DedupSet {
    fn hash(&self, buyer: &str) -> u32 {
        self.hasher.hash_one(buyer) as u32
    }

    /// Erased orders have no buyer in common.
    fn first(&self, orders: &Orders, buyer: &str) -> Option<u32> {
        self.firsts.find(self.hash(buyer), |first| orders.buyer(first) == buyer && !buyer.is_empty())
    }

    pub fn history<'a>(&'a self, orders: &'a Orders, buyer: &str) -> History<'a> {
        let first = self.first(orders, buyer);
        History { orders, first, regular: first.and_then(|first| self.regulars.get(&first)) }
    }

    pub fn forget(&mut self, first: u32) {
        self.regulars.remove(&first);
    }

    pub fn add(&mut self, orders: &Orders, buyer: &str, number: u32) {
        if buyer.is_empty() {
            return;
        }
        let Some(first) = self.first(orders, buyer) else {
            return self.firsts.add(self.hash(buyer), number);
        };
        let regular = self.regulars.entry(first).or_default();
        if regular.numbers.is_empty() {
            regular.add(orders, first);
        }
        regular.add(orders, number);
    }

    /// Notes that an order's units have begun or ceased to count.
    pub fn recount(&mut self, orders: &Orders, buyer: &str, number: u32) {
        if !self.regulars.is_empty()
            && let Some(regular) = self.first(orders, buyer).and_then(|first| self.regulars.get_mut(&first))
        {
            regular.recount(orders, number);
        }
    }
}

/// What one buyer has done in a sale.
pub(super) struct History<'a> {
    orders: &'a Orders,
    first: Option<u32>,
    regular: Option<&'a Regular>,
}

impl History<'_> {
    /// Oldest first.
    pub fn numbers(&self) -> &[u32] {
        self.regular.map_or(self.first.as_slice(), |regular| &regular.numbers)
    }

    /// First those that count against the limits, and newest first.
    pub fn most_telling(&self) -> impl Iterator<Item = u32> {
        let counting = self.regular.into_iter().flat_map(|regular| regular.counting.iter().rev());
        let is_other = |number: &&u32| self.regular.is_none_or(|regular| !regular.counting.contains(number));
        counting.chain(self.numbers().iter().rev().filter(is_other)).copied()
    }

    pub fn with_key(&self, key: &str) -> Option<u32> {
        match self.regular {
            Some(regular) => regular.keys.get(key).copied(),
            None => self.first.filter(|first| self.orders.particulars(*first).key == key),
        }
    }

    pub fn used(&self, item: ItemNo) -> u64 {
        match self.regular {
            Some(regular) => regular.used.get(&item).copied().unwrap_or(0),
            None => self.only_order().filter(|units| units.item == item).map(|units| units.count).sum(),
        }
    }

    pub fn used_in_all(&self) -> u64 {
        self.regular.map_or_else(|| self.only_order().map(|units| units.count).sum(), |regular| regular.used_in_all)
    }

    fn only_order(&self) -> impl Iterator<Item = Units> {
        self.first.filter(|first| counts(self.orders, *first)).into_iter().flat_map(|first| self.orders.units(first))
    }
}
