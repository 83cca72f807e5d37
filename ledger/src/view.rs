//! Views: what a router learns from reading every shard, and the only ground for refusing an order for stock.
//!
//! The shards are not read at one instant. But a shard's held and sold units only grow, returns aside, so their sum is
//! no more than the true one when the last read ends. A view never shows fewer free units than there are then.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Bucket, GroupId, ItemNo, Receipt, Sale, Units};

/// One shard's part of a view.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub revision: u64,
    /// How many versions of the sale's orders the shard has had.
    pub versions: u64,
    /// For each item asked for: its stock in the shard's copy of the terms, and its bucket.
    pub buckets: Vec<(u64, Bucket)>,
}

/// The units of an item that no order has, wherever they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Free {
    pub item: ItemNo,
    pub count: u64,
    /// These may come back.
    pub held: u64,
}

impl Free {
    pub(crate) fn of(item: ItemNo, all: &[Free]) -> Option<Free> {
        all.iter().find(|free| free.item == item).copied()
    }
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Shortage {
    SoldOut,
    AllHeld,
    NotEnough { available: u64 },
}

pub(crate) fn worst_shortage(asked: &[Units], free: &[Free]) -> Option<(ItemNo, Shortage)> {
    let shortage = |units: &Units| {
        let shortage = match Free::of(units.item, free).filter(|free| free.count < units.count)? {
            Free { count: 0, held: 0, .. } => Shortage::SoldOut,
            Free { count: 0, .. } => Shortage::AllHeld,
            Free { count, .. } => Shortage::NotEnough { available: count },
        };
        Some((units.item, shortage))
    };
    asked.iter().filter_map(shortage).min_by_key(|(_, shortage)| *shortage)
}

#[derive(Clone, Debug)]
pub struct View {
    pub sale: Arc<Sale>,
    /// Sorted, and each once.
    pub items: Vec<ItemNo>,
    /// From those of the sale's shards that answered.
    pub readings: BTreeMap<GroupId, Reading>,
}

impl View {
    pub fn is_complete(&self) -> bool {
        self.readings.len() == self.sale.ring.len()
    }

    fn place(&self, item: ItemNo) -> usize {
        self.items.binary_search(&item).expect("a view is asked only about its own items")
    }

    pub fn buckets(&self, item: ItemNo) -> impl Iterator<Item = (GroupId, &Bucket)> {
        let at = self.place(item);
        self.readings.iter().map(move |(shard, reading)| (*shard, &reading.buckets[at].1))
    }

    /// `None` unless every shard answered: one that did not may have any of the units.
    pub fn free(&self, item: ItemNo) -> Option<Free> {
        if !self.is_complete() {
            return None;
        }
        let at = self.place(item);
        let known = self.readings.values().map(|reading| (reading.revision, reading.buckets[at].0));
        let (_, stock) = known.fold((self.sale.revision, self.sale.stock(item)), Ord::max);
        let (held, sold) =
            self.buckets(item).fold((0, 0), |(held, sold), (_, bucket)| (held + bucket.held, sold + bucket.sold));
        // A unit that was returned and taken again elsewhere between two reads is counted twice.
        Some(Free { item, count: stock.saturating_sub(held + sold), held })
    }

    /// The units that can be had now: the free ones, or with a shard missing, those on the others.
    pub fn reachable(&self, item: ItemNo) -> u64 {
        self.free(item)
            .map_or_else(|| self.readings.keys().map(|shard| self.coming(item, *shard)).sum(), |free| free.count)
    }

    /// The units that a group has, or will have once what other shards have sent it is delivered.
    pub(crate) fn coming(&self, item: ItemNo, to: GroupId) -> u64 {
        let there = self.buckets(item).find(|(shard, _)| *shard == to).map_or(0, |(_, bucket)| bucket.available);
        there + self.in_transit(item, to).map(|(_, count)| count).sum::<u64>()
    }

    /// The receipts for all the view's items that are in transit to this group.
    pub fn receipts_for(&self, to: GroupId) -> Vec<Receipt> {
        self.items.iter().flat_map(|item| self.in_transit(*item, to)).map(|(receipt, _)| receipt).collect()
    }

    /// What shards have sent to this group and it has not received, each with the number of units.
    fn in_transit(&self, item: ItemNo, to: GroupId) -> impl Iterator<Item = (Receipt, u64)> {
        let flows = match to {
            GroupId::CATALOG => self.sale.slots.get(item.index()).map(|slot| &slot.flows),
            shard => self.readings.get(&shard).map(|reading| &reading.buckets[self.place(item)].1.flows),
        };
        self.buckets(item).filter_map(move |(from, bucket)| {
            let receipt = Receipt { from, item, total: bucket.flows.with(to).sent };
            Some((receipt, flows?.news(&receipt))).filter(|(_, count)| *count > 0)
        })
    }
}
