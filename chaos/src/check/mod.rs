//! Judges a [`History`] by the promises as they are written. It uses nothing of the ledger's, so that a fault in the
//! rules can't be repeated here.

mod books;
mod calls;
mod refusals;

use std::fmt;

use crate::history::History;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    NoOversell,
    NoLostOrder,
    OneOrderPerKey,
    ExactLimits,
    NoFalseSoldOut,
    UnknownIsSaid,
    /// Once nothing is broken, every call is answered and all stock sells.
    Progress,
}

#[derive(Debug)]
pub struct Violation {
    pub promise: Promise,
    pub evidence: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.promise, self.evidence)
    }
}

#[derive(Default)]
struct Verdict(Vec<Violation>);

impl Verdict {
    fn require(&mut self, holds: bool, promise: Promise, evidence: fmt::Arguments) {
        if !holds {
            self.0.push(Violation { promise, evidence: evidence.to_string() });
        }
    }
}

pub fn check(history: &History) -> Vec<Violation> {
    let mut verdict = Verdict::default();
    books::check(history, &mut verdict);
    calls::check(history, &mut verdict);
    refusals::check(history, &mut verdict);
    verdict.0
}
