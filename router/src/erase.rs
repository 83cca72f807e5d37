//! Erasing a buyer from the sales that have ended, and from Postgres.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use ledger::shard::{Command, Filter, Refusal};
use ledger::{OrderId, Phase, Text};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::Instant;

use crate::directory::Listing;
use crate::sales::BUDGET;
use crate::{Effort, Failure, Lane, Router};

/// Each may have to be read from disk.
const SALES_AT_ONCE: usize = 4;

#[derive(Default, Serialize, JsonSchema)]
pub struct Erasure {
    pub erased_in: Vec<Text>,
    /// These have not ended, and need the buyer for their limits.
    pub kept_in: Vec<Text>,
    /// Why Postgres may still have the buyer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres_pending: Option<String>,
}

impl Router {
    pub(crate) async fn erase(&self, buyer: &Text) -> Result<Erasure, Failure> {
        self.refresh(Instant::now() + BUDGET).await?;
        let (listings, mut erasure) = (self.directory.all(), Erasure::default());
        let erasing: Vec<_> = listings.iter().map(|listing| self.erase_in(listing, buyer)).collect();
        let outcomes: Vec<_> = stream::iter(erasing).buffered(SALES_AT_ONCE).try_collect().await?;
        for (listing, is_erased) in listings.iter().zip(outcomes) {
            match is_erased {
                Some(true) => erasure.erased_in.push(listing.sale.id.clone()),
                Some(false) => erasure.kept_in.push(listing.sale.id.clone()),
                None => {}
            }
        }
        self.drop_account(buyer).await?;
        // The feed brings the erasures too, after any order that is still on its way. This is for the sales that only
        // Postgres has any more.
        let is_running = |order: OrderId, sale: &str| {
            let has_it =
                |listing: Arc<Listing>| listing.sale.id == sale && listing.sale.phase(self.now()) != Phase::Ended;
            self.directory.by_no(order.sale).is_some_and(has_it)
        };
        erasure.postgres_pending = match self.feed.get() {
            Some(feed) => feed.erase(buyer, is_running).await.err().map(|error| format!("{error:#}")),
            None => self.expects_feed().then(|| "this router has no --postgres, so use one that has".into()),
        };
        Ok(erasure)
    }

    /// Gives `None` if the buyer has no orders there.
    async fn erase_in(&self, listing: &Listing, buyer: &Text) -> Result<Option<bool>, Failure> {
        let filter = Filter { buyer: Some(buyer.clone()), status: None, after: None, limit: 1 };
        let page = match self.list_orders(&listing.sale.id, filter, Lane::First).await {
            Err(Failure::Refused(refusal)) if *refusal == Refusal::SaleNotFound => return Ok(None),
            page => page?,
        };
        let Some(order) = page.orders.first().filter(|order| order.id.sale == listing.sale.no) else { return Ok(None) };
        if listing.sale.phase(self.now()) != Phase::Ended {
            return Ok(Some(false));
        }
        let mut effort = Effort::lasting(BUDGET);
        self.adopt(listing, order.id.shard, effort.deadline).await?;
        match self
            .tell(listing, order.id.shard, Command::Erase { sale: listing.sale.no, buyer: buyer.clone() }, &mut effort)
            .await
        {
            Err(Failure::Refused(refusal)) if *refusal == Refusal::NotEnded => Ok(Some(false)),
            reply => effort.conclude(reply).map(|_| Some(true)),
        }
    }
}
