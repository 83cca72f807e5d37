//! The sold-out flag: a view that showed none free, kept so that the rest of the crowd needs no view of its own.
//!
//! It never answers an order by itself. It travels with the order to its home shard, which looks up the key first.

use std::time::Duration;

use foldhash::HashMap;
use ledger::view::{Free, View};
use ledger::{Few, ItemNo, Units};
use parking_lot::RwLock;
use tokio::time::Instant;

/// Counted from when the view was asked for.
const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Flags(RwLock<Raised>);

#[derive(Default)]
struct Raised {
    items: HashMap<ItemNo, (Free, Instant)>,
    freed_at: Option<Instant>,
}

impl Flags {
    pub fn note(&self, view: &View, asked: Instant) {
        let mut raised = self.0.write();
        if raised.freed_at.is_some_and(|freed| asked <= freed) {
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

    /// After a confirm through this router. Winners pay while the crowd is at its largest, so a flag stands until the
    /// last hold that it knows of is gone, and `all_held` may have become `sold_out`.
    pub fn note_sold(&self, sold: impl Iterator<Item = Units>) {
        let mut raised = self.0.write();
        for Units { item, count } in sold {
            match raised.items.get_mut(&item) {
                Some((free, _)) if free.held > count => free.held -= count,
                Some((free, _)) if free.held > 0 => _ = raised.items.remove(&item),
                _ => {}
            }
        }
    }

    /// After a cancel or a restocking refund through this router, so that the units sell again at once.
    pub fn note_freed(&self, freed: impl Iterator<Item = Units>) {
        let mut raised = self.0.write();
        for units in freed {
            raised.items.remove(&units.item);
        }
        raised.freed_at = Some(Instant::now());
    }
}
