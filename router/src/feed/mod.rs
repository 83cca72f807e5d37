//! The feed: it tails every shard's journal into Postgres.
//!
//! The rows and the cursor commit in one transaction, which checks the cursor's old value. So any number of routers can
//! feed at once and none needs to remember anything. Real and test sales each have a schema with cursors of its own, so
//! that either can be dropped and filled again.

mod outlet;
mod postgres;
mod recorded;
mod restored;
mod rows;
mod schema;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use ledger::GroupId;
use ledger::shard::Command;
pub(crate) use outlet::Outlet;
pub use postgres::Postgres;
use proto::query::{Bookmark, Tail, TailJournal};
pub use recorded::Recorded;
use rows::Chunk;
use schema::Schema;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Client;

use crate::{Effort, Failure, Router};

const IDLE_PAUSE: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Enough for a chunk of the largest orders over a slow link. A shard that is down fails sooner.
const SHARD_PATIENCE: Duration = Duration::from_secs(20);
/// A connection that is silent for this long is given up, since a stalled server never says so.
const PASS_PATIENCE: Duration = Duration::from_secs(60);

pub fn start(router: &Arc<Router>, postgres: &Postgres, tasks: &mut JoinSet<()>) {
    router.feed.get_or_init(|| Outlet::new(postgres.clone()));
    for schema in [Schema::Real, Schema::Test] {
        tasks.spawn(Feed { router: router.clone(), postgres: postgres.clone(), schema }.run());
    }
}

struct Feed {
    router: Arc<Router>,
    postgres: Postgres,
    schema: Schema,
}

struct Pass {
    /// How long to wait before the next.
    pause: Duration,
    /// Why orders are not getting through, of one shard or of all.
    trouble: Option<String>,
}

/// The tail if it goes on from the cursor, or else what an operator needs to know.
fn continuing(shard: GroupId, cursor: u64, tail: Result<Tail, Failure>) -> Result<Tail, String> {
    match tail {
        Ok(tail) if cursor <= tail.end => Ok(tail),
        Ok(tail) => Err(format!(
            "Postgres has {shard} up to record {cursor}, but its journal ends at {}. The cluster's data is older than \
             Postgres: feed another database, or move this schema aside",
            tail.end
        )),
        Err(Failure::Damaged(_, why)) => Err(format!("the leader of {shard} can't read its journal: {why}")),
        Err(_) => Err(format!("{shard} can't be reached")),
    }
}

impl Feed {
    async fn run(self) {
        // A shop that never rehearses needs no second schema, nor the right to create one.
        while self.schema == Schema::Test && !self.has_ever_had_orders().await {
            sleep(RETRY_PAUSE).await;
        }
        let (mut client, mut last_trouble) = (None, Some(String::new()));
        loop {
            let pass = timeout(PASS_PATIENCE, self.pass(&mut client)).await.context("Postgres does not answer");
            let Pass { pause, trouble } = pass.flatten().unwrap_or_else(|error| {
                // A connection that was working is replaced at once.
                let pause = if client.take().is_some() { Duration::ZERO } else { RETRY_PAUSE };
                Pass { pause, trouble: Some(format!("{error:#}")) }
            });
            match &trouble {
                _ if trouble == last_trouble => {}
                Some(trouble) => {
                    tracing::error!("the feed to schema {} is held up, and will keep trying: {trouble}", self.schema)
                }
                None => tracing::info!("feeding schema {} in Postgres", self.schema),
            }
            self.router.feed.get().inspect(|outlet| outlet.note(self.schema, trouble.clone()));
            last_trouble = trouble;
            sleep(pause).await;
        }
    }

    async fn has_ever_had_orders(&self) -> bool {
        let tails = join_all(self.router.topology().shard_ids().map(|shard| self.tail(shard, u64::MAX))).await;
        tails.iter().flatten().any(|tail| tail.backlog.last > 0)
    }

    async fn tail(&self, shard: GroupId, after: u64) -> Result<Tail, Failure> {
        let question = TailJournal::after(self.schema == Schema::Test, after);
        self.router.shard(shard).ask(question, Instant::now() + SHARD_PATIENCE).await
    }

    /// Moves each shard's cursor on by one chunk.
    ///
    /// The cursors are read every time, so a Postgres that was rewound or emptied is filled again.
    async fn pass(&self, kept: &mut Option<Client>) -> Result<Pass> {
        let mut fresh = None;
        let client = match kept {
            Some(client) => client,
            None => fresh.insert(self.postgres.connect().await?),
        };
        let cluster = &self.router.cluster;
        let cursors = self.schema.cursors(client, &cluster.id, self.router.topology().shard_count()).await?;
        let tails = join_all(cursors.iter().map(|(shard, cursor)| self.tail(*shard, *cursor))).await;
        let (mut pause, mut trouble, mut news) = (IDLE_PAUSE, None, Vec::new());
        for ((shard, cursor), tail) in cursors.into_iter().zip(tails) {
            let Tail { orders, erased, through: Bookmark { position: through, .. }, backlog, .. } =
                match continuing(shard, cursor, tail) {
                    Ok(tail) => tail,
                    Err(why) => {
                        trouble = Some(why);
                        continue;
                    }
                };
            let chunk = Chunk {
                schema: self.schema,
                cluster,
                shard,
                step: cursor..through,
                versions: &orders,
                erased: &erased,
            };
            if through > cursor && !rows::write(client, &chunk).await? {
                // Another router is feeding, and is better left to it.
                pause = RETRY_PAUSE;
                break;
            }
            if through != backlog.fed {
                news.push((shard, Command::Fed { test: self.schema == Schema::Test, position: through }));
            }
            if through < backlog.last {
                pause = Duration::ZERO;
            }
        }
        // If this fails, the next pass tries again.
        let tell = async |(shard, fed)| self.router.shard(shard).call(fed, &mut Effort::lasting(RETRY_PAUSE)).await;
        join_all(news.into_iter().map(tell)).await;
        *kept = kept.take().or(fresh);
        Ok(Pass { pause, trouble })
    }
}
