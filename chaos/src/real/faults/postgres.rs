//! A Postgres that goes away, or back in time.

use std::fs;
use std::process::Command;

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::Act;
use crate::check::Promise;
use crate::rig::{PATIENCE, Postgres, output_of, within};

/// So many orders show that the sale goes on.
const ORDERS_MEANWHILE: u64 = 10;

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
        self.note("as after a crash");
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
