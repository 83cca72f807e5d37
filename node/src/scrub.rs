//! Getting a dropped sale or an erased buyer off this node's disk: out of the log, the checkpoint, the journal, and then
//! RocksDB's files.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ledger::shard::Scrubber;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::group::Group;
use crate::raft::Metrics;
use crate::upkeep::Turns;

const INTERVAL: Duration = Duration::from_secs(1);
/// A shard that writes more in one interval is in a rush, which a compaction would slow down.
const QUIET_RECORDS: u64 = 200;

pub async fn run(group: &Group, turns: &Turns) -> Result<()> {
    loop {
        let (due, last_entry, before) = (group.memory.due_scrub(), group.log.last_index(), group.memory.moment());
        // Also lets the followers get those entries, before they are purged.
        sleep(INTERVAL).await;
        let Some(mut positions) = due else { continue };
        let is_quiet = group.memory.moment().position - before.position < QUIET_RECORDS;
        let (journal, through) = (group.memory.journal(), *positions.end());
        if !leave_log_behind(group, last_entry, is_quiet).await? || !journal.begin_scrub(through) {
            continue;
        }
        let start = Instant::now();
        turns.checkpoint(group).await?;
        let mut scrubber = Scrubber::default();
        while !positions.is_empty() {
            let memory = group.memory.clone();
            let slice =
                move || memory.journal().scrub_newest(&mut positions, &mut scrubber).map(|()| (positions, scrubber));
            (positions, scrubber) =
                spawn_blocking(slice).await?.with_context(|| format!("can't scrub {}", group.id))?;
        }
        let memory = group.memory.clone();
        turns.take(move || memory.journal().finish_scrub(through)).await?;
        tracing::info!(group = group.id.0, "what was dropped or erased from {} is off the disk", group.id);
        sleep(4 * start.elapsed()).await;
    }
}

/// Takes a snapshot that has this entry, since no earlier one can be served from a scrubbed journal. Says whether the
/// log has been purged up to it, too.
async fn leave_log_behind(group: &Group, entry: Option<u64>, may_purge: bool) -> Result<bool> {
    let Some(entry) = entry else { return Ok(may_purge) };
    let (trigger, wait) = (group.raft.trigger(), group.raft.wait(Some(INTERVAL)));
    trigger.snapshot().await?;
    let has_it = |state: &Metrics| state.snapshot.is_some_and(|last| last.index >= entry);
    if wait.metrics(has_it, "a snapshot").await.is_err() || !may_purge {
        return Ok(false);
    }
    trigger.purge_log(entry).await?;
    Ok(wait.metrics(|state| state.purged.is_some_and(|last| last.index >= entry), "a purge").await.is_ok())
}
