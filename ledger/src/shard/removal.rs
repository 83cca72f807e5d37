//! Dropping a sale and erasing a buyer, from the state and then from the journal.
//!
//! Each replica scrubs its own journal, from the newest record back. Records keep their positions, and at every point on
//! the way a replay ends in the same state. A replay that stopped before the removal would not, so a journal that is
//! being scrubbed must not serve an earlier moment.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::branch::{Branch, refuse};
use super::{Event, Head, Refusal, Reply, Shard};
use crate::{Decision, Millis, Order, OrderId, Phase, Record, SaleNo, Text};

/// The journal positions of a sale's first event, and of a removal from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Removal {
    pub since: u64,
    pub at: u64,
}

impl Branch {
    pub fn erase(&self, buyer: &str, now: Millis) -> Decision<Shard> {
        if self.head.sale.phase(now) != Phase::Ended {
            return refuse(Refusal::NotEnded);
        }
        let orders: Vec<_> =
            self.book().history(buyer).numbers().iter().map(|number| self.head.order_id(*number)).collect();
        let event = (!orders.is_empty()).then(|| Event::Erased { test: self.head.sale.terms.is_test(), orders });
        Decision { reply: Reply::Done, events: event.into_iter().collect() }
    }
}

impl Shard {
    pub(super) fn awaits_feed(&self, head: &Head) -> bool {
        self.common.expects_feed && head.last_order > self.backlog(head.sale.terms.is_test()).fed
    }

    pub(super) fn forget(&self, sale: SaleNo) -> Decision<Self> {
        let is_needed = |branch: &Branch| !branch.head.sale.terms.is_test() && self.awaits_feed(&branch.head);
        match self.common.forgotten.contains_key(&sale) || self.branches.get(&sale).is_some_and(is_needed) {
            true => Decision::only(Reply::Done),
            false => Decision::with(Reply::Done, Event::Forgot(sale)),
        }
    }

    /// The records to scrub for the removals after this position, which end with the last of those.
    pub fn removals_after(&self, scrubbed: u64) -> Option<RangeInclusive<u64>> {
        let erasures =
            self.branches.values().map(|Branch { head, .. }| Removal { since: head.since, at: head.last_erasure });
        let due = self.common.forgotten.values().copied().chain(erasures).filter(|removal| removal.at > scrubbed);
        let span = due.reduce(|one, other| Removal { since: one.since.min(other.since), at: one.at.max(other.at) })?;
        Some(span.since..=span.at)
    }
}

/// It must have learnt from a record, and from all later ones, before it scrubs that.
#[derive(Default)]
pub struct Scrubber {
    forgotten: BTreeSet<SaleNo>,
    erased: BTreeSet<OrderId>,
}

impl Scrubber {
    pub fn learn(&mut self, record: &Record<Event>) {
        for event in &record.events {
            match event {
                Event::Forgot(sale) => _ = self.forgotten.insert(*sale),
                Event::Erased { orders, .. } => self.erased.extend(orders),
                _ => {}
            }
        }
    }

    /// Says whether it changed the record.
    pub fn scrub(&self, record: &mut Record<Event>) -> bool {
        let count = record.events.len();
        let is_dropped = |event: &Event| event.sale().is_some_and(|sale| self.forgotten.contains(&sale));
        record.events.retain(|event| matches!(event, Event::Forgot(_)) || !is_dropped(event));
        let mut is_changed = record.events.len() < count;
        for event in &mut record.events {
            match event {
                Event::Placed { order, key, fingerprint } if self.is_due(order) => {
                    (*order, *key, *fingerprint, is_changed) = (anonymous(order), Text::default(), 0, true);
                }
                Event::Changed(order) if self.is_due(order) => (*order, is_changed) = (anonymous(order), true),
                _ => {}
            }
        }
        is_changed
    }

    fn is_due(&self, order: &Order) -> bool {
        self.erased.contains(&order.id) && !order.is_erased()
    }
}

fn anonymous(order: &Order) -> Arc<Order> {
    Arc::new(Order { buyer: Text::default(), metadata: None, reference: None, ..order.clone() })
}
