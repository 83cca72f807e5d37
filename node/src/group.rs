//! One Raft group on this node, and the two ways to an answer from it: through the log, or behind a read barrier.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use ledger::board::Board;
use ledger::catalog::Catalog;
use ledger::shard::Shard;
use ledger::topology::Seat;
use ledger::{GroupId, Millis};
use openraft::ReadPolicy;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, RaftError};
use parking_lot::Mutex;
use proto::wire::reply::Outcome;
use proto::wire::{Answer, NotLeader, Unknown};
use tokio::task::spawn_blocking;

use crate::peers::{Followers, Network, Peers};
use crate::raft::{self, Metrics, Proposal, Raft};
use crate::store::{Disk, Journal, Log, Machine, Memory, Replica};

pub const NOT_LEADER: Outcome = Outcome::NotLeader(NotLeader {});
const BARRIER_PATIENCE: Duration = Duration::from_secs(1);
const CAUGHT_UP_ENTRIES: u64 = 64;

#[derive(Clone)]
pub enum Kind {
    Catalog(Arc<Replica<Catalog>>),
    Shard(Arc<Replica<Shard>>),
}

pub struct Group {
    pub id: GroupId,
    pub seat: Seat,
    /// Its replicas are in several regions.
    pub is_wide: bool,
    pub raft: Raft,
    pub log: Log,
    pub kind: Kind,
    /// The same replica as in `kind`.
    pub memory: Arc<dyn Memory>,
    pub peers: Arc<Peers>,
    /// The number of the snapshot that may come in. Two at once would mix their records.
    pub transfer: Arc<tokio::sync::Mutex<u64>>,
    /// Only the catalog's is used, with the time since `started`.
    pub board: Mutex<Board>,
    pub started: Instant,
    followers: Followers,
}

impl Group {
    pub async fn start(id: GroupId, seat: Seat, disk: Arc<Disk>, peers: Arc<Peers>) -> Result<Arc<Self>> {
        let load = move || {
            let journal = Journal::open(id, disk.clone())?;
            let (kind, memory): (_, Arc<dyn Memory>) = if id == GroupId::CATALOG {
                let replica = Arc::new(Replica::open(journal)?);
                (Kind::Catalog(replica.clone()), replica)
            } else {
                let replica = Arc::new(Replica::open(journal)?);
                (Kind::Shard(replica.clone()), replica)
            };
            io::Result::Ok((kind, memory.clone(), Machine::open(memory)?, Log::open(id, disk)?))
        };
        let (kind, memory, machine, log) = spawn_blocking(load).await??;
        let (is_wide, followers) = (peers.topology().regions_of(id).len() > 1, Followers::default());
        let network = Network { group: id, memory: memory.clone(), peers: peers.clone(), followers: followers.clone() };
        let config = Arc::new(raft::config(is_wide).validate()?);
        let (raft, transfer) = (Raft::new(seat.into(), config, network, log.clone(), machine).await?, Arc::default());
        let (board, started) = (Mutex::default(), Instant::now());
        Ok(Arc::new(Self { id, seat, is_wide, raft, log, kind, memory, peers, transfer, board, started, followers }))
    }

    pub fn metrics(&self) -> Metrics {
        self.raft.metrics().borrow_watched().clone()
    }

    /// Tells the pacing who counts towards a commit.
    pub fn note_voters(&self) {
        let membership = self.raft.server_metrics().borrow_watched().membership_config.clone();
        let others = membership.voter_ids().map(Seat::from).filter(|seat| *seat != self.seat);
        self.followers.set(others.map(|seat| seat.node).collect());
    }

    /// It has a vote, has heard from a leader since it started, and has applied about as much.
    pub fn has_caught_up(&self) -> bool {
        let state = self.metrics();
        let applied = state.last_applied.map_or(0, |last| last.index);
        state.current_leader.is_some()
            && state.membership_config.voter_ids().any(|voter| voter == state.id)
            && (state.state.is_leader() || state.last_leader_contact.is_some())
            && state.cluster_committed.is_some_and(|last| last.index <= applied + CAUGHT_UP_ENTRIES)
    }

    /// The group's time, if this node leads it and has heard a majority's clocks.
    pub fn stamp(&self) -> Option<Millis> {
        let membership = self.raft.server_metrics().borrow_watched().membership_config.clone();
        let of_voters =
            |voters: &BTreeSet<u64>| self.peers.clocks.majority_time(voters.iter().map(|id| Seat::from(*id).node));
        let time = membership.get_joint_config().iter().map(of_voters).min()?.filter(|_| self.raft.is_leader())?;
        Some(time.max(self.memory.moment().time))
    }

    /// Returns `true` once memory has everything that was committed, anywhere, before the call.
    ///
    /// It waits for the entries that are still uncommitted, too. One of those may have been given up on long ago, and
    /// must not take effect after a read has shown that it did not.
    pub async fn barrier(&self) -> bool {
        let last = self.log.last_index();
        self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.is_ok()
            && self.raft.wait(Some(BARRIER_PATIENCE)).applied_index_at_least(last, "read barrier").await.is_ok()
    }

    pub async fn submit(&self, batch: Bytes) -> io::Result<Outcome> {
        let Some(stamp) = self.stamp() else {
            return Ok(NOT_LEADER);
        };
        // The first look may be stale, and only says which way is worth trying.
        if self.memory.may_answer(stamp, &batch)? {
            if !self.barrier().await {
                return Ok(NOT_LEADER);
            }
            if let Some(body) = self.memory.answer(stamp, &batch)? {
                return Ok(Outcome::Answer(Answer { time: stamp, body }));
            }
        }
        Ok(self.propose(batch).await)
    }

    /// It stamps the batch afresh, or one could outlive its deadline behind a barrier.
    pub async fn propose(&self, batch: Bytes) -> Outcome {
        let Some(stamp) = self.stamp() else {
            return NOT_LEADER;
        };
        match self.raft.client_write(Proposal { stamp, batch }).await {
            Ok(written) => Outcome::Answer(Answer { time: stamp, body: written.data }),
            Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_))) => NOT_LEADER,
            // An entry that this node has discarded may still commit from another's log.
            Err(_) => Outcome::Unknown(Unknown {}),
        }
    }
}
