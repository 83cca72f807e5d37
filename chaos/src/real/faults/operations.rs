//! What an operator does to a cluster in mid-sale.

use std::fs;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result};
use proto::keys::ADMIN_KEY;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::Act;
use crate::check::Promise;
use crate::history::Time;
use crate::real::client::{Reply, send};
use crate::rig::{Harm, NODES, PATIENCE, ROUTERS, Server, within};

/// With no failure for this long, the last fault's effects are over.
const CALM: Time = 2000;
/// It spreads a backup's reads of the shards over enough time for the other router to move stock between them.
const BACKUP_DELAY: Duration = Duration::from_millis(250);

impl Act<'_> {
    async fn cluster(&self, change: Option<&Value>) -> Option<Value> {
        let client = self.stage.client;
        let request = match change {
            Some(change) => client.request(Method::POST, "cluster").json(change),
            None => client.request(Method::GET, "cluster"),
        };
        if let Reply::Answer(200, status) = send(request).await { Some(status) } else { None }
    }

    async fn is_whole(&self) -> Option<()> {
        let status = self.cluster(None).await?;
        let is_whole = |group: &Value| group["settled"] == true && group["in_step"] == group["nodes"];
        status["groups"].as_array()?.iter().all(is_whole).then_some(())
    }

    async fn run(&self, router: usize, arguments: &[&str]) -> Result<Output> {
        let mut command = Command::new(&self.rig.stockade);
        command.args(arguments).env_clear().env(ADMIN_KEY, &self.rig.admin_key);
        command.env("STOCKADE_URL", self.rig.url(router));
        Ok(spawn_blocking(move || command.output()).await??)
    }

    pub async fn replace_nodes(&self) -> Result<()> {
        for node in self.dice.shuffled(NODES) {
            let _only = self.stage.bad_replica.lock().await;
            let (servers, _claim) = self.rig.claim(&[node]).await;
            let (server, change) = (servers[0], json!({"replace": {"name": servers[0].name}}));
            self.note(&server.name);
            Server::kill_all(&servers);
            fs::remove_dir_all(server.data())?;
            // It is refused for as long as another fault has a second node down.
            within(PATIENCE, async || self.cluster(Some(&change)).await).await.context("a node can't be replaced")?;
            let has_caught_up = async || {
                // A peer that was away has yet to hear of it, and turns it away.
                if server.exit_status().is_some() && server.log().contains("was seen before") {
                    server.expect_exit(Duration::ZERO).await;
                }
                server.start().ok()?;
                self.is_whole().await
            };
            within(PATIENCE, has_caught_up)
                .await
                .with_context(|| format!("the new {} does not catch up", server.name))?;
        }
        Ok(())
    }

    pub async fn add_shard(&self) -> Result<()> {
        let Some(shards) = self.cluster(None).await.and_then(|status| status["shards_per_region"].as_u64()) else {
            return Ok(());
        };
        if self.cluster(Some(&json!({"shards": shards + 1}))).await.is_some() {
            self.note(format_args!("shard {}", shards + 1));
        }
        Ok(())
    }

    pub async fn restart_in_turn(&self) -> Result<()> {
        let (client, asked) = (self.stage.client, self.stage.client.now());
        let is_calm = async || {
            self.is_whole().await?;
            (client.now() > client.last_failure.borrow().as_ref().map_or(asked, |(start, _)| asked.max(*start)) + CALM)
                .then_some(())
        };
        within(PATIENCE, is_calm).await.context("requests go on failing with no fault")?;
        let began = client.now();
        for at in self.dice.shuffled(NODES.into_iter().chain(ROUTERS)) {
            let server = &self.rig.servers[at];
            self.note(&server.name);
            client.spared.set(Some(at));
            sleep(Duration::from_millis(100)).await;
            self.stop_cleanly(server).await;
            server.start()?;
            self.rig.until_whole().await.with_context(|| format!("{} does not get ready", server.name))?;
        }
        client.spared.set(None);
        let failure = client.last_failure.borrow().clone().filter(|(start, _)| *start >= began);
        self.require(failure.is_none(), Promise::RestartFailsNothing, || format!("{failure:?}"));
        Ok(())
    }

    pub async fn back_up(&self) -> Result<()> {
        let folder = TempDir::new()?;
        let file = folder.path().join("backup").display().to_string();
        let (router, leader) = (self.dice.one_of(ROUTERS), self.rig.leader(1).await);
        let delay = self.rig.network.harm(leader.map(|leader| (router, leader)), Harm::Delay(BACKUP_DELAY));
        let taken = self.run(router, &["backup", &file]).await?;
        drop(delay);
        if taken.status.success() {
            self.note(format_args!("{} bytes", fs::metadata(&file)?.len()));
            let checked = self.run(router, &["restore", "--dry-run", &file]).await?;
            self.require(checked.status.success(), Promise::BackupBalances, || {
                String::from_utf8_lossy(&checked.stderr).into()
            });
        }
        Ok(())
    }
}
