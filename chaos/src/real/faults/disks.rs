//! Disks that lose power, slow down, fill up or fail.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;

use super::Act;
use crate::check::Promise;
use crate::rig::{Knob, NODES, Server, last_words};

/// A node that is cut off may write nothing, and so not notice.
const NOTICING: Duration = Duration::from_secs(3);

fn turn_all(servers: &[&Server], knob: Knob, to: u64) -> Result<()> {
    servers.iter().try_for_each(|server| server.turn(knob, to as i64))
}

impl Act<'_> {
    pub fn drop_unsynced(&self, servers: &[&Server]) -> Result<()> {
        let lost = servers.iter().map(|server| server.drop_unsynced(&self.dice)).sum::<Result<u64>>()?;
        self.note(format_args!("{lost} bytes were not synced"));
        Ok(())
    }

    pub async fn lose_power(&self) -> Result<()> {
        let nodes = &self.dice.shuffled(NODES)[..self.dice.one_of([1, 2, 3, 3])];
        let (servers, _claim) = self.rig.claim(nodes).await;
        // The slower the disk, the more is on its way there.
        turn_all(&servers, Knob::SyncDelayMillis, self.dice.one_of([0, 20, 100]))?;
        self.dice.dawdle(100..=400).await;
        self.note(self.rig.names(nodes));
        Server::kill_all(&servers);
        turn_all(&servers, Knob::SyncDelayMillis, 0)?;
        self.drop_unsynced(&servers)?;
        self.last().await;
        servers.into_iter().try_for_each(Server::start)
    }

    pub async fn slow_disks(&self) -> Result<()> {
        let (nodes, millis) = (self.some_of(NODES, 3), self.dice.one_of([30, 150, 600]));
        let (servers, _claim) = self.rig.claim(&nodes).await;
        self.note(format_args!("{millis} ms on {}", self.rig.names(&nodes)));
        turn_all(&servers, Knob::SyncDelayMillis, millis)?;
        self.last().await;
        turn_all(&servers, Knob::SyncDelayMillis, 0)
    }

    async fn expect_disk_error(&self, server: &Server) {
        let (status, log) = server.expect_exit(NOTICING).await;
        let is_explained =
            status.is_none_or(|status| status.code() == Some(1) && log.contains("make room on the disk"));
        let evidence = || format!("{} did not stop cleanly when its disk failed: {}", server.name, last_words(&log));
        self.require(is_explained, Promise::NoCrash, evidence);
    }

    pub async fn fail_disks(&self, how: Knob) -> Result<()> {
        let nodes = &self.dice.shuffled(NODES)[..self.dice.one_of([1, 1, 1, 2, 3])];
        let (servers, _claim) = self.rig.claim(nodes).await;
        self.note(self.rig.names(nodes));
        turn_all(&servers, how, 1)?;
        // As a supervisor would, it is started again before the disk is mended.
        for _ in 0..self.dice.pick(1..=2) {
            join_all(servers.iter().map(|server| self.expect_disk_error(server))).await;
            if let Knob::SyncFails = how {
                self.drop_unsynced(&servers)?;
            }
            servers.iter().try_for_each(|server| server.start())?;
        }
        join_all(servers.iter().map(|server| self.expect_disk_error(server))).await;
        turn_all(&servers, how, 0)?;
        servers.into_iter().try_for_each(Server::start)
    }
}
