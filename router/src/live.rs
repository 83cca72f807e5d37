//! A sale as it runs, over the whole cluster: the answer to `GET /v1/sales/{sale}/live`.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use ledger::board::SECONDS_SHOWN;
use ledger::{GroupId, Text};
use proto::query::{ReadDigest, ReadTraffic};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::Instant;

use crate::api::Time;
use crate::directory::Listing;
use crate::entry::QueueLength;
use crate::{Failure, Router};

const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize, JsonSchema)]
pub struct Live {
    /// The last minute, oldest first.
    seconds: Vec<Second>,
    routers: usize,
    queue: Option<QueueLength>,
    /// Units are added up over the items.
    stock: u64,
    in_transit: Option<u64>,
    shards: Vec<ShardStock>,
}

#[derive(Serialize, JsonSchema)]
struct Second {
    at: Time,
    /// Calls for new orders, by `created`, `replayed` or their error's code.
    answers: BTreeMap<Text, u64>,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
}

/// Its counts are null while it can't be reached.
#[derive(Serialize, JsonSchema)]
struct ShardStock {
    shard: GroupId,
    region: Option<Text>,
    available: Option<u64>,
    held: Option<u64>,
    sold: Option<u64>,
}

impl Router {
    pub(crate) async fn live(&self, listing: &Listing) -> Result<Live, Failure> {
        let (sale, deadline) = (&listing.sale, Instant::now() + self.stretched(PATIENCE));
        let read = async |(region, shard): (&Text, GroupId)| {
            let digest = self.shard(shard).ask(ReadDigest {}, deadline).await.ok();
            let counts = digest.as_ref().and_then(|digest| digest.sales.get(&sale.no));
            ShardStock {
                shard,
                region: sale.has_regions().then(|| region.clone()),
                available: counts.map(|of| of.available),
                held: counts.map(|of| of.held),
                sold: counts.map(|of| of.sold),
            }
        };
        let mut reads = Vec::new();
        for region in &sale.regions {
            reads.extend(region.shards.iter().map(|shard| read((&region.name, *shard))));
        }
        let (traffic, shards, queue) = tokio::join!(
            self.catalog.ask(ReadTraffic { sale: sale.no }, deadline),
            join_all(reads),
            self.queue_length(listing)
        );
        let (mut traffic, routers) = traffic?;

        // Not every router has posted the second that has just ended.
        let end = self.now() / 1000 - 1;
        let second = |second| {
            let traffic = traffic.remove(&second).unwrap_or_default();
            let [p50_ms, p99_ms] = [50, 99].map(|percent| traffic.percentile_ms(percent));
            Second { at: Time(second * 1000), answers: traffic.answers, p50_ms, p99_ms }
        };
        let placed: Option<u64> = shards.iter().map(|shard| Some(shard.available? + shard.held? + shard.sold?)).sum();
        Ok(Live {
            seconds: (end - SECONDS_SHOWN..end).map(second).collect(),
            routers,
            queue: queue.ok().filter(|_| sale.terms.entry().queue()),
            stock: sale.total_stock(),
            in_transit: placed.map(|placed| sale.total_stock().saturating_sub(placed)),
            shards,
        })
    }
}
