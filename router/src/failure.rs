use ledger::input::Invalid;
use ledger::shard::Refusal;
use ledger::topology::Objection;
use ledger::{GroupId, Text};

use crate::entry::Challenge;

/// Why a call did not succeed. All but `Unknown` promise that it took and freed no unit, and never will.
#[derive(Clone, Debug)]
pub enum Failure {
    Invalid(Invalid),
    Refused(Box<Refusal>),
    /// Lower stock would drop units that orders have.
    StockInUse {
        sku: Text,
        in_use: Option<u64>,
    },
    HasOrders,
    /// To what an operator wants done to the cluster.
    Objection(Objection),
    /// The sale is not at the version that the caller expected.
    Changed,
    Unreachable(GroupId),
    /// The group's leader can't read its own data, and says why.
    Damaged(GroupId, String),
    /// Units may be free, but could not be brought to where they are needed in time.
    StockUnreachable,
    /// `is_again` if the request had a solution, which was no good.
    Challenged {
        challenge: Box<Challenge>,
        is_again: bool,
    },
    ForeignTicket,
    /// Every unit of every item.
    SoldOut,
    /// The sale's `orders_per_second` is used up.
    RateLimited,
    Overloaded,
    WebhookNotFound,
    AccountExists,
    WrongPassword,
    Unknown,
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

impl From<Objection> for Failure {
    fn from(objection: Objection) -> Self {
        Self::Objection(objection)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}
