//! Rounds: a sale that `follows` another takes over its unsold units once that has ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use ledger::catalog::Command;
use ledger::input::Invalid;
use ledger::sweep::Survey;
use ledger::{Phase, SaleNo, Units};
use tokio::time::Instant;

use crate::directory::Listing;
use crate::sales::BUDGET;
use crate::{Effort, Failure, Router};

/// For each sale whose free units are all of items that its next round lacks: both revisions, and their number.
pub type Leftovers = BTreeMap<SaleNo, [u64; 3]>;

impl Router {
    /// The sale that a new one may follow.
    pub(crate) fn round_to_follow(&self, id: &str) -> Result<Arc<Listing>, Invalid> {
        let refusal = |why: &str| Invalid::new("follows", format_args!("names {id:?}, which {why}"));
        let earlier = self.directory.by_id(id).ok_or_else(|| refusal("is no sale"))?;
        match self.directory.page(None, 1, |sale| sale.follows(&earlier.sale)).first() {
            Some(next) => Err(refusal(&format!("has a next round already. Follow {:?}", next.sale.id))),
            None => Ok(earlier),
        }
    }

    fn round_before(&self, later: &Listing) -> Option<Arc<Listing>> {
        let earlier = self.directory.by_id(later.sale.terms.settings.follows.as_ref()?)?;
        (later.sale.follows(&earlier.sale) && earlier.sale.phase(self.now()) == Phase::Ended).then_some(earlier)
    }

    /// Holds go on expiring after a sale's end, so this is for every sweep, and reaches back through ended rounds.
    pub(crate) async fn carry_all(&self, listings: &[Arc<Listing>], survey: &Survey, leftovers: &mut Leftovers) {
        for mut later in listings.iter().filter(|last| last.sale.phase(self.now()) != Phase::Ended).cloned() {
            while let Some(earlier) = self.round_before(&later) {
                let available = survey.of(&earlier.sale).iter().flatten().map(|digest| digest.available).sum();
                let state = [earlier.sale.revision, later.sale.revision, available];
                if available > 0
                    && leftovers.get(&earlier.sale.no) != Some(&state)
                    && let Ok(false) = self.carry(&earlier, &later).await
                {
                    leftovers.insert(earlier.sale.no, state);
                }
                later = earlier;
            }
        }
    }

    /// So that a round which opens at once has its units by the time that it is announced. What fails, a sweep does.
    pub(crate) async fn carry_into(&self, later: Arc<Listing>) -> Arc<Listing> {
        if let Some(earlier) = self.round_before(&later) {
            let _ = self.carry(&earlier, &later).await;
        }
        self.directory.by_no(later.sale.no).unwrap_or(later)
    }

    /// Says whether there was anything to carry.
    async fn carry(&self, earlier: &Listing, later: &Listing) -> Result<bool, Failure> {
        let (mut effort, sale) = (Effort::lasting(BUDGET), &earlier.sale);
        let shared = sale.item_numbers().filter(|item| later.items.contains_key(&sale.slots[item.index()].sku));
        let view = self.view(earlier, shared.collect(), effort.deadline).await;
        let free = view.items.iter().map(|item| view.free(*item).map(|free| Units { item: *item, count: free.count }));
        let mut units: Vec<_> = free.collect::<Option<_>>().ok_or(Failure::StockUnreachable)?;
        units.retain(|units| units.count > 0);
        if units.is_empty() {
            return Ok(false);
        }
        let receipts = self.recall(earlier, &units, effort.deadline).await?;
        self.catalog.call(Command::Carry { from: sale.no, to: later.sale.no, units, receipts }, &mut effort).await?;
        self.refresh(Instant::now() + BUDGET).await?;
        for listing in [later.sale.no, sale.no].into_iter().filter_map(|no| self.directory.by_no(no)) {
            self.push(&listing).await;
        }
        Ok(true)
    }
}
