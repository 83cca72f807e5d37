//! Proof that a data folder still has all that was synced to it.
//!
//! RocksDB's checksums show bytes that have changed, but not bytes that are gone: it takes a WAL or a manifest that is
//! cut short for one that a crash interrupted. So two more things are written along with the data.
//!
//! - The **mark** is a file with the sequence number of the last synced write. A database that ends before it has lost
//!   its tail. The mark needs no sync of its own, since one that lags only proves less.
//! - The **baton** is a key in every table, which a write replaces with the next from time to time. Where a stretch of
//!   writes is lost from the middle, an old baton is back. Baton 0 stays for good, in case the first stretch is lost.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rocksdb::{DB, ReadOptions, WriteBatch};

use super::database::{self, damaged, explained, family};
use super::keys::{Key, Table, last_number};
use super::records;

const MARK_FILE: &str = "SYNCED";
/// RocksDB loses whole files or memtables, which take longer than this to fill.
const BATON_INTERVAL: Duration = Duration::from_millis(100);

pub struct Seal {
    mark: File,
    /// The baton in the tables, and when it was put there.
    baton: Option<u64>,
    passed: Option<Instant>,
}

/// The number and its complement, so that a mark which is zeroed or changed is not taken for a lower one.
fn marking(synced: u64) -> [[u8; 8]; 2] {
    [synced, !synced].map(u64::to_be_bytes)
}

/// `None` for a new folder. The mark is made before anything else, so a first start that was cut short leaves no more.
fn read_mark(folder: &Path) -> io::Result<Option<u64>> {
    let files: Vec<_> = fs::read_dir(folder)?.flatten().map(|file| file.file_name()).collect();
    let has = |name: &str| files.iter().any(|file| file == name);
    if files.iter().all(|file| file == "lost+found" || file == MARK_FILE) {
        return Ok(None);
    }
    if has(MARK_FILE) {
        let bytes = fs::read(folder.join(MARK_FILE))?;
        let synced = bytes.first_chunk().map(|number| u64::from_be_bytes(*number));
        let synced = synced.filter(|synced| marking(*synced).as_flattened() == bytes);
        return synced.map(Some).ok_or_else(|| damaged(format!("the file {MARK_FILE} is garbled")));
    }
    if ["CURRENT", "IDENTITY", "LOG"].into_iter().any(has) {
        return Err(damaged(format!("the file {MARK_FILE} is missing")));
    }
    Err(io::Error::other("it holds other files. Give --data an empty folder, or this node's own"))
}

/// Reads a whole table, which checks every block's checksum, and gives its batons.
fn read_back(db: &DB, table: Table) -> io::Result<Vec<u64>> {
    let mut options = ReadOptions::default();
    options.fill_cache(false);
    #[expect(
        deprecated,
        reason = "the blocks of a purged log are skipped otherwise, until a compaction fails on them"
    )]
    options.set_ignore_range_deletions(true);
    let (mut rows, mut batons) = (db.raw_iterator_cf_opt(family(db, table), options), Vec::new());
    let prefix = Key::batons(table).bytes;
    rows.seek_to_first();
    while let Some(key) = rows.key() {
        batons.extend(last_number(key).filter(|(rest, _)| *rest == prefix).map(|(_, baton)| baton));
        rows.next();
    }
    rows.status().map_err(explained)?;
    Ok(batons)
}

/// Opens a folder's database if it is whole, or makes a new one. Blocks.
pub fn open(folder: &Path) -> io::Result<(DB, Seal)> {
    fs::create_dir_all(folder)?;
    let found = read_mark(folder)?;
    let mark = File::options().write(true).create(true).truncate(false).open(folder.join(MARK_FILE))?;
    if found.is_none() {
        mark.write_all_at(marking(0).as_flattened(), 0)?;
        mark.sync_all()?;
        File::open(folder)?.sync_all()?;
    }
    let synced = found.unwrap_or(0);
    records::check(folder)?;
    let db = database::open(folder, synced == 0)?;
    let last = db.latest_sequence_number();
    if last < synced {
        return Err(damaged(format!("it ends at write {last}, and was synced up to write {synced}")));
    }
    let batons = Table::ALL.into_iter().map(|table| read_back(&db, table)).collect::<io::Result<Vec<_>>>()?;
    if !matches!(batons[0][..], [] | [0, _]) || batons.iter().any(|others| *others != batons[0]) {
        return Err(damaged("some of its earlier writes are missing"));
    }
    Ok((db, Seal { mark, baton: batons[0].last().copied(), passed: None }))
}

impl Seal {
    /// Adds the next baton to a batch that is about to be written, if one is due.
    pub fn pass_baton(&mut self, db: &DB, batch: &mut WriteBatch) {
        if self.passed.is_some_and(|passed| passed.elapsed() < BATON_INTERVAL) {
            return;
        }
        let next = self.baton.unwrap_or(0) + 1;
        for table in Table::ALL {
            match self.baton {
                Some(last) => batch.single_delete_cf(family(db, table), Key::baton(table, last).bytes),
                None => batch.put_cf(family(db, table), Key::baton(table, 0).bytes, []),
            }
            batch.put_cf(family(db, table), Key::baton(table, next).bytes, []);
        }
        (self.baton, self.passed) = (Some(next), Some(Instant::now()));
    }

    pub fn mark(&self, synced: u64) -> io::Result<()> {
        self.mark.write_all_at(marking(synced).as_flattened(), 0)
    }
}

#[cfg(test)]
mod tests {
    use ledger::GroupId;
    use tempfile::TempDir;

    use super::*;
    use crate::store::Disk;
    use crate::store::database::KEEP_IT_OUT;
    use crate::store::disk::Writes;

    const STARTS: u64 = 3;
    const WRITES: u64 = 40;

    fn keys(write: u64) -> [Key; 2] {
        [Key::log(GroupId(1), write), Key::journal(GroupId(1), write)]
    }

    /// Every start turns the last one's WAL into table files.
    fn used_folder() -> TempDir {
        let folder = TempDir::new().unwrap();
        for start in 0..STARTS {
            let disk = Disk::open(folder.path()).unwrap();
            for write in start * WRITES..(start + 1) * WRITES {
                disk.queue(|writes| keys(write).into_iter().for_each(|key| writes.put(key, &vec![write; 500])));
                disk.sync_blocking().unwrap();
            }
        }
        folder
    }

    #[test]
    fn damage_among_deleted_entries_is_found_at_the_start_too() {
        let (folder, log) = (TempDir::new().unwrap(), |index| Key::log(GroupId(1), index));
        let fills: [&dyn Fn(&mut Writes); _] =
            [&|writes| (0..100).for_each(|index| writes.put(log(index), &vec![1_u8; 10_000])), &|writes| {
                writes.delete_range(log(0)..log(99))
            }];
        for fill in fills {
            let disk = Disk::open(folder.path()).unwrap();
            disk.queue(fill);
            disk.sync_blocking().unwrap();
        }
        let files = fs::read_dir(&folder).unwrap().flatten();
        let table = files.max_by_key(|file| file.metadata().unwrap().len()).unwrap().path();
        File::options().write(true).open(table).unwrap().write_all_at(&[0; 8], 500_000).unwrap();
        assert!(Disk::open(folder.path()).is_err_and(|refusal| refusal.to_string().contains("checksum")));
    }

    #[test]
    fn a_write_that_power_loss_left_in_zeros_is_dropped() {
        let (folder, last) = (used_folder(), Key::log(GroupId(1), u64::MAX));
        let disk = Disk::open(folder.path()).unwrap();
        let mark = fs::read(folder.path().join(MARK_FILE)).unwrap();
        disk.queue(|writes| writes.put(last.clone(), &vec![1_u8; 100_000]));
        drop(disk);
        fs::write(folder.path().join(MARK_FILE), mark).unwrap();
        let mut files = fs::read_dir(&folder).unwrap().flatten().map(|file| file.path());
        let wal =
            File::options().write(true).open(files.find(|path| path.extension() == Some("log".as_ref())).unwrap());
        wal.unwrap().write_all_at(&[0; 60_000], 40_960).unwrap();
        let disk = Disk::open(folder.path()).unwrap();
        assert_eq!(disk.get::<Vec<u8>>(last).unwrap(), None);
        assert!(disk.get::<Vec<u64>>(Key::log(GroupId(1), STARTS * WRITES - 1)).unwrap().is_some());
    }

    #[test]
    fn a_write_that_nobody_waits_for_is_synced_too() {
        let folder = TempDir::new().unwrap();
        let disk = Disk::open(folder.path()).unwrap();
        disk.queue(|writes| writes.put(Key::log(GroupId(1), 0), &0));
        drop(disk);
        assert!(read_mark(folder.path()).unwrap() > Some(0));
    }

    /// `None` is a file that is gone.
    fn damages(bytes: &[u8]) -> Vec<Option<Vec<u8>>> {
        let places = || (0..8).map(|eighth| bytes.len() * eighth / 8).chain(bytes.len().checked_sub(1));
        let changed = |at: usize, count: usize, change: fn(u8) -> u8| {
            let mut bytes = bytes.to_vec();
            bytes.iter_mut().skip(at).take(count).for_each(|byte| *byte = change(*byte));
            bytes
        };
        let at = |at| [bytes[..at].to_vec(), changed(at, 1, |byte| byte ^ 4), changed(at, 4096, |_| 0)].map(Some);
        places().flat_map(at).chain([None]).collect()
    }

    #[test]
    fn a_folder_opens_whole_or_not_at_all_and_says_what_to_do() {
        let read = |file: fs::DirEntry| (file.file_name(), fs::read(file.path()).unwrap());
        let used = used_folder();
        let files: Vec<_> = fs::read_dir(&used).unwrap().flatten().map(read).collect();
        let mut refusals = Vec::new();
        for (name, bytes) in &files {
            for (nth, damage) in damages(bytes).into_iter().enumerate() {
                let folder = TempDir::new().unwrap();
                for (other, bytes) in &files {
                    let bytes = if other == name { damage.as_ref() } else { Some(bytes) };
                    bytes.inspect(|bytes| fs::write(folder.path().join(other), bytes).unwrap());
                }
                match Disk::open(folder.path()) {
                    Ok(disk) => {
                        assert!(
                            name != MARK_FILE || damage.as_ref() == Some(bytes),
                            "the mark passed after damage {nth}"
                        );
                        let has = |write| {
                            keys(write).map(|key| disk.get(key).unwrap()) == [(); 2].map(|()| Some(vec![write; 500]))
                        };
                        assert!((0..STARTS * WRITES).all(has), "{name:?} opened in part after damage {nth}");
                    }
                    Err(refusal) => {
                        assert!(refusal.to_string().contains(KEEP_IT_OUT), "{name:?}, damage {nth}: {refusal}");
                        assert!(
                            Disk::open(folder.path()).is_err(),
                            "{name:?} opened at the second try after damage {nth}"
                        );
                        refusals.push(refusal.to_string());
                    }
                }
            }
        }
        for found_by in ["checksum", "was synced up to", "earlier writes are missing"] {
            assert!(refusals.iter().any(|refusal| refusal.contains(found_by)), "nothing was refused with {found_by:?}");
        }
    }
}
