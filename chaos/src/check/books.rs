//! The promises about what is committed: no oversell and exact limits, at every moment.

use std::collections::{BTreeMap, BTreeSet};

use super::{Promise, Verdict};
use crate::history::{History, Lines, Order, Span, Status, Time, Version};

pub fn is_sold(order: &Order) -> bool {
    order.status == Status::Confirmed || (order.status == Status::Refunded && !order.restocks())
}

pub fn has_units(order: &Order) -> bool {
    order.status == Status::Held || is_sold(order)
}

/// Units of one item that became free, or if negative, that stopped being so.
#[derive(Clone, Copy)]
struct Move<'a> {
    sku: &'a str,
    /// `None` for a change to the stock.
    buyer: Option<&'a str>,
    units: i64,
    span: Span,
}

/// A count, such as an item's free units or what a buyer may still take, and all that changed it.
pub struct Balance<'a> {
    opening: i64,
    moves: Vec<Move<'a>>,
}

impl Balance<'_> {
    fn closing(&self) -> i64 {
        self.opening + self.moves.iter().map(|step| step.units).sum::<i64>()
    }

    /// The first time that it was below zero for certain: with every gain at its earliest and every loss at its latest.
    fn overdrawn(&self) -> Option<(Time, i64)> {
        let timed = |step: &Move| (if step.units > 0 { step.span.from } else { step.span.by }, -step.units);
        let mut steps: Vec<_> = self.moves.iter().map(timed).collect();
        steps.sort_unstable();
        let mut balances = steps.into_iter().scan(self.opening, |balance, (time, loss)| {
            *balance -= loss;
            Some((time, *balance))
        });
        balances.find(|(_, balance)| *balance < 0)
    }

    /// What was there for certain until `until`, leaving aside all that was gained since `since`.
    pub fn throughout(&self, since: Time, until: Time) -> i64 {
        let counts = |step: &&Move| if step.units > 0 { step.span.by < since } else { step.span.from <= until };
        self.opening + self.moves.iter().filter(counts).map(|step| step.units).sum::<i64>()
    }
}

/// A sale's moves, where an order has its units for as long as `counts` says.
pub struct Books<'a> {
    history: &'a History,
    moves: Vec<Move<'a>>,
}

impl<'a> Books<'a> {
    pub fn new(history: &'a History, counts: fn(&Order) -> bool) -> Self {
        let (mut moves, mut before) = (Vec::new(), &history.terms.stock);
        for (span, stock) in &history.stocks {
            let added = |(sku, count): (&'a String, &u64)| Move {
                sku,
                buyer: None,
                units: *count as i64 - before[sku] as i64,
                span: *span,
            };
            moves.extend(stock.iter().map(added));
            before = stock;
        }
        // For each order that has its units, by when it had taken them.
        let mut takers = BTreeMap::<&str, Time>::new();
        for Version { order, span, .. } in &history.versions {
            let (sign, span) = match (takers.get(order.id.as_str()).copied(), counts(order)) {
                (None, true) => {
                    takers.insert(&order.id, span.by);
                    (-1, *span)
                }
                (Some(taken_by), false) => {
                    takers.remove(order.id.as_str());
                    // An order's return must not make up for others before its own take is counted.
                    (1, Span { from: span.from.max(taken_by), ..*span })
                }
                _ => continue,
            };
            let buyer = Some(order.buyer.as_str());
            moves.extend(order.lines.iter().map(|(sku, count)| Move { sku, buyer, units: sign * *count as i64, span }));
        }
        Self { history, moves }
    }

    fn balance(&self, opening: u64, concerns: impl Fn(&&Move) -> bool) -> Balance<'a> {
        Balance { opening: opening as i64, moves: self.moves.iter().filter(concerns).copied().collect() }
    }

    pub fn free(&self, sku: &str) -> Balance<'a> {
        self.balance(self.history.terms.stock[sku], |step| step.sku == sku)
    }

    /// What a buyer may still take of one item, or of all.
    pub fn room(&self, buyer: &str, sku: Option<&str>) -> Balance<'a> {
        let terms = &self.history.terms;
        let limit = sku.map_or(terms.sale_limit, |sku| terms.item_limits[sku]);
        self.balance(limit, |step| step.buyer == Some(buyer) && sku.is_none_or(|sku| step.sku == sku))
    }
}

pub fn check(history: &History, verdict: &mut Verdict) {
    let (books, skus) = (Books::new(history, has_units), || history.terms.stock.keys().map(String::as_str));
    for (sku, (time, free)) in skus().filter_map(|sku| Some((sku, books.free(sku).overdrawn()?))) {
        verdict.require(false, Promise::NoOversell, format_args!("{sku} had {free} free at {time}"));
    }
    for buyer in history.versions.iter().map(|version| &version.order.buyer).collect::<BTreeSet<_>>() {
        for sku in skus().map(Some).chain([None]) {
            if let Some((time, room)) = books.room(buyer, sku).overdrawn() {
                let evidence =
                    format_args!("{buyer} was {} over the limit on {} at {time}", -room, sku.unwrap_or("all items"));
                verdict.require(false, Promise::ExactLimits, evidence);
            }
        }
    }

    let Some(audit) = &history.audit else {
        return verdict.require(false, Promise::Progress, format_args!("the sale could not be sold off and audited"));
    };
    let free: Lines = skus().map(|sku| (sku.into(), books.free(sku).closing().max(0) as u64)).collect();
    let agrees = audit.balanced && audit.free == free;
    verdict.require(agrees, Promise::NoOversell, format_args!("{free:?} are free, but the last audit is {audit:?}"));
    let is_sold_out = audit.held == 0 && free.values().all(|free| *free == 0);
    verdict.require(is_sold_out, Promise::Progress, format_args!("{free:?} and {} held never sold", audit.held));
}
