//! One Raft group on this node, and the two ways to an answer from it: through the log, or behind a read barrier.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use ledger::catalog::Catalog;
use ledger::shard::Shard;
use ledger::{GroupId, Millis};
use openraft::ReadPolicy;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, RaftError};
use proto::cluster::NodeId;
use proto::wire::reply::Outcome;
use proto::wire::{Answer, NotLeader, Unknown};
use tokio::task::block_in_place;

use crate::peers::{Network, Peers};
use crate::raft::{self, Proposal, Raft};
use crate::store::{Disk, Journal, Log, Machine, Memory, Replica};

pub const NOT_LEADER: Outcome = Outcome::NotLeader(NotLeader {});
const BARRIER_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Kind {
    Catalog(Arc<Replica<Catalog>>),
    Shard(Arc<Replica<Shard>>),
}

pub struct Group {
    pub id: GroupId,
    /// The one that should lead comes first.
    pub replicas: Vec<NodeId>,
    /// They are in several regions.
    pub is_wide: bool,
    pub raft: Raft,
    pub log: Log,
    pub kind: Kind,
    /// The same replica as in `kind`.
    pub memory: Arc<dyn Memory>,
    pub peers: Arc<Peers>,
}

impl Group {
    pub async fn start(
        id: GroupId,
        replicas: Vec<NodeId>,
        is_wide: bool,
        disk: Arc<Disk>,
        peers: Arc<Peers>,
    ) -> Result<Arc<Self>> {
        let journal = Journal::new(id, disk.clone());
        let (kind, memory, machine, log) = block_in_place(|| {
            let (kind, memory): (_, Arc<dyn Memory>) = if id == GroupId::CATALOG {
                let replica = Arc::new(Replica::open(journal.clone())?);
                (Kind::Catalog(replica.clone()), replica)
            } else {
                let replica = Arc::new(Replica::open(journal.clone())?);
                (Kind::Shard(replica.clone()), replica)
            };
            io::Result::Ok((kind, memory.clone(), Machine::open(memory)?, Log::open(id, disk)?))
        })?;
        let network =
            Network { group: id, replicas: replicas.clone(), journal, peers: peers.clone(), answered: Arc::default() };
        let raft =
            Raft::new(peers.me, Arc::new(raft::config(is_wide).validate()?), network, log.clone(), machine).await?;
        Ok(Arc::new(Self { id, replicas, is_wide, raft, log, kind, memory, peers }))
    }

    pub fn leader(&self) -> Option<NodeId> {
        self.raft.server_metrics().borrow_watched().current_leader
    }

    /// The group's time, if this node leads it and has heard a majority's clocks.
    pub fn stamp(&self) -> Option<Millis> {
        let time = self.peers.clocks.majority_time(&self.replicas).filter(|_| self.raft.is_leader())?;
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
