//! The operator's tools for when a sale goes wrong. Each is safe to repeat.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ledger::input::Invalid;
use ledger::shard::{Command, Extension, Filter, Refusal, Reply, Step};
use ledger::{GroupId, Millis, Status, Text, catalog};
use tokio::time::{Instant, timeout_at};

use crate::directory::Listing;
use crate::sales::BUDGET;
use crate::{Effort, Failure, Lane, Router};

/// Enough for several million holds.
const EXTENDING_BUDGET: Duration = Duration::from_secs(45);
const CANCELLED_AT_ONCE: usize = 1000;

/// Once a part may have been done, no failure can say that nothing was changed.
fn partly_done(has_begun: bool, failure: Failure) -> Failure {
    if has_begun { Failure::Unknown } else { failure }
}

impl Router {
    /// It holds on this router when it returns, and on the others once they have next read the catalog.
    pub async fn block(&self, buyer: Text, is_blocked: bool) -> Result<(), Failure> {
        let mut effort = Effort::lasting(BUDGET);
        let reply = self.catalog.call(catalog::Command::Block { buyer: buyer.clone(), is_blocked }, &mut effort).await;
        effort.conclude(reply)?;
        self.refresh(Instant::now() + BUDGET).await.map_err(|_| Failure::Unknown)?;
        let set_aside = async |listing: Arc<Listing>| {
            let command = Command::SetAside { sale: listing.sale.no, lot: listing.sale.secret.lot(&buyer), is_blocked };
            let mut effort = Effort::lasting(BUDGET);
            match self.find_home(&listing, &buyer, effort).await? {
                Some(home) => self.tell(&listing, home, command, &mut effort).await.map(drop),
                None => Ok(()),
            }
        };
        let queued = self.directory.page(None, usize::MAX, |sale| sale.is_queueing(self.now()));
        join_all(queued.into_iter().map(set_aside))
            .await
            .iter()
            .all(Result::is_ok)
            .then_some(())
            .ok_or(Failure::Unknown)
    }

    pub async fn blocked(&self, after: Option<&str>, limit: usize) -> Result<Vec<Text>, Failure> {
        self.refresh(Instant::now() + BUDGET).await?;
        Ok(self.directory.blocked(after, limit))
    }

    /// Gives how many there were. One that is paid meanwhile stays paid.
    pub async fn cancel_holds(self: &Arc<Self>, sale: &str, buyer: Text) -> Result<u64, Failure> {
        let mut filter =
            Filter { buyer: Some(buyer), status: Some(Status::Held), after: None, limit: CANCELLED_AT_ONCE };
        let mut cancelled = 0;
        loop {
            let page = self
                .list_orders(sale, filter.clone(), Lane::First)
                .await
                .map_err(|failure| partly_done(cancelled > 0, failure))?;
            for outcome in
                join_all(page.orders.iter().map(|order| self.step(order.id, Step::Cancel, Instant::now()))).await
            {
                match outcome {
                    Ok(_) => cancelled += 1,
                    Err(Failure::Refused(refusal)) if matches!(*refusal, Refusal::Step(..)) => {}
                    Err(failure) => return Err(partly_done(cancelled > 0 || page.orders.len() > 1, failure)),
                }
            }
            if !page.has_more {
                return Ok(cancelled);
            }
            filter.after = page.orders.last().map(|last| (last.created_at, last.id));
        }
    }

    /// Moves the end of every hold to this time, or as near to it as `max_hold_seconds` allows. Also gives the
    /// shards that did not finish.
    pub async fn extend_holds(&self, sale: &str, expires_at: Millis) -> Result<(Extension, Vec<GroupId>), Failure> {
        if expires_at <= self.now() {
            return Err(Invalid::new("expires_at", "is in the past, so it would extend nothing").into());
        }
        let deadline = Instant::now() + EXTENDING_BUDGET;
        let listing = self.find(|directory| directory.by_id(sale), Instant::now() + BUDGET).await?;
        // A shard that fails must not stop the others: their holds are running out.
        let extend = |shard: &GroupId| timeout_at(deadline, self.extend_holds_on(&listing, *shard, expires_at));
        let (mut sum, mut unfinished) = (Extension::default(), Vec::new());
        for (shard, tally) in listing.sale.ring.iter().zip(join_all(listing.sale.ring.iter().map(extend)).await) {
            match tally {
                Ok(Ok(tally)) => sum = sum + tally,
                _ => unfinished.push(*shard),
            }
        }
        Ok((sum, unfinished))
    }

    async fn extend_holds_on(
        &self,
        listing: &Listing,
        shard: GroupId,
        expires_at: Millis,
    ) -> Result<Extension, Failure> {
        let (mut sum, mut next) = (Extension::default(), Some(Default::default()));
        while let Some(after) = next {
            let command = Command::ExtendHolds { sale: listing.sale.no, expires_at, after };
            match self.tell(listing, shard, command, &mut Effort::lasting(BUDGET)).await? {
                Reply::Extended { tally, last } => (sum, next) = (sum + tally, last),
                other => unreachable!("extending holds was answered {other:?}"),
            }
        }
        Ok(sum)
    }
}
