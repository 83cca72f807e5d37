//! What each group does by itself: forming, ending holds, trimming its log, and checkpoints.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use ledger::shard::Command;
use ledger::{Batch, Millis};
use metrics::{counter, gauge};
use openraft::errors::RaftError;
use proto::codec::encode;
use proto::wire::reply::Outcome;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::group::{Group, Kind};
use crate::{lead, scrub};

const EXPIRY_INTERVAL: Duration = Duration::from_millis(50);
const EXPIRY_PATIENCE: Duration = Duration::from_secs(1);
const CHORE_INTERVAL: Duration = Duration::from_millis(250);
/// Replaying this much takes about a third of a second.
const CHECKPOINT_BYTES: u64 = 32 << 20;
const BUSY_CHECKPOINT_BYTES: u64 = 4 * CHECKPOINT_BYTES;
const QUIET_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);

/// A sale's shards come due together. They take turns at heavy work, so that it never has more than one core.
#[derive(Clone, Default)]
pub struct Turns(Arc<Mutex<()>>);

impl Turns {
    /// The work may block. Gives how long it took.
    pub async fn take(&self, work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<Duration> {
        let (turn, start) = (self.0.clone().lock_owned().await, Instant::now());
        spawn_blocking(move || work().inspect(|()| drop(turn))).await?.map(|()| start.elapsed())
    }

    pub async fn checkpoint(&self, group: &Group) -> Result<Duration> {
        let memory = group.memory.clone();
        self.take(move || memory.checkpoint()).await.with_context(|| format!("can't checkpoint {}", group.id))
    }
}

/// Ends only if the group fails.
pub async fn run(group: &Group, turns: &Turns) -> Result<()> {
    let (chores, checkpoints) = (chores(group), checkpoints(group, turns));
    tokio::try_join!(chores, checkpoints, expire_holds(group), lead::steer(group), scrub::run(group, turns)).map(drop)
}

/// Every founder may propose the same first membership. The others give the first a head start, so that it leads.
async fn form(group: &Group) -> Result<()> {
    let founders = group.peers.topology().placement(group.id).founders.clone();
    if !founders.contains(&group.seat) {
        return Ok(());
    }
    sleep(if founders[0] == group.seat { CHORE_INTERVAL } else { 4 * CHORE_INTERVAL }).await;
    let founders = BTreeSet::from_iter(founders.into_iter().map(u64::from));
    if !group.raft.is_initialized().await?
        && let Err(RaftError::Fatal(error)) = group.raft.initialize(founders).await
    {
        return Err(error.into());
    }
    Ok(())
}

async fn chores(group: &Group) -> Result<()> {
    form(group).await?;
    let labels = [("node", group.peers.name.clone()), ("group", group.id.0.to_string())];
    let (elections, mut led) = (counter!("stockade_raft_elections_total", &labels), false);
    loop {
        sleep(CHORE_INTERVAL).await;
        let state = group.metrics();
        if let Err(error) = state.running_state {
            bail!("{} has stopped: {error}", group.id);
        }
        let leads = state.state.is_leader();
        if leads != std::mem::replace(&mut led, leads) {
            tracing::info!(group = group.id.0, "{} {}", if leads { "leading" } else { "no longer leading" }, group.id);
            elections.increment(leads.into());
        }
        gauge!("stockade_raft_is_leader", &labels).set(u8::from(leads));
        gauge!("stockade_raft_term", &labels).set(state.current_term as f64);
        gauge!("stockade_raft_lag_entries", &labels).set(crate::lead::lag_entries(&state) as f64);

        group.note_voters();
        if let Kind::Catalog(catalog) = &group.kind {
            let committed = catalog.lock().state.topology().cloned();
            committed.into_iter().for_each(|topology| group.peers.adopt(topology));
        }
        // openraft purges no further than its last snapshot, so this takes two rounds.
        if let Some(surplus) = group.log.surplus() {
            group.raft.trigger().purge_log(surplus).await?;
            group.raft.trigger().snapshot().await?;
        }
    }
}

/// While holds are ending their pages are about to change again, and orders need what time is left.
fn needs_checkpoint(group: &Group, last: Instant) -> bool {
    let is_busy = matches!(&group.kind, Kind::Shard(shard) if shard.lock().state.has_holds_due(proto::now()));
    let enough = if is_busy { BUSY_CHECKPOINT_BYTES } else { CHECKPOINT_BYTES };
    group.memory.bytes_since_checkpoint() >= enough || last.elapsed() >= QUIET_CHECKPOINT_INTERVAL
}

async fn checkpoints(group: &Group, turns: &Turns) -> Result<()> {
    loop {
        let last = Instant::now();
        while !needs_checkpoint(group, last) {
            sleep(CHORE_INTERVAL).await;
        }
        let took = turns.checkpoint(group).await?;
        // Changes that are spread over many pages make checkpoints large. This keeps them to a tenth of the time.
        sleep(9 * took).await;
    }
}

async fn expire_holds(group: &Group) -> Result<()> {
    let Kind::Shard(shard) = &group.kind else { return Ok(()) };
    let batch = Batch { deadline: Millis::MAX, commands: vec![Command::Expire] };
    let batch = Bytes::from(encode(&batch));
    loop {
        sleep(EXPIRY_INTERVAL).await;
        while group.stamp().is_some_and(|now| shard.lock().state.has_holds_due(now)) {
            let outcome = timeout(EXPIRY_PATIENCE, group.propose(batch.clone())).await;
            if !matches!(outcome, Ok(Outcome::Answer(_))) {
                break;
            }
        }
    }
}
