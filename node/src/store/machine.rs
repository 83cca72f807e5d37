//! A replica as openraft's state machine.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, TryStreamExt};
use ledger::Moment;
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::{block_in_place, yield_now};

use super::keys::{Fact, Key};
use super::{Journal, Memory};
use crate::raft::{LogId, Membership, Snapshot, SnapshotMeta, Types};

/// A long run of entries, as when many holds end, must not keep heartbeats and the next entries waiting.
const LONGEST_TURN: Duration = Duration::from_millis(1);

/// How far a replica has come, in the log and in the journal.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Applied {
    log_id: Option<LogId>,
    membership: Membership,
    pub moment: Moment,
}

impl Applied {
    fn snapshot(&self) -> Snapshot {
        let meta = SnapshotMeta { last_log_id: self.log_id, last_membership: self.membership.clone() };
        Snapshot { meta, snapshot: self.moment }
    }
}

/// A clone is also the builder of a snapshot as of then.
#[derive(Clone)]
pub struct Machine {
    pub(super) memory: Arc<dyn Memory>,
    applied: Applied,
    snapshot: Arc<Mutex<Option<Applied>>>,
}

impl Machine {
    /// Blocks.
    pub fn open(memory: Arc<dyn Memory>) -> io::Result<Self> {
        let Journal { group, disk, .. } = memory.journal();
        let applied: Applied = disk.get(Key::fact(*group, Fact::Applied))?.unwrap_or_default();
        let snapshot = Arc::new(Mutex::new(disk.get(Key::fact(*group, Fact::Snapshot))?));
        memory.catch_up(applied.moment)?;
        Ok(Self { memory, applied, snapshot })
    }

    /// The log is purged only below a snapshot, so this sync is what makes purging safe.
    async fn save_snapshot(&self) -> io::Result<()> {
        let Journal { group, disk, .. } = self.memory.journal();
        {
            let mut snapshot = self.snapshot.lock();
            // One that was being built may finish after a later one was installed.
            if snapshot.as_ref().is_none_or(|known| known.log_id <= self.applied.log_id) {
                disk.queue(|writes| writes.put(Key::fact(*group, Fact::Snapshot), &self.applied));
                *snapshot = Some(self.applied.clone());
            }
        }
        disk.sync().await
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Moment;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.save_snapshot().await?;
        Ok(self.applied.snapshot())
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Moment;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, Membership)> {
        Ok((self.applied.log_id, self.applied.membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut turn = Instant::now();
        while let Some((entry, responder)) = entries.try_next().await? {
            self.applied.log_id = Some(entry.log_id);
            let proposal = match entry.payload {
                EntryPayload::Blank => None,
                EntryPayload::Normal(proposal) => Some(proposal),
                EntryPayload::Membership(membership) => {
                    self.applied.membership = Membership::new(Some(entry.log_id), membership);
                    None
                }
            };
            let reply = self.memory.apply(proposal.as_ref(), &mut self.applied, responder.is_some())?;
            if let Some(responder) = responder {
                responder.send(reply);
            }
            if turn.elapsed() > LONGEST_TURN {
                yield_now().await;
                turn = Instant::now();
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    /// The journal up to `moment` has been staged.
    async fn install_snapshot(&mut self, meta: &SnapshotMeta, moment: Moment) -> io::Result<()> {
        self.applied = Applied { log_id: meta.last_log_id, membership: meta.last_membership.clone(), moment };
        let Journal { group, disk, .. } = self.memory.journal();
        disk.queue(|writes| writes.put(Key::fact(*group, Fact::Applied), &self.applied));
        self.save_snapshot().await?;
        block_in_place(|| self.memory.catch_up(moment))
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshot.lock().as_ref().map(Applied::snapshot))
    }
}
