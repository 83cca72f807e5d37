//! A Postgres that goes away, or back in time.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tokio::task::spawn_blocking;
use tokio_postgres::Client;

use super::Act;
use crate::check::Promise;
use crate::rig::{PATIENCE, Postgres, output_of, within};

/// So many orders show that the sale goes on.
const ORDERS_MEANWHILE: u64 = 10;
const WATCH: Duration = Duration::from_secs(3);

/// Locks a table until a feed waits for it in mid-transaction, and gives the connection that has the lock.
async fn hold_up_feed(postgres: &Postgres, table: &str) -> Option<Client> {
    let client = postgres.connect().await.ok()?;
    client.batch_execute(&format!("BEGIN; SET lock_timeout = '1s'; LOCK stockade.{table} IN SHARE MODE")).await.ok()?;
    let waiting = "SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'";
    within(WATCH, async || client.query(waiting, &[]).await.ok()?.pop()).await?;
    Some(client)
}

impl Act<'_> {
    fn start(&self, postgres: &mut Postgres) -> Result<()> {
        postgres.start(&self.stage.logs.join("postgres.log"))
    }

    pub async fn take_postgres_down(&self) -> Result<()> {
        let (mut postgres, created) = (self.stage.postgres.lock().await, &self.stage.client.orders_created);
        self.note("stopped");
        postgres.stop();
        self.last().await;
        let enough = created.get() + ORDERS_MEANWHILE;
        let goes_on = within(PATIENCE, async || (created.get() >= enough).then_some(())).await.is_some();
        self.require(goes_on, Promise::ReachesPostgres, || "orders stopped while Postgres was down".into());
        self.start(&mut postgres)
    }

    pub async fn restart_postgres(&self) -> Result<()> {
        let mut postgres = self.stage.postgres.lock().await;
        let table = self.dice.one_of(["orders", "order_items", "order_events"]);
        let Some(_lock) = within(WATCH, async || hold_up_feed(&postgres, table).await).await else {
            return Ok(());
        };
        self.note(format_args!("as the feed was about to write {table}"));
        postgres.stop();
        self.start(&mut postgres)
    }

    pub async fn rewind_postgres(&self) -> Result<()> {
        let mut postgres = self.stage.postgres.lock().await;
        let [data, copy] = ["data", "copy"].map(|name| postgres.folder.path().join(name));
        postgres.stop();
        let mut copying = Command::new("cp");
        copying.arg("-a").args([&data, &copy]);
        spawn_blocking(move || output_of(&mut copying)).await??;
        let copied = self.stage.client.now();
        self.start(&mut postgres)?;
        self.dice.dawdle(2000..=3500).await;
        self.note(format_args!("by {} ms", self.stage.client.now() - copied));
        postgres.stop();
        spawn_blocking(move || fs::remove_dir_all(&data).and_then(|()| fs::rename(copy, data))).await??;
        self.start(&mut postgres)
    }
}
