//! Everything that a node keeps on disk. `docs/architecture.md` has the layout.

mod checkpoint;
mod disk;
mod identity;
mod journal;
mod keys;
mod log;
mod machine;
mod replica;
#[cfg(test)]
mod tests;

pub use checkpoint::Stored;
pub use disk::Disk;
pub use identity::{Identity, recognise};
pub use journal::Journal;
pub use log::Log;
pub use machine::Machine;
pub use replica::{Memory, Replica};
