//! The feed's schemas in Postgres, which it creates and migrates by itself.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use ledger::GroupId;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Row};

/// Each is run once, in order, with its schema on the search path. Released ones never change.
const MIGRATIONS: &[&str] = &[include_str!("migration_1.sql")];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Schema {
    Real,
    Test,
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Schema {
    pub fn name(self) -> &'static str {
        match self {
            Self::Real => "stockade",
            Self::Test => "stockade_test",
        }
    }

    /// How far the schema has each shard's journal. It is set up first if need be.
    pub async fn cursors(self, client: &mut Client, cluster: &str, shards: u16) -> Result<BTreeMap<GroupId, u64>> {
        let query = format!(
            "SELECT shard, position FROM {self}.feed_cursors WHERE cluster = $1 AND shard <= $2
             AND (SELECT max(version) FROM {self}.feed_migrations) = {} AND {}",
            MIGRATIONS.len(),
            self.has_its_keys()
        );
        loop {
            let rows = match client.query(&query, &[&cluster, &i32::from(shards)]).await {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Vec::new(),
                rows => rows?,
            };
            if rows.len() == usize::from(shards) {
                let cursor = |row: &Row| (GroupId(row.get::<_, i32>(0) as u16), row.get::<_, i64>(1) as u64);
                return Ok(rows.iter().map(cursor).collect());
            }
            self.set_up(client, cluster, shards).await.with_context(|| format!("can't set up schema {self}"))?;
        }
    }

    /// An SQL condition. A dump is restored table by table, and its keys come last. Until then the cursors may be there
    /// while the rows are not, and a change to one of those would be lost.
    fn has_its_keys(self) -> String {
        let tables = ["orders", "order_items", "order_events", "feed_cursors"];
        tables.map(|table| format!("to_regclass('{self}.{table}_pkey') IS NOT NULL")).join(" AND ")
    }

    async fn set_up(self, client: &mut Client, cluster: &str, shards: u16) -> Result<()> {
        let transaction = client.transaction().await?;
        // Routers that start together take turns.
        transaction.execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&self.name()]).await?;
        // Even with IF NOT EXISTS, creating takes a right that a shop which made the schema itself need not give.
        if transaction.query_opt("SELECT FROM pg_namespace WHERE nspname = $1", &[&self.name()]).await?.is_none() {
            transaction.batch_execute(&format!("CREATE SCHEMA {self}")).await?;
        }
        transaction
            .batch_execute(&format!(
                "SET LOCAL search_path = {self};
                 CREATE TABLE IF NOT EXISTS {self}.feed_migrations (version integer PRIMARY KEY)"
            ))
            .await?;
        let done: i32 =
            transaction.query_one("SELECT coalesce(max(version), 0) FROM feed_migrations", &[]).await?.get(0);
        ensure!(done as usize <= MIGRATIONS.len(), "a newer version of Stockade has migrated it. Upgrade this router");
        for (version, migration) in (1i32..).zip(MIGRATIONS).skip(done as usize) {
            transaction.batch_execute(migration).await?;
            transaction.execute("INSERT INTO feed_migrations VALUES ($1)", &[&version]).await?;
        }
        ensure!(
            transaction.query_one(&format!("SELECT {}", self.has_its_keys()), &[]).await?.get::<_, bool>(0),
            "a table or its primary key is missing. Unless it is being restored, `DROP SCHEMA {self} CASCADE` rebuilds it"
        );
        let add_cursors =
            "INSERT INTO feed_cursors SELECT $1, generate_series(1, $2::integer), 0 ON CONFLICT DO NOTHING";
        transaction.execute(add_cursors, &[&cluster, &i32::from(shards)]).await?;
        Ok(transaction.commit().await?)
    }
}
