//! A branch is one shard's part of one sale: its copy of the terms, its buckets and its book of orders.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::earmark::{Earmark, Earmarks};
use super::{Book, Claim, Event, Refusal, Reply, Shard, Supply};
use crate::order::Counted;
use crate::{Bucket, Decision, Flows, GroupId, ItemNo, Millis, Order, OrderId, Receipt, Sale, Text, Units};

/// All of a branch but its orders. It stays in memory when they leave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub(super) shard: GroupId,
    pub(super) sale: Arc<Sale>,
    pub(super) buckets: Vec<Bucket>,
    /// The buckets' flows added up, wrapping, by which a sweep sees at a glance whether anything is in transit.
    pub(super) flows: Flows,
    pub(super) earmarks: Earmarks,
    /// How many versions of orders there have been.
    pub(super) versions: u64,
    /// Each epoch that it has orders from, with the number of the first.
    epochs: Vec<(u32, u32)>,
    /// The journal positions of its first and last changes.
    pub(super) since: u64,
    pub(super) touched: u64,
    /// Those of the last change that Postgres needs, and of the last erasure, or 0.
    pub(super) last_order: u64,
    pub(super) last_erasure: u64,
}

impl Head {
    pub(super) fn order_id(&self, number: u32) -> OrderId {
        let (epoch, _) = *self.epochs.iter().rfind(|(_, first)| *first <= number).expect("the order exists");
        OrderId { epoch, sale: self.sale.no, shard: self.shard, number }
    }

    pub(super) fn note_epoch(&mut self, order: OrderId) {
        if self.epochs.last().is_none_or(|(epoch, _)| *epoch != order.epoch) {
            self.epochs.push((order.epoch, order.number));
        }
    }
}

pub(super) struct Branch {
    pub head: Head,
    pub items: HashMap<Text, ItemNo>,
    /// `None` while the orders are on disk only.
    pub book: Option<Book>,
}

const BOOK_IS_LOADED: &str = "a book is loaded before it is used";

impl Branch {
    pub fn new(shard: GroupId, sale: Arc<Sale>, since: u64) -> Self {
        let (buckets, flows, earmarks, versions, epochs, touched, last_order, last_erasure) = Default::default();
        let head =
            Head { shard, sale, buckets, flows, earmarks, versions, epochs, since, touched, last_order, last_erasure };
        Self { head, items: HashMap::default(), book: Some(Book::default()) }
    }

    pub fn book(&self) -> &Book {
        self.book.as_ref().expect(BOOK_IS_LOADED)
    }

    pub fn book_mut(&mut self) -> &mut Book {
        self.book.as_mut().expect(BOOK_IS_LOADED)
    }

    pub fn order(&self, number: u32) -> Order {
        self.book().orders.get(&self.head, number)
    }

    pub fn find(&self, id: OrderId) -> Option<Order> {
        (id.number < self.book().orders.len()).then(|| self.order(id.number)).filter(|order| order.id == id)
    }

    /// The available units that a request with this claim may take.
    pub fn usable(&self, item: ItemNo, claim: Option<Claim>, now: Millis) -> u64 {
        let available = self.head.buckets.get(item.index()).map_or(0, |bucket| bucket.available);
        available.saturating_sub(self.head.earmarks.ahead_of(claim.unwrap_or(Claim::LAST), item, now))
    }

    /// A request keeps its earmark for as long as it is short and asks for one.
    pub fn mind_earmark(&self, mut decision: Decision<Shard>, supply: &Supply, now: Millis) -> Decision<Shard> {
        let (Some(claim), sale) = (supply.claim, self.head.sale.no) else {
            return decision;
        };
        match &decision.reply {
            Reply::Short(units) if supply.earmark => {
                decision.events.push(Event::Earmarked { sale, earmark: Earmark::new(claim, units.clone(), now) });
            }
            _ if self.head.earmarks.has(claim) => decision.events.push(Event::Released { sale, claim }),
            _ => {}
        }
        decision
    }

    pub fn give(&self, to: GroupId, claim: Claim, asked: &[Units], now: Millis) -> Decision<Shard> {
        let mut units = asked.to_vec();
        units.sort_by_key(|units| units.item);
        units.dedup_by_key(|units| units.item);
        units.iter_mut().for_each(|units| units.count = units.count.min(self.usable(units.item, Some(claim), now)));
        units.retain(|units| units.count > 0);
        let receipt = |units: &Units| {
            let total = self.head.buckets[units.item.index()].flows.with(to).sent + units.count;
            Receipt { from: self.head.shard, item: units.item, total }
        };
        let reply = Reply::Gave(units.iter().map(receipt).collect());
        if units.is_empty() {
            return Decision::only(reply);
        }
        Decision::with(reply, Event::Gave { sale: self.head.sale.no, to, units })
    }

    /// A receipt for an item that the shard has not heard of yet stays in transit, for a sweep.
    pub fn receive(&self, receipts: &[Receipt]) -> Decision<Shard> {
        let is_news = |receipt: &&Receipt| {
            self.head.buckets.get(receipt.item.index()).is_some_and(|bucket| bucket.flows.news(receipt) > 0)
        };
        let receipts: Vec<_> = receipts.iter().filter(is_news).copied().collect();
        if receipts.is_empty() {
            return Decision::only(Reply::Done);
        }
        Decision::with(Reply::Done, Event::Received { sale: self.head.sale.no, receipts })
    }

    pub fn adopted(&mut self, sale: &Arc<Sale>) {
        self.head.sale = sale.clone();
        self.head.buckets.resize_with(sale.slots.len(), Bucket::default);
        self.items = sale.numbers_by_sku();
        sale.receipts_for(self.head.shard).for_each(|receipt| self.received(&receipt));
    }

    pub fn gave(&mut self, to: GroupId, units: Units) {
        let bucket = &mut self.head.buckets[units.item.index()];
        take(&mut bucket.available, units.count);
        bucket.flows.with_mut(to).sent += units.count;
        let sum = self.head.flows.with_mut(to);
        sum.sent = sum.sent.wrapping_add(units.count);
    }

    pub fn received(&mut self, receipt: &Receipt) {
        let bucket = &mut self.head.buckets[receipt.item.index()];
        let count = bucket.flows.receive(receipt);
        bucket.available += count;
        let sum = self.head.flows.with_mut(receipt.from);
        sum.received = sum.received.wrapping_add(count);
    }

    /// Moves an order's units from where they were counted to where its new version has them.
    pub fn versioned(&mut self, order: &Order, from: Counted) {
        self.head.versions += 1;
        for units in order.units() {
            let bucket = &mut self.head.buckets[units.item.index()];
            // Added first: cancelling an expired order moves nothing, and its units may be long gone.
            *counter(bucket, order.standing.counted()) += units.count;
            take(counter(bucket, from), units.count);
        }
    }
}

fn counter(bucket: &mut Bucket, counted: Counted) -> &mut u64 {
    match counted {
        Counted::Available => &mut bucket.available,
        Counted::Held => &mut bucket.held,
        Counted::Sold => &mut bucket.sold,
    }
}

fn take(counter: &mut u64, count: u64) {
    *counter = counter.checked_sub(count).expect("no count of units goes below zero");
}

pub(super) fn refuse(refusal: Refusal) -> Decision<Shard> {
    Decision::only(Reply::Refused(refusal))
}
