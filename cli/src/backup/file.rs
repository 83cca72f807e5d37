//! A backup file: a line that names it, the [`Cut`], and then parts with records, each group's in their order.
//!
//! Each part is a length and a CRC-32C, of four little-endian bytes each, and that many packed bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use ledger::GroupId;
use proto::backup::Cut;
use proto::codec::{decode, encode, pack, unpack};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FIRST_LINE: &[u8] = b"Stockade backup\n";

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub group: GroupId,
    /// How many of the group's records come before these.
    pub after: u64,
    pub records: Vec<Bytes>,
}

pub fn begin(file: &mut impl Write, cut: &Cut) -> io::Result<()> {
    file.write_all(FIRST_LINE).and_then(|()| write(file, cut))
}

pub fn write(file: &mut impl Write, part: &impl Serialize) -> io::Result<()> {
    let packed = pack(&encode(part));
    let header = [packed.len() as u32, crc32c::crc32c(&packed)].map(u32::to_le_bytes);
    file.write_all(header.as_flattened()).and_then(|()| file.write_all(&packed))
}

/// It gives only parts that are whole and in their place, and ends without an error only if none is missing.
pub struct Reader {
    file: BufReader<File>,
    pub cut: Cut,
    /// How many records of each group have been read.
    counts: Vec<u64>,
}

fn take(file: &mut impl Read, bytes: u64) -> io::Result<Vec<u8>> {
    let mut taken = Vec::new();
    file.take(bytes).read_to_end(&mut taken).map(|_| taken)
}

fn read<T: DeserializeOwned>(file: &mut impl Read) -> Result<T> {
    let header = take(file, 8)?;
    let [length, checksum] = header.as_chunks().0 else { return Err(anyhow!("it is cut short")) };
    let (length, checksum) = (u32::from_le_bytes(*length), u32::from_le_bytes(*checksum));
    let packed = take(file, length.into())?;
    ensure!(packed.len() == length as usize, "it is cut short");
    ensure!(crc32c::crc32c(&packed) == checksum, "it is damaged: a checksum is wrong");
    Ok(decode(&unpack(&packed)?)?)
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        ensure!(
            take(&mut file, FIRST_LINE.len() as u64)? == FIRST_LINE,
            "it is not a file that `stockade backup` wrote"
        );
        let cut: Cut = read(&mut file)?;
        Ok(Self { file, counts: vec![0; cut.positions.len()], cut })
    }

    pub fn next_part(&mut self) -> Result<Option<Part>> {
        if self.counts == self.cut.positions {
            ensure!(take(&mut self.file, 1)?.is_empty(), "it is damaged: it goes on after its end");
            return Ok(None);
        }
        let part: Part = read(&mut self.file)?;
        let count = self.counts.get_mut(usize::from(part.group.0)).filter(|count| **count == part.after);
        *count.context("it is damaged: a part is missing or out of place")? += part.records.len() as u64;
        Ok(Some(part))
    }
}
