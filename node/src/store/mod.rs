//! Everything that a node keeps on disk. `docs/architecture.md` has the layout.

mod checkpoint;
mod database;
mod disk;
mod identity;
mod journal;
mod keys;
mod log;
mod machine;
mod records;
mod replica;
mod seal;
#[cfg(test)]
mod tests;
mod witness;

pub use checkpoint::Stored;
pub use disk::Disk;
pub use identity::Identity;
pub use journal::Journal;
pub use log::Log;
pub use machine::Machine;
pub use replica::{Memory, Replica};
pub use witness::Witness;
