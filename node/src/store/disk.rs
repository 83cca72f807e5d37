//! The node's one RocksDB, and the one thread that writes to it.
//!
//! All groups add to the same pending write batch. The thread takes whatever has gathered, writes it, and syncs the
//! WAL once for all of it. Writes reach the disk in the order that they were queued, so a crash loses only a tail.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io, mem, thread};

use anyhow::{Result, anyhow, ensure};
use parking_lot::{Condvar, Mutex};
use proto::codec::{decode, encode};
use rocksdb::{
    ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType, DBRecoveryMode, Options, ReadOptions, WriteBatch,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::keys::{Key, Table};

/// How long a write that nobody waits for may stay queued.
const LINGER: Duration = Duration::from_millis(100);
const MAX_WAL_BYTES: u64 = 256 << 20;

type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

pub struct Disk {
    shared: Arc<Shared>,
    writer: Option<thread::JoinHandle<()>>,
}

struct Shared {
    db: DB,
    pending: Mutex<Pending>,
    wake: Condvar,
}

#[derive(Default)]
struct Pending {
    batch: WriteBatch,
    waiting: Vec<Done>,
    closing: bool,
}

/// Writes that reach the disk together or not at all.
pub struct Writes<'a> {
    db: &'a DB,
    batch: &'a mut WriteBatch,
}

fn family(db: &DB, table: Table) -> &ColumnFamily {
    db.cf_handle(table.name()).expect("every table is opened with the database")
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
    pub fn open(folder: &Path) -> Result<Arc<Self>> {
        fs::create_dir_all(folder)?;
        let is_new = fs::read_dir(folder)?.flatten().all(|file| file.file_name() == "lost+found");
        // RocksDB writes its lock and log files before anything else, so a first start that was cut short has one.
        let is_ours = ["CURRENT", "LOCK", "LOG"].iter().any(|file| folder.join(file).exists());
        ensure!(is_new || is_ours, "it holds other files. Give --data an empty folder, or this node's own");
        let mut options = Options::default();
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        options.set_manual_wal_flush(true);
        options.set_max_total_wal_size(MAX_WAL_BYTES);
        // The default opens a damaged WAL and silently drops everything after the damage.
        options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
        options.set_keep_log_file_num(5);
        // Without it, a flush's pages pile up in the kernel, and the next WAL sync waits for them.
        options.set_bytes_per_sync(1 << 20);
        // RocksDB opens all of a folder's tables or none, and a newer format's must open far enough to be told so.
        let mut names: BTreeSet<String> = Table::ALL.iter().map(|table| table.name().into()).collect();
        names.extend(DB::list_cf(&options, folder).unwrap_or_default());
        let tables = names.into_iter().map(|name| {
            let mut options = Options::default();
            // The log is purged before compressing it could pay.
            options.set_compression_type(if name == Table::Log.name() {
                DBCompressionType::None
            } else {
                DBCompressionType::Lz4
            });
            options.set_write_buffer_size(32 << 20);
            ColumnFamilyDescriptor::new(name, options)
        });
        let db = DB::open_cf_descriptors(&options, folder, tables).map_err(|error| match error.as_ref() {
            message if message.contains("lock") && message.contains("LOCK") => anyhow!("another process is using it"),
            _ => error.into(),
        })?;
        let shared = Arc::new(Shared { db, pending: Mutex::default(), wake: Condvar::new() });
        let writer = thread::Builder::new().name("disk".into()).spawn({
            let shared = shared.clone();
            move || shared.write_until_closed()
        })?;
        Ok(Arc::new(Self { shared, writer: Some(writer) }))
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
        let value = db.get_pinned_cf(family(db, key.table), key.bytes).map_err(io::Error::other)?;
        value.map(|value| decode(&value)).transpose()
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
        rows.status().map_err(io::Error::other)
    }
}

impl Shared {
    fn write_until_closed(&self) {
        let sync_seconds = metrics::histogram!("stockade_wal_sync_seconds");
        // After one failure nothing more is written or confirmed: the kernel may have dropped the pages that failed.
        let mut outcome = Ok(());
        loop {
            let mut pending = self.pending.lock();
            if pending.waiting.is_empty() && !pending.closing {
                self.wake.wait_for(&mut pending, LINGER);
            }
            let Pending { batch, waiting, closing } = mem::take(&mut *pending);
            drop(pending);
            if !batch.is_empty() {
                outcome = outcome.and_then(|()| self.db.write(batch));
            }
            if !waiting.is_empty() {
                let start = Instant::now();
                outcome = outcome.and_then(|()| self.db.flush_wal(true));
                sync_seconds.record(start.elapsed());
            }
            for done in waiting {
                done(outcome.clone().map_err(io::Error::other));
            }
            if closing {
                return;
            }
        }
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
