//! The operator's changes to sales. Each is worked out from the catalog's current record, and committed only if that
//! is still current.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ledger::catalog::{Command, Reply};
use ledger::refill::{Recall, recall};
use ledger::shard::{self, Refusal};
use ledger::terms::{Draft, Edit, Terms};
use ledger::topology::Objection;
use ledger::{GroupId, Receipt, Sale, SaleNo, Secret, Units};
use tokio::time::{Instant, sleep, timeout_at};

use crate::directory::Listing;
use crate::{Effort, Failure, Router};

pub(crate) const BUDGET: Duration = Duration::from_secs(5);
/// How long a change waits for a shard before it is reported as pending.
const PUSH_PATIENCE: Duration = Duration::from_secs(3);
const RECALL_PAUSE: Duration = Duration::from_millis(5);

/// What the caller takes the sale to be.
#[derive(Clone, Debug)]
pub enum Expected {
    Anything,
    Absent,
    Existing,
    /// At one of these versions, each of a given sale or of whichever has the id.
    Versions(Vec<(Option<SaleNo>, u64)>),
}

impl Expected {
    fn check(&self, sale: Option<&Sale>) -> Result<(), Failure> {
        let holds = match (self, sale) {
            (Self::Anything, _) | (Self::Absent, None) | (Self::Existing, Some(_)) => true,
            (Self::Versions(versions), Some(sale)) => {
                versions.iter().any(|(no, version)| *version == sale.version && no.is_none_or(|no| no == sale.no))
            }
            _ => false,
        };
        holds.then_some(()).ok_or(Failure::Changed)
    }
}

pub enum Change {
    Terms(Box<Draft>, Edit),
    Paused(bool),
}

impl Change {
    /// The terms and the pause that follow.
    fn applied_to(&self, sale: Option<&Sale>) -> Result<(Terms, bool), Failure> {
        match (self, sale) {
            (Self::Terms(_, Edit::Patch) | Self::Paused(_), None) => Err(Refusal::SaleNotFound.into()),
            (Self::Paused(paused), Some(sale)) => Ok((sale.terms.clone(), *paused)),
            (Self::Terms(draft, edit), _) => {
                let terms = Draft::clone(draft).into_terms(*edit, sale.map(|sale| &sale.terms))?;
                Ok((terms, sale.is_some_and(|sale| sale.paused)))
            }
        }
    }
}

pub struct Changed {
    pub listing: Arc<Listing>,
    pub created: bool,
    /// The shards that don't have the change yet. A sweep brings it to them.
    pub pending: Vec<GroupId>,
}

fn new_secret() -> Secret {
    Secret { shuffling: rand::random(), signing: rand::random() }
}

impl Router {
    /// Runs to its end even if the caller goes away, so that it leaves no units waiting for a sweep.
    pub async fn change_sale(
        self: &Arc<Self>,
        id: &str,
        change: Change,
        expected: Expected,
    ) -> Result<Changed, Failure> {
        let (router, id) = (self.clone(), id.to_owned());
        let changing = tokio::spawn(async move {
            let mut effort = Effort::lasting(BUDGET);
            let is_resume = matches!(change, Change::Paused(false));
            let committed = router.commit(&id, &change, &expected, &mut effort).await;
            let (listing, created) = effort.conclude(committed)?;
            let listing = if created || is_resume { router.carry_into(listing).await } else { listing };
            Ok(Changed { pending: router.push(&listing).await, listing, created })
        });
        changing.await.unwrap_or(Err(Failure::Unknown))
    }

    /// The sale as a change would leave it, but for its slots, or why the change would fail.
    pub(crate) async fn preview(&self, id: &str, change: &Change, expected: &Expected) -> Result<Sale, Failure> {
        let deadline = Instant::now() + BUDGET;
        let (current, terms, paused) = self.next_state(id, change, expected, deadline).await?;
        let Some(listing) = current else {
            let (ring, regions, slots) = (Vec::new(), self.topology().regions.clone(), Vec::new());
            let (no, id, created_at) = (SaleNo(0), id.into(), proto::now());
            return Ok(Sale {
                no,
                id,
                epoch: 0,
                ring,
                regions,
                secret: new_secret(),
                created_at,
                version: 1,
                changed_at: created_at,
                revision: 0,
                paused,
                terms,
                slots,
            });
        };
        let lowering = listing.sale.lowering(&terms);
        match self.debt_to(&listing, &lowering, deadline).await {
            Some(debt) => self.plan_recall(&debt.round, &debt.units, deadline).await?,
            None => self.plan_recall(&listing, &lowering, deadline).await?,
        };
        let version = listing.sale.version + u64::from(terms != listing.sale.terms);
        Ok(Sale { version, terms, slots: Vec::new(), ..Sale::clone(&listing.sale) })
    }

    async fn next_state(
        &self,
        id: &str,
        change: &Change,
        expected: &Expected,
        deadline: Instant,
    ) -> Result<(Option<Arc<Listing>>, Terms, bool), Failure> {
        self.refresh(deadline).await?;
        let current = self.directory.by_id(id);
        let sale = current.as_ref().map(|listing| &*listing.sale);
        expected.check(sale)?;
        let (terms, paused) = match change {
            Change::Terms(draft, edit @ (Edit::Restate | Edit::Replace))
                if sale.is_none()
                    && let Some(id) = &draft.settings.follows =>
            {
                (Draft::clone(draft).into_round(*edit, &self.round_to_follow(id)?.sale, self.now())?, false)
            }
            _ => change.applied_to(sale)?,
        };
        terms.check_regions(&self.topology().regions)?;
        Ok((current, terms, paused))
    }

    async fn commit(
        &self,
        id: &str,
        change: &Change,
        expected: &Expected,
        effort: &mut Effort,
    ) -> Result<(Arc<Listing>, bool), Failure> {
        loop {
            let (current, terms, paused) = self.next_state(id, change, expected, effort.deadline).await?;
            let command = match &current {
                None => Command::Create {
                    id: id.into(),
                    epoch: self.cluster.epoch,
                    regions: self.topology().regions.clone(),
                    secret: new_secret(),
                    terms,
                },
                Some(listing) if listing.sale.terms == terms && listing.sale.paused == paused => {
                    return Ok((listing.clone(), false));
                }
                Some(listing) => {
                    let lowering = listing.sale.lowering(&terms);
                    if let Some(debt) = self.debt_to(listing, &lowering, effort.deadline).await {
                        self.repay(debt, effort.deadline).await?;
                        continue;
                    }
                    let receipts = match self.recall(listing, &lowering, effort.deadline).await {
                        // A sweep may have just carried the units on.
                        Err(Failure::StockInUse { .. }) if self.is_outdated(listing, effort.deadline).await? => {
                            continue;
                        }
                        receipts => receipts?,
                    };
                    Command::Update { sale: listing.sale.no, version: listing.sale.version, terms, paused, receipts }
                }
            };
            match self.catalog.call(command, effort).await? {
                // If it was deleted in the same breath, what the caller asked for does not stand.
                Reply::Stored(sale) => {
                    return Ok((self.directory.store(sale).ok_or(Failure::Unknown)?, current.is_none()));
                }
                Reply::Restoring => return Err(Refusal::Restoring.into()),
                _ => {}
            }
        }
    }

    async fn is_outdated(&self, listing: &Listing, deadline: Instant) -> Result<bool, Failure> {
        self.refresh(deadline).await?;
        Ok(self.directory.by_no(listing.sale.no).is_none_or(|latest| latest.sale.revision != listing.sale.revision))
    }

    async fn plan_recall(&self, listing: &Listing, lowering: &[Units], deadline: Instant) -> Result<Recall, Failure> {
        if lowering.is_empty() {
            return Ok(Recall::Ready(Vec::new()));
        }
        let view = self.view(listing, lowering.iter().map(|units| units.item).collect(), deadline).await;
        recall(&view, lowering).map_err(|free| {
            let slot = &listing.sale.slots[free.item.index()];
            let in_use = listing.sale.stock(free.item).saturating_sub(free.count);
            Failure::StockInUse {
                sku: slot.sku.clone(),
                in_use: (slot.taken_over + slot.handed_on == 0).then_some(in_use),
            }
        })
    }

    /// Has the shards send the catalog these units, and gives the receipts.
    pub(crate) async fn recall(
        &self,
        listing: &Listing,
        lowering: &[Units],
        deadline: Instant,
    ) -> Result<Vec<Receipt>, Failure> {
        let mut has_given = false;
        let failure = loop {
            match self.plan_recall(listing, lowering, deadline).await {
                Ok(Recall::Ready(receipts)) => return Ok(receipts),
                Ok(Recall::Gather(_)) if Instant::now() >= deadline => break Failure::StockUnreachable,
                Ok(Recall::Gather(gives)) => {
                    has_given |= !gives.is_empty();
                    if self.have_given(gives, deadline).await.is_empty() {
                        sleep(RECALL_PAUSE).await;
                    }
                }
                Err(failure) => break failure,
            }
        };
        if has_given {
            self.deliver_stranded(listing).await;
        }
        Err(failure)
    }

    /// Brings this revision to the sale's shards, and gives those that did not take it in time.
    pub(crate) async fn push(&self, listing: &Listing) -> Vec<GroupId> {
        let deadline = Instant::now() + PUSH_PATIENCE;
        let push = async |shard: GroupId| {
            let pushed = !self.shard(shard).is_down() && self.adopt(listing, shard, deadline).await.is_ok();
            (!pushed).then_some(shard)
        };
        join_all(listing.sale.ring.iter().copied().map(push)).await.into_iter().flatten().collect()
    }

    pub(crate) async fn delete_sale(self: &Arc<Self>, id: &str, expected: Expected) -> Result<(), Failure> {
        let (router, id) = (self.clone(), id.to_owned());
        tokio::spawn(async move { router.close_and_delete(&id, expected).await }).await.unwrap_or(Err(Failure::Unknown))
    }

    /// A real sale is paused first, so that no order slips in between the count and the deletion.
    async fn close_and_delete(self: &Arc<Self>, id: &str, expected: Expected) -> Result<(), Failure> {
        self.refresh(Instant::now() + BUDGET).await?;
        let listing = self.directory.by_id(id).ok_or(Refusal::SaleNotFound)?;
        expected.check(Some(&listing.sale))?;
        if listing.sale.terms.is_test() {
            return self.delete(&listing.sale, false).await;
        }
        // Its file would create it again with all its stock.
        if listing.sale.has_handed_on() {
            return Err(
                Objection("the sale has handed units on to its next round, so it can't be deleted".into()).into()
            );
        }
        if let Some(next) = self.round_after(&listing) {
            return Err(Objection(format!("the sale has a next round, {:?}. Delete that first", next.sale.id)).into());
        }
        self.check_no_orders(&listing).await?;
        let as_of = |sale: &Sale| Expected::Versions(vec![(Some(sale.no), sale.version)]);
        let Changed { listing: paused, pending, .. } =
            self.change_sale(id, Change::Paused(true), as_of(&listing.sale)).await?;
        let deleted = async {
            pending.first().map_or(Ok(()), |shard| Err(Failure::Unreachable(*shard)))?;
            self.check_no_orders(&paused).await?;
            self.delete(&paused.sale, true).await
        };
        let deleted = deleted.await;
        if deleted.is_err() && !listing.sale.paused {
            // If this fails too, the sale shows as paused, and the operator can resume it.
            let _ = self.change_sale(id, Change::Paused(false), as_of(&paused.sale)).await;
        }
        // So that a round which is created next finds the units that this one has given back.
        if listing.sale.terms.settings.follows.is_some()
            && self.refresh(Instant::now() + PUSH_PATIENCE).await.is_ok()
            && let Some(earlier) = self.round_before(&listing)
        {
            self.push(&earlier).await;
        }
        deleted
    }

    async fn check_no_orders(&self, listing: &Listing) -> Result<(), Failure> {
        let view = self.view(listing, Vec::new(), Instant::now() + PUSH_PATIENCE).await;
        if view.readings.values().any(|reading| reading.versions > 0) {
            return Err(Failure::HasOrders);
        }
        let missing = listing.sale.ring.iter().find(|shard| !view.readings.contains_key(shard));
        missing.map_or(Ok(()), |shard| Err(Failure::Unreachable(*shard)))
    }

    pub(crate) async fn delete(&self, sale: &Sale, is_unused: bool) -> Result<(), Failure> {
        let (no, version) = (sale.no, sale.version);
        let command =
            if is_unused { Command::Withdraw { sale: no, version } } else { Command::Delete { sale: no, version } };
        let mut effort = Effort::lasting(PUSH_PATIENCE);
        let reply = self.catalog.call(command, &mut effort).await;
        effort.conclude(reply.and_then(|reply| (reply == Reply::Deleted).then_some(()).ok_or(Failure::Changed)))?;
        self.directory.remove(sale.no);
        join_all(sale.ring.iter().map(|shard| self.forget(sale.no, *shard))).await;
        Ok(())
    }

    /// If the shard does not answer, or still needs the sale for the feed, a sweep tries again.
    pub(crate) async fn forget(&self, sale: SaleNo, shard: GroupId) {
        let mut effort = Effort::lasting(PUSH_PATIENCE);
        let _ = timeout_at(effort.deadline, self.shard(shard).call(shard::Command::Forget(sale), &mut effort)).await;
    }
}
