//! The promises about what is committed: no oversell and exact limits, at every moment.

use std::collections::BTreeMap;

use super::{Promise, Verdict};
use crate::history::{Commit, History, Lines, Order, Status};

/// The stock, and each order's latest version, after some commits.
#[derive(Default)]
pub struct Books<'a> {
    pub stock: Lines,
    pub orders: BTreeMap<&'a str, &'a Order>,
}

pub fn is_sold(order: &Order) -> bool {
    order.status == Status::Confirmed || (order.status == Status::Refunded && !order.restocks)
}

pub fn has_units(order: &Order) -> bool {
    order.status == Status::Held || is_sold(order)
}

impl<'a> Books<'a> {
    pub fn enter(&mut self, commit: &'a Commit) {
        match commit {
            Commit::Stock(stock) => self.stock = stock.clone(),
            Commit::Version(order) => _ = self.orders.insert(&order.id, order),
        }
    }

    pub fn units(&self, sku: &str, counts: impl Fn(&Order) -> bool) -> i64 {
        self.orders.values().filter(|order| counts(order)).filter_map(|order| order.lines.get(sku)).sum::<u64>() as i64
    }

    /// The stock less the units of these orders.
    pub fn beyond(&self, sku: &str, counts: impl Fn(&Order) -> bool) -> i64 {
        self.stock.get(sku).map_or(0, |stock| *stock as i64) - self.units(sku, counts)
    }

    pub fn of_buyer(&self, buyer: &str, sku: &str) -> u64 {
        self.units(sku, |order| order.buyer == buyer && has_units(order)) as u64
    }
}

pub fn check(history: &History, verdict: &mut Verdict) {
    let mut books = Books::default();
    for (time, commit) in &history.commits {
        if let Commit::Version(order) = commit {
            let follows = books.orders.get(order.id.as_str()).map_or(0, |last| last.version) + 1 == order.version;
            verdict.require(follows, Promise::NoLostOrder, format_args!("{order:?} does not follow its last version"));
        }
        books.enter(commit);
        for sku in history.item_limits.keys() {
            let free = books.beyond(sku, has_units);
            verdict.require(
                free >= 0,
                Promise::NoOversell,
                format_args!("{sku} has {free} free at {time}, after {commit:?}"),
            );
        }
        if let Commit::Version(Order { buyer, .. }) = commit {
            let used: Vec<_> =
                history.item_limits.iter().map(|(sku, limit)| (books.of_buyer(buyer, sku), *limit)).collect();
            let within = used.iter().all(|(used, limit)| used <= limit)
                && used.iter().map(|(used, _)| used).sum::<u64>() <= history.sale_limit;
            verdict.require(
                within,
                Promise::ExactLimits,
                format_args!("{buyer} has these units and limits at {time}: {used:?}"),
            );
        }
    }
    let free: Lines =
        books.stock.keys().map(|sku| (sku.clone(), books.beyond(sku, has_units).unsigned_abs())).collect();
    let left_over = &history.left_over;
    verdict.require(
        left_over.as_ref() == Some(&free),
        Promise::NoOversell,
        format_args!("{free:?} are free, but the audit has {left_over:?}"),
    );
    verdict.require(free.values().all(|free| *free == 0), Promise::Progress, format_args!("{free:?} never sold"));
}
