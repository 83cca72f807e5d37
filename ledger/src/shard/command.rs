//! What a shard is asked, what it answers, and what it writes to its journal.

use std::ops::Add;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backup::{Progress, Suspension};
use super::earmark::Earmark;
use super::entrants::Entrant;
use super::holds::Hold;
use super::pin::Trial;
use crate::queue::{Ladder, Rank, Reach};
use crate::view::{Free, Shortage};
use crate::{
    Few, GroupId, Lot, Millis, Order, OrderId, Phase, Purchase, Receipt, RegionNo, Sale, SaleNo, Text, Units, Verdict,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// `revision` is that of the sale as the router knows it. A shard that lags behind it takes no new order.
    Place {
        sale: SaleNo,
        revision: u64,
        purchase: Arc<Purchase>,
        verdict: Verdict,
        supply: Supply,
    },
    Step {
        order: OrderId,
        step: Step,
        supply: Supply,
    },
    Read(OrderId),
    /// Sends up to these units, sparing those that are earmarked for requests older than `claim`.
    Give {
        sale: SaleNo,
        to: GroupId,
        claim: Claim,
        units: Vec<Units>,
    },
    Receive {
        sale: SaleNo,
        receipts: Vec<Receipt>,
    },
    /// Takes the catalog's record of a sale, and with it the units that the catalog has sent.
    Adopt(Arc<Sale>),
    /// Drops a deleted sale. A real one stays for as long as the feed needs it.
    Forget(SaleNo),
    /// Ends some of the holds that are due.
    Expire,
    /// Notes how far into the journal Postgres has the orders of real sales, or of test sales.
    Fed {
        test: bool,
        position: u64,
    },
    /// Gives the buyer's place in the queue, which is a new one if they have none or it has lapsed.
    Join {
        sale: SaleNo,
        revision: u64,
        lot: Lot,
        reach: Reach,
    },
    /// Keeps no unit for this buyer while they are blocked, so that the queue does not wait for them.
    SetAside {
        sale: SaleNo,
        lot: Lot,
        is_blocked: bool,
    },
    /// Counts an answer to a challenge, before the router says whether it was right.
    Guess {
        sale: SaleNo,
        lot: Lot,
        is_right: bool,
    },
    /// It is a command so that, once it has shown the sale open, no later leader draws another place.
    ReadQueue {
        sale: SaleNo,
        reach: Reach,
    },
    /// Moves the end of some of the holds after this one, soonest first, as far as the terms allow.
    ExtendHolds {
        sale: SaleNo,
        expires_at: Millis,
        after: Hold,
    },
    /// Gives the buyer's pin, if this shard knows it. If not, it pins them to `wanted`, unless `trial` would be refused.
    Pin {
        sale: SaleNo,
        buyer: Text,
        wanted: Option<RegionNo>,
        trial: Option<Box<Trial>>,
    },
    /// Notes, for good, that there is a Postgres which must get every order.
    ExpectFeed,
    /// Takes all that identifies a buyer out of their orders in an ended sale.
    Erase {
        sale: SaleNo,
        buyer: Text,
    },
    /// Makes no `Give` and no pin for a moment, for the backup with this id.
    Suspend(u64),
    Resume(u64),
    /// Takes the events of a backup's journal records, from those after `after` up to `progress`.
    Import {
        after: u64,
        progress: Progress,
        events: Vec<Event>,
    },
}

impl Command {
    /// The sale whose orders must be in memory for this command.
    pub fn book(&self) -> Option<SaleNo> {
        match self {
            Self::Place { sale, .. }
            | Self::Join { sale, .. }
            | Self::SetAside { sale, .. }
            | Self::Pin { sale, .. }
            | Self::Guess { sale, .. }
            | Self::Erase { sale, .. }
            | Self::ReadQueue { sale, .. }
            | Self::ExtendHolds { sale, .. } => Some(*sale),
            Self::Step { order, .. } | Self::Read(order) => Some(order.sale),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Confirm { reference: Option<Text> },
    Cancel,
    Extend { expires_at: Millis },
    Refund { restock: bool },
}

/// A request's place in the line for stock: older sorts first. No count depends on the clock behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Claim {
    pub since: Millis,
    pub nonce: u64,
}

impl Claim {
    /// For whatever no earmark stops.
    pub const FIRST: Self = Self { since: Millis::MIN, nonce: 0 };
    /// For whatever yields to every earmark.
    pub const LAST: Self = Self { since: Millis::MAX, nonce: u64::MAX };
}

/// What the router adds to a command that takes units, for the case that the shard's own buckets don't have them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supply {
    /// What a view showed for each of the command's items, or nothing. It is the only ground for saying no.
    pub free: Few<Free>,
    /// Set once the request has had to wait.
    pub claim: Option<Claim>,
    /// Keep for this request what the shard has and gets, while the router gathers the rest.
    pub earmark: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// `running_low` hints that one of its buckets is worth a refill.
    Placed {
        order: Arc<Order>,
        running_low: bool,
    },
    /// A replay, a read, or a step that is done.
    Order(Arc<Order>),
    Refused(Refusal),
    /// The shard's buckets don't have these units, one entry for each line. It is never an answer to a buyer.
    Short(Few<Units>),
    /// The shard needs the sale's current record first.
    Behind,
    Gave(Vec<Receipt>),
    Done,
    Rank(Rank),
    Ladder(Box<Ladder>),
    /// `last` is the hold to go on after, unless there was none.
    Extended {
        tally: Extension,
        last: Option<Hold>,
    },
    Pin(Option<RegionNo>),
    /// With whether the suspension had lasted until then.
    Resumed(bool),
    /// How many of the backup's records the shard has.
    Imported(u64),
}

/// A hold that moves only as far as its maximum counts as both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Extension {
    pub extended: u64,
    /// These end before the time that was asked for, because `max_hold_seconds` lets them go no further.
    pub at_maximum: u64,
}

impl Add for Extension {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { extended: self.extended + other.extended, at_maximum: self.at_maximum + other.at_maximum }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    SaleNotFound,
    ItemNotFound(Text),
    OrderNotFound,
    KeyReused,
    NotOpen(Phase),
    /// `sku` is set if it is an item's limit, and not the sale's. `room` is what the buyer may still take.
    LimitReached {
        sku: Option<Text>,
        room: u64,
        orders: Vec<Order>,
    },
    Stock {
        sku: Text,
        shortage: Shortage,
    },
    Step(Conflict, Box<Order>),
    /// An extension went past this time.
    PastMaximum(Millis),
    PassRequired,
    BuyerBlocked,
    /// The buyer has given too many wrong answers.
    Barred {
        seconds: u32,
    },
    NotEnded,
    Restoring,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Conflict {
    HoldExpired,
    AlreadyConfirmed,
    InvalidState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Placed {
        order: Arc<Order>,
        key: Text,
        fingerprint: u64,
    },
    Changed(Arc<Order>),
    /// A late confirm failed. Nobody sees a change, so the order gets no new version.
    Lapsed(OrderId),
    Gave {
        sale: SaleNo,
        to: GroupId,
        units: Vec<Units>,
    },
    Received {
        sale: SaleNo,
        receipts: Vec<Receipt>,
    },
    Earmarked {
        sale: SaleNo,
        earmark: Earmark,
    },
    Released {
        sale: SaleNo,
        claim: Claim,
    },
    Adopted(Arc<Sale>),
    Forgot(SaleNo),
    Fed {
        test: bool,
        position: u64,
    },
    Entered {
        sale: SaleNo,
        entrant: Entrant,
    },
    FeedExpected,
    /// It does not name the buyer, since it stays in the journal. Nobody needs to act on it, so it makes no new version.
    Erased {
        test: bool,
        orders: Vec<OrderId>,
    },
    Suspended(Option<Suspension>),
    Imported(Progress),
}

impl Event {
    /// The new version of an order, if that is what happened.
    pub fn into_order(self) -> Option<Arc<Order>> {
        match self {
            Self::Placed { order, .. } | Self::Changed(order) => Some(order),
            _ => None,
        }
    }

    pub(super) fn lines(&self) -> usize {
        match self {
            Self::Placed { order, .. } | Self::Changed(order) => order.lines.len(),
            Self::Adopted(sale) => sale.slots.len(),
            Self::Entered { .. } => 1,
            _ => 0,
        }
    }

    /// The sale whose orders must be in memory for this event.
    pub fn book(&self) -> Option<SaleNo> {
        match self {
            Self::Placed { order, .. } | Self::Changed(order) => Some(order.id.sale),
            Self::Lapsed(order) => Some(order.sale),
            Self::Entered { sale, .. } => Some(*sale),
            Self::Erased { orders, .. } => orders.first().map(|order| order.sale),
            _ => None,
        }
    }

    /// `None` for one about the shard as a whole.
    pub fn sale(&self) -> Option<SaleNo> {
        match self {
            Self::Gave { sale, .. }
            | Self::Received { sale, .. }
            | Self::Earmarked { sale, .. }
            | Self::Released { sale, .. }
            | Self::Forgot(sale) => Some(*sale),
            Self::Adopted(sale) => Some(sale.no),
            _ => self.book(),
        }
    }
}
