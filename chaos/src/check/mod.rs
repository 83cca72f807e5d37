//! Judges a [`History`] by the promises as they are written. It uses nothing of the ledger's, so that a fault in the
//! rules can't be repeated here.
//!
//! Where a commit's time is known only within a [`crate::history::Span`], every check takes the time that is kindest to
//! the cluster. So a violation is certain, whichever way each call in doubt ended.

mod books;
mod calls;
mod feed;
mod queue;
mod refusals;
mod time;
mod webhook;

use std::fmt;

pub use feed::{Event, Row};
pub use queue::Queuer;
pub use webhook::Delivery;

use crate::history::{History, Order, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    NoOversell,
    NoLostOrder,
    OneOrderPerKey,
    ExactLimits,
    NoFalseSoldOut,
    ReachesPostgres,
    UnknownIsSaid,
    Progress,
    NothingEndsEarly,
    PlacesKept,
    DamageStaysOut,
    NoCrash,
    RestartFailsNothing,
    BackupBalances,
    EventsArrive,
    WebhooksArrive,
}

impl Promise {
    pub const ALL: [(Self, &str); 16] = [
        (Self::NoOversell, "1. No oversell"),
        (Self::NoLostOrder, "2. No lost order"),
        (Self::OneOrderPerKey, "3. One order per idempotency key"),
        (Self::ExactLimits, "4. Exact buyer limits"),
        (Self::NoFalseSoldOut, "5. No false \"sold out\""),
        (Self::ReachesPostgres, "6. Every order reaches Postgres once"),
        (Self::UnknownIsSaid, "7. Unknown is said as unknown"),
        (Self::Progress, "All stock sells once the faults heal"),
        (Self::NothingEndsEarly, "No hold or sale ends early"),
        (Self::PlacesKept, "No place in a queue is lost"),
        (Self::DamageStaysOut, "A node with damaged data stays out"),
        (Self::NoCrash, "No process crashes"),
        (Self::RestartFailsNothing, "A rolling restart fails no request"),
        (Self::BackupBalances, "A backup's audits balance"),
        (Self::EventsArrive, "Every event comes once, and in turn"),
        (Self::WebhooksArrive, "A webhook gets every event, in turn"),
    ];
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub promise: Promise,
    pub evidence: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.promise, self.evidence)
    }
}

#[derive(Default)]
struct Verdict(Vec<Violation>);

impl Verdict {
    fn of(checks: impl FnOnce(&mut Self)) -> Vec<Violation> {
        let mut verdict = Self::default();
        checks(&mut verdict);
        verdict.0
    }

    fn require(&mut self, holds: bool, promise: Promise, evidence: fmt::Arguments) {
        if !holds {
            self.0.push(Violation { promise, evidence: evidence.to_string() });
        }
    }
}

pub fn check(history: &History) -> Vec<Violation> {
    Verdict::of(|verdict| {
        books::check(history, verdict);
        calls::check(history, verdict);
        refusals::check(history, verdict);
        time::check(history, verdict);
    })
}

/// The part of [`check`] that needs no commits.
pub fn check_without_commits(history: &History) -> Vec<Violation> {
    Verdict::of(|verdict| {
        calls::check_lists(&history.calls, verdict);
        time::check(history, verdict);
    })
}

/// Compares what Postgres has of a sale with the orders that the cluster lists, once no more are made.
pub fn check_feed(rows: &[Row], listed: &[Order]) -> Vec<Violation> {
    Verdict::of(|verdict| feed::check(rows, listed, verdict))
}

/// Compares what an endpoint got of an order with what Postgres has.
pub fn check_webhook(row: &Row, deliveries: &[Delivery]) -> Vec<Violation> {
    Verdict::of(|verdict| webhook::check(row, deliveries, verdict))
}

/// For a queue in which no admission lapses and no unit comes back, once its cursor has come to rest.
pub fn check_queue(queuers: &[Queuer], stock: u64) -> Vec<Violation> {
    Verdict::of(|verdict| queue::check(queuers, stock, verdict))
}

/// Only for a simulation, where no busy machine can be to blame. Nothing was broken from `calm_from` on.
pub fn check_punctuality(history: &History, calm_from: Time) -> Vec<Violation> {
    Verdict::of(|verdict| time::check_punctuality(history, calm_from, verdict))
}
