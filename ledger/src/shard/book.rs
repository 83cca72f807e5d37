//! A sale's orders on one shard, with the indexes over them. Only the orders are stored; the indexes are rebuilt.

use std::sync::Arc;

use foldhash::HashMap;

use super::dedup::{DedupSet, History};
use super::holds::Holds;
use super::orders::{Orders, Page};
use crate::order::Counted;
use crate::{ItemNo, Label, Millis, Order, Standing, few};

#[derive(Default)]
pub struct Book {
    pub(super) orders: Orders,
    pub(super) dedup: DedupSet,
    holds: Holds,
    newest_labels: HashMap<ItemNo, u32>,
}

impl Book {
    /// Rebuilds a book from its part of a checkpoint.
    pub fn restore(labels: Arc<Vec<Label>>, pages: Vec<Arc<Page>>) -> Self {
        let newest_labels = labels.iter().map(|label| label.item).zip(0..).collect();
        let orders = Orders { labels, pages };
        let (mut dedup, mut holds) = (DedupSet::default(), Holds::default());
        for number in 0..orders.len() {
            dedup.add(&orders, orders.buyer(number), number);
            holds.add(orders.standing(number), number);
        }
        Self { orders, dedup, holds, newest_labels }
    }

    pub(super) fn history(&self, buyer: &str) -> History<'_> {
        self.dedup.history(&self.orders, buyer)
    }

    /// The holds that have reached their end, soonest first.
    pub(super) fn due(&self, now: Millis) -> impl Iterator<Item = u32> {
        self.holds.due(now)
    }

    pub(super) fn add(&mut self, order: &Order, key: &str, fingerprint: u64, position: u64) {
        let lines = few(order.lines.iter().map(|line| (self.intern(&line.label), line.quantity)));
        self.orders.push(order, lines, key, fingerprint, position);
        self.dedup.add(&self.orders, &order.buyer, order.id.number);
        self.holds.add(order.standing, order.id.number);
    }

    /// Gives the standing that the order had.
    pub(super) fn change(&mut self, order: &Order, position: u64) -> Standing {
        let (number, after) = (order.id.number, order.standing);
        let before = self.orders.standing(number);
        self.orders.update(number, after, order.reference.as_deref(), position);
        self.holds.remove(before, number);
        self.holds.add(after, number);
        let [counted, counts] = [before, after].map(|standing| standing.counted() != Counted::Available);
        if counted != counts {
            self.dedup.recount(&self.orders, &order.buyer, number);
        }
        before
    }

    pub(super) fn lapse(&mut self, number: u32, position: u64) {
        self.orders.update(number, Standing { lapsed: true, ..self.orders.standing(number) }, None, position);
    }

    fn intern(&mut self, label: &Label) -> u32 {
        let labels = &mut self.orders.labels;
        if let Some(&newest) = self.newest_labels.get(&label.item).filter(|at| labels[**at as usize] == *label) {
            return newest;
        }
        let at = labels.len() as u32;
        Arc::make_mut(labels).push(label.clone());
        self.newest_labels.insert(label.item, at);
        at
    }
}
