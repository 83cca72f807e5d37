//! The feed: it tails every shard's journal into Postgres.
//!
//! The rows and the cursor commit in one transaction, which checks the cursor's old value. So any number of routers can
//! feed at once and none needs to remember anything. Real and test sales each have a schema with cursors of its own, so
//! that either can be dropped and filled again.

mod postgres;
mod rows;
mod schema;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use ledger::GroupId;
use ledger::shard::Command;
pub use postgres::Postgres;
use proto::query::{Tail, TailJournal};
use schema::Schema;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Client;

use crate::{Effort, Router};

const IDLE_PAUSE: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const SHARD_PATIENCE: Duration = Duration::from_secs(2);
/// A connection that is silent for this long is given up, since a stalled server never says so.
const PASS_PATIENCE: Duration = Duration::from_secs(60);

pub fn start(router: &Arc<Router>, postgres: &Postgres, tasks: &mut JoinSet<()>) {
    for schema in [Schema::Real, Schema::Test] {
        tasks.spawn(Feed { router: router.clone(), postgres: postgres.clone(), schema }.run());
    }
}

struct Feed {
    router: Arc<Router>,
    postgres: Postgres,
    schema: Schema,
}

impl Feed {
    async fn run(self) {
        // A shop that never rehearses needs no second schema, nor the right to create one.
        while self.schema == Schema::Test && !self.has_ever_had_orders().await {
            sleep(RETRY_PAUSE).await;
        }
        let is_up = metrics::gauge!("stockade_feed_up", "schema" => self.schema.name());
        let (mut client, mut last_error) = (None, Some(String::new()));
        loop {
            let pass = timeout(PASS_PATIENCE, self.pass(&mut client)).await.context("Postgres does not answer");
            let error = pass.as_ref().map_or_else(Some, |pass| pass.as_ref().err()).map(|error| format!("{error:#}"));
            match &error {
                _ if error == last_error => {}
                Some(error) => {
                    tracing::error!("the feed to schema {} is stopped, and will keep trying: {error}", self.schema)
                }
                None => tracing::info!("feeding schema {} in Postgres", self.schema),
            }
            is_up.set(u8::from(error.is_none()));
            last_error = error;
            match pass {
                Ok(Ok(pause)) => sleep(pause).await,
                _ => {
                    // A connection that was working is replaced at once, which also brings back a dropped schema.
                    if client.take().is_none() {
                        sleep(RETRY_PAUSE).await;
                    }
                }
            }
        }
    }

    async fn has_ever_had_orders(&self) -> bool {
        let at_end = self.router.cluster.shard_ids().map(|shard| (shard, u64::MAX)).collect();
        self.tails(&at_end).await.iter().any(|(_, _, tail)| tail.backlog.last > 0)
    }

    /// What follows each cursor, from the shards that answer.
    async fn tails(&self, cursors: &BTreeMap<GroupId, u64>) -> Vec<(GroupId, u64, Tail)> {
        let read = async |(&shard, &after): (&GroupId, &u64)| {
            let question = TailJournal { test: self.schema == Schema::Test, after };
            Some((shard, after, self.router.shard(shard).ask(question, Instant::now() + SHARD_PATIENCE).await.ok()?))
        };
        join_all(cursors.iter().map(read)).await.into_iter().flatten().collect()
    }

    /// Moves each shard's cursor on by one chunk, and says how long to wait before the next pass.
    ///
    /// The cursors are read every time, so a Postgres that was rewound or emptied is filled again.
    async fn pass(&self, kept: &mut Option<Client>) -> Result<Duration> {
        let mut fresh = None;
        let client = match kept {
            Some(client) => client,
            None => fresh.insert(self.postgres.connect().await?),
        };
        let cluster = &self.router.cluster;
        let cursors = self.schema.cursors(client, cluster).await?;
        let mut pause = IDLE_PAUSE;
        for (shard, cursor, Tail { orders, through, backlog }) in self.tails(&cursors).await {
            ensure!(
                cursor <= backlog.last,
                "Postgres has {shard} up to record {cursor}, but its journal ends at {}. The cluster's data is older \
                 than Postgres: feed another database, or move this schema aside",
                backlog.last
            );
            if through > cursor
                && !rows::write(client, self.schema, &cluster.id, shard, cursor..through, &orders).await?
            {
                // Another router is feeding, and is better left to it.
                pause = RETRY_PAUSE;
                break;
            }
            if through != backlog.fed {
                let fed = Command::Fed { test: self.schema == Schema::Test, position: through };
                // The next pass tries again.
                let _ = self.router.shard(shard).call(fed, &mut Effort::lasting(SHARD_PATIENCE)).await;
            }
            if through < backlog.last {
                pause = Duration::ZERO;
            }
        }
        *kept = kept.take().or(fresh);
        Ok(pause)
    }
}
