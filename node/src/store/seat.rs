//! Which seat a group's data here belongs to.

use std::io;

use ledger::GroupId;
use ledger::topology::Seat;

use super::Disk;
use super::keys::{Fact, Key, Table};

/// Drops the group's data unless it is this seat's, and marks what comes next as that seat's. Blocks.
pub fn keep_only(disk: &Disk, group: GroupId, seat: Option<Seat>) -> io::Result<()> {
    let had = disk.get::<Seat>(Key::fact(group, Fact::Seat))?;
    if had == seat {
        return Ok(());
    }
    disk.queue(|writes| {
        if had.is_some() {
            Table::ALL.into_iter().for_each(|table| writes.delete_range(Key::all_of(table, group)));
        }
        seat.inspect(|seat| writes.put(Key::fact(group, Fact::Seat), seat));
    });
    if had.is_none() {
        return disk.sync_blocking();
    }
    tracing::info!(group = group.0, "{group} has moved to other nodes, and its data here is dropped");
    disk.compact(group)
}
