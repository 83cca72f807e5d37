//! What each group does by itself: forming, ending holds, trimming its log, checkpoints, and moving its leader home.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use ledger::shard::{Command, Shard};
use ledger::{Batch, Millis};
use openraft::Instant as _;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::RaftError;
use proto::codec::encode;
use proto::wire::reply::Outcome;
use tokio::sync::Mutex;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::Groups;
use crate::group::{Group, Kind};
use crate::store::Replica;

const EXPIRY_INTERVAL: Duration = Duration::from_millis(50);
const EXPIRY_PATIENCE: Duration = Duration::from_secs(1);
const CHORE_INTERVAL: Duration = Duration::from_millis(250);
/// Replaying this much takes about a third of a second.
const CHECKPOINT_BYTES: u64 = 32 << 20;
const BUSY_CHECKPOINT_BYTES: u64 = 4 * CHECKPOINT_BYTES;
const QUIET_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);
/// How many rounds of chores a returning node must keep up for before it leads again.
const STEADY_ROUNDS: u32 = 8;
/// How far it may be behind meanwhile, in entries and in time. Across regions, a round trip of both is always on the way.
const STEADY_LAG: (u64, Duration) = (64, CHORE_INTERVAL);
const WIDE_STEADY_LAG: (u64, Duration) = (1024, Duration::from_millis(900));

pub fn spawn(groups: &Groups, tasks: &mut JoinSet<Result<()>>) {
    let turns = Arc::new(Mutex::new(()));
    for group in groups.values() {
        tasks.spawn(chores(group.clone()));
        tasks.spawn(checkpoints(group.clone(), turns.clone()));
        if let Kind::Shard(shard) = &group.kind {
            tasks.spawn(expire_holds(group.clone(), shard.clone()));
        }
    }
}

/// Every replica may propose the same first membership. The others give the first a head start, so that it leads.
async fn form(group: &Group) -> Result<()> {
    sleep(if group.replicas[0] == group.peers.me { CHORE_INTERVAL } else { 4 * CHORE_INTERVAL }).await;
    if !group.raft.is_initialized().await?
        && let Err(RaftError::Fatal(error)) = group.raft.initialize(BTreeSet::from_iter(group.replicas.clone())).await
    {
        return Err(error.into());
    }
    Ok(())
}

async fn chores(group: Arc<Group>) -> Result<()> {
    form(&group).await?;
    let (raft, home) = (&group.raft, group.replicas[0]);
    let labels = [("node", group.peers.me.to_string()), ("group", group.id.0.to_string())];
    let is_leader = metrics::gauge!("stockade_raft_is_leader", &labels);
    let term = metrics::gauge!("stockade_raft_term", &labels);
    let (lag_entries, lag_time) = if group.is_wide { WIDE_STEADY_LAG } else { STEADY_LAG };
    let (mut led, mut steady_rounds) = (false, 0);
    loop {
        sleep(CHORE_INTERVAL).await;
        let state = raft.metrics().borrow_watched().clone();
        if let Err(error) = state.running_state {
            bail!("{} has stopped: {error}", group.id);
        }
        term.set(state.current_term as f64);
        let leads = state.state.is_leader();
        if leads != std::mem::replace(&mut led, leads) {
            tracing::info!("{} {}", if leads { "leading" } else { "no longer leading" }, group.id);
            is_leader.set(u8::from(leads));
        }

        // openraft purges no further than its last snapshot, so this takes two rounds.
        if let Some(surplus) = group.log.surplus() {
            raft.trigger().purge_log(surplus).await?;
            raft.trigger().snapshot().await?;
        }

        let matched = state.replication.and_then(|replication| *replication.get(&home)?);
        let heard = state.heartbeat.and_then(|heartbeats| *heartbeats.get(&home)?);
        let keeps_up = matched.is_some_and(|matched| Some(matched.index + lag_entries) >= state.last_log_index)
            && heard.is_some_and(|heard| heard.elapsed() < lag_time);
        steady_rounds = if leads && home != group.peers.me && keeps_up { steady_rounds + 1 } else { 0 };
        if steady_rounds >= STEADY_ROUNDS {
            steady_rounds = 0;
            raft.trigger().transfer_leader(home).await?;
        }
    }
}

/// While holds are ending their pages are about to change again, and orders need what time is left.
fn needs_checkpoint(group: &Group, last: Instant) -> bool {
    let is_busy = matches!(&group.kind, Kind::Shard(shard) if shard.lock().state.has_holds_due(proto::now()));
    let enough = if is_busy { BUSY_CHECKPOINT_BYTES } else { CHECKPOINT_BYTES };
    group.memory.bytes_since_checkpoint() >= enough || last.elapsed() >= QUIET_CHECKPOINT_INTERVAL
}

/// A sale's shards come due together. They take turns, so that checkpoints never have more than one core.
async fn checkpoints(group: Arc<Group>, turns: Arc<Mutex<()>>) -> Result<()> {
    loop {
        let last = Instant::now();
        while !needs_checkpoint(&group, last) {
            sleep(CHORE_INTERVAL).await;
        }
        let (turn, memory, start) = (turns.lock().await, group.memory.clone(), Instant::now());
        spawn_blocking(move || memory.checkpoint()).await?.with_context(|| format!("can't checkpoint {}", group.id))?;
        drop(turn);
        // Changes that are spread over many pages make checkpoints large. This keeps them to a tenth of the time.
        sleep(9 * start.elapsed()).await;
    }
}

async fn expire_holds(group: Arc<Group>, shard: Arc<Replica<Shard>>) -> Result<()> {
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
