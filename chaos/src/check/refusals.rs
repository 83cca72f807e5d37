//! No false "sold out": a refusal for stock is true at some instant during the call, leaving aside units that were
//! returned or added since two seconds before it.

use super::books::{Books, has_units, is_sold};
use super::{Promise, Verdict};
use crate::history::{Call, Commit, History, Order, Outcome, Request, Time};

const ALLOWANCE: Time = 2000;

/// The stock beyond these orders' units when the call ended, less all that it gained since the allowance began.
/// That only falls with time, so if a refusal is true at any instant of the call, it is true then.
fn least_beyond(history: &History, call: &Call, sku: &str, counts: fn(&Order) -> bool) -> i64 {
    let (mut books, mut beyond, mut gained) = (Books::default(), 0, 0);
    for (time, commit) in history.commits.iter().take_while(|(time, _)| *time <= call.end) {
        books.enter(commit);
        let before = std::mem::replace(&mut beyond, books.beyond(sku, counts));
        if *time >= call.start - ALLOWANCE {
            gained += (beyond - before).max(0);
        }
    }
    beyond - gained
}

/// How many more units of an item the buyer's limits would have allowed in a new order.
fn room(history: &History, order: &Order, sku: &str) -> u64 {
    let mut books = Books::default();
    let commits = history.commits.iter().map(|(_, commit)| commit);
    commits
        .take_while(|commit| !matches!(commit, Commit::Version(version) if version.id == order.id))
        .for_each(|commit| books.enter(commit));
    let used = |sku: &str| books.of_buyer(&order.buyer, sku) + order.lines.get(sku).unwrap_or(&0);
    let in_all: u64 = history.item_limits.keys().map(|sku| used(sku)).sum();
    history.item_limits[sku].saturating_sub(used(sku)).min(history.sale_limit.saturating_sub(in_all))
}

pub fn check(history: &History, verdict: &mut Verdict) {
    for call in &history.calls {
        let Request::Place { lines, partial, .. } = &call.request else { continue };
        let mut fewer_than = |wanted: u64, sku: &str, counts| {
            let had = least_beyond(history, call, sku, counts);
            verdict.require(
                had < wanted as i64,
                Promise::NoFalseSoldOut,
                format_args!("{had} of {sku} were there throughout {call:?}"),
            );
        };
        match &call.outcome {
            Outcome::SoldOut { sku } => fewer_than(1, sku, is_sold),
            Outcome::TooFew { sku } => fewer_than(if *partial { 1 } else { lines[sku] }, sku, has_units),
            // A line that was cut short, and not by a limit, got all that there was.
            Outcome::Created(order) => {
                let is_cut = |(sku, asked): &(&String, &u64)| {
                    order.lines.get(*sku).unwrap_or(&0) < asked && room(history, order, sku) > 0
                };
                lines.iter().filter(is_cut).for_each(|(sku, _)| fewer_than(1, sku, has_units));
            }
            _ => {}
        }
    }
}
