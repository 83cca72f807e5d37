//! What Stockade plugs into openraft.

use std::fmt;

use bytes::Bytes;
use ledger::Millis;
use openraft::{Config, EntryPayload, SnapshotPolicy, alias};
use serde::{Deserialize, Serialize};

use crate::store::Machine;

openraft::declare_raft_types!(
    pub Types:
        D = Proposal,
        R = Bytes,
        Node = openraft::impls::EmptyNode,
);

pub type Raft = openraft::Raft<Types, Machine>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type Membership = alias::StoredMembershipOf<Types>;
pub type SnapshotMeta = alias::SnapshotMetaOf<Types>;
/// A snapshot is the journal up to a moment, so it takes no time or room to make.
pub type Snapshot = alias::SnapshotOf<Types, ledger::Moment>;

/// A message to a follower takes no more entries once it has this much.
pub const MESSAGE_BYTES: usize = 1 << 20;
/// Charged to every entry, so that the size bounds their number as well.
const ENTRY_OVERHEAD_BYTES: usize = 1024;

pub fn size(entry: &Entry) -> usize {
    ENTRY_OVERHEAD_BYTES + if let EntryPayload::Normal(proposal) = &entry.payload { proposal.batch.len() } else { 0 }
}

/// An encoded [`ledger::Batch`], with the time that the leader gave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub stamp: Millis,
    pub batch: Bytes,
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {}", self.batch.len(), self.stamp)
    }
}

/// A group is wide if its replicas are in several regions.
pub fn config(is_wide: bool) -> Config {
    // A leader's lease is the longer time, and must last two round trips, since heartbeats go one at a time. The span
    // between the two must be longer than a round trip too, or most votes would be split.
    let (election_timeout_min, election_timeout_max) = if is_wide { (450, 900) } else { (300, 500) };
    Config {
        cluster_name: "stockade".into(),
        heartbeat_interval: 100,
        // Entries do a heartbeat's work.
        heartbeat_min_interval: Some(50),
        // A follower waits out the leader's lease, which is the maximum, and then a time between the two.
        election_timeout_min,
        election_timeout_max,
        enable_pre_vote: Some(true),
        // Applies are not synced, so a restarted leader must not take up its old term and read from what it has.
        enable_leader_restore: Some(false),
        // The log is trimmed by its size in bytes, which openraft does not know: see `upkeep`.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        // A whole journal may have to cross. Each chunk has its own timeout.
        install_snapshot_timeout: 24 * 3600 * 1000,
        backoff: Some("50ms 100ms ...200ms".into()),
        ..Config::default()
    }
}
