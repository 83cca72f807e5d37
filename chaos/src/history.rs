//! What happened in one sale, in the API's terms: what callers asked and were told, and what the cluster committed.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

/// Milliseconds since the run began, by one true clock.
pub type Time = i64;

/// Units by SKU.
pub type Lines = BTreeMap<String, u64>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    pub terms: Terms,
    /// In the order that they ended.
    pub calls: Vec<Call>,
    /// The changes to the stock, in order.
    pub stocks: Vec<(Span, Lines)>,
    /// Each order's are in order.
    pub versions: Vec<Version>,
    /// The last one, once nothing was broken and a buyer had come for every unit.
    pub audit: Option<Audit>,
}

/// As the sale began.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Terms {
    pub stock: Lines,
    pub sale_limit: u64,
    pub item_limits: Lines,
    pub hold_seconds: u64,
    pub ends_at: Option<Time>,
}

/// When something was committed. A simulation knows the instant, and a real run only these bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub from: Time,
    pub by: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub order: Order,
    pub span: Span,
    /// The time that the cluster gave it.
    pub stamp: Time,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Audit {
    pub balanced: bool,
    /// Available or in transit.
    pub free: Lines,
    pub held: u64,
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
}

impl Order {
    /// Whether the workload's refunds of this order restock. No answer tells, so it goes by the key.
    pub fn restocks(&self) -> bool {
        self.key.bytes().last().is_some_and(|digit| digit.is_multiple_of(2))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// The same buyer and key always come with the same lines.
    Place {
        buyer: String,
        key: String,
        lines: Lines,
        partial: bool,
    },
    Step {
        order: String,
        step: Step,
    },
    Read {
        order: String,
    },
    /// All the sale's orders.
    List,
}

impl Request {
    /// Whether this version is what the request would bring about.
    pub fn asks_for(&self, version: &Order) -> bool {
        match self {
            Self::Place { buyer, key, .. } => version.version == 1 && (buyer, key) == (&version.buyer, &version.key),
            Self::Step { order, step } => {
                version.version > 1 && version.status == step.leads_to() && *order == version.id
            }
            Self::Read { .. } | Self::List => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Confirm,
    Cancel,
    Extend { until: Time },
    Refund { restock: bool },
}

impl Step {
    fn leads_to(self) -> Status {
        match self {
            Self::Confirm => Status::Confirmed,
            Self::Cancel => Status::Cancelled,
            Self::Extend { .. } => Status::Held,
            Self::Refund { .. } => Status::Refunded,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created(Order),
    /// A replay, a step that is done, or a read.
    Found(Order),
    Listed(Vec<Order>),
    SoldOut {
        sku: String,
    },
    /// `all_held` or `not_enough`.
    TooFew {
        sku: String,
    },
    LimitReached,
    HoldExpired,
    Ended,
    NotFound,
    /// Any other 4xx.
    Refused,
    /// A 503, or no connection.
    Unavailable,
    /// `outcome_unknown`.
    Unknown,
    /// The request was sent, and no answer came.
    Silence,
}

impl Outcome {
    pub fn orders(&self) -> &[Order] {
        match self {
            Self::Created(order) | Self::Found(order) => std::slice::from_ref(order),
            Self::Listed(orders) => orders,
            _ => &[],
        }
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Self::Created(_) | Self::Found(_) | Self::Listed(_))
    }

    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Unknown | Self::Silence)
    }

    pub fn is_refusal(&self) -> bool {
        !self.is_success() && !self.is_in_doubt() && *self != Self::Unavailable
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commit = |span: Span, what: String| (span.by, format!("commit since {}: {what}", span.from));
        let call =
            |call: &Call| (call.end, format!("call since {}: {:?} -> {:?}", call.start, call.request, call.outcome));
        let mut lines: Vec<_> =
            self.stocks.iter().map(|(span, stock)| commit(*span, format!("stock {stock:?}"))).collect();
        lines.extend(self.versions.iter().map(|version| commit(version.span, format!("{:?}", version.order))));
        lines.extend(self.calls.iter().map(call));
        lines.sort_by_key(|(time, _)| *time);
        writeln!(f, "{:?}", self.terms)?;
        lines.iter().try_for_each(|(time, line)| writeln!(f, "{time:>7} {line}"))?;
        writeln!(f, "Last audit: {:?}", self.audit)
    }
}
