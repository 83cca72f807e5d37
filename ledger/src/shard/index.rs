//! Finds a row's number by a part of its key's hash. The rows have the keys, so the index takes 9 bytes for each.

use hashbrown::HashTable;

/// A table that grows moves all its entries at once, and with millions in one the shard would stand still for that.
const TABLES: usize = 32;

/// It keeps the hash beside the number, which lets a table grow without reading any row.
#[derive(Default)]
pub(super) struct Index(Box<[HashTable<(u32, u32)>; TABLES]>);

/// A table takes its buckets from a hash's low bits and its tags from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn table_of(hash: u32) -> usize {
    (hash >> (u32::BITS - TABLES.ilog2())) as usize
}

impl Index {
    pub fn find(&self, hash: u32, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let found = self.0[table_of(hash)].find(widen(hash), |&(known, number)| known == hash && is_it(number));
        found.map(|(_, number)| *number)
    }

    pub fn add(&mut self, hash: u32, number: u32) {
        self.0[table_of(hash)].insert_unique(widen(hash), (hash, number), |(hash, _)| widen(*hash));
    }
}
