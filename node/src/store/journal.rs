//! A group's journal: every change that it has ever made. It serves restarts, snapshots and the feed.
//!
//! Every replica writes the same record at the same position. So records from a snapshot go straight to their places,
//! ahead of the applied position, and count once that has moved.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use ledger::GroupId;
use proto::codec::{pack, unpack};

use super::Disk;
use super::database::damaged;
use super::keys::{Key, last_number};

const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Journal {
    pub(super) group: GroupId,
    pub(super) disk: Arc<Disk>,
}

impl Journal {
    pub fn new(group: GroupId, disk: Arc<Disk>) -> Self {
        Self { group, disk }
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

    /// Stores another replica's records, from this position on.
    pub async fn stage(&self, first: u64, records: &[Bytes]) -> io::Result<()> {
        self.disk.queue(|writes| {
            (first..)
                .zip(records)
                .for_each(|(position, record)| writes.put_encoded(Key::journal(self.group, position), &pack(record)));
        });
        self.sync().await
    }
}
