//! Many purchases in one call. Each shard's share travels as one, and whatever that does not settle goes on alone.

use std::collections::BTreeMap;
use std::ops::ControlFlow::Break;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::{join, join_all};
use futures_util::stream::FuturesUnordered;
use ledger::{GroupId, LINES_PER_ENTRY, Verdict};
use tokio::time::Instant;

use crate::directory::Listing;
use crate::orders::{effort_from, in_time};
use crate::{Effort, Failure, Lane, OrderRequest, Placed, Router};

/// Purchases with their places in the call, as many as one entry holds.
#[derive(Default)]
struct Share<'a> {
    purchases: Vec<(usize, &'a OrderRequest, Verdict)>,
    lines: usize,
}

impl Router {
    /// Shows `settled` each purchase's outcome, with the number that it came with. They stand or fall one by one.
    pub async fn place_all(
        self: &Arc<Self>,
        sale: &str,
        requests: impl IntoIterator<Item = (usize, &OrderRequest)>,
        start: Instant,
        settled: impl Fn(usize, Result<Placed, Failure>),
    ) -> Result<(), Failure> {
        let listing = self.find(|directory| directory.by_id(sale), effort_from(start).deadline).await?;
        let (mut filling, mut full) = (BTreeMap::<GroupId, Share>::new(), Vec::new());
        let unpinned = FuturesUnordered::new();
        for (at, request) in requests {
            let (purchase, verdict) = (&request.purchase, self.verdict(&listing, request));
            if let Err(failure) = self.screen(&listing, request, &verdict) {
                settled(at, Err(failure));
                continue;
            }
            let Some(home) = listing.known_home(purchase.buyer(), &verdict) else {
                unpinned.push(self.place_alone(
                    &listing,
                    (at, request),
                    effort_from(start).in_lane(Lane::NewOrders),
                    start,
                    &settled,
                ));
                continue;
            };
            let lines = purchase.asks().len();
            let share = filling.entry(home).or_default();
            if share.lines + lines > LINES_PER_ENTRY {
                full.push((home, std::mem::take(share)));
            }
            share.lines += lines;
            share.purchases.push((at, request, verdict));
        }
        let shares = full.into_iter().chain(filling);
        let shares = join_all(shares.map(|(home, share)| self.place_share(&listing, home, share, start, &settled)));
        join(shares, unpinned.collect::<()>()).await;
        Ok(())
    }

    async fn place_alone(
        self: &Arc<Self>,
        listing: &Listing,
        (at, request): (usize, &OrderRequest),
        effort: Effort,
        start: Instant,
        settled: &impl Fn(usize, Result<Placed, Failure>),
    ) {
        settled(at, self.place_with(effort, &listing.sale.id, request, start, true).await);
    }

    async fn place_share(
        self: &Arc<Self>,
        listing: &Listing,
        home: GroupId,
        Share { purchases, .. }: Share<'_>,
        start: Instant,
        settled: &impl Fn(usize, Result<Placed, Failure>),
    ) {
        let mut effort = effort_from(start).in_lane(Lane::NewOrders);
        let commands =
            purchases.iter().map(|(_, request, verdict)| listing.place(&request.purchase, *verdict)).collect();
        let mut replies = match in_time(start, self.shard(home).call_together(commands, &mut effort)).await {
            Ok(replies) => replies.into_iter(),
            Err(failure) => {
                return purchases.iter().for_each(|(at, ..)| settled(*at, effort.conclude(Err(failure.clone()))));
            }
        };
        let alone = FuturesUnordered::new();
        for (at, request, _) in purchases {
            match replies.next().map(|reply| self.settle(listing, home, reply)) {
                Some(Break(outcome)) => settled(at, effort.conclude(outcome)),
                _ => alone.push(self.place_alone(listing, (at, request), effort, start, settled)),
            }
        }
        alone.collect().await
    }
}
