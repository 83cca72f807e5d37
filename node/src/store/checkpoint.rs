//! Checkpoints: a ledger's state at a journal position, so that a restart replays only the records after it.
//!
//! A shard's checkpoint writes only the pages that have changed, a few at a time, beside their older copies. One small
//! write then makes them count. So no write is large enough to hold up the log, and a crash leaves the old one whole.

use std::io;
use std::sync::Arc;

use ledger::catalog::Catalog;
use ledger::shard::{self, Book, Checkpoint, Shard};
use ledger::{GroupId, Ledger, Moment, Rules, SaleNo};
use proto::codec::{decode, encode, encode_sized, pack, unpack};

use super::Disk;
use super::keys::{Key, last_number};

const BYTES_PER_SYNC: usize = 1 << 20;
const LIKELY_PAGE_BYTES: usize = 128 << 10;

/// Rules whose state a node can store. Every function that takes a [`Disk`] blocks.
pub trait Stored: Rules + Sized {
    type Checkpoint: Send;

    fn restore(disk: &Disk, group: GroupId) -> io::Result<Ledger<Self>>;

    /// Is quick, since the ledger stands still for it.
    fn take_checkpoint(&self, since: u64) -> Self::Checkpoint;

    fn write_checkpoint(checkpoint: Self::Checkpoint, at: Moment, disk: &Disk, group: GroupId) -> io::Result<()>;

    /// The state as a shard, which is the only kind with books that leave memory.
    fn as_shard(&mut self) -> Option<&mut Shard> {
        None
    }

    fn book_of_command(_: &Self::Command) -> Option<SaleNo> {
        None
    }

    fn book_of_event(_: &Self::Event) -> Option<SaleNo> {
        None
    }
}

impl Stored for Catalog {
    type Checkpoint = Self;

    fn restore(disk: &Disk, group: GroupId) -> io::Result<Ledger<Self>> {
        let (moment, state) = disk.get(Key::checkpoint(group))?.unwrap_or_default();
        Ok(Ledger { state, moment })
    }

    fn take_checkpoint(&self, _: u64) -> Self {
        self.clone()
    }

    fn write_checkpoint(catalog: Self, at: Moment, disk: &Disk, group: GroupId) -> io::Result<()> {
        let value = encode(&(at, catalog));
        disk.queue(|writes| writes.put_encoded(Key::checkpoint(group), &value));
        disk.sync_blocking()
    }
}

impl Stored for Shard {
    type Checkpoint = Checkpoint;

    fn restore(disk: &Disk, group: GroupId) -> io::Result<Ledger<Self>> {
        let (moment, common): (Moment, _) = disk.get(Key::checkpoint(group))?.unwrap_or_default();
        let mut heads = Vec::new();
        disk.scan(Key::heads(group)..Key::heads(group).end(), |_, head| {
            heads.push(decode(head)?);
            Ok(true)
        })?;
        let mut state = Shard::restore(group, common, heads);
        for sale in state.running_sales(moment.time) {
            state.unshelve(sale, read_book(disk, group, sale, moment.position)?);
        }
        Ok(Ledger { state, moment })
    }

    fn take_checkpoint(&self, since: u64) -> Checkpoint {
        self.checkpoint(since)
    }

    fn write_checkpoint(checkpoint: Checkpoint, at: Moment, disk: &Disk, group: GroupId) -> io::Result<()> {
        let (mut superseded, mut unsynced) = (Vec::new(), 0);
        let mut switch = vec![(Key::checkpoint(group), encode(&(at, checkpoint.common)))];
        for shard::BranchCheckpoint { sale, head, labels, pages } in checkpoint.branches {
            switch.push((Key::head(group, sale), encode(&head)));
            switch.extend(labels.map(|labels| (Key::book(group, sale), encode(&labels))));
            for (number, page) in pages {
                let key = |position| Key::page(group, sale, number, position);
                // Beside the copy in force, there may be some from checkpoints that never finished.
                disk.scan(key(0)..key(u64::MAX), |old, _| {
                    superseded.extend(last_number(old).filter(|(_, old)| *old != at.position).map(|(_, old)| key(old)));
                    Ok(true)
                })?;
                let value = pack(&encode_sized(&page, LIKELY_PAGE_BYTES));
                disk.queue(|writes| writes.put_encoded(key(at.position), &value));
                unsynced += value.len();
                if unsynced > BYTES_PER_SYNC {
                    disk.sync_blocking()?;
                    unsynced = 0;
                }
            }
        }
        disk.queue(|writes| {
            switch.into_iter().for_each(|(key, value)| writes.put_encoded(key, &value));
            superseded.into_iter().for_each(|key| writes.delete(key));
            for sale in checkpoint.forgotten {
                writes.delete(Key::head(group, sale));
                writes.delete_range(Key::book(group, sale)..Key::book(group, sale).end());
            }
        });
        disk.sync_blocking()
    }

    fn as_shard(&mut self) -> Option<&mut Shard> {
        Some(self)
    }

    fn book_of_command(command: &shard::Command) -> Option<SaleNo> {
        command.book()
    }

    fn book_of_event(event: &shard::Event) -> Option<SaleNo> {
        event.book()
    }
}

/// A sale's orders as of the checkpoint at this position. Blocks.
pub fn read_book(disk: &Disk, group: GroupId, sale: SaleNo, position: u64) -> io::Result<Book> {
    let start = Key::book(group, sale);
    let (mut labels, mut pages, mut last_page) = (Arc::default(), Vec::new(), Vec::new());
    disk.scan(start.clone()..start.clone().end(), |key, value| {
        if key == start.bytes {
            labels = decode(value)?;
        } else if let Some((page, _)) = last_number(key).filter(|(_, written)| *written <= position) {
            if page == last_page {
                pages.pop();
            }
            pages.push(decode(&unpack(value)?)?);
            last_page = page.into();
        }
        Ok(true)
    })?;
    Ok(Book::restore(labels, pages))
}
