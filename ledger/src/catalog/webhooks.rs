//! Webhooks, and how far each has come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Catalog, Event, Reply};
use crate::{Decision, Millis, Order, Text};

pub const MAX_WEBHOOKS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    /// New with each change by the operator, so that a router which has not heard of a replay can't undo it.
    pub run: u64,
    pub url: String,
    pub secret: String,
    /// By [`Order::event_name`]. `None` for all.
    pub names: Option<Vec<Text>>,
    pub since: Millis,
    /// In the event stream. Every event before it has been delivered.
    pub cursor: String,
}

impl Webhook {
    pub fn wants(&self, order: &Order) -> bool {
        order.standing.updated_at >= self.since
            && self.names.as_ref().is_none_or(|names| names.iter().any(|name| name == order.event_name()))
    }
}

impl Catalog {
    pub fn webhooks(&self) -> &BTreeMap<Text, Webhook> {
        &self.webhooks
    }

    pub(super) fn set_webhook(&self, id: &Text, run: Option<u64>, next: Option<&Webhook>) -> Decision<Self> {
        match self.webhooks.get(id) {
            _ if self.is_restoring() => Decision::only(Reply::Restoring),
            known if known.map(|known| known.run) == next.map(|next| next.run) => Decision::only(Reply::Done),
            known if known.map(|known| known.run) != run => Decision::only(Reply::Stale),
            None if self.webhooks.len() >= MAX_WEBHOOKS => Decision::only(Reply::Full),
            _ => Decision::with(Reply::Done, Event::Webhook(id.clone(), next.cloned().map(Box::new))),
        }
    }

    pub(super) fn note_delivery(&self, id: &Text, run: u64, cursor: &str) -> Decision<Self> {
        match self.webhooks.get(id).filter(|known| known.run == run) {
            Some(_) => Decision::with(Reply::Done, Event::Delivered(id.clone(), cursor.into())),
            None => Decision::only(Reply::Stale),
        }
    }
}
