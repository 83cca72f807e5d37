//! Auditing a sale while it runs. See [`ledger::audit`].

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use ledger::audit::{Audit, audit};
use ledger::shard::Refusal;
use proto::query::RecountOrders;
use tokio::time::Instant;

use crate::{Failure, Router};

const BUDGET: Duration = Duration::from_secs(25);

impl Router {
    /// Gives the number of events that Postgres lacks, too.
    pub async fn audit(&self, id: &str) -> Result<(Audit, u64), Failure> {
        let deadline = Instant::now() + BUDGET;
        let sale = self.find(|directory| directory.by_id(id), deadline).await?.sale.clone();
        let mut overdrawn_before = Vec::new();
        while Instant::now() < deadline {
            let question = || RecountOrders { sale: sale.no, test: sale.terms.is_test() };
            let answers =
                try_join_all(sale.ring.iter().map(|shard| self.shard(*shard).ask(question(), deadline))).await?;
            let feed_pending = answers.iter().map(|(_, unfed)| unfed).sum();
            let recounts: BTreeMap<_, _> =
                sale.ring.iter().copied().zip(answers.into_iter().map(|(recount, _)| recount)).collect();

            // The catalog is read last, so that it has sent whatever the shards have received.
            let refreshed = self.refresh(deadline).await;
            let listing = self.directory.by_no(sale.no).ok_or(Refusal::SaleNotFound)?;
            if recounts.values().any(|recount| recount.reading.revision > listing.sale.revision) {
                refreshed?;
            }
            let audit = audit(&listing.sale, &recounts);
            if audit.overdrawn.is_empty() || audit.overdrawn.iter().any(|fault| overdrawn_before.contains(fault)) {
                return Ok((audit, feed_pending));
            }
            overdrawn_before = audit.overdrawn;
        }
        Err(Failure::Overloaded)
    }
}
