//! A look at the records in RocksDB's WAL and manifest files, for three cases that RocksDB 11.8 mishandles. The format
//! is in its `db/log_format.h`.
//!
//! - A record whose type has turned into that of a recycled file makes it loop for ever.
//! - A header of zeros in mid-file makes it skip the rest of the block in silence.
//! - A file that power loss left with zeros for its last sectors, it refuses, though nothing synced is lost.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::database::damaged;

const BLOCK_BYTES: usize = 32 << 10;
/// A checksum of four bytes, a length of two, and the type.
const HEADER_BYTES: usize = 7;
const SECTOR_BYTES: usize = 512;

fn checksum(kind_and_payload: &[u8]) -> [u8; 4] {
    crc32c::crc32c(kind_and_payload).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// How much of a file to keep, or `None` if it is damaged. RocksDB itself copes with one that stops in mid-record.
fn sound_length(file: &[u8]) -> Option<usize> {
    let zeros_from = file.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    let mut start = 0;
    while let Some(&[.., low, high, kind]) = file.get(start..start + HEADER_BYTES) {
        let end = start + HEADER_BYTES + usize::from(u16::from_le_bytes([low, high]));
        let lacks_a_sector = zeros_from.next_multiple_of(SECTOR_BYTES) < end;
        let is_torn = |record: &[u8]| lacks_a_sector && record[..4] != checksum(&record[HEADER_BYTES - 1..]);
        if zeros_from < start + HEADER_BYTES || file.get(start..end).is_some_and(is_torn) {
            return Some(start);
        }
        // A whole record, or its first, a middle or its last part. Our options make no others.
        if !(1..=4).contains(&kind) {
            return None;
        }
        let next_block = end.next_multiple_of(BLOCK_BYTES);
        start = if next_block - end < HEADER_BYTES { next_block } else { end };
    }
    Some(file.len())
}

/// Refuses the first two cases, and cuts off the zeros of the third. Blocks.
pub fn check(folder: &Path) -> io::Result<()> {
    for file in fs::read_dir(folder)? {
        let (name, path) = file.map(|file| (file.file_name().to_string_lossy().into_owned(), file.path()))?;
        let is_wal = name.strip_suffix(".log").is_some_and(|number| number.parse::<u64>().is_ok());
        if is_wal || name.starts_with("MANIFEST-") {
            let bytes = fs::read(&path)?;
            let length = sound_length(&bytes).ok_or_else(|| damaged(format!("{name} has a garbled record")))?;
            if length < bytes.len() {
                File::options().write(true).open(path)?.set_len(length as u64)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u8, payload: &[u8]) -> Vec<u8> {
        let checked = [&[kind], payload].concat();
        [&checksum(&checked)[..], &(payload.len() as u16).to_le_bytes(), &checked].concat()
    }

    #[test]
    fn only_what_a_crash_can_leave_is_sound() {
        let (first, ends_in_zeros) = (record(1, &[7; 3]), record(1, &[0; 2000]));
        let whole = [&first[..], &ends_in_zeros].concat();
        assert!((0..=whole.len()).all(|length| sound_length(&whole[..length]) == Some(length)));
        assert_eq!(sound_length(&[&whole[..], &[0; BLOCK_BYTES]].concat()), Some(whole.len()));
        assert_eq!(sound_length(&[&first[..], &record(1, &[7; 2000])[..502], &[0; 2000]].concat()), Some(first.len()));
        assert_eq!(sound_length(&[&first[..], &record(5, &[7])].concat()), None);
        assert_eq!(sound_length(&[&first[..], &[0; BLOCK_BYTES - 10], &first].concat()), None);
    }
}
