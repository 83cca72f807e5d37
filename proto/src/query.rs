//! The reads that a router asks of a group, each with the type of its answer.

use std::collections::BTreeMap;
use std::sync::Arc;

use ledger::audit::Recount;
use ledger::board::{Notice, Traffic};
use ledger::catalog::{Changes, Webhook};
use ledger::shard::{Backlog, Filter, OrderPage};
use ledger::sweep::Digest;
use ledger::view::Reading;
use ledger::{ItemNo, Order, OrderId, SaleNo, Text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backup::Stretch;
use crate::report::Report;

pub trait Question: Into<Query> {
    type Answer: Serialize + DeserializeOwned;
}

macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* } -> $answer:ty;)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Query {
            $($name($name),)*
        }

        $(
            $(#[$doc])*
            #[derive(Debug, Serialize, Deserialize)]
            pub struct $name {
                $(pub $field: $kind,)*
            }

            impl From<$name> for Query {
                fn from(question: $name) -> Self {
                    Self::$name(question)
                }
            }

            impl Question for $name {
                type Answer = $answer;
            }
        )*
    };
}

questions! {
    ChangesSince { revision: u64 } -> Changes;
    ReadBuckets { sale: SaleNo, items: Vec<ItemNo> } -> Reading;
    ReadDigest {} -> Digest;
    /// Unlike the command, it keeps no batch waiting while an ended sale's orders are read from disk.
    ReadOrder { id: OrderId } -> Option<Order>;
    ListOrders { sale: SaleNo, filter: Filter } -> OrderPage;
    /// Answered with the number of the sale's events that Postgres is not known to have, too.
    RecountOrders { sale: SaleNo, test: bool } -> (Recount, u64);
    /// The orders of real sales, or of test sales, in the journal records after a bookmark.
    TailJournal { test: bool, after: Bookmark, most: usize } -> Tail;
    ReadPosition {} -> u64;
    /// The first few of these records, unless something has been scrubbed from them that was removed only later.
    ReadJournal { first: u64, through: u64 } -> Option<Stretch>;
    /// For the node, whatever the group.
    ReadReport {} -> Report;
    /// Answered with the webhooks that this router is to send.
    PostNotice { notice: Notice } -> BTreeMap<Text, Webhook>;
    /// By second, and with the number of routers.
    ReadTraffic { sale: SaleNo } -> (BTreeMap<i64, Traffic>, usize);
    /// Each with its last failure.
    ReadWebhooks {} -> BTreeMap<Text, (Webhook, Option<String>)>;
}

/// How far a journal has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The last record that was read whole.
    pub position: u64,
    /// The last order and version that was read of the next. A count would skip some once that has been scrubbed.
    pub within: Option<(OrderId, u32)>,
}

impl TailJournal {
    /// For whole records, as many as suit one message.
    pub fn after(test: bool, position: u64) -> Self {
        Self { test, after: Bookmark { position, within: None }, most: usize::MAX }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tail {
    /// Every version of every order, in the order that they happened.
    pub orders: Vec<Arc<Order>>,
    pub erased: Vec<OrderId>,
    pub through: Bookmark,
    /// The journal's last position.
    pub end: u64,
    pub backlog: Backlog,
}
