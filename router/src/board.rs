//! This router's use of the [`ledger::board`]: it posts how its orders went, and is told which webhooks to send.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ledger::board::{LEASE, Notice};
use proto::query::PostNotice;
use tokio::time::{Instant, sleep};

use crate::Router;
use crate::webhooks::Senders;

/// So that the next second is not missed.
const PATIENCE: Duration = Duration::from_millis(900);

impl Router {
    /// Counts calls for new orders that had the same answer.
    pub(crate) fn note_answers(&self, sale: &str, answer: &'static str, count: u64, took: Duration) {
        let mut traffic = self.traffic.lock();
        match traffic.get_mut(sale) {
            Some(traffic) => traffic.note(answer, count, took),
            None if self.directory.by_id(sale).is_some() => {
                traffic.entry(sale.into()).or_default().note(answer, count, took)
            }
            None => {}
        }
    }

    pub(crate) async fn post_notices(self: Arc<Self>) {
        let (router, mut lease_end, mut senders) = (rand::random(), Instant::now(), Senders::default());
        loop {
            let now = self.now();
            // Past the turn of the second, however the cluster's time is corrected meanwhile.
            sleep(Duration::from_millis((1020 - now % 1000).cast_unsigned())).await;
            let traffic = std::mem::take(&mut *self.traffic.lock()).into_iter();
            let traffic =
                traffic.filter_map(|(id, traffic)| Some((self.directory.by_id(&id)?.sale.no, traffic))).collect();
            let (notice, sent) =
                (Notice { router, second: now / 1000, traffic, failures: senders.failures() }, Instant::now());
            match self.catalog.ask(PostNotice { notice }, sent + PATIENCE).await {
                Ok(own) => {
                    lease_end = sent + Duration::from_millis(LEASE.cast_unsigned());
                    senders.keep_to(&self, own);
                }
                Err(_) if Instant::now() > lease_end => senders.keep_to(&self, BTreeMap::new()),
                Err(_) => {}
            }
        }
    }
}
