//! Carrying an ended sale's unsold units over to its next round, and back.
//!
//! The units first come back from the shards, as they do for lower stock. One entry then takes them from the one sale
//! and gives them to the other, so no unit is ever in both.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Catalog, Event, Reply, settle};
use crate::{Decision, Millis, Receipt, Sale, SaleNo, Slot, Text, Units};

fn slots_by_sku(sale: &mut Sale) -> HashMap<Text, &mut Slot> {
    sale.slots.iter_mut().map(|slot| (slot.sku.clone(), slot)).collect()
}

impl Catalog {
    fn stored(&self, sales: impl IntoIterator<Item = Sale>) -> impl Iterator<Item = Event> {
        let stored = |(sale, revision)| Event::Stored(Arc::new(Sale { revision, ..sale }));
        sales.into_iter().zip(self.revision + 1..).map(stored)
    }

    pub(super) fn carry(
        &self,
        [from, to]: [SaleNo; 2],
        units: &[Units],
        receipts: &[Receipt],
        now: Millis,
    ) -> Decision<Self> {
        let carried = || {
            let (mut from, mut to) = (Sale::clone(self.sales.get(&from)?), Sale::clone(self.sales.get(&to)?));
            let is_back = from.follows(&to);
            (is_back || from.hands_on_to(&to, now)).then_some(())?;
            let mut slots = slots_by_sku(&mut to);
            for &Units { item, count } in units {
                (count <= from.stock(item)).then_some(())?;
                let giver = from.slots.get_mut(item.index())?;
                let taker = slots.get_mut(&giver.sku)?;
                if is_back {
                    giver.taken_over = giver.taken_over.checked_sub(count)?;
                    taker.handed_on = taker.handed_on.checked_sub(count)?;
                } else {
                    giver.handed_on += count;
                    taker.taken_over += taker.listed.and(Some(count))?;
                }
            }
            Some([settle(from, receipts)?, settle(to, &[])?])
        };
        let Some(sales) = carried() else { return Decision::only(Reply::Stale) };
        Decision { reply: Reply::Done, events: self.stored(sales).collect() }
    }

    pub(super) fn withdraw(&self, no: SaleNo, version: u64) -> Decision<Self> {
        let repaid = || {
            let sale = self.at_version(no, version).filter(|sale| !sale.has_handed_on())?;
            let Some(earlier) = self.sales().find(|earlier| sale.follows(earlier)) else { return Some(None) };
            let mut earlier = Sale::clone(earlier);
            let mut slots = slots_by_sku(&mut earlier);
            for slot in sale.slots.iter().filter(|slot| slot.taken_over > 0) {
                let handed_on = &mut slots.get_mut(&slot.sku)?.handed_on;
                *handed_on = handed_on.checked_sub(slot.taken_over)?;
            }
            settle(earlier, &[]).map(Some)
        };
        let Some(earlier) = repaid() else { return Decision::only(Reply::Stale) };
        Decision { reply: Reply::Deleted, events: self.stored(earlier).chain([Event::Deleted(no)]).collect() }
    }
}
