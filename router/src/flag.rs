//! The sold-out flag: a view that showed none free, kept so that the rest of the crowd needs no view of its own.
//!
//! It never answers an order by itself. It travels with the order to its home shard, which looks up the key first.

use std::time::Duration;

use foldhash::HashMap;
use ledger::view::{Free, View};
use ledger::{Few, ItemNo};
use parking_lot::RwLock;
use tokio::time::Instant;

/// Counted from when the view was asked for.
const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Flags(RwLock<Raised>);

#[derive(Default)]
struct Raised {
    items: HashMap<ItemNo, (Free, Instant)>,
    lowered_at: Option<Instant>,
}

impl Flags {
    pub fn note(&self, view: &View, asked: Instant) {
        let mut raised = self.0.write();
        if raised.lowered_at.is_some_and(|lowered| asked <= lowered) {
            return;
        }
        for free in view.items.iter().filter_map(|item| view.free(*item)) {
            if free.count == 0 {
                raised.items.insert(free.item, (free, asked));
            } else {
                raised.items.remove(&free.item);
            }
        }
    }

    /// The flags of these items if all of them have one. With fewer, the worst shortage could be on another line.
    pub fn covering(&self, items: impl Iterator<Item = Option<ItemNo>>) -> Few<Free> {
        let raised = self.0.read();
        if raised.items.is_empty() {
            return Few::new();
        }
        let flag = |item: Option<ItemNo>| raised.items.get(&item?).filter(|(_, asked)| asked.elapsed() < LIFETIME);
        items.map(|item| flag(item).map(|(free, _)| *free)).collect::<Option<_>>().unwrap_or_default()
    }

    /// For when this router knows better, having just confirmed or cancelled an order.
    pub fn lower(&self) {
        let mut raised = self.0.write();
        raised.items.clear();
        raised.lowered_at = Some(Instant::now());
    }
}
