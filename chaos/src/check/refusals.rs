//! No false "sold out": a refusal for stock is true at some instant during the call, leaving aside units that were
//! returned or added since two seconds before it. A refusal for a limit has no such allowance.

use super::books::{Books, has_units, is_sold};
use super::{Promise, Verdict};
use crate::history::{Call, History, Outcome, Request, Step, Time, Version};

const ALLOWANCE: Time = 2000;

/// Once a late confirm has failed, all later ones do. So it is enough that one which may have been the first is true.
fn check_late_confirms(history: &History, taken: &Books, verdict: &mut Verdict) {
    let is_confirm = |call: &&Call| matches!(call.request, Request::Step { step: Step::Confirm, .. });
    for failed in history.calls.iter().filter(is_confirm).filter(|call| call.outcome == Outcome::HoldExpired) {
        let Request::Step { order: id, .. } = &failed.request else { continue };
        let Some(Version { order, .. }) = history.versions.iter().find(|version| version.order.id == *id) else {
            continue;
        };
        let is_true = |call: &Call| {
            let room = |sku| taken.room(&order.buyer, sku).throughout(call.start, failed.end);
            let free = |sku| taken.free(sku).throughout(call.start - ALLOWANCE, failed.end);
            room(None) < order.lines.values().sum::<u64>() as i64
                || order.lines.iter().any(|(sku, count)| room(Some(sku)).min(free(sku)) < *count as i64)
        };
        let may_be_first = |call: &&Call| {
            call.request == failed.request && (call.outcome == failed.outcome || call.outcome.is_in_doubt())
        };
        let evidence = format_args!("the units and the limits were free throughout {failed:?}");
        verdict.require(history.calls.iter().filter(may_be_first).any(is_true), Promise::NoFalseSoldOut, evidence);
    }
}

pub fn check(history: &History, verdict: &mut Verdict) {
    let (taken, sold) = (Books::new(history, has_units), Books::new(history, is_sold));
    check_late_confirms(history, &taken, verdict);
    for call in &history.calls {
        let Request::Place { buyer, lines, partial, .. } = &call.request else { continue };
        let needed = |asked: u64| if *partial { 1 } else { asked as i64 };
        let room = |sku| taken.room(buyer, sku).throughout(call.start, call.end);
        let mut fewer_than = |wanted: i64, sku: &str, books: &Books| {
            let had = books.free(sku).throughout(call.start - ALLOWANCE, call.end);
            let evidence = format_args!("{had} of {sku} were there throughout {call:?}");
            verdict.require(had < wanted, Promise::NoFalseSoldOut, evidence);
        };
        match &call.outcome {
            Outcome::SoldOut { sku } => fewer_than(1, sku, &sold),
            Outcome::TooFew { sku } => fewer_than(needed(lines[sku]), sku, &taken),
            // A line that was cut short, and not by a limit, got all that there was.
            Outcome::Created(order) => {
                for (sku, asked) in lines {
                    if order.lines.get(sku).unwrap_or(&0) < asked && room(Some(sku)).min(room(None)) > 0 {
                        fewer_than(1, sku, &taken);
                    }
                }
            }
            Outcome::LimitReached => verdict.require(
                room(None) < needed(lines.values().sum())
                    || lines.iter().any(|(sku, asked)| room(Some(sku)) < needed(*asked)),
                Promise::ExactLimits,
                format_args!("the limits had room throughout {call:?}"),
            ),
            _ => {}
        }
    }
}
