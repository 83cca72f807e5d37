//! A group's Raft log. It is kept short, so all of it is in memory too, and only a restart reads it from disk.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use ledger::GroupId;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;
use proto::codec::decode;

use super::Disk;
use super::keys::{Fact, Key};
use crate::raft::{Entry, LogId, MESSAGE_BYTES, Types, Vote, size};

/// What is kept for a follower that lags. One that lags further gets a snapshot, which is only the journal it lacks.
const KEPT_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Log {
    group: GroupId,
    disk: Arc<Disk>,
    held: Arc<Mutex<Held>>,
}

struct Held {
    entries: BTreeMap<u64, Entry>,
    vote: Option<Vote>,
    purged: Option<LogId>,
}

impl Log {
    /// Blocks.
    pub fn open(group: GroupId, disk: Arc<Disk>) -> io::Result<Self> {
        let mut entries = BTreeMap::new();
        disk.scan(Key::log(group, 0)..Key::log(group, u64::MAX), |_, value| {
            let entry: Entry = decode(value)?;
            entries.insert(entry.log_id.index, entry);
            Ok(true)
        })?;
        let (vote, purged) = (disk.get(Key::fact(group, Fact::Vote))?, disk.get(Key::fact(group, Fact::Purged))?);
        Ok(Self { group, disk, held: Arc::new(Mutex::new(Held { entries, vote, purged })) })
    }

    pub fn last_index(&self) -> Option<u64> {
        self.held.lock().entries.last_key_value().map(|(index, _)| *index)
    }

    /// The index up to which to purge, once the log has grown to twice what is kept.
    pub fn surplus(&self) -> Option<u64> {
        let held = self.held.lock();
        let mut from_newest = held.entries.iter().rev().scan(0, |bytes, (index, entry)| {
            *bytes += size(entry);
            Some((*index, *bytes))
        });
        let (index, _) = from_newest.find(|(_, bytes)| *bytes > KEPT_BYTES)?;
        from_newest.any(|(_, bytes)| bytes > 2 * KEPT_BYTES).then_some(index)
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        let held = self.held.lock();
        let onwards = held.entries.range((range.start_bound(), Bound::Unbounded));
        Ok(onwards.take_while(|(index, _)| range.contains(index)).map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let mut bytes = 0;
        let fits = |entry: &&Entry| {
            let has_room = bytes < MESSAGE_BYTES;
            bytes += size(entry);
            has_room && entry.log_id.index < end
        };
        Ok(self.held.lock().entries.range(start..).map(|(_, entry)| entry).take_while(fits).cloned().collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.held.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let held = self.held.lock();
        let last = held.entries.last_key_value().map(|(_, entry)| entry.log_id);
        Ok(LogState { last_purged_log_id: held.purged, last_log_id: last.or(held.purged) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.disk.queue(|writes| writes.put(Key::fact(self.group, Fact::Vote), vote));
        self.disk.sync().await?;
        self.held.lock().vote = Some(*vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let mut held = self.held.lock();
        for entry in entries {
            self.disk.queue(|writes| writes.put(Key::log(self.group, entry.log_id.index), &entry));
            held.entries.insert(entry.log_id.index, entry);
        }
        self.disk.when_synced(|outcome| flushed.io_completed(outcome));
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let first_gone = last.map_or(0, |last| last.index + 1);
        self.held.lock().entries.split_off(&first_gone);
        self.disk.queue(|writes| writes.delete_range(Key::log(self.group, first_gone)..Key::log(self.group, u64::MAX)));
        self.disk.sync().await
    }

    /// It needs no sync: it is queued behind the applied index that allows it, and a purge that is lost is done again.
    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let mut held = self.held.lock();
        held.entries = held.entries.split_off(&(last.index + 1));
        held.purged = Some(last);
        self.disk.queue(|writes| {
            writes.put(Key::fact(self.group, Fact::Purged), &last);
            writes.delete_range(Key::log(self.group, 0)..Key::log(self.group, last.index + 1));
        });
        Ok(())
    }
}
