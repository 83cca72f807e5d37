//! The node's one RocksDB, and the one thread that writes to it.
//!
//! All groups add to the same pending write batch. The thread takes whatever has gathered, writes it, and syncs the
//! WAL once for all of it. Writes reach the disk in the order that they were queued, so a crash loses only a tail.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use ledger::GroupId;
use metrics::Histogram;
use parking_lot::{Condvar, Mutex};
use proto::codec::{decode, encode};
use rocksdb::properties::{ACTUAL_DELAYED_WRITE_RATE, IS_WRITE_STOPPED, TOTAL_SST_FILES_SIZE};
use rocksdb::{BottommostLevelCompaction, CompactOptions, DB, ReadOptions, WriteBatch};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{SetOnce, oneshot};

use super::database::{explained, family};
use super::keys::{Key, Table};
use super::seal::{self, Seal};

/// How long a write that nobody waits for may stay queued.
const LINGER: Duration = Duration::from_millis(100);
const SYNCS_REMEMBERED: usize = 64;

type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

pub struct Disk {
    shared: Arc<Shared>,
    writer: Option<thread::JoinHandle<()>>,
}

struct Shared {
    db: DB,
    pending: Mutex<Pending>,
    wake: Condvar,
    synced: AtomicU64,
    /// How long the last few took.
    syncs: Mutex<VecDeque<Duration>>,
    /// After one, nothing more is written or confirmed: the kernel may have dropped the pages that failed.
    failure: SetOnce<String>,
}

#[derive(Default)]
struct Pending {
    batch: WriteBatch,
    waiting: Vec<Done>,
    closing: bool,
}

pub struct Usage {
    /// The median of the last few.
    pub sync: Duration,
    pub disk_free_bytes: u64,
    pub disk_bytes: u64,
    pub data_bytes: u64,
    pub is_stalled: bool,
}

/// Writes that reach the disk together or not at all.
pub struct Writes<'a> {
    db: &'a DB,
    batch: &'a mut WriteBatch,
}

impl Writes<'_> {
    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        self.put_encoded(key, &encode(value));
    }

    pub fn put_encoded(&mut self, key: Key, value: &[u8]) {
        self.batch.put_cf(family(self.db, key.table), key.bytes, value);
    }

    pub fn delete(&mut self, key: Key) {
        self.batch.delete_cf(family(self.db, key.table), key.bytes);
    }

    pub fn delete_range(&mut self, Range { start, end }: Range<Key>) {
        self.batch.delete_range_cf(family(self.db, start.table), start.bytes, end.bytes);
    }
}

impl Disk {
    /// Blocks.
    pub fn open(folder: &Path) -> io::Result<Arc<Self>> {
        let (db, seal) = seal::open(folder)?;
        // RocksDB syncs whatever it recovers.
        let (synced, failure) = (db.latest_sequence_number().into(), SetOnce::new());
        let shared = Arc::new(Shared {
            db,
            pending: Mutex::default(),
            wake: Condvar::new(),
            synced,
            syncs: Mutex::default(),
            failure,
        });
        let writer = thread::Builder::new().name("disk".into()).spawn({
            let shared = shared.clone();
            move || shared.write_until_closed(seal)
        })?;
        Ok(Arc::new(Self { shared, writer: Some(writer) }))
    }

    /// The number of a write that is on disk, as late as any that was waited for. For one folder it never falls.
    ///
    /// Others don't raise it, or peers that note down each other's would never come to rest.
    pub fn synced(&self) -> u64 {
        self.shared.synced.load(Relaxed)
    }

    /// Stops all writing, and with it the node, so that a sound replica takes over.
    pub fn fail(&self, error: io::Error) -> io::Error {
        self.shared.fail(error)
    }

    /// Waits until a read or a write fails, and says why.
    pub async fn failure(&self) -> &str {
        self.shared.failure.wait().await
    }

    /// Queues writes that a crash may lose. They are not readable before the next sync.
    pub fn queue(&self, fill: impl FnOnce(&mut Writes)) {
        fill(&mut Writes { db: &self.shared.db, batch: &mut self.shared.pending.lock().batch });
    }

    /// Calls `done` once everything queued so far is on disk.
    pub fn when_synced(&self, done: impl FnOnce(io::Result<()>) + Send + 'static) {
        self.shared.pending.lock().waiting.push(Box::new(done));
        self.shared.wake.notify_one();
    }

    pub async fn sync(&self) -> io::Result<()> {
        let (done, synced) = oneshot::channel();
        self.when_synced(|outcome| drop(done.send(outcome)));
        synced.await.map_err(io::Error::other)?
    }

    pub fn sync_blocking(&self) -> io::Result<()> {
        let (done, synced) = std::sync::mpsc::channel();
        self.when_synced(move |outcome| drop(done.send(outcome)));
        synced.recv().map_err(io::Error::other)?
    }

    /// Blocks.
    pub fn get<T: DeserializeOwned>(&self, key: Key) -> io::Result<Option<T>> {
        let db = &self.shared.db;
        let value = db.get_pinned_cf(family(db, key.table), key.bytes).map_err(|error| self.fail(explained(error)))?;
        value.map(|value| decode(&value)).transpose()
    }

    /// Leaves none of a group's deleted or overwritten values in any file. Blocks.
    pub fn compact(&self, group: GroupId) -> io::Result<()> {
        let (db, mut options) = (&self.shared.db, CompactOptions::default());
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        self.sync_blocking()?;
        // A WAL file goes only once every table has been flushed.
        for table in Table::ALL {
            db.flush_cf(family(db, table)).map_err(|error| self.fail(explained(error)))?;
        }
        for Range { start, end } in Table::ALL.map(|table| Key::all_of(table, group)) {
            db.compact_range_cf_opt(family(db, start.table), Some(start.bytes), Some(end.bytes), &options);
        }
        Ok(())
    }

    /// Blocks.
    pub fn usage(&self) -> io::Result<Usage> {
        let (db, mut syncs) = (&self.shared.db, Vec::from(self.shared.syncs.lock().clone()));
        syncs.sort_unstable();
        let sum = |property| {
            let of = |table| db.property_int_value_cf(family(db, table), property).map(Option::unwrap_or_default);
            Table::ALL.into_iter().map(of).sum::<Result<u64, _>>().map_err(io::Error::other)
        };
        let volume = rustix::fs::statvfs(db.path())?;
        Ok(Usage {
            sync: syncs.get(syncs.len() / 2).copied().unwrap_or_default(),
            disk_free_bytes: volume.f_bavail * volume.f_frsize,
            disk_bytes: volume.f_blocks * volume.f_frsize,
            data_bytes: sum(TOTAL_SST_FILES_SIZE)?,
            is_stalled: sum(IS_WRITE_STOPPED)? + sum(ACTUAL_DELAYED_WRITE_RATE)? > 0,
        })
    }

    /// Shows `visit` the keys and values of a range, as they are at one moment, until it gives `false`. Blocks.
    pub fn scan(&self, range: Range<Key>, mut visit: impl FnMut(&[u8], &[u8]) -> io::Result<bool>) -> io::Result<()> {
        let db = &self.shared.db;
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(range.end.bytes);
        options.fill_cache(false);
        let mut rows = db.raw_iterator_cf_opt(family(db, range.start.table), options);
        rows.seek(range.start.bytes);
        while let Some((key, value)) = rows.item() {
            if !visit(key, value)? {
                break;
            }
            rows.next();
        }
        rows.status().map_err(|error| self.fail(explained(error)))
    }
}

impl Shared {
    fn fail(&self, error: io::Error) -> io::Error {
        let _ = self.failure.set(error.to_string());
        error
    }

    fn write_until_closed(&self, mut seal: Seal) {
        let sync_seconds = metrics::histogram!("stockade_wal_sync_seconds");
        loop {
            let mut pending = self.pending.lock();
            if pending.waiting.is_empty() && !pending.closing {
                self.wake.wait_for(&mut pending, LINGER);
            }
            let Pending { batch, waiting, closing } = mem::take(&mut *pending);
            drop(pending);
            if !batch.is_empty() && !self.failure.initialized() {
                let _ = self.write(batch, &mut seal, &sync_seconds).map_err(|why| self.fail(why));
            }
            if !waiting.is_empty() && !self.failure.initialized() {
                self.synced.store(self.db.latest_sequence_number(), Relaxed);
            }
            for done in waiting {
                done(self.failure.get().map_or(Ok(()), |failure| Err(io::Error::other(failure.clone()))));
            }
            if closing {
                return;
            }
        }
    }

    /// Even a batch that nobody waits for is synced before the next. RocksDB may start a new WAL between the two, and a
    /// crash could then keep the later and lose the earlier.
    fn write(&self, mut batch: WriteBatch, seal: &mut Seal, sync_seconds: &Histogram) -> io::Result<()> {
        seal.pass_baton(&self.db, &mut batch);
        self.db.write(batch).map_err(explained)?;
        let start = Instant::now();
        self.db.flush_wal(true).map_err(explained)?;
        let took = start.elapsed();
        sync_seconds.record(took);
        let mut syncs = self.syncs.lock();
        syncs.push_front(took);
        syncs.truncate(SYNCS_REMEMBERED);
        drop(syncs);
        seal.mark(self.db.latest_sequence_number())
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.shared.pending.lock().closing = true;
        self.shared.wake.notify_one();
        if let Some(writer) = self.writer.take() {
            let _ = writer.join();
        }
    }
}
