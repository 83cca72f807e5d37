//! What is promised about time.

use super::{Promise, Verdict};
use crate::history::{Call, History, Outcome, Request, Status, Step, Time, Version};

pub const ANSWERED_WITHIN: Time = 5000;
/// How far the cluster's time may be ahead of the true time.
const LEEWAY: Time = 250;

pub fn check(history: &History, verdict: &mut Verdict) {
    let mut require =
        |holds, evidence: std::fmt::Arguments| verdict.require(holds, Promise::NothingEndsEarly, evidence);
    for version @ Version { order, span, stamp } in &history.versions {
        require(*stamp <= span.by + LEEWAY, format_args!("{version:?} is stamped with a time that had not come"));
        if order.status == Status::Expired {
            let first = history.versions.iter().find(|first| first.order.id == order.id).expect("it is one itself");
            let extension = |call: &Call| match &call.request {
                Request::Step { order: id, step: Step::Extend { until } } if *id == order.id => Some(*until),
                _ => None,
            };
            let extensions = history.calls.iter().filter(|call| call.outcome.is_success()).filter_map(extension);
            let end = extensions.fold(first.stamp + 1000 * history.terms.hold_seconds as Time, Time::max);
            require(*stamp >= end, format_args!("{version:?} was to be held until {end}"));
        }
    }
    for call in history.calls.iter().filter(|call| call.outcome == Outcome::Ended) {
        let has_ended = history.terms.ends_at.is_some_and(|end| end <= call.end + LEEWAY);
        require(has_ended, format_args!("the sale had not ended for {call:?}"));
    }
}

pub fn check_punctuality(history: &History, calm_from: Time, verdict: &mut Verdict) {
    for call in &history.calls {
        let is_in_time = call.end - call.start <= ANSWERED_WITHIN;
        verdict.require(is_in_time, Promise::Progress, format_args!("{call:?} took too long"));
        let is_answer = call.outcome.is_success() || call.outcome.is_refusal();
        verdict.require(
            is_answer || call.start < calm_from,
            Promise::Progress,
            format_args!("with nothing broken: {call:?}"),
        );
    }
}
