//! A whole region that is cut off, or lost.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::Act;
use crate::rig::{REGIONS, Server};

/// From less than an election across regions takes, to more than every timeout.
const LASTING_MILLIS: RangeInclusive<u64> = 500..=7000;

impl Act<'_> {
    pub async fn cut_region(&self) -> Result<()> {
        let region = self.dice.one_of(0..REGIONS.len());
        self.note(REGIONS[region]);
        let _cut = self.rig.cut_off(region);
        if self.dice.one_in(3) {
            let (router, _claim) = self.rig.claim(&[self.rig.routers.start + region]).await;
            self.note("its router restarts");
            Server::kill_all(&router);
            router[0].start()?;
        }
        self.dice.dawdle(LASTING_MILLIS).await;
        Ok(())
    }

    /// Its processes lose power, and no connection is reset, as when the machines are gone.
    pub async fn lose_region(&self) -> Result<()> {
        let region = self.dice.one_of(0..REGIONS.len());
        let (inside, _) = self.rig.split_at(region);
        let (servers, _claim) = self.rig.claim(&inside).await;
        self.note(REGIONS[region]);
        let silence = self.rig.cut_off(region);
        Server::kill_all(&servers);
        // The last is its router.
        self.drop_unsynced(&servers[..servers.len() - 1])?;
        self.dice.dawdle(LASTING_MILLIS).await;
        drop(silence);
        servers.into_iter().try_for_each(Server::start)
    }
}
