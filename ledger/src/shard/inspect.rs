//! Reads of a shard that are never part of a batch: for views, sweeps, audits and listings.

use serde::{Deserialize, Serialize};

use super::orders::Orders;
use super::{Head, Shard};
use crate::audit::{Recount, Tally};
use crate::order::Counted;
use crate::sweep::{Digest, SaleDigest};
use crate::view::Reading;
use crate::{ItemNo, Millis, Order, OrderId, SaleNo, Status, Text, until_lines};

/// A page of very large orders ends early.
const LINES_PER_PAGE: usize = 10_000;

/// Which of a sale's orders to list. They come by the time they were made, and then by id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filter {
    pub buyer: Option<Text>,
    pub status: Option<Status>,
    pub after: Option<(Millis, OrderId)>,
    pub limit: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OrderPage {
    pub orders: Vec<Order>,
    pub has_more: bool,
}

impl OrderPage {
    /// One page from the shards' own. It ends no later than any of those that has more, or it would skip orders.
    pub fn merge(pages: Vec<Self>, limit: usize) -> Self {
        let place = |order: &Order| (order.created_at, order.id);
        let horizon = pages.iter().filter(|page| page.has_more).filter_map(|page| page.orders.last()).map(place).min();
        let mut orders: Vec<_> = pages.into_iter().flat_map(|page| page.orders).collect();
        orders.retain(|order| horizon.is_none_or(|horizon| place(order) <= horizon));
        orders.sort_by_cached_key(place);
        let has_more = horizon.is_some() || orders.len() > limit;
        orders.truncate(limit);
        Self { orders, has_more }
    }
}

/// A branch as it stood at one moment, for reads that are too slow to hold the shard still for.
pub struct Extract {
    head: Head,
    orders: Orders,
    /// Narrows it to one buyer's orders.
    numbers: Option<Vec<u32>>,
}

impl Head {
    fn read(&self, items: impl Iterator<Item = ItemNo>) -> Reading {
        let read = |item: ItemNo| (self.sale.stock(item), self.buckets.get(item.index()).cloned().unwrap_or_default());
        Reading { revision: self.sale.revision, versions: self.versions, buckets: items.map(read).collect() }
    }
}

impl Shard {
    /// A shard that does not have the sale reads as one with no units.
    pub fn read(&self, sale: SaleNo, items: &[ItemNo]) -> Reading {
        match self.branches.get(&sale) {
            Some(branch) => branch.head.read(items.iter().copied()),
            None => Reading { revision: 0, versions: 0, buckets: vec![Default::default(); items.len()] },
        }
    }

    pub fn order(&self, id: OrderId) -> Option<Order> {
        self.branches.get(&id.sale)?.find(id)
    }

    pub fn digest(&self) -> Digest {
        let digest = |head: &Head| SaleDigest {
            revision: head.sale.revision,
            flows: head.flows.clone(),
            available: head.buckets.iter().map(|bucket| bucket.available).sum(),
            held: head.buckets.iter().map(|bucket| bucket.held).sum(),
            sold: head.buckets.iter().map(|bucket| bucket.sold).sum(),
            awaits_feed: self.awaits_feed(head),
        };
        let sales = self.branches.iter().map(|(sale, branch)| (*sale, digest(&branch.head))).collect();
        Digest { sales, expects_feed: self.common.expects_feed, backlog: self.backlog(false) }
    }

    pub fn extract(&self, sale: SaleNo, buyer: Option<&str>) -> Option<Extract> {
        let branch = self.branches.get(&sale)?;
        let numbers = buyer.map(|buyer| branch.book().history(buyer).numbers().to_vec());
        Some(Extract { head: branch.head.clone(), orders: branch.book().orders.clone(), numbers })
    }
}

impl Extract {
    pub fn list(&self, filter: &Filter) -> OrderPage {
        let shard = &self.head.shard;
        let count = self.numbers.as_ref().map_or(self.orders.len(), |numbers| numbers.len() as u32);
        let number = |at: u32| self.numbers.as_ref().map_or(at, |numbers| numbers[at as usize]);
        let is_past = |number: u32| {
            filter.after.is_some_and(|(time, id)| {
                (self.orders.created_at(number), *shard, number) <= (time, id.shard, id.number)
            })
        };
        // Stamps never go back, so the orders are in the order of their times.
        let (mut start, mut end) = (0u32, count);
        while start < end {
            let middle = start.midpoint(end);
            (start, end) = if is_past(number(middle)) { (middle + 1, end) } else { (start, middle) };
        }
        let is_wanted =
            |number: &u32| filter.status.is_none_or(|status| self.orders.standing(*number).status == status);
        let mut wanted = (start..count).map(number).filter(is_wanted);
        let orders = wanted.by_ref().take(filter.limit).map(|number| self.orders.get(&self.head, number));
        let orders = until_lines(LINES_PER_PAGE, orders, |order| order.lines.len()).collect();
        OrderPage { orders, has_more: wanted.next().is_some() }
    }

    pub fn recount(&self) -> Recount {
        let mut tallies = vec![Tally::default(); self.head.buckets.len()];
        for number in 0..self.orders.len() {
            let counted = self.orders.standing(number).counted();
            for units in self.orders.units(number) {
                let tally = &mut tallies[units.item.index()];
                match counted {
                    Counted::Held => tally.held += units.count,
                    Counted::Sold => tally.sold += units.count,
                    Counted::Available => {}
                }
            }
        }
        Recount { reading: self.head.read(self.head.sale.item_numbers()), tallies }
    }
}
