//! A queue keeps each buyer's one place, and admits one buyer for each unit.

use std::collections::BTreeSet;

use super::{Promise, Verdict};

/// What one buyer in a queue was told.
#[derive(Clone, Debug, Default)]
pub struct Queuer {
    pub buyer: String,
    /// A ticket is the same for as long as the place is.
    pub tickets: BTreeSet<String>,
    /// They were given a pass at some time.
    pub was_admitted: bool,
    /// They were given one when they asked at the very end, with no ticket.
    pub is_admitted: bool,
    pub has_order: bool,
}

pub fn check(queuers: &[Queuer], stock: u64, verdict: &mut Verdict) {
    for queuer in queuers {
        let is_kept = queuer.tickets.len() <= 1 && queuer.was_admitted == queuer.is_admitted;
        verdict.require(is_kept, Promise::PlacesKept, format_args!("{queuer:?} did not keep one place"));
        let is_served = queuer.has_order == queuer.was_admitted;
        verdict.require(is_served, Promise::PlacesKept, format_args!("{queuer:?} found no unit kept for them"));
    }
    let admitted = queuers.iter().filter(|queuer| queuer.was_admitted).count() as u64;
    let evidence = format_args!("{admitted} of {} in the queue were admitted for {stock} units", queuers.len());
    verdict.require(admitted == stock, Promise::PlacesKept, evidence);
}
