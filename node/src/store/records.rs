//! A look at the record headers in RocksDB's WAL and manifest files, for two kinds of damage that it mishandles before
//! it gets to a checksum. On a record whose type has turned into that of a recycled file, RocksDB 11.8 loops for ever.
//! On a header of zeros it silently skips the rest of the block. The format is in its `db/log_format.h`.

use std::path::Path;
use std::{fs, io};

use super::database::damaged;

const BLOCK_BYTES: usize = 32 << 10;

/// A file may end anywhere, or in zeros, since a crash can leave it so.
fn is_sound(file: &[u8]) -> bool {
    for (nth, mut block) in file.chunks(BLOCK_BYTES).enumerate() {
        let block_end = nth * BLOCK_BYTES + block.len();
        while let Some((&[_, _, _, _, low, high, kind], rest)) = block.split_first_chunk() {
            // A whole record, or its first, a middle or its last part. Our options make no others.
            if !(1..=4).contains(&kind) {
                return file[block_end - block.len()..].iter().all(|byte| *byte == 0);
            }
            block = rest.get(u16::from_le_bytes([low, high]).into()..).unwrap_or_default();
        }
    }
    true
}

/// Blocks.
pub fn check(folder: &Path) -> io::Result<()> {
    for file in fs::read_dir(folder)? {
        let (name, path) = file.map(|file| (file.file_name().to_string_lossy().into_owned(), file.path()))?;
        let is_wal = name.strip_suffix(".log").is_some_and(|number| number.parse::<u64>().is_ok());
        if (is_wal || name.starts_with("MANIFEST-")) && !is_sound(&fs::read(path)?) {
            return Err(damaged(format!("{name} has a garbled record")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u8) -> Vec<u8> {
        vec![9, 9, 9, 9, 3, 0, kind, 7, 7, 7]
    }

    #[test]
    fn only_what_a_crash_can_leave_is_sound() {
        let whole = [record(1), record(1)].concat();
        assert!((0..=whole.len()).all(|length| is_sound(&whole[..length])));
        assert!(is_sound(&[whole.clone(), vec![0; 2 * BLOCK_BYTES]].concat()));
        assert!(!is_sound(&[record(1), record(5)].concat()));
        assert!(!is_sound(&[record(1), vec![0; BLOCK_BYTES - 10], whole].concat()));
    }
}
