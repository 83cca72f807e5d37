//! Rounds: a sale that `follows` another takes over its unsold units once that has ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use ledger::catalog::Command;
use ledger::input::Invalid;
use ledger::sweep::Survey;
use ledger::{Phase, SaleNo, Text, Units};
use parking_lot::RwLock;
use tokio::time::Instant;

use crate::directory::Listing;
use crate::sales::BUDGET;
use crate::{Effort, Failure, Router};

/// A carry stores both sales whole, on every shard. So after the first, large sales wait for more to gather.
const REST_FOR_EACH_ITEM: Duration = Duration::from_millis(5);

/// For each sale whose free units are all of items that its next round lacks: both revisions, and their number.
pub type Leftovers = BTreeMap<SaleNo, [u64; 3]>;

/// The SKUs of which earlier rounds may yet hand on units. They are not sold out. Until a sweep has looked, any may.
#[derive(Default)]
pub struct Awaited(RwLock<Option<HashSet<Text>>>);

/// Units that a round must give back to the one before.
pub struct Debt {
    pub round: Arc<Listing>,
    pub units: Vec<Units>,
    earlier: Arc<Listing>,
}

impl Listing {
    /// Units of this item, or without one, of any.
    pub(crate) fn awaits(&self, sku: Option<&Text>) -> bool {
        let has_it = |skus: &HashSet<Text>| sku.map_or(!skus.is_empty(), |sku| skus.contains(sku));
        self.sale.terms.settings.follows.is_some() && self.awaited.0.read().as_ref().is_none_or(has_it)
    }
}

impl Router {
    /// The sale that a new one may follow.
    pub(crate) fn round_to_follow(&self, id: &str) -> Result<Arc<Listing>, Invalid> {
        let refusal = |why: &str| Invalid::new("follows", format_args!("names {id:?}, which {why}"));
        let earlier = self.directory.by_id(id).ok_or_else(|| refusal("is no sale"))?;
        match self.round_after(&earlier) {
            Some(next) => Err(refusal(&format!("has a next round already. Follow {:?}", next.sale.id))),
            None => Ok(earlier),
        }
    }

    pub(crate) fn round_after(&self, earlier: &Listing) -> Option<Arc<Listing>> {
        self.directory.page(None, 1, |sale| sale.follows(&earlier.sale)).pop()
    }

    pub(crate) fn round_before(&self, later: &Listing) -> Option<Arc<Listing>> {
        let earlier = self.directory.by_id(later.sale.terms.settings.follows.as_ref()?)?;
        later.sale.follows(&earlier.sale).then_some(earlier)
    }

    fn round_handing_on_to(&self, later: &Listing) -> Option<Arc<Listing>> {
        self.round_before(later).filter(|earlier| earlier.sale.hands_on_to(&later.sale, self.now()))
    }

    /// Holds go on expiring after a sale's end, so this is for every sweep, and reaches back through ended rounds.
    pub(crate) async fn tend_rounds(
        self: &Arc<Self>,
        all: &[Arc<Listing>],
        survey: &Survey,
        leftovers: &mut Leftovers,
    ) {
        for last in all.iter().filter(|last| last.sale.phase(self.now()) != Phase::Ended) {
            let mut later = last.clone();
            while let Some(earlier) = self.round_handing_on_to(&later) {
                let available = survey.of(&earlier.sale).iter().flatten().map(|digest| digest.available).sum();
                let state = [earlier.sale.revision, later.sale.revision, available];
                let rest = REST_FOR_EACH_ITEM * (earlier.items.len() + later.items.len()) as u32;
                if available > 0
                    && leftovers.get(&earlier.sale.no) != Some(&state)
                    && (earlier.since.elapsed() >= rest || !earlier.sale.has_handed_on())
                    && let Ok(false) = self.carry_free_units(&earlier, &later).await
                {
                    leftovers.insert(earlier.sale.no, state);
                }
                later = earlier;
            }
            *last.awaited.0.write() = Some(self.awaited_by(last, survey).await);
        }
    }

    async fn awaited_by(self: &Arc<Self>, last: &Listing, survey: &Survey) -> HashSet<Text> {
        let (mut awaited, mut between) = (HashSet::default(), Vec::<Arc<Listing>>::new());
        while let Some(earlier) = self.round_before(between.last().map_or(last, Arc::as_ref))
            && earlier.sale.terms.settings.ends_at.is_some()
        {
            let sold: u64 = survey.of(&earlier.sale).iter().flatten().map(|digest| digest.sold).sum();
            if sold < earlier.sale.total_stock() {
                let display = self.display(&earlier).await;
                let unsold = earlier.sale.terms.items.iter().zip(&display.available).filter(|(_, of)| !of.is_sold_out);
                let can_come = |sku: &&Text| {
                    last.items.contains_key(*sku) && between.iter().all(|round| round.items.contains_key(*sku))
                };
                awaited.extend(unsold.map(|(item, _)| &item.sku).filter(can_come).cloned());
            }
            between.push(earlier);
        }
        awaited
    }

    /// So that a round which opens at once has its units by the time that it is announced. What fails, a sweep does.
    pub(crate) async fn carry_into(&self, later: Arc<Listing>) -> Arc<Listing> {
        if let Some(earlier) = self.round_handing_on_to(&later) {
            let _ = self.carry_free_units(&earlier, &later).await;
        }
        self.directory.by_no(later.sale.no).unwrap_or(later)
    }

    /// Says whether there were any.
    async fn carry_free_units(&self, earlier: &Listing, later: &Listing) -> Result<bool, Failure> {
        let (mut effort, sale) = (Effort::lasting(BUDGET), &earlier.sale);
        let shared = sale.item_numbers().filter(|item| later.items.contains_key(&sale.slots[item.index()].sku));
        let view = self.view(earlier, shared.collect(), effort.deadline).await;
        let free = view.items.iter().map(|item| view.free(*item).map(|free| Units { item: *item, count: free.count }));
        let mut units: Vec<_> = free.collect::<Option<_>>().ok_or(Failure::StockUnreachable)?;
        units.retain(|units| units.count > 0);
        if units.is_empty() {
            return Ok(false);
        }
        self.carry(earlier, later, units, &mut effort).await.map(|()| true)
    }

    /// What stands in the way of lowering a sale's stock, because its free units have been handed on. Over several
    /// rounds, it is the last that has them.
    pub(crate) async fn debt_to(&self, sale: &Arc<Listing>, lowering: &[Units], deadline: Instant) -> Option<Debt> {
        let mut debt = self.debt_of_next_round(sale, lowering, deadline).await?;
        while let Some(further) = self.debt_of_next_round(&debt.round, &debt.units, deadline).await {
            debt = further;
        }
        Some(debt)
    }

    async fn debt_of_next_round(&self, earlier: &Arc<Listing>, needed: &[Units], deadline: Instant) -> Option<Debt> {
        let round = (!needed.is_empty()).then(|| self.round_after(earlier))??;
        let items = needed.iter().map(|units| units.item).collect();
        let (view, mut units) = (self.view(earlier, items, deadline).await, Vec::new());
        for &Units { item, count } in needed {
            let count = count.saturating_sub(view.free(item)?.count);
            if count > 0 {
                let item = *round.items.get(&earlier.sale.slots[item.index()].sku)?;
                units.push((count <= round.sale.slots[item.index()].taken_over).then_some(Units { item, count })?);
            }
        }
        units.sort_unstable_by_key(|units| units.item);
        (!units.is_empty()).then(|| Debt { round, units, earlier: earlier.clone() })
    }

    pub(crate) async fn repay(&self, debt: Debt, deadline: Instant) -> Result<(), Failure> {
        self.carry(&debt.round, &debt.earlier, debt.units, &mut Effort::until(deadline)).await
    }

    async fn carry(&self, from: &Listing, to: &Listing, units: Vec<Units>, effort: &mut Effort) -> Result<(), Failure> {
        let receipts = self.recall(from, &units, effort.deadline).await?;
        self.catalog.call(Command::Carry { from: from.sale.no, to: to.sale.no, units, receipts }, effort).await?;
        self.refresh(Instant::now() + BUDGET).await?;
        for listing in [to, from].into_iter().filter_map(|listing| self.directory.by_no(listing.sale.no)) {
            self.push(&listing).await;
        }
        Ok(())
    }
}
