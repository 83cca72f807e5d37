use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Amount, Currency, Few, ItemNo, Millis, OrderId, Text, Units};

/// Seconds since then fit Postgres's `integer` until 2094.
const START_OF_2026: Millis = 1_767_225_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Held,
    Expired,
    Confirmed,
    Cancelled,
    Refunded,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Held, Self::Expired, Self::Confirmed, Self::Cancelled, Self::Refunded];

    pub fn name(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Expired => "expired",
            Self::Confirmed => "confirmed",
            Self::Cancelled => "cancelled",
            Self::Refunded => "refunded",
        }
    }
}

impl FromStr for Status {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.into_iter().find(|status| status.name() == text);
        known.ok_or("must be held, expired, confirmed, cancelled or refunded")
    }
}

/// The part of an order that changes, but for its payment reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub version: u32,
    pub status: Status,
    /// The end of the hold until the order is confirmed, and from then on the time of that.
    pub(crate) milestone: Millis,
    pub updated_at: Millis,
    /// A refund put the units back on sale.
    pub(crate) restocked: bool,
    /// A late confirm has failed. The shop has paid the money back, so no later one may succeed.
    pub(crate) lapsed: bool,
    /// It is from a backup, so the versions after this one may have been given out and lost.
    pub(crate) restored: bool,
}

/// Where an order's units are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counted {
    Available,
    Held,
    Sold,
}

impl Standing {
    pub fn expires_at(&self) -> Option<Millis> {
        (!self.was_confirmed()).then_some(self.milestone)
    }

    pub fn confirmed_at(&self) -> Option<Millis> {
        self.was_confirmed().then_some(self.milestone)
    }

    fn was_confirmed(&self) -> bool {
        matches!(self.status, Status::Confirmed | Status::Refunded)
    }

    pub(crate) fn counted(&self) -> Counted {
        match self.status {
            Status::Held => Counted::Held,
            Status::Confirmed => Counted::Sold,
            Status::Refunded if !self.restocked => Counted::Sold,
            Status::Expired | Status::Cancelled | Status::Refunded => Counted::Available,
        }
    }
}

/// An item as it was offered when an order was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub item: ItemNo,
    pub sku: Text,
    pub name: Text,
    pub price: Option<Amount>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub label: Label,
    pub quantity: u32,
}

/// A whole order at one version. It needs nothing else to be shown or fed to Postgres.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub id: OrderId,
    pub sale: Text,
    pub test: bool,
    /// Empty once the buyer has been erased.
    pub buyer: Text,
    pub lines: Few<Line>,
    pub currency: Option<Currency>,
    pub channel: Option<Text>,
    /// A JSON object of strings.
    pub metadata: Option<Text>,
    pub created_at: Millis,
    pub reference: Option<Text>,
    pub standing: Standing,
}

impl Order {
    pub fn total(&self) -> Amount {
        Amount::total(self.lines.iter().filter_map(|line| Some((line.label.price?, line.quantity))))
    }

    /// What brought about this version: its status, or an extension.
    pub fn event_name(&self) -> &'static str {
        match self.standing {
            Standing { status: Status::Held, version: 2.., .. } => "extended",
            Standing { status, .. } => status.name(),
        }
    }

    pub fn is_erased(&self) -> bool {
        self.buyer.is_empty()
    }

    pub fn units(&self) -> impl Iterator<Item = Units> {
        self.lines.iter().map(|line| Units { item: line.label.item, count: line.quantity.into() })
    }

    /// The next version of this order. After a restore its number is the time, which is above any that was lost.
    pub(crate) fn moved_to(mut self, status: Status, now: Millis) -> Self {
        let least = if self.standing.restored { u32::try_from((now - START_OF_2026) / 1000).unwrap_or(0) } else { 0 };
        let version = least.max(self.standing.version + 1);
        self.standing = Standing { version, status, updated_at: now, restored: false, ..self.standing };
        self
    }
}
