//! A sale's orders and entrants on one shard, with the indexes over them. The indexes are rebuilt, and not stored.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::dedup::{DedupSet, History};
use super::entrants::{Entrants, EntrantsPage};
use super::holds::Holds;
use super::orders::{Orders, OrdersPage};
use crate::order::Counted;
use crate::{ItemNo, Label, Order, Standing, few};

const FIRST_ENTRANTS_PAGE: u32 = 1 << 31;

/// What a book is stored in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Page {
    Orders(Arc<OrdersPage>),
    Entrants(Arc<EntrantsPage>),
}

#[derive(Default)]
pub struct Book {
    pub(super) orders: Orders,
    pub(super) dedup: DedupSet,
    pub(super) entrants: Entrants,
    pub(super) holds: Holds,
    newest_labels: HashMap<ItemNo, u32>,
}

impl Book {
    /// Rebuilds a book from its part of a checkpoint.
    pub fn restore(labels: Arc<Vec<Label>>, pages: Vec<Page>) -> Self {
        let newest_labels = labels.iter().map(|label| label.item).zip(0..).collect();
        let (mut orders, mut entrants) = (Orders { labels, pages: Vec::new() }, Vec::new());
        for page in pages {
            match page {
                Page::Orders(page) => orders.pages.push(page),
                Page::Entrants(page) => entrants.push(page),
            }
        }
        let (mut dedup, mut holds) = (DedupSet::default(), Holds::default());
        for number in 0..orders.len() {
            dedup.add(&orders, orders.buyer(number), number);
            holds.add(orders.standing(number), number);
        }
        Self { orders, dedup, entrants: Entrants::restore(entrants), holds, newest_labels }
    }

    /// Those that have changed since a journal position, with their numbers.
    pub(super) fn pages_since(&self, since: u64) -> Vec<(u32, Page)> {
        let orders = (0..).zip(&self.orders.pages).filter(|(_, page)| page.touched > since);
        let entrants = (FIRST_ENTRANTS_PAGE..).zip(&self.entrants.pages).filter(|(_, page)| page.touched > since);
        let orders = orders.map(|(number, page)| (number, Page::Orders(page.clone())));
        orders.chain(entrants.map(|(number, page)| (number, Page::Entrants(page.clone())))).collect()
    }

    pub(super) fn history(&self, buyer: &str) -> History<'_> {
        self.dedup.history(&self.orders, buyer)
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

    /// `numbers` are all of one buyer's orders, oldest first.
    pub(super) fn erase(&mut self, numbers: &[u32], position: u64) {
        self.dedup.forget(numbers[0]);
        self.orders.erase(numbers, position);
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
