//! Processes that die or hang.

use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Act;
use crate::check::Promise;
use crate::real::client::{Reply, send};
use crate::rig::{Harm, NODES, PATIENCE, ROUTERS, Server, Signal, last_words, within};

/// How long a fault waits for its moment.
const WATCH: Duration = Duration::from_secs(8);
/// While a router waits to be killed, its answers come this late, so that a `Give` is long done before its `Receive`.
const ANSWER_DELAY: Duration = Duration::from_millis(150);
/// More than a Raft log keeps.
const BALLAST_MEGABYTES: usize = 18;

impl Act<'_> {
    async fn kill(&self, servers: &[&Server]) -> Result<()> {
        Server::kill_all(servers);
        self.last().await;
        servers.iter().try_for_each(|server| server.start())
    }

    pub async fn stop_cleanly(&self, server: &Server) {
        server.signal(Signal::TERM);
        let (status, log) = server.expect_exit(PATIENCE).await;
        let evidence = || format!("{} did not stop cleanly on SIGTERM: {}", server.name, last_words(&log));
        self.require(status.is_some_and(|status| status.success()), Promise::NoCrash, evidence);
    }

    pub async fn kill_leader(&self) -> Result<()> {
        let group = self.dice.pick(0..=self.rig.shards.into()) as u16;
        let Some(leader) = within(WATCH, async || self.rig.leader(group).await).await else { return Ok(()) };
        let (servers, _claim) = self.rig.claim(&[leader]).await;
        // It may have waited for another fault, and be leading no longer.
        if self.rig.leader(group).await != Some(leader) {
            return Ok(());
        }
        self.note(format_args!("{}, which led group {group}", servers[0].name));
        self.kill(&servers).await
    }

    pub async fn kill_nodes(&self, count: usize) -> Result<()> {
        let nodes = &self.dice.shuffled(NODES)[..count];
        let (servers, _claim) = self.rig.claim(nodes).await;
        self.note(self.rig.names(nodes));
        self.kill(&servers).await
    }

    pub async fn kill_router_in_transfer(&self) -> Result<()> {
        let router = self.dice.one_of(ROUTERS);
        let (servers, _claim) = self.rig.claim(&[router]).await;
        let delay = self.rig.network.harm(NODES.map(|node| (node, router)), Harm::Delay(ANSWER_DELAY));
        let gives = async || self.rig.metric(router, "stockade_gives_total").await.unwrap_or(0.0);
        sleep(ANSWER_DELAY).await;
        let before = gives().await;
        if within(WATCH, async || (gives().await > before).then_some(())).await.is_none() {
            return Ok(());
        }
        // The Give may have to wait for the answer to an earlier batch, but its own can't come sooner than this.
        sleep(ANSWER_DELAY * 4 / 5).await;
        self.note(&servers[0].name);
        Server::kill_all(&servers);
        drop(delay);
        self.kill(&servers).await
    }

    pub async fn stop(&self) -> Result<()> {
        let victims = self.some_of(NODES.into_iter().chain(ROUTERS), 2);
        let (servers, _claim) = self.rig.claim(&victims).await;
        self.note(self.rig.names(&victims));
        servers.iter().for_each(|server| server.signal(Signal::STOP));
        self.last().await;
        servers.iter().for_each(|server| server.signal(Signal::CONT));
        Ok(())
    }

    /// Pushes large terms through every group's log, so that a node which is away can't catch up from that.
    async fn add_ballast(&self) {
        let (client, mut added) = (self.stage.client, 0);
        let path = format!("sales/ballast-{}", client.now());
        let add = async || {
            let item = |sku| json!({"sku": format!("{sku}"), "stock": 0, "name": format!("{added:>01000}")});
            let terms = json!({"test": true, "items": (0..1000).map(item).collect::<Value>()});
            let reply = send(client.request(Method::PUT, &path).json(&terms)).await;
            added += usize::from(matches!(reply, Reply::Answer(200 | 201, _)));
            (added == BALLAST_MEGABYTES).then_some(())
        };
        within(PATIENCE, add).await;
        send(client.request(Method::DELETE, &path)).await;
    }

    pub async fn kill_in_snapshot(&self) -> Result<()> {
        let (servers, _claim) = self.rig.claim(&self.dice.shuffled(NODES)).await;
        let (laggard, victim) = (servers[0], servers[self.dice.one_of([0, 0, 1])]);
        Server::kill_all(&[laggard]);
        self.add_ballast().await;
        // A log is purged in the next two rounds of its group's chores.
        sleep(Duration::from_millis(750)).await;
        laggard.start()?;
        let unfinished = || {
            let log = laggard.log();
            log.matches("is getting a snapshot")
                .count()
                .saturating_sub(log.matches("caught up from a snapshot").count())
        };
        if within(WATCH, async || (unfinished() > 0).then_some(())).await.is_some() {
            self.dice.dawdle(0..=150).await;
            let (victim_name, count) = (&victim.name, unfinished());
            if count > 0 {
                self.note(format_args!(
                    "{victim_name}, while {} was getting snapshots of {count} groups",
                    laggard.name
                ));
                return self.kill(&[victim]).await;
            }
        }
        Ok(())
    }
}
