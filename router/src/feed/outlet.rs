//! What the rest of a router needs of its feed: how it is doing, and the way to Postgres.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use anyhow::{Context, Result};
use ledger::sweep::Survey;
use ledger::{GroupId, OrderId};
use metrics::gauge;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tokio_postgres::error::SqlState;

use super::schema::Schema;
use super::{Postgres, rows};

/// For each shard, at one a second. Past that, the lag is still right until the feed moves again.
const MOST_SIGHTINGS: usize = 3600;
/// It reads every order, since no index has the buyer first.
const ERASE_PATIENCE: Duration = Duration::from_secs(45);

pub struct Outlet {
    postgres: Postgres,
    troubles: Mutex<BTreeMap<Schema, Option<String>>>,
    /// The records that Postgres lacks, with when each was first seen to be a shard's last.
    unfed: Mutex<BTreeMap<GroupId, VecDeque<(u64, Instant)>>>,
}

impl Outlet {
    pub fn new(postgres: Postgres) -> Self {
        let troubles = BTreeMap::from([(Schema::Real, Some("it has not reached Postgres yet".into()))]).into();
        Self { postgres, troubles, unfed: Mutex::default() }
    }

    pub(super) fn note(&self, schema: Schema, trouble: Option<String>) {
        self.troubles.lock().insert(schema, trouble);
    }

    pub fn trouble(&self) -> Option<String> {
        self.troubles.lock().values().flatten().next().cloned()
    }

    /// How long the oldest real order that Postgres lacks has waited, counted from this router's start at most.
    pub fn lag(&self) -> Duration {
        self.unfed
            .lock()
            .values()
            .filter_map(|sightings| Some(sightings.front()?.1.elapsed()))
            .max()
            .unwrap_or_default()
    }

    pub fn publish(&self, survey: &Survey) {
        for (shard, digest) in &survey.0 {
            let (mut unfed, backlog) = (self.unfed.lock(), digest.backlog);
            let sightings = unfed.entry(*shard).or_default();
            if sightings.len() < MOST_SIGHTINGS && sightings.back().is_none_or(|(last, _)| *last < backlog.last) {
                sightings.push_back((backlog.last, Instant::now()));
            }
            sightings.retain(|(last, _)| *last > backlog.fed);
            gauge!("stockade_feed_lag_records", "group" => shard.0.to_string())
                .set(backlog.last.saturating_sub(backlog.fed) as f64);
        }
        gauge!("stockade_feed_lag_seconds").set(self.lag());
        for (schema, trouble) in &*self.troubles.lock() {
            gauge!("stockade_feed_up", "schema" => schema.name()).set(u8::from(trouble.is_none()));
        }
    }

    /// Erases the buyer from every order for which `is_kept`, given its id and sale, is false.
    pub async fn erase(&self, buyer: &str, is_kept: impl Fn(OrderId, &str) -> bool) -> Result<()> {
        let erasing = async {
            let client = self.postgres.connect().await?;
            for schema in [Schema::Real, Schema::Test] {
                let found = match client
                    .query(&format!("SELECT id, sale FROM {schema}.orders WHERE buyer = $1"), &[&buyer])
                    .await
                {
                    Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => continue,
                    found => found?,
                };
                let due =
                    found.iter().filter(|row| !row.get::<_, &str>(0).parse().is_ok_and(|id| is_kept(id, row.get(1))));
                rows::erase(&client, schema, &Vec::from_iter(due.map(|row| row.get(0)))).await?;
            }
            Ok(())
        };
        timeout(ERASE_PATIENCE, erasing).await.context("Postgres does not answer")?
    }
}
