//! What happened in one sale, in the API's terms: what callers asked and were told, and what the cluster committed.

use std::collections::BTreeMap;

/// Milliseconds, by one true clock.
pub type Time = i64;

/// Units by SKU.
pub type Lines = BTreeMap<String, u64>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    pub sale_limit: u64,
    pub item_limits: Lines,
    pub calls: Vec<Call>,
    /// In the order that they were committed.
    pub commits: Vec<(Time, Commit)>,
    /// From here on nothing was broken, and everything had had time to settle.
    pub calm_from: Time,
    /// Each item's available units by the last audit, if that balanced.
    pub left_over: Option<Lines>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Commit {
    Stock(Lines),
    Version(Order),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    pub id: String,
    pub version: u32,
    pub status: Status,
    pub buyer: String,
    /// The workload repeats the idempotency key in the order's `channel`.
    pub key: String,
    pub lines: Lines,
    /// For a refund, the workload's choice for this order.
    pub restocks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Held,
    Expired,
    Confirmed,
    Cancelled,
    Refunded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub start: Time,
    pub end: Time,
    pub request: Request,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// The same buyer and key always come with the same lines.
    Place { buyer: String, key: String, lines: Lines, partial: bool },
    /// A step, by the status that it leads to. Extending leads to `Held`.
    Step { order: String, to: Status },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created(Order),
    /// A replay, or a step that is done.
    Found(Order),
    SoldOut {
        sku: String,
    },
    /// `all_held` or `not_enough`.
    TooFew {
        sku: String,
    },
    HoldExpired,
    /// Any other 4xx.
    Refused,
    Unavailable,
    /// `outcome_unknown`, or no answer.
    Unknown,
}

impl Outcome {
    pub fn order(&self) -> Option<&Order> {
        match self {
            Self::Created(order) | Self::Found(order) => Some(order),
            _ => None,
        }
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::SoldOut { .. } | Self::TooFew { .. } | Self::HoldExpired | Self::Refused)
    }
}
