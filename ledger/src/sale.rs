use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::input::Invalid;
use crate::terms::{Item, Terms};
use crate::{Flows, GroupId, ItemNo, Millis, Receipt, RegionNo, SaleNo, Secret, Text, Units};

/// The catalog's record of a sale. Shards and routers keep copies, and take only one with a higher `revision`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sale {
    pub no: SaleNo,
    pub id: Text,
    /// That of its new orders and passes. A restore changes it.
    pub epoch: u32,
    /// The shards that its buyers hash to. It never changes, so that no dedup set has to move.
    pub ring: Vec<GroupId>,
    /// The same shards, by region. A cluster without regions has one, with no name.
    pub regions: Vec<Region>,
    pub secret: Secret,
    pub created_at: Millis,
    /// Rises when the terms or the pause change. Operators see it.
    pub version: u64,
    /// When it last did.
    pub changed_at: Millis,
    /// The catalog's count of changes, to any sale, when this one last changed in any way.
    pub revision: u64,
    pub paused: bool,
    pub terms: Terms,
    /// One for each SKU that the sale has ever had.
    pub slots: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    pub name: Text,
    pub shards: Vec<GroupId>,
}

impl Region {
    /// `field` is where the name was given.
    pub fn find(regions: &[Self], field: &str, name: &str) -> Result<RegionNo, Invalid> {
        regions.iter().position(|region| !name.is_empty() && region.name == name).map(RegionNo::at).ok_or_else(|| {
            let names = regions.iter().map(|region| region.name.as_str()).collect::<Vec<_>>().join(", ");
            let known = if names.is_empty() { "has no regions".into() } else { format!("has only {names}") };
            Invalid::new(field, format_args!("names the region {name:?}, and the cluster {known}"))
        })
    }
}

/// The catalog's side of an item's stock. It keeps no units: `stock` is what it has sent less what came back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub sku: Text,
    /// The item's place in the terms, unless it was taken off sale.
    pub listed: Option<u32>,
    /// From the round before, and to the next. They are no part of the terms, so that restating those puts no unit on
    /// sale again.
    pub taken_over: u64,
    pub handed_on: u64,
    pub flows: Flows,
}

impl Slot {
    pub fn carried(&self) -> i64 {
        self.taken_over.cast_signed() - self.handed_on.cast_signed()
    }

    /// The units on sale under terms with this `stock`, or without the item. Below zero, more have been handed on than
    /// those terms ever had.
    pub(crate) fn units_under(&self, stock: Option<u64>) -> i64 {
        stock.map_or(self.carried().min(0), |stock| stock.cast_signed() + self.carried())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Upcoming,
    Open,
    Paused,
    Ended,
}

impl Sale {
    pub fn phase(&self, now: Millis) -> Phase {
        if self.terms.settings.ends_at.is_some_and(|end| end <= now) {
            Phase::Ended
        } else if self.paused {
            Phase::Paused
        } else if self.starts_after(now) {
            Phase::Upcoming
        } else {
            Phase::Open
        }
    }

    pub fn starts_after(&self, now: Millis) -> bool {
        self.terms.settings.starts_at.is_some_and(|start| now < start)
    }

    pub fn is_queueing(&self, now: Millis) -> bool {
        self.terms.entry().queue() && self.phase(now) != Phase::Ended
    }

    /// To those who have neither key.
    pub fn is_visible(&self, now: Millis) -> bool {
        self.terms.visible_at().is_none_or(|time| time <= now)
    }

    /// For a pass that is given now, with no queue. Its time starts no earlier than the sale.
    pub fn pass_expiry(&self, now: Millis) -> Millis {
        self.terms.settings.starts_at.map_or(now, |start| start.max(now)) + self.terms.entry().pass_time()
    }

    pub fn has_regions(&self) -> bool {
        self.regions.len() > 1
    }

    /// `None` for the catalog.
    pub fn region_of(&self, shard: GroupId) -> Option<RegionNo> {
        self.regions.iter().position(|region| region.shards.contains(&shard)).map(RegionNo::at)
    }

    /// The shards in the same region as this one, and itself.
    pub fn near(&self, shard: GroupId) -> &[GroupId] {
        self.region_of(shard).map_or(&self.ring, |region| &self.regions[region.index()].shards)
    }

    pub fn item(&self, item: ItemNo) -> Option<&Item> {
        Some(&self.terms.items[self.slots.get(item.index())?.listed? as usize])
    }

    pub fn stock(&self, item: ItemNo) -> u64 {
        self.item(item).map_or(0, |listed| listed.stock.saturating_add_signed(self.slots[item.index()].carried()))
    }

    pub fn total_stock(&self) -> u64 {
        self.item_numbers().map(|item| self.stock(item)).sum()
    }

    /// A sale that was made later has only the id of the round before.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.terms.settings.follows.as_ref() == Some(&earlier.id) && earlier.no < self.no
    }

    /// After a restore both are paused, and the operator has yet to say which units were sold.
    pub fn hands_on_to(&self, later: &Self, now: Millis) -> bool {
        later.follows(self) && self.phase(now) == Phase::Ended && !(self.paused && later.phase(now) == Phase::Paused)
    }

    pub fn has_handed_on(&self) -> bool {
        self.slots.iter().any(|slot| slot.handed_on > 0)
    }

    pub fn item_numbers(&self) -> impl Iterator<Item = ItemNo> + use<> {
        (0..self.slots.len() as u32).map(ItemNo)
    }

    /// The number of each SKU that is on sale.
    pub fn numbers_by_sku(&self) -> HashMap<Text, ItemNo> {
        let slots = self.item_numbers().zip(&self.slots);
        slots.filter(|(_, slot)| slot.listed.is_some()).map(|(item, slot)| (slot.sku.clone(), item)).collect()
    }

    /// The units that the catalog must take back before these terms can replace the sale's.
    pub fn lowering(&self, terms: &Terms) -> Vec<Units> {
        let stocks: HashMap<&Text, u64> = terms.items.iter().map(|item| (&item.sku, item.stock)).collect();
        let drop = |(item, slot): (ItemNo, &Slot)| {
            let count = self.stock(item).saturating_sub_signed(slot.units_under(stocks.get(&slot.sku).copied()));
            (count > 0).then_some(Units { item, count })
        };
        self.item_numbers().zip(&self.slots).filter_map(drop).collect()
    }

    /// Everything that the catalog has sent to a shard.
    pub(crate) fn receipts_for(&self, shard: GroupId) -> impl Iterator<Item = Receipt> {
        let slots = self.item_numbers().zip(&self.slots);
        slots.map(move |(item, slot)| Receipt { from: GroupId::CATALOG, item, total: slot.flows.with(shard).sent })
    }
}
