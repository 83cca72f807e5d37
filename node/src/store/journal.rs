//! A group's journal: every change that it has ever made. It serves restarts, snapshots, backups and the feed.
//!
//! Every replica writes the same record at the same position. So records from a snapshot go straight to their places,
//! ahead of the applied position, and count once that has moved.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use ledger::GroupId;
use ledger::shard::Scrubber;
use parking_lot::Mutex;
use proto::codec::{decode, encode, pack, unpack};

use super::Disk;
use super::database::damaged;
use super::keys::{Fact, Key, last_number};

pub const CHUNK_BYTES: usize = 1 << 20;
/// No scrub begins for this long after a snapshot or a backup has read a chunk, since it would make them start over.
const LOAN: Duration = Duration::from_secs(10);

pub struct Journal {
    pub(super) group: GroupId,
    pub(super) disk: Arc<Disk>,
    scrubbing: Mutex<Scrubbing>,
}

#[derive(Default)]
struct Scrubbing {
    /// The last removal that is off the disk, and the last that any record may have been scrubbed for.
    done: u64,
    begun: u64,
    last_loan: Option<Instant>,
}

impl Journal {
    /// Blocks.
    pub fn open(group: GroupId, disk: Arc<Disk>) -> io::Result<Self> {
        let done = disk.get(Key::fact(group, Fact::Scrubbed))?.unwrap_or(0);
        Ok(Self { group, disk, scrubbing: Mutex::new(Scrubbing { done, ..Scrubbing::default() }) })
    }

    /// Makes every applied record readable and durable.
    pub async fn sync(&self) -> io::Result<()> {
        self.disk.sync().await
    }

    /// Shows `visit` these records until it gives `false`, and fails at a gap. Blocks.
    pub fn scan(
        &self,
        positions: RangeInclusive<u64>,
        mut visit: impl FnMut(&[u8]) -> io::Result<bool>,
    ) -> io::Result<()> {
        let (mut next, last, mut wants_more) = (*positions.start(), *positions.end(), true);
        if next > last {
            return Ok(());
        }
        self.disk.scan(Key::journal(self.group, next)..Key::journal(self.group, last).end(), |key, record| {
            if last_number(key).is_none_or(|(_, position)| position != next) {
                return Ok(false);
            }
            next += 1;
            wants_more = visit(&unpack(record)?)?;
            Ok(wants_more)
        })?;
        if wants_more && next <= last {
            return Err(self.disk.fail(damaged(format!("the journal of {} lacks record {next}", self.group))));
        }
        Ok(())
    }

    /// The first of these records, as many as suit one message. Blocks.
    pub fn chunk(&self, positions: RangeInclusive<u64>) -> io::Result<Vec<Bytes>> {
        let (mut records, mut bytes) = (Vec::new(), 0);
        self.scan(positions, |record| {
            records.push(Bytes::copy_from_slice(record));
            bytes += record.len();
            Ok(bytes < CHUNK_BYTES)
        })?;
        Ok(records)
    }

    /// A chunk for a replay that stops with these positions, unless a scrub has gone past their end. Blocks.
    pub fn lend(&self, positions: RangeInclusive<u64>) -> io::Result<Option<Vec<Bytes>>> {
        let (end, records) = (*positions.end(), self.chunk(positions)?);
        let mut scrubbing = self.scrubbing.lock();
        Ok((scrubbing.begun <= end).then_some(records).inspect(|_| scrubbing.last_loan = Some(Instant::now())))
    }

    pub(super) fn scrubbed(&self) -> u64 {
        self.scrubbing.lock().done
    }

    /// For records from before a restart, or from another replica.
    pub(super) fn may_be_scrubbed_for(&self, removal: u64) {
        let mut scrubbing = self.scrubbing.lock();
        scrubbing.begun = scrubbing.begun.max(removal);
    }

    /// Says whether it may.
    pub fn begin_scrub(&self, removal: u64) -> bool {
        let is_free = self.scrubbing.lock().last_loan.is_none_or(|last| last.elapsed() > LOAN);
        is_free.then(|| self.may_be_scrubbed_for(removal)).is_some()
    }

    /// Scrubs a chunk from the end of these positions, and takes it off them. Blocks.
    pub fn scrub_newest(&self, positions: &mut RangeInclusive<u64>, scrubber: &mut Scrubber) -> io::Result<()> {
        let mut bytes = 0;
        while bytes < CHUNK_BYTES
            && let Some(position) = positions.next_back()
        {
            self.scan(position..=position, |encoded| {
                let mut record = decode(encoded)?;
                scrubber.learn(&record);
                if scrubber.scrub(&mut record) {
                    let packed = pack(&encode(&record));
                    self.disk.queue(|writes| writes.put_encoded(Key::journal(self.group, position), &packed));
                }
                bytes += encoded.len();
                Ok(true)
            })?;
        }
        self.disk.sync_blocking()
    }

    /// Blocks.
    pub fn finish_scrub(&self, removal: u64) -> io::Result<()> {
        self.disk.compact(self.group)?;
        self.disk.queue(|writes| writes.put(Key::fact(self.group, Fact::Scrubbed), &removal));
        self.scrubbing.lock().done = removal;
        Ok(())
    }
}
