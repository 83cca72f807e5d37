//! All of Stockade's rules, as plain functions over memory: no I/O, no async and no clock.
//!
//! There are two state machines, the [`catalog`] and the [`shard`], both driven through a [`Ledger`]. The rest is what
//! a router decides from reading them: [`view`], [`refill`], [`queue`], [`sweep`], [`audit`] and [`topology`].
//!
//! Commands, events and checkpoints are stored in a positional encoding. To keep stored data opening, add enum
//! variants at the end, and never reorder or retype a field without a new format version.

pub mod account;
pub mod audit;
pub mod board;
pub mod catalog;
mod encoding;
mod entry;
mod ids;
pub mod input;
mod machine;
mod money;
mod order;
mod purchase;
pub mod queue;
pub mod refill;
mod sale;
pub mod shard;
mod split;
mod stock;
pub mod sweep;
pub mod terms;
pub mod topology;
pub mod view;

pub use encoding::append;
pub use entry::{Lot, Pass, Secret, Verdict};
pub use ids::{GroupId, ItemNo, OrderId, RegionNo, SaleNo};
pub use machine::{Applied, Batch, Decision, LINES_PER_ENTRY, Ledger, Moment, Record, Rules, until_lines};
pub use money::{Amount, Currency};
pub use order::{Label, Line, Order, Standing, Status};
pub use purchase::{Ask, Purchase};
pub use sale::{Phase, Region, Sale, Slot};
pub use stock::{Bucket, Flow, Flows, Receipt, Units};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

/// A string that needs no allocation when it is short, as most ids are.
pub type Text = compact_str::CompactString;

/// A list that needs no allocation for one element, as most orders have one line.
pub type Few<T> = smallvec::SmallVec<[T; 1]>;

/// Collects one element in a fraction of the time that `collect` takes.
#[inline]
pub fn few<T>(mut elements: impl Iterator<Item = T>) -> Few<T> {
    match (elements.next(), elements.next()) {
        (Some(only), None) => Few::from_buf([only]),
        (first, second) => first.into_iter().chain(second).chain(elements).collect(),
    }
}
