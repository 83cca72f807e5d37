//! The promises about what callers are told: what they were given exists, once, and nothing else happened.

use std::collections::BTreeSet;

use super::{Promise, Verdict};
use crate::history::{Call, Commit, History, Order, Outcome, Request, Status, Time};

const ANSWERED_WITHIN: Time = 5000;
const TAKES_EFFECT_WITHIN: Time = 10_000;

/// Whether this version is what the call asked for.
fn asks_for(call: &Call, order: &Order) -> bool {
    match &call.request {
        Request::Place { buyer, key, .. } => order.version == 1 && (buyer, key) == (&order.buyer, &order.key),
        Request::Step { order: id, to } => order.version > 1 && (id, *to) == (&order.id, order.status),
    }
}

pub fn check(history: &History, verdict: &mut Verdict) {
    let version = |(time, commit): &'_ (Time, Commit)| match commit {
        Commit::Version(order) => Some((*time, order.clone())),
        Commit::Stock(_) => None,
    };
    let versions: Vec<(Time, Order)> = history.commits.iter().filter_map(version).collect();

    let mut keys = BTreeSet::new();
    for (time, order) in versions.iter().filter(|(_, order)| order.status != Status::Expired) {
        let is_first = order.version > 1 || keys.insert((&order.buyer, &order.key));
        verdict.require(is_first, Promise::OneOrderPerKey, format_args!("{order:?} is a second order for its key"));
        // A call that succeeded on its second attempt may have left its first on the way.
        let may_be_its = |call: &Call| {
            (call.outcome == Outcome::Unknown || call.outcome.order().is_some())
                && (call.start..=call.start + TAKES_EFFECT_WITHIN).contains(time)
        };
        let is_explained = history.calls.iter().any(|call| asks_for(call, order) && may_be_its(call));
        verdict.require(
            is_explained,
            Promise::UnknownIsSaid,
            format_args!("no call that may have taken effect explains {order:?} at {time}"),
        );
    }

    for call in &history.calls {
        verdict.require(
            call.end - call.start <= ANSWERED_WITHIN,
            Promise::Progress,
            format_args!("{call:?} took too long"),
        );
        let is_answer = !matches!(call.outcome, Outcome::Unavailable | Outcome::Unknown);
        verdict.require(
            is_answer || call.start < history.calm_from,
            Promise::Progress,
            format_args!("with nothing broken: {call:?}"),
        );

        if let Some(given) = call.outcome.order() {
            let is_kept = versions.iter().any(|(time, order)| order == given && *time <= call.end);
            verdict.require(
                is_kept,
                Promise::NoLostOrder,
                format_args!("{call:?} got a version that was not committed by then"),
            );
            let is_stale = |(time, order): &(Time, Order)| {
                order.id == given.id && order.version > given.version && *time < call.start
            };
            verdict.require(
                !versions.iter().any(is_stale),
                Promise::NoLostOrder,
                format_args!("{call:?} got an old version"),
            );
        }
        let earlier = || versions.iter().filter(|(time, order)| *time < call.start && asks_for(call, order));
        match &call.request {
            Request::Place { .. } => {
                let forgets = call.outcome.is_refusal() || matches!(call.outcome, Outcome::Created(_));
                verdict.require(
                    !forgets || earlier().next().is_none(),
                    Promise::OneOrderPerKey,
                    format_args!("{call:?} is a retry of an order"),
                );
            }
            Request::Step { to: Status::Confirmed, .. } if call.outcome == Outcome::HoldExpired => {
                let is_revived = versions.iter().any(|(_, order)| asks_for(call, order));
                verdict.require(
                    !is_revived,
                    Promise::UnknownIsSaid,
                    format_args!("{call:?} failed for good, but its order was confirmed"),
                );
            }
            Request::Step { .. } => {}
        }
    }
}
