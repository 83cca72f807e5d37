//! The one encoding of everything that is stored or sent: a format version, and then the value in postcard.

use std::io;

use serde::{Deserialize, Serialize};

pub const FORMAT: u8 = 1;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(FORMAT);
    postcard::to_io(value, bytes).expect("a vector has room, and every value knows its length")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    let invalid = |message: String| io::Error::new(io::ErrorKind::InvalidData, message);
    match bytes {
        [FORMAT, value @ ..] => {
            postcard::from_bytes(value).map_err(|error| invalid(format!("a value is damaged: {error}")))
        }
        [format, ..] if *format > FORMAT => Err(invalid(format!(
            "it is in format {format}, and this version of Stockade reads up to format {FORMAT}. Run a newer version"
        ))),
        _ => Err(invalid("a value is damaged: it has no format version".into())),
    }
}
