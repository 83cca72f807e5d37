//! A sale's orders on one shard, with the indexes over them. Only the orders are stored; the indexes are rebuilt.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::dedup::{DedupSet, History};
use super::orders::{Orders, Page};
use crate::order::Counted;
use crate::{Few, ItemNo, Label, Millis, Order, Standing, Status};

#[derive(Default)]
pub struct Book {
    pub(super) orders: Orders,
    dedup: DedupSet,
    /// The held orders, by when they expire.
    holds: BTreeSet<(Millis, u32)>,
    newest_labels: HashMap<ItemNo, u32>,
}

fn hold(standing: Standing, number: u32) -> Option<(Millis, u32)> {
    standing.expires_at().filter(|_| standing.status == Status::Held).map(|end| (end, number))
}

impl Book {
    /// Rebuilds a book from its part of a checkpoint.
    pub fn restore(labels: Arc<Vec<Label>>, pages: Vec<Arc<Page>>) -> Self {
        let newest_labels = labels.iter().map(|label| label.item).zip(0..).collect();
        let orders = Orders { labels, pages };
        let mut dedup = DedupSet::default();
        (0..orders.len()).for_each(|number| dedup.add(&orders, number));
        let holds = (0..orders.len()).filter_map(|number| hold(orders.standing(number), number)).collect();
        Self { orders, dedup, holds, newest_labels }
    }

    pub(super) fn history(&self, buyer: &str) -> History<'_> {
        self.dedup.history(&self.orders, buyer)
    }

    /// The holds that have reached their end, soonest first.
    pub(super) fn due(&self, now: Millis) -> impl Iterator<Item = u32> {
        self.holds.range(..=(now, u32::MAX)).map(|(_, number)| *number)
    }

    pub(super) fn add(&mut self, order: &Order, key: &str, fingerprint: u64, position: u64) {
        let labels: Few<u32> = order.lines.iter().map(|line| self.intern(&line.label)).collect();
        self.orders.push(order, &labels, key, fingerprint, position);
        self.dedup.add(&self.orders, order.id.number);
        self.holds.extend(hold(order.standing, order.id.number));
    }

    /// Gives the standing that the order had.
    pub(super) fn change(&mut self, order: &Order, position: u64) -> Standing {
        let (number, after) = (order.id.number, order.standing);
        let before = self.orders.standing(number);
        self.orders.update(number, after, order.reference.as_deref(), position);
        if let Some(ended) = hold(before, number) {
            self.holds.remove(&ended);
        }
        self.holds.extend(hold(after, number));
        let [counted, counts] = [before, after].map(|standing| standing.counted() != Counted::Available);
        if counted != counts {
            self.dedup.recount(&self.orders, number);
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
