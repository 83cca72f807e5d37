//! What `stockade backup` and `stockade restore` exchange with a router.

use bytes::Bytes;
use ledger::catalog::Catalog;
use ledger::shard::{Event, Progress};
use ledger::{GroupId, Millis, Region};
use serde::{Deserialize, Serialize};

/// A moment of the whole cluster, as a position in each group's journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    pub id: u64,
    pub cluster: String,
    pub epoch: u32,
    pub taken_at: Millis,
    pub regions: Vec<Region>,
    /// The `--shards` of `stockade init`, on which their numbers depend.
    pub first_shards: u16,
    pub retention: Option<Millis>,
    /// By the group's number.
    pub positions: Vec<u64>,
}

/// Some records of a journal.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub records: Vec<Bytes>,
    /// Then they may still have something that was dropped or erased.
    pub is_scrubbing: bool,
}

/// Each is safe to repeat.
#[derive(Debug, Serialize, Deserialize)]
pub enum RestoreStep {
    Begin(Cut),
    Import { shard: GroupId, after: u64, progress: Progress, events: Vec<Event> },
    Finish { backup: u64, catalog: Box<Catalog> },
}
