//! The promises about what callers are told: what they were given exists, once, and nothing else happened.

use std::collections::{BTreeMap, BTreeSet};

use super::time::ANSWERED_WITHIN;
use super::{Promise, Verdict};
use crate::history::{Call, History, Order, Outcome, Request, Span, Status, Step, Time, Version};

const TAKES_EFFECT_WITHIN: Time = 10_000;

/// A call that succeeded on its second attempt may have left its first on the way, so it counts too.
fn may_have_acted(call: &Call, span: Span) -> bool {
    // A router that was stopped gets a request late. With no answer, there is no telling how late.
    let received_by = call.start.max(call.end - ANSWERED_WITHIN);
    let is_in_time = call.outcome == Outcome::Silence || span.from <= received_by + TAKES_EFFECT_WITHIN;
    (call.outcome.is_in_doubt() || call.outcome.is_success()) && call.start <= span.by && is_in_time
}

fn check_versions(history: &History, verdict: &mut Verdict) {
    let mut keys = BTreeSet::new();
    for Version { order, span, .. } in history.versions.iter().filter(|version| version.order.status != Status::Expired)
    {
        let is_first = order.version > 1 || keys.insert((&order.buyer, &order.key));
        verdict.require(is_first, Promise::OneOrderPerKey, format_args!("{order:?} is a second order for its key"));
        verdict.require(
            history.calls.iter().any(|call| call.request.asks_for(order) && may_have_acted(call, *span)),
            Promise::UnknownIsSaid,
            format_args!("no call that may have taken effect explains {order:?} in {span:?}"),
        );
    }
}

/// `versions` has each order's, by its id.
fn check_call(history: &History, versions: &BTreeMap<&str, Vec<&Version>>, call: &Call, verdict: &mut Verdict) {
    let Call { start, end, request, outcome } = call;
    for given in outcome.orders() {
        let its = || versions.get(given.id.as_str()).into_iter().flatten();
        verdict.require(
            its().any(|version| version.span.from <= *end && version.order == *given),
            Promise::NoLostOrder,
            format_args!("{request:?} got {given:?} at {end}, which the cluster does not have"),
        );
        verdict.require(
            !its().any(|version| version.span.by < *start && version.order.version > given.version),
            Promise::NoLostOrder,
            format_args!("{request:?} got {given:?}, which had changed before the call began at {start}"),
        );
    }
    let mut asked_for = history.versions.iter().filter(|version| request.asks_for(&version.order));
    match (request, outcome) {
        (_, Outcome::NotFound) => {
            verdict.require(false, Promise::NoLostOrder, format_args!("{call:?} is about something that was made"));
        }
        (Request::Step { step: Step::Confirm, .. }, Outcome::HoldExpired) => verdict.require(
            asked_for.next().is_none(),
            Promise::UnknownIsSaid,
            format_args!("{call:?} failed for good, but its order was confirmed"),
        ),
        (Request::Place { .. }, _) if outcome.is_refusal() || matches!(outcome, Outcome::Created(_)) => verdict
            .require(
                !asked_for.any(|version| version.span.by < *start),
                Promise::OneOrderPerKey,
                format_args!("{call:?} is a retry of an order"),
            ),
        _ => {}
    }
}

/// It goes by the calls alone, so it works even when nothing is known of the commits.
pub fn check_lists(calls: &[Call], verdict: &mut Verdict) {
    let mut lists: Vec<_> = calls.iter().filter(|call| matches!(call.outcome, Outcome::Listed(_))).collect();
    lists.sort_by_key(|list| list.start);
    let (mut answered, mut given) = (calls.iter().peekable(), BTreeMap::new());
    for list in lists {
        while let Some(call) = answered.next_if(|call| call.end < list.start) {
            raise(&mut given, call);
        }
        let mut listed = BTreeMap::new();
        raise(&mut listed, list);
        for (order, version) in &given {
            let evidence =
                format_args!("version {version} of {order:?} is not in a list asked for later, at {}", list.start);
            verdict.require(listed.get(order) >= Some(version), Promise::NoLostOrder, evidence);
        }
    }
}

/// Keeps the highest version by id, buyer and key. The id of an order that was lost is given out again.
fn raise<'a>(versions: &mut BTreeMap<[&'a str; 3], u32>, call: &'a Call) {
    for Order { id, buyer, key, version, .. } in call.outcome.orders() {
        let known = versions.entry([id, buyer, key]).or_default();
        *known = *version.max(known);
    }
}

pub fn check(history: &History, verdict: &mut Verdict) {
    check_versions(history, verdict);
    check_lists(&history.calls, verdict);
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    history.versions.iter().for_each(|version| versions.entry(version.order.id.as_str()).or_default().push(version));
    history.calls.iter().for_each(|call| check_call(history, &versions, call, verdict));
}
