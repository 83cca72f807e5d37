//! A group's ledger in this node's memory, kept in step with its journal and checkpoints.

use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use ledger::{Batch, LINES_PER_ENTRY, Ledger, Millis, Moment, Record, SaleNo};
use parking_lot::{Mutex, MutexGuard};
use proto::codec::{First, List, decode, encode_sized, pack};
use tokio::task::block_in_place;

use super::checkpoint::read_book;
use super::database::damaged;
use super::keys::{Fact, Key};
use super::machine::Applied;
use super::{Journal, Stored};
use crate::raft::Proposal;

/// A batch past either of these takes a millisecond or more, and is worked on without keeping other tasks waiting.
const QUICK_BATCH_LINES: usize = 1024;
const QUICK_BATCH_BYTES: usize = 256 << 10;
const LIKELY_LINE_BYTES: usize = 96;
const COMMANDS_GLANCED_AT: usize = 8;
/// How long a book that was read back stays in memory at least.
const LOAN: Duration = Duration::from_secs(60);

pub struct Replica<R> {
    pub journal: Journal,
    ledger: Mutex<Ledger<R>>,
    /// The journal position of the last checkpoint.
    checkpointed: AtomicU64,
    bytes_since_checkpoint: AtomicU64,
    /// Held to move a book in or out of memory, with the last time that one came in.
    shelf: Mutex<Option<Instant>>,
}

/// A [`Replica`] of either kind, in encoded terms.
pub trait Memory: Send + Sync {
    fn journal(&self) -> &Journal;

    fn moment(&self) -> Moment;

    /// Applies an entry, and queues its journal record together with `applied`, whose moment it moves on.
    fn apply(&self, proposal: Option<&Proposal>, applied: &mut Applied, wants_reply: bool) -> io::Result<Bytes>;

    /// Whether the batch looks as if it needs no log entry.
    fn may_answer(&self, stamp: Millis, batch: &[u8]) -> io::Result<bool>;

    /// What `apply` would reply, if the batch needs no log entry.
    fn answer(&self, stamp: Millis, batch: &[u8]) -> io::Result<Option<Bytes>>;

    /// Queues another replica's records, from this position on, unless this one has come that far by itself.
    fn stage(&self, first: u64, records: &[Bytes]) -> io::Result<()>;

    /// The records that still hold something which was dropped or erased.
    fn due_scrub(&self) -> Option<RangeInclusive<u64>>;

    /// Replays the journal up to this moment. Blocks.
    fn catch_up(&self, to: Moment) -> io::Result<()>;

    /// How much of the journal a restart would replay.
    fn bytes_since_checkpoint(&self) -> u64;

    /// Writes a checkpoint if anything has changed, and then lets the sales that are over leave memory. Blocks.
    fn checkpoint(&self) -> io::Result<()>;
}

fn aside_if<T>(is_slow: bool, work: impl FnOnce() -> T) -> T {
    if is_slow { block_in_place(work) } else { work() }
}

fn sized<T>(batch: &[u8], work: impl FnOnce() -> T) -> T {
    aside_if(batch.len() > QUICK_BATCH_BYTES, work)
}

impl<R: Stored> Replica<R> {
    /// The ledger as of its checkpoint. Blocks.
    pub fn open(journal: Journal) -> io::Result<Self> {
        let ledger = R::restore(&journal.disk, journal.group)?;
        Ok(Self {
            journal,
            checkpointed: ledger.moment.position.into(),
            ledger: Mutex::new(ledger),
            bytes_since_checkpoint: 0.into(),
            shelf: Mutex::default(),
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, Ledger<R>> {
        self.ledger.lock()
    }

    /// The ledger, with the orders of these sales in memory.
    pub fn lock_with(&self, sales: impl Iterator<Item = SaleNo> + Clone) -> io::Result<MutexGuard<'_, Ledger<R>>> {
        loop {
            let mut ledger = self.lock();
            let Some(sale) =
                ledger.state.as_shard().and_then(|shard| sales.clone().find(|sale| shard.is_shelved(*sale)))
            else {
                return Ok(ledger);
            };
            drop(ledger);
            block_in_place(|| self.unshelve(sale))?;
        }
    }

    fn replies(&self, stamp: Millis, commands: &[R::Command]) -> io::Result<Option<Vec<R::Reply>>> {
        Ok(self.lock_with(commands.iter().filter_map(R::book_of_command))?.answer(stamp, commands))
    }

    fn unshelve(&self, sale: SaleNo) -> io::Result<()> {
        let mut last_loan = self.shelf.lock();
        if self.lock().state.as_shard().is_some_and(|shard| shard.is_shelved(sale)) {
            let book = read_book(&self.journal.disk, self.journal.group, sale, self.checkpointed.load(Relaxed))?;
            self.lock().state.as_shard().expect("it was a shard a moment ago").unshelve(sale, book);
            *last_loan = Some(Instant::now());
        }
        Ok(())
    }

    fn shelve(&self) {
        let last_loan = self.shelf.lock();
        if last_loan.is_none_or(|last| last.elapsed() > LOAN) {
            let mut ledger = self.lock();
            let now = proto::now().max(ledger.moment.time);
            let books = ledger.state.as_shard().map(|shard| shard.shelve(now, self.checkpointed.load(Relaxed)));
            // Freeing millions of orders takes a while.
            drop(ledger);
            drop(books);
        }
    }
}

impl<R: Stored> Memory for Replica<R> {
    fn journal(&self) -> &Journal {
        &self.journal
    }

    fn moment(&self) -> Moment {
        self.lock().moment
    }

    fn apply(&self, proposal: Option<&Proposal>, applied: &mut Applied, wants_reply: bool) -> io::Result<Bytes> {
        let Journal { group, disk, .. } = &self.journal;
        let Some(Proposal { stamp, batch }) = proposal else {
            disk.queue(|writes| writes.put(Key::fact(*group, Fact::Applied), applied));
            return Ok(Bytes::new());
        };
        let (bytes, batch): (_, Batch<R::Command>) = (batch.len(), sized(batch, || decode(batch))?);
        let lines: usize = batch.commands.iter().map(R::lines_of).sum();
        let likely_bytes = bytes + LIKELY_LINE_BYTES * lines.min(LINES_PER_ENTRY);
        aside_if(bytes > QUICK_BATCH_BYTES || lines > QUICK_BATCH_LINES, || {
            let mut ledger = self.lock_with(batch.commands.iter().filter_map(R::book_of_command))?;
            let (mut events, mut replies) = (List::new(likely_bytes), wants_reply.then(|| List::new(likely_bytes)));
            ledger.apply_each(*stamp, &batch, |decision| {
                decision.events.iter().for_each(|event| events.push(event));
                replies.iter_mut().for_each(|replies| replies.push(&decision.reply));
            });
            applied.moment = ledger.moment;
            let record = (!events.is_empty()).then(|| events.encode_after(applied.moment.time));
            self.bytes_since_checkpoint.fetch_add(record.as_ref().map_or(0, Vec::len) as u64, Relaxed);
            let record = record.as_deref().map(pack);
            // Queued under the lock, so that no checkpoint gets to the disk ahead of it.
            disk.queue(|writes| {
                if let Some(record) = &record {
                    writes.put_encoded(Key::journal(*group, applied.moment.position), record);
                }
                writes.put(Key::fact(*group, Fact::Applied), applied);
            });
            drop(ledger);
            Ok(replies.map_or_else(Bytes::new, |replies| replies.encode_after(()).into()))
        })
    }

    /// It goes by the first few commands. In a crowd they are like the rest, and a wrong guess costs only a barrier.
    fn may_answer(&self, stamp: Millis, batch: &[u8]) -> io::Result<bool> {
        sized(batch, || {
            let (_deadline, first): (Millis, First<R::Command, COMMANDS_GLANCED_AT>) = decode(batch)?;
            Ok(self.replies(stamp, &first.0)?.is_some())
        })
    }

    fn answer(&self, stamp: Millis, batch: &[u8]) -> io::Result<Option<Bytes>> {
        sized(batch, || {
            let Batch::<R::Command> { commands, .. } = decode(batch)?;
            Ok(self.replies(stamp, &commands)?.map(|replies| encode_sized(&replies, batch.len()).into()))
        })
    }

    fn stage(&self, first: u64, records: &[Bytes]) -> io::Result<()> {
        let (Journal { group, disk, .. }, packed) =
            (&self.journal, Vec::from_iter(records.iter().map(|record| pack(record))));
        let ledger = self.lock();
        if first <= ledger.moment.position {
            return Err(io::Error::other("the replica has moved on"));
        }
        disk.queue(|writes| {
            (first..)
                .zip(&packed)
                .for_each(|(position, record)| writes.put_encoded(Key::journal(*group, position), record));
        });
        Ok(())
    }

    fn due_scrub(&self) -> Option<RangeInclusive<u64>> {
        self.lock().state.as_shard()?.removals_after(self.journal.scrubbed())
    }

    fn catch_up(&self, to: Moment) -> io::Result<()> {
        self.journal.scan(self.moment().position + 1..=to.position, |bytes| {
            let record: Record<R::Event> = decode(bytes)?;
            self.lock_with(record.events.iter().filter_map(R::book_of_event))?.replay(&record);
            self.bytes_since_checkpoint.fetch_add(bytes.len() as u64, Relaxed);
            Ok(true)
        })?;
        let mut ledger = self.lock();
        if ledger.moment.position != to.position {
            return Err(damaged(format!("the checkpoint of {} is ahead of its log", self.journal.group)));
        }
        ledger.moment = to;
        let removals = ledger.state.as_shard().and_then(|shard| shard.removals_after(0));
        self.journal.may_be_scrubbed_for(removals.map_or(0, |records| *records.end()));
        Ok(())
    }

    fn bytes_since_checkpoint(&self) -> u64 {
        self.bytes_since_checkpoint.load(Relaxed)
    }

    fn checkpoint(&self) -> io::Result<()> {
        let since = self.checkpointed.load(Relaxed);
        let ledger = self.lock();
        let (at, checkpoint) = (ledger.moment, ledger.state.take_checkpoint(since));
        self.bytes_since_checkpoint.store(0, Relaxed);
        drop(ledger);
        if at.position > since {
            R::write_checkpoint(checkpoint, at, &self.journal.disk, self.journal.group)?;
            self.checkpointed.store(at.position, Relaxed);
        }
        self.shelve();
        Ok(())
    }
}
