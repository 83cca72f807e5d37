//! A webhook gets every event, and none before the one ahead of it has been taken.

use super::{Promise, Row, Verdict};
use crate::history::Status;

/// One request to the endpoint, about one order.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    pub version: u32,
    pub status: Status,
    /// It was answered 2xx.
    pub is_taken: bool,
}

pub fn check(Row { order, events }: &Row, deliveries: &[Delivery], verdict: &mut Verdict) {
    let mut taken = 0;
    let is_in_turn = deliveries.iter().all(|delivery| {
        let is_in_turn = delivery.version <= taken + 1;
        taken = taken.max(if delivery.is_taken { delivery.version } else { 0 });
        is_in_turn
    });
    let has_all = events.iter().all(|event| {
        deliveries.iter().any(|came| came.is_taken && (came.version, came.status) == (event.version, event.status))
    });
    let evidence = format_args!("order {} has {events:?}, and the webhook got {deliveries:?}", order.id);
    verdict.require(is_in_turn && has_all, Promise::WebhooksArrive, evidence);
}
