//! What a node says about itself.

use std::sync::Arc;
use std::time::Duration;

use ledger::topology::{NodeId, Seat, Topology};
use ledger::{GroupId, Millis};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::codec::{decode, encode};
use crate::query::{Query, ReadReport};
use crate::wire::reply::Outcome;
use crate::wire::{Inquiry, Reply};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// `None` while its folder is empty, and it waits to learn which node it is.
    pub node: Option<NodeId>,
    pub topology: Option<Arc<Topology>>,
    /// The nodes whose data folders it has seen.
    pub has_met: Vec<NodeId>,
    pub clock: Millis,
    pub health: Health,
    pub replicas: Vec<Replica>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub version: String,
    /// The median of the last few dozen.
    pub sync_ms: f64,
    pub disk_free_bytes: u64,
    pub disk_bytes: u64,
    pub data_bytes: u64,
    /// RocksDB is holding writes back until its compactions catch up.
    pub is_stalled: bool,
    pub open_files_limit: u64,
    pub certificate_seconds_left: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replica {
    pub group: GroupId,
    /// It still has something on disk that was dropped or erased.
    pub is_scrubbing: bool,
    /// Only from a leader that a majority has just answered.
    pub lead: Option<Lead>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lead {
    pub term: u64,
    /// There are two sets in mid-change.
    pub voters: Vec<Vec<Seat>>,
    /// The membership is committed, and is what the node's topology says.
    pub is_settled: bool,
    /// The leader, and the replicas that keep up with it.
    pub current: Vec<Seat>,
    pub lag_entries: u64,
}

impl Report {
    /// Gets it through a node's call `Ask`, or says why not.
    pub async fn fetch<F>(patience: Duration, ask: impl FnOnce(Inquiry) -> F) -> Result<Self, String>
    where
        F: Future<Output = Result<Reply, tonic::Status>>,
    {
        let inquiry = Inquiry { group: 0, query: encode(&Query::from(ReadReport {})).into(), allow_stale: true };
        match timeout(patience, ask(inquiry)).await {
            Ok(Ok(Reply { outcome: Some(Outcome::Answer(answer)) })) => {
                decode(&answer.body).map_err(|error| error.to_string())
            }
            Ok(Err(status)) => Err(crate::root_cause(&status)),
            _ => Err("it does not answer".into()),
        }
    }
}
