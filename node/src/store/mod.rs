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
mod seat;
#[cfg(test)]
mod tests;
mod witness;

pub use checkpoint::Stored;
pub use disk::{Disk, Usage};
pub use identity::{Identity, keep_topology, no_member};
pub use journal::{CHUNK_BYTES, Journal};
pub use log::Log;
pub use machine::Machine;
pub use replica::{Memory, Replica};
pub use seat::keep_only;
pub use witness::Witness;
