//! The buyers on one shard who have a place in a sale's queue, have missed its challenge, or are pinned to a region.
//!
//! They are known by their lots and not by their ids, so each takes the same few bytes. Two buyers with one lot would
//! share a place. Among ten million on a shard, that happens in about three sales in a million.

use std::sync::Arc;

use indexset::BTreeSet;
use serde::{Deserialize, Serialize};

use super::index::Index;
use crate::queue::{Ladder, Rank, Reach};
use crate::{Lot, RegionNo};

const PAGE_ENTRANTS: u32 = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entrant {
    pub(super) lot: Lot,
    pub(super) rank: Rank,
    /// They have a place, and have not ordered from it.
    pub(super) is_in_line: bool,
    /// Their place is kept, and no unit for it.
    pub(super) is_blocked: bool,
    /// Wrong answers to the challenge.
    pub(super) misses: u8,
    pub(super) pin: Option<RegionNo>,
    /// In seconds since the Unix epoch.
    pub(super) barred_until: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntrantsPage {
    /// The journal position of its last change.
    pub(super) touched: u64,
    rows: Vec<Entrant>,
}

#[derive(Default)]
pub(super) struct Entrants {
    pub pages: Vec<Arc<EntrantsPage>>,
    numbers: Index,
    /// The ranks of those in line. The lapsed stay in it, since the cursor says where they end.
    line: BTreeSet<Rank>,
    pub last_rank: Rank,
}

impl Entrants {
    pub fn restore(pages: Vec<Arc<EntrantsPage>>) -> Self {
        let mut entrants = Self::default();
        for (entrant, number) in pages.iter().flat_map(|page| &page.rows).zip(0..) {
            entrants.numbers.add(entrant.lot.0 as u32, number);
            entrants.line_up(entrant);
        }
        Self { pages, ..entrants }
    }

    fn row(&self, number: u32) -> Entrant {
        self.pages[(number / PAGE_ENTRANTS) as usize].rows[(number % PAGE_ENTRANTS) as usize]
    }

    fn number(&self, lot: Lot) -> Option<u32> {
        self.numbers.find(lot.0 as u32, |number| self.row(number).lot == lot)
    }

    /// A newcomer has the default rank.
    pub fn get(&self, lot: Lot) -> Entrant {
        self.number(lot).map_or(Entrant { lot, ..Entrant::default() }, |number| self.row(number))
    }

    pub fn set(&mut self, entrant: Entrant, position: u64) {
        let number = self.number(entrant.lot).unwrap_or_else(|| self.add(entrant.lot));
        let page = Arc::make_mut(&mut self.pages[(number / PAGE_ENTRANTS) as usize]);
        page.touched = position;
        let before = std::mem::replace(&mut page.rows[(number % PAGE_ENTRANTS) as usize], entrant);
        if before.is_in_line {
            self.line.remove(&before.rank);
        }
        self.line_up(&entrant);
    }

    fn add(&mut self, lot: Lot) -> u32 {
        if self.pages.last().is_none_or(|last| last.rows.len() == PAGE_ENTRANTS as usize) {
            self.pages.push(Arc::default());
        }
        let full_pages = self.pages.len() - 1;
        let rows = &mut Arc::make_mut(&mut self.pages[full_pages]).rows;
        let number = full_pages as u32 * PAGE_ENTRANTS + rows.len() as u32;
        rows.reserve_exact(PAGE_ENTRANTS as usize - rows.len());
        rows.push(Entrant::default());
        self.numbers.add(lot.0 as u32, number);
        number
    }

    fn line_up(&mut self, entrant: &Entrant) {
        self.last_rank = self.last_rank.max(entrant.rank);
        if entrant.is_in_line && !entrant.is_blocked {
            self.line.insert(entrant.rank);
        }
    }

    /// How many are admitted and have not ordered, and the rungs for those behind them.
    pub fn count(&self, reach: Reach) -> (u64, Vec<(Rank, u64)>) {
        let through = |rank| self.line.rank(&rank) + usize::from(self.line.contains(&rank));
        let (lapsed, reached) = (through(reach.lapsed), through(reach.admitted));
        let rung = |place| (*self.line.get_index(reached + place - 1).expect("that many wait"), place as u64);
        let rungs = Ladder::places(self.line.len() - reached).map(rung);
        ((reached - lapsed) as u64, [(reach.admitted, 0)].into_iter().chain(rungs).collect())
    }
}
