//! The sweep: every router, every second, finishes what any router left undone. See [`ledger::sweep`].

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use ledger::sweep::Survey;
use ledger::view::View;
use ledger::{GroupId, catalog, shard};
use proto::query::ReadDigest;
use tokio::time::{Instant, sleep, timeout_at};

use crate::directory::Listing;
use crate::rounds::Leftovers;
use crate::{Effort, Router};

const INTERVAL: Duration = Duration::from_secs(1);
/// A region that was cut off may have missed many, and each takes it a round trip.
const SALES_AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_secs(3);

impl Router {
    pub(crate) async fn sweep(self: Arc<Self>) {
        let mut leftovers = Leftovers::new();
        loop {
            let read = async |shard| {
                Some((
                    shard,
                    self.shard(shard).ask(ReadDigest {}, Instant::now() + self.stretched(INTERVAL)).await.ok()?,
                ))
            };
            let survey = Survey(join_all(self.topology().shard_ids().map(read)).await.into_iter().flatten().collect());
            let survey = Arc::new(survey);
            let (earlier, listings) =
                (std::mem::replace(&mut *self.survey.lock(), survey.clone()), self.directory.all());
            let needs_it = |listing: &&Arc<Listing>| {
                !survey.behind(&listing.sale).is_empty() || survey.has_stranded(&earlier, &listing.sale)
            };
            let mending: Vec<_> =
                listings.iter().filter(needs_it).map(|listing| self.mend(listing, &survey, &earlier)).collect();
            stream::iter(mending).buffer_unordered(SALES_AT_ONCE).collect::<()>().await;
            self.tend_rounds(&listings, &survey, &mut leftovers).await;
            self.tidy(&listings, &survey).await;
            sleep(INTERVAL).await;
        }
    }

    /// Deletes the sales that have been kept for long enough, and has the shards forget the deleted ones.
    async fn tidy(&self, listings: &[Arc<Listing>], survey: &Survey) {
        let has_feed = self.feed.get().is_some() || self.expects_feed();
        let unaware: Vec<_> = survey.0.iter().filter(|(_, digest)| has_feed && !digest.expects_feed).collect();
        if !unaware.is_empty() {
            let tell = async |shard: &GroupId| {
                self.shard(*shard).call(shard::Command::ExpectFeed, &mut Effort::lasting(INTERVAL)).await
            };
            return drop(join_all(unaware.into_iter().map(|(shard, _)| tell(shard))).await);
        }
        if let Some((retention, now)) = self.topology().retention.zip(self.catalog.time())
            && let Some(spent) = listings.iter().find(|listing| survey.is_spent(&listing.sale, retention, now))
            // The retention may have been raised since this router last heard.
            && self.refresh(Instant::now() + INTERVAL).await.is_ok()
            && self.topology().retention == Some(retention)
            && self.delete(&spent.sale, false).await.is_ok()
        {
            tracing::info!(sale = %spent.sale.id, "dropped a sale whose retention is over");
        }
        for (shard, digest) in &survey.0 {
            let deleted: BTreeSet<_> = digest.sales.keys().filter(|sale| self.directory.is_deleted(**sale)).collect();
            join_all(deleted.into_iter().map(|sale| self.forget(*sale, *shard))).await;
        }
    }

    /// What fails here, the next sweep finds again.
    async fn mend(&self, listing: &Listing, survey: &Survey, earlier: &Survey) {
        let deadline = Instant::now() + PATIENCE;
        join_all(survey.behind(&listing.sale).into_iter().map(|shard| self.adopt(listing, shard, deadline))).await;
        if survey.has_stranded(earlier, &listing.sale) {
            self.deliver_stranded(listing).await;
        }
    }

    /// Delivers what the view shows in transit between shards.
    pub(crate) async fn deliver_to_shards(&self, view: &View, deadline: Instant) {
        let deliver = async |shard: GroupId| {
            let receipts = view.receipts_for(shard);
            if !receipts.is_empty() {
                let receive = shard::Command::Receive { sale: view.sale.no, receipts };
                let _ = timeout_at(deadline, self.shard(shard).call(receive, &mut Effort::until(deadline))).await;
            }
        };
        join_all(view.readings.keys().copied().map(deliver)).await;
    }

    /// Delivers all of a sale's units that are in transit from a shard.
    pub(crate) async fn deliver_stranded(&self, listing: &Listing) {
        let sale = listing.sale.no;
        let view =
            self.view(listing, listing.sale.item_numbers().collect(), Instant::now() + self.stretched(INTERVAL)).await;
        self.deliver_to_shards(&view, Instant::now() + self.stretched(INTERVAL)).await;
        let receipts = view.receipts_for(GroupId::CATALOG);
        if !receipts.is_empty()
            && !self.catalog.is_down()
            && let Ok(catalog::Reply::Stored(sale)) =
                self.catalog.call(catalog::Command::Receive { sale, receipts }, &mut Effort::lasting(INTERVAL)).await
            && let Some(listing) = self.directory.store(sale)
        {
            self.push(&listing).await;
        }
    }
}
