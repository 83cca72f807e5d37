//! The keys of the database. Numbers are big-endian, so that keys sort as they do.

use std::ops::Range;

use ledger::topology::NodeId;
use ledger::{GroupId, SaleNo};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// The node's identity, the topology, what it has seen of its peers, and each group's [`Fact`]s.
    Facts,
    Log,
    Journal,
    Checkpoint,
}

impl Table {
    pub const ALL: [Self; 4] = [Self::Facts, Self::Log, Self::Journal, Self::Checkpoint];

    pub fn name(self) -> &'static str {
        match self {
            Self::Facts => "default",
            Self::Log => "log",
            Self::Journal => "journal",
            Self::Checkpoint => "checkpoint",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Fact {
    Vote = 0,
    Purged = 1,
    Applied = 2,
    Snapshot = 3,
    Seat = 4,
    /// The position of the last removal that is off the disk.
    Scrubbed = 5,
}

#[derive(Clone)]
pub struct Key {
    pub table: Table,
    pub bytes: Vec<u8>,
}

impl Key {
    fn of(table: Table, group: GroupId) -> Self {
        Self { table, bytes: Vec::with_capacity(24) }.then(group.0.to_be_bytes())
    }

    fn then(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.bytes.extend(bytes.as_ref());
        self
    }

    /// Sorts after every key that begins with this one.
    pub fn end(self) -> Self {
        self.then([u8::MAX; 24])
    }

    /// The same in every format version, so that any version can tell that a folder is too new for it.
    pub fn identity() -> Self {
        Self { table: Table::Facts, bytes: b"identity".into() }
    }

    /// Why a peer refused this folder, if one has.
    pub fn refusal() -> Self {
        Self { table: Table::Facts, bytes: b"refusal".into() }
    }

    /// The node that a folder was not let in as, before it was claimed.
    pub fn turned_away() -> Self {
        Self { table: Table::Facts, bytes: b"turned away".into() }
    }

    pub fn topology() -> Self {
        Self { table: Table::Facts, bytes: b"topology".into() }
    }

    pub fn peer(node: NodeId) -> Self {
        Self { table: Table::Facts, bytes: b"peer".into() }.then(u64::from(node).to_be_bytes())
    }

    pub fn all_of(table: Table, group: GroupId) -> Range<Self> {
        Self::of(table, group)..Self::of(table, group).end()
    }

    /// Begins the keys of a table's batons. No group's number is spelled so.
    pub fn batons(table: Table) -> Self {
        Self { table, bytes: b"baton".into() }
    }

    pub fn baton(table: Table, number: u64) -> Self {
        Self::batons(table).then(number.to_be_bytes())
    }

    pub fn fact(group: GroupId, fact: Fact) -> Self {
        Self::of(Table::Facts, group).then([fact as u8])
    }

    pub fn log(group: GroupId, index: u64) -> Self {
        Self::of(Table::Log, group).then(index.to_be_bytes())
    }

    pub fn journal(group: GroupId, position: u64) -> Self {
        Self::of(Table::Journal, group).then(position.to_be_bytes())
    }

    pub fn checkpoint(group: GroupId) -> Self {
        Self::of(Table::Checkpoint, group).then([0])
    }

    pub fn heads(group: GroupId) -> Self {
        Self::of(Table::Checkpoint, group).then([1])
    }

    pub fn head(group: GroupId, sale: SaleNo) -> Self {
        Self::heads(group).then(sale.0.to_be_bytes())
    }

    /// Holds a book's labels, and begins the keys of its pages.
    pub fn book(group: GroupId, sale: SaleNo) -> Self {
        Self::of(Table::Checkpoint, group).then([2]).then(sale.0.to_be_bytes())
    }

    /// A page as it was at a checkpoint's journal position.
    pub fn page(group: GroupId, sale: SaleNo, page: u32, position: u64) -> Self {
        Self::book(group, sale).then(page.to_be_bytes()).then(position.to_be_bytes())
    }
}

/// Splits off the index or position that ends a key.
pub fn last_number(key: &[u8]) -> Option<(&[u8], u64)> {
    key.split_last_chunk().map(|(rest, number)| (rest, u64::from_be_bytes(*number)))
}
