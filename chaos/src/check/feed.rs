//! Every order reaches Postgres once, with its changes in order.

use super::{Promise, Verdict};
use crate::history::{Order, Status, Time};

/// What Postgres has of one order: from `orders` and `order_items`, and from `order_events` by version.
#[derive(Clone, Debug)]
pub struct Row {
    pub order: Order,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub version: u32,
    pub status: Status,
    pub at: Time,
}

fn may_follow(before: Option<Status>, after: Status) -> bool {
    use Status::{Cancelled, Confirmed, Expired, Held, Refunded};
    matches!(
        (before, after),
        (None, Held | Confirmed)
            | (Some(Held), Held | Expired)
            | (Some(Held | Expired), Confirmed | Cancelled)
            | (Some(Confirmed), Refunded)
    )
}

fn lead_to(events: &[Event], order: &Order) -> bool {
    let previous = || [None].into_iter().chain(events.iter().map(Some));
    let follows = |(before, after): (Option<&Event>, &Event)| {
        after.version == before.map_or(1, |before| before.version + 1)
            && before.is_none_or(|before| before.at <= after.at)
            && may_follow(before.map(|before| before.status), after.status)
    };
    previous().zip(events).all(follows)
        && events.last().is_some_and(|last| (last.version, last.status) == (order.version, order.status))
}

pub fn check(rows: &[Row], listed: &[Order], verdict: &mut Verdict) {
    let mut require = |holds, evidence: std::fmt::Arguments| verdict.require(holds, Promise::ReachesPostgres, evidence);
    for order in listed {
        let its: Vec<_> = rows.iter().map(|row| &row.order).filter(|row| row.id == order.id).collect();
        require(its == [order], format_args!("the cluster has {order:?}, and Postgres has {its:?}"));
    }
    for Row { order: row, events } in rows {
        require(listed.iter().any(|order| order.id == row.id), format_args!("only Postgres has {row:?}"));
        require(lead_to(events, row), format_args!("{events:?} don't lead to {row:?}"));
    }
}
