//! A shard's part in a backup and in a restore.
//!
//! A backup is every group's journal up to some position. Those are not read at one instant, so a unit that moved in
//! between could be in it twice, and an order without its buyer's pin. A shard makes neither while it is suspended.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::branch::refuse;
use super::{Event, Refusal, Reply, Shard};
use crate::{Decision, Millis};

/// If the router dies, orders that need units brought still get them within their time.
const SUSPENSION: Millis = 2500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspension {
    backup: u64,
    until: Millis,
}

/// How many of a backup's records for a shard are in, and how many there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub backup: u64,
    pub done: u64,
    pub total: u64,
}

fn restored(mut event: Event) -> Event {
    if let Event::Placed { order, .. } | Event::Changed(order) = &mut event {
        Arc::make_mut(order).standing.restored = true;
    }
    event
}

impl Shard {
    fn suspended_for(&self, now: Millis) -> Option<u64> {
        self.common.suspension.filter(|suspension| now < suspension.until).map(|suspension| suspension.backup)
    }

    pub(super) fn is_suspended(&self, now: Millis) -> bool {
        self.suspended_for(now).is_some()
    }

    pub(super) fn suspend(backup: u64, now: Millis) -> Decision<Self> {
        Decision::with(Reply::Done, Event::Suspended(Some(Suspension { backup, until: now + SUSPENSION })))
    }

    pub(super) fn resume(&self, backup: u64, now: Millis) -> Decision<Self> {
        match self.suspended_for(now) == Some(backup) {
            true => Decision::with(Reply::Resumed(true), Event::Suspended(None)),
            false => Decision::only(Reply::Resumed(false)),
        }
    }

    /// Meanwhile nothing else may change an order, not even time, since the next records build on what is there.
    pub(super) fn is_restoring(&self) -> bool {
        self.common.restore.is_some_and(|progress| progress.done < progress.total)
    }

    pub(super) fn import(&self, after: u64, progress: Progress, events: &[Event]) -> Decision<Self> {
        let done = match self.common.restore {
            None if self.branches.is_empty() && self.common.forgotten.is_empty() => 0,
            Some(known) if known.backup == progress.backup => known.done,
            _ => return refuse(Refusal::Restoring),
        };
        if done != after || progress.done <= done {
            return Decision::only(Reply::Imported(done));
        }
        // The others were about the old cluster's cursors and backups.
        let kept = events
            .iter()
            .filter(|event| event.sale().is_some() || **event == Event::FeedExpected)
            .cloned()
            .map(restored);
        Decision { reply: Reply::Imported(progress.done), events: kept.chain([Event::Imported(progress)]).collect() }
    }
}
