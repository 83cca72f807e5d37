//! What the catalog is asked, what it answers, and what it writes to its journal.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, Webhook};
use crate::account::{Account, AccountKey, Credential};
use crate::queue::{Cursor, Rank};
use crate::terms::Terms;
use crate::topology::Topology;
use crate::{Receipt, Region, Sale, SaleNo, Secret, Text, Units};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Create {
        id: Text,
        epoch: u32,
        regions: Vec<Region>,
        secret: Secret,
        terms: Terms,
    },
    /// `receipts` bring back the units that lower stock needs, in the same step.
    Update {
        sale: SaleNo,
        version: u64,
        terms: Terms,
        paused: bool,
        receipts: Vec<Receipt>,
    },
    /// Takes units that were sent for an update which never came, and puts them back on sale.
    Receive {
        sale: SaleNo,
        receipts: Vec<Receipt>,
    },
    Delete {
        sale: SaleNo,
        version: u64,
    },
    ReadCursor(SaleNo),
    /// Ends the admissions that are due, and admits up to this rank, unless the cursor is past it.
    Advance {
        sale: SaleNo,
        through: Rank,
    },
    /// For every sale.
    Block {
        buyer: Text,
        is_blocked: bool,
    },
    /// Takes the topology, if it is the next version.
    Arrange(Arc<Topology>),
    /// Keeps a new cluster for the backup with this id. No sale can be created until it is restored.
    BeginRestore(u64),
    /// Takes in the backup's sales, paused and in this epoch.
    FinishRestore {
        backup: u64,
        epoch: u32,
        catalog: Box<Catalog>,
    },
    /// Moves units from an ended sale to its next round, or back. `receipts` bring them back, in the same step.
    Carry {
        from: SaleNo,
        to: SaleNo,
        units: Vec<Units>,
        receipts: Vec<Receipt>,
    },
    /// Creates, changes or removes a webhook, if it is still in this run.
    SetWebhook {
        id: Text,
        run: Option<u64>,
        next: Option<Box<Webhook>>,
    },
    NoteDelivery {
        id: Text,
        run: u64,
        cursor: String,
    },
    Register(AccountKey, Credential),
    /// With the hash of the password that was typed.
    SignIn(AccountKey, Option<[u8; 32]>),
    DropAccount(AccountKey),
    /// Deletes a sale that is paused and never had an order. The round before gets back what it had handed on.
    Withdraw {
        sale: SaleNo,
        version: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Stored(Arc<Sale>),
    Deleted,
    /// Things are not as the command expects: a sale exists, is gone, has changed, or lacks the units to lower its stock.
    Stale,
    Cursor(Cursor),
    Done,
    Restoring,
    /// There are as many webhooks or accounts as there may be.
    Full,
    Salt([u8; 16]),
    Barred {
        seconds: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Stored(Arc<Sale>),
    Deleted(SaleNo),
    Advanced(SaleNo, Cursor),
    Blocked {
        buyer: Text,
        is_blocked: bool,
    },
    Arranged(Arc<Topology>),
    RestoreBegun(u64),
    /// The backup's sales follow, and count on from these.
    Restored {
        revision: u64,
        last_no: SaleNo,
    },
    Webhook(Text, Option<Box<Webhook>>),
    /// With the webhook's new cursor.
    Delivered(Text, String),
    Account(AccountKey, Option<Account>),
}
