//! Carrying an ended sale's unsold units over to its next round.
//!
//! The units first come back from the shards, as they do for lower stock. One entry then takes them from the one sale
//! and gives them to the other, so no unit is ever in both.

use std::sync::Arc;

use super::{Catalog, Event, Reply, settle};
use crate::{Decision, Millis, Phase, Receipt, Sale, SaleNo, Units};

impl Catalog {
    pub(super) fn carry(
        &self,
        [from, to]: [SaleNo; 2],
        units: &[Units],
        receipts: &[Receipt],
        now: Millis,
    ) -> Decision<Self> {
        let carried = || {
            let (mut earlier, mut later) = (Sale::clone(self.sales.get(&from)?), Sale::clone(self.sales.get(&to)?));
            (later.follows(&earlier) && earlier.phase(now) == Phase::Ended).then_some(())?;
            let numbers = later.numbers_by_sku();
            for &Units { item, count } in units {
                (count <= earlier.stock(item)).then_some(())?;
                let slot = earlier.slots.get_mut(item.index())?;
                slot.carried -= count.cast_signed();
                later.slots[numbers.get(&slot.sku)?.index()].carried += count.cast_signed();
            }
            Some([settle(earlier, receipts)?, settle(later, &[])?])
        };
        let Some(sales) = carried() else { return Decision::only(Reply::Stale) };
        let stored = |(sale, revision)| Event::Stored(Arc::new(Sale { revision, ..sale }));
        Decision { reply: Reply::Done, events: sales.into_iter().zip(self.revision + 1..).map(stored).collect() }
    }
}
