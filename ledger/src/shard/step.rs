//! The order-step table.

use std::sync::Arc;

use super::branch::{Branch, refuse};
use super::holds::Hold;
use super::place::Fill;
use super::{Conflict, Event, Extension, LINES_CHANGED_AT_ONCE, Refusal, Reply, Shard, Step, Supply};
use crate::{Decision, Few, Millis, Order, Status, Text, Units, until_lines};

impl Branch {
    pub fn step(&self, order: Order, step: &Step, supply: &Supply, now: Millis) -> Decision<Shard> {
        use Status::{Cancelled, Confirmed, Expired, Held, Refunded};
        match (step, order.standing.status) {
            (Step::Confirm { reference }, Held) => confirm(order, reference, now),
            (Step::Confirm { .. }, Expired | Cancelled) if order.standing.lapsed => {
                conflict(Conflict::HoldExpired, order)
            }
            (Step::Confirm { reference }, Expired) => self.confirm_late(order, reference, supply, now),
            (Step::Confirm { reference }, Confirmed) if !is_another(reference, &order.reference) => unchanged(order),
            (Step::Confirm { .. } | Step::Cancel, Confirmed) => conflict(Conflict::AlreadyConfirmed, order),

            (Step::Cancel, Held | Expired) => changed(order.moved_to(Cancelled, now)),
            (Step::Cancel, Cancelled) => unchanged(order),

            (Step::Extend { expires_at }, Held) => self.extend(order, *expires_at, now),
            (Step::Extend { .. }, Expired) => conflict(Conflict::HoldExpired, order),

            (Step::Refund { restock }, Confirmed) => {
                let mut order = order.moved_to(Refunded, now);
                order.standing.restocked = *restock;
                changed(order)
            }
            (Step::Refund { .. }, Refunded) => unchanged(order),

            (Step::Confirm { .. }, Cancelled | Refunded)
            | (Step::Cancel, Refunded)
            | (Step::Extend { .. }, Confirmed | Cancelled | Refunded)
            | (Step::Refund { .. }, Held | Expired | Cancelled) => conflict(Conflict::InvalidState, order),
        }
    }

    /// The payment came after the hold ended, so the order takes its units anew, like any other.
    fn confirm_late(&self, order: Order, reference: &Option<Text>, supply: &Supply, now: Millis) -> Decision<Shard> {
        let units: Few<Units> = order.units().collect();
        // Nothing tells any more whether an erased buyer has room.
        match (!order.is_erased()).then(|| self.fill_whole(&units, &self.book().history(&order.buyer), supply, now)) {
            Some(Fill::Take(_)) => confirm(order, reference, now),
            Some(Fill::Short(units)) => Decision::only(Reply::Short(units)),
            Some(Fill::Refuse(_)) | None => {
                let lapsed = Event::Lapsed(order.id);
                Decision::with(Reply::Refused(Refusal::Step(Conflict::HoldExpired, Box::new(order))), lapsed)
            }
        }
    }

    fn latest_end(&self, order: &Order) -> Millis {
        order.created_at + self.head.sale.terms.max_hold_seconds() as Millis * 1000
    }

    /// A hold that moves as far as its maximum comes up again in a later step, and is counted as such then.
    pub fn extend_holds(&self, expires_at: Millis, after: Hold, now: Millis) -> Decision<Shard> {
        let holds = self.book().holds.between(after, expires_at - 1).map(|hold| (hold, self.order(hold.1)));
        let (mut tally, mut last, mut events) = (Extension::default(), None, Few::new());
        let mut moved_to = (Millis::MAX, 0);
        for (hold, order) in until_lines(LINES_CHANGED_AT_ONCE, holds, |(_, order)| order.lines.len()) {
            if hold > moved_to {
                break;
            }
            let end = expires_at.min(self.latest_end(&order));
            if end > hold.0 {
                moved_to = moved_to.min((end, hold.1));
            }
            let changes = self.extend(order, end, now).events;
            *if changes.is_empty() { &mut tally.at_maximum } else { &mut tally.extended } += 1;
            events.extend(changes);
            last = Some(hold);
        }
        Decision { reply: Reply::Extended { tally, last }, events }
    }

    fn extend(&self, order: Order, expires_at: Millis, now: Millis) -> Decision<Shard> {
        let latest = self.latest_end(&order);
        if expires_at <= order.standing.milestone {
            unchanged(order)
        } else if expires_at > latest {
            refuse(Refusal::PastMaximum(latest))
        } else {
            let mut order = order.moved_to(Status::Held, now);
            order.standing.milestone = expires_at;
            changed(order)
        }
    }
}

/// Without two references there is no sign of a second payment, and a conflict would have the shop refund its only one.
fn is_another(given: &Option<Text>, known: &Option<Text>) -> bool {
    given.is_some() && known.is_some() && given != known
}

fn confirm(order: Order, reference: &Option<Text>, now: Millis) -> Decision<Shard> {
    let mut order = order.moved_to(Status::Confirmed, now);
    order.standing.milestone = now;
    order.reference = reference.clone().filter(|_| !order.is_erased());
    changed(order)
}

fn changed(order: Order) -> Decision<Shard> {
    let order = Arc::new(order);
    Decision::with(Reply::Order(order.clone()), Event::Changed(order))
}

fn unchanged(order: Order) -> Decision<Shard> {
    Decision::only(Reply::Order(order.into()))
}

fn conflict(conflict: Conflict, order: Order) -> Decision<Shard> {
    refuse(Refusal::Step(conflict, Box::new(order)))
}
