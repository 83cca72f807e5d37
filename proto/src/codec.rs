//! The one encoding of everything that is stored or sent: a format version, and then the value in postcard.

use std::marker::PhantomData;
use std::{fmt, io, iter};

use ledger::append;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

pub const FORMAT: u8 = 1;
/// No byte of LZ4 stands for more.
const MOST_PACKING: usize = 255;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    encode_sized(value, 256)
}

/// The same, for a value that is likely to take about this many bytes.
pub fn encode_sized(value: &impl Serialize, likely_bytes: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(likely_bytes);
    bytes.push(FORMAT);
    append(value, &mut bytes);
    bytes
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(after_format(bytes)?).map_err(damaged)
}

/// Compresses an encoded value. A run of orders shrinks to about a third, and each byte that is stored costs more.
pub fn pack(encoded: &[u8]) -> Vec<u8> {
    [&[FORMAT], &*lz4_flex::block::compress_prepend_size(encoded)].concat()
}

pub fn unpack(packed: &[u8]) -> io::Result<Vec<u8>> {
    let (size, block) = lz4_flex::block::uncompressed_size(after_format(packed)?).map_err(damaged)?;
    // The room is taken before the block is read.
    if size > block.len() * MOST_PACKING {
        return Err(damaged("its size is more than it can hold"));
    }
    lz4_flex::block::decompress(block, size).map_err(damaged)
}

fn after_format(bytes: &[u8]) -> io::Result<&[u8]> {
    match bytes {
        [FORMAT, value @ ..] => Ok(value),
        [format, ..] if *format > FORMAT => Err(invalid(format!(
            "it is in format {format}, and this version of Stockade reads up to format {FORMAT}. Run a newer version"
        ))),
        _ => Err(damaged("it has no format version")),
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

fn damaged(how: impl fmt::Display) -> io::Error {
    invalid(format!("a value is damaged: {how}"))
}

/// A list that ends a value, encoded an element at a time.
pub struct List {
    length: usize,
    elements: Vec<u8>,
}

impl List {
    pub fn new(likely_bytes: usize) -> Self {
        Self { length: 0, elements: Vec::with_capacity(likely_bytes) }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn push(&mut self, element: &impl Serialize) {
        self.length += 1;
        append(element, &mut self.elements);
    }

    /// The whole value, given the fields that come before the list.
    pub fn encode_after(&self, fields: impl Serialize) -> Vec<u8> {
        [&*encode(&(fields, self.length)), &self.elements].concat()
    }
}

/// The first few elements of a list that ends a value. The rest is left unread.
pub struct First<T, const COUNT: usize>(pub Vec<T>);

impl<'de, T: Deserialize<'de>, const COUNT: usize> Deserialize<'de> for First<T, COUNT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Elements<T>(usize, PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Elements<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Vec<T>, A::Error> {
                iter::from_fn(|| elements.next_element().transpose()).take(self.0).collect()
            }
        }
        deserializer.deserialize_seq(Elements(COUNT, PhantomData)).map(Self)
    }
}
