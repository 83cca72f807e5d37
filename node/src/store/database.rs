//! Opening the RocksDB, and what its errors mean to an operator.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;
use std::path::Path;

use rocksdb::{ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType, DBRecoveryMode, ErrorKind, Options};

use super::keys::Table;

const MAX_WAL_BYTES: u64 = 256 << 20;

/// What to do about a node that no longer has all that it confirmed.
pub const KEEP_IT_OUT: &str = "This node could undo orders, so it stays out, and the others go on without it. \
    Start it again only on its own whole data folder, as when a volume was not mounted, and never on a backup. \
    If that is gone, run `stockade cluster replace` with its name, and start it on an empty folder";

pub fn damaged(how: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the data is damaged: {how}. {KEEP_IT_OUT}"))
}

pub fn explained(error: rocksdb::Error) -> io::Error {
    let says = |text| error.as_ref().contains(text);
    match error.kind() {
        ErrorKind::IOError if says("lock") && says("LOCK") => io::Error::other("another process is using it"),
        ErrorKind::IOError if !says("No such file") => io::Error::other(format!(
            "{error}. Nothing that this node confirmed is lost: make room on the disk or mend it, and start it again"
        )),
        _ => damaged(error),
    }
}

pub fn family(db: &DB, table: Table) -> &ColumnFamily {
    db.cf_handle(table.name()).expect("every table is opened with the database")
}

pub fn open(folder: &Path, may_be_new: bool) -> io::Result<DB> {
    let mut options = Options::default();
    options.create_if_missing(may_be_new);
    options.create_missing_column_families(true);
    options.set_manual_wal_flush(true);
    options.set_max_total_wal_size(MAX_WAL_BYTES);
    // The default opens a damaged WAL and silently drops everything after the damage.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    options.set_keep_log_file_num(5);
    options.set_stats_dump_period_sec(0);
    // Without it, a flush's pages pile up in the kernel, and the next WAL sync waits for them.
    options.set_bytes_per_sync(1 << 20);
    // RocksDB opens all of a folder's tables or none, and a newer format's must open far enough to be told so.
    let mut names: BTreeSet<String> = Table::ALL.iter().map(|table| table.name().into()).collect();
    names.extend(DB::list_cf(&options, folder).unwrap_or_default());
    let tables = names.into_iter().map(|name| {
        let mut options = Options::default();
        // Large values come packed. Small ones gain from being compressed together, once they have come to rest.
        options.set_compression_type(DBCompressionType::None);
        if name != Table::Log.name() {
            options.set_bottommost_compression_type(DBCompressionType::Lz4);
        }
        options.set_write_buffer_size(16 << 20);
        ColumnFamilyDescriptor::new(name, options)
    });
    DB::open_cf_descriptors(&options, folder, tables).map_err(explained)
}
