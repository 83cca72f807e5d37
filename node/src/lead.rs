//! What a group's leader does about who is in the group and who leads it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ledger::topology::{Seat, Topology};
use openraft::impls::EmptyNode;
use openraft::{ChangeMembers, Instant as _};
use proto::report::Lead;
use tokio::time::{sleep, timeout};

use crate::group::Group;
use crate::raft::Metrics;

const INTERVAL: Duration = Duration::from_millis(250);
/// How many rounds a returning node must keep up for before it leads again.
const STEADY_ROUNDS: u32 = 8;
/// How far it may be behind meanwhile, in entries and in time. Across regions, a round trip of both is always on the way.
const STEADY_LAG: (u64, Duration) = (64, INTERVAL);
const WIDE_STEADY_LAG: (u64, Duration) = (1024, Duration::from_millis(900));
/// For a report, which one slow sync should not turn.
const REPORTED_LAG: (u64, Duration) = (4096, Duration::from_millis(1500));
const CHANGE_PATIENCE: Duration = Duration::from_secs(5);
const TRANSFER_PATIENCE: Duration = Duration::from_secs(1);
/// An idle router checks on its leaders twice in this time, so none sends a batch into a connection that is closing.
const LINGER: Duration = Duration::from_secs(1);

fn keeps_up(state: &Metrics, seat: Seat, (entries, time): (u64, Duration)) -> bool {
    let matched = state.replication.as_ref().and_then(|replication| *replication.get(&seat.into())?);
    let heard = state.heartbeat.as_ref().and_then(|heartbeats| *heartbeats.get(&seat.into())?);
    state.id == u64::from(seat)
        || matched.is_some_and(|matched| Some(matched.index + entries) >= state.last_log_index)
            && heard.is_some_and(|heard| heard.elapsed() < time)
}

fn is_voter(state: &Metrics, seat: Seat) -> bool {
    state.membership_config.voter_ids().any(|voter| voter == u64::from(seat))
}

fn is_committed(state: &Metrics) -> bool {
    state.membership_config.log_id() == state.committed_membership_config.log_id()
}

fn steady_lag(group: &Group) -> (u64, Duration) {
    if group.is_wide { WIDE_STEADY_LAG } else { STEADY_LAG }
}

/// The next change on the way to these seats: newcomers catch up as learners, and then all get their votes in one step.
fn next_change(state: &Metrics, seats: &[Seat]) -> Option<ChangeMembers<u64, EmptyNode>> {
    let (membership, wanted) =
        (state.membership_config.membership(), BTreeSet::from_iter(seats.iter().copied().map(u64::from)));
    let known: BTreeSet<u64> = membership.nodes().map(|(id, _)| *id).collect();
    if !wanted.is_subset(&known) {
        Some(ChangeMembers::AddNodes(wanted.difference(&known).map(|id| (*id, EmptyNode {})).collect()))
    } else if *membership.get_joint_config() != [wanted.clone()] {
        Some(ChangeMembers::ReplaceAllVoters(wanted))
    } else {
        (known != wanted).then(|| ChangeMembers::RemoveNodes(&known - &wanted))
    }
}

/// Of a leader's slowest replica.
pub fn lag_entries(state: &Metrics) -> u64 {
    let slowest = state.replication.iter().flatten().map(|(_, matched)| matched.map_or(0, |last| last.index)).min();
    slowest.zip(state.last_log_index).map_or(0, |(slowest, last)| last.saturating_sub(slowest))
}

pub fn report(group: &Group, topology: &Topology) -> Option<Lead> {
    let state = group.metrics();
    let voters = state.membership_config.get_joint_config();
    let is_current = |id: &u64| keeps_up(&state, Seat::from(*id), REPORTED_LAG);
    let is_heard = state.last_quorum_acked.is_some_and(|heard| heard.elapsed() < REPORTED_LAG.1);
    let is_alone = voters.iter().all(|set| set.iter().eq([&state.id]));
    (state.state.is_leader() && (is_heard || is_alone)).then(|| Lead {
        term: state.current_term,
        voters: voters.iter().map(|set| set.iter().copied().map(Seat::from).collect()).collect(),
        is_settled: is_committed(&state) && next_change(&state, &topology.placement(group.id).seats).is_none(),
        current: state.membership_config.nodes().map(|(id, _)| *id).filter(is_current).map(Seat::from).collect(),
        lag_entries: lag_entries(&state),
    })
}

/// Brings the group to the seats and the leader that the topology gives it. What fails, a later round does.
pub async fn steer(group: &Group) -> anyhow::Result<()> {
    let mut steady_rounds = 0;
    loop {
        sleep(INTERVAL).await;
        let (state, topology) = (group.metrics(), group.peers.topology());
        if !state.state.is_leader() || group.peers.is_stopping() {
            steady_rounds = 0;
            continue;
        }
        let (seats, is_steady) =
            (&topology.placement(group.id).seats, |seat: &Seat| keeps_up(&state, *seat, steady_lag(group)));
        let may_stay = seats.contains(&group.seat) && topology.is_serving(group.seat.node);
        let others = seats[..if may_stay { 1 } else { seats.len() }].iter().take_while(|seat| **seat != group.seat);
        let heir = others.copied().find(|seat| is_voter(&state, *seat) && is_steady(seat));
        steady_rounds = if heir.is_some() { steady_rounds + 1 } else { 0 };
        if let Some(heir) = heir.filter(|_| !may_stay || steady_rounds >= STEADY_ROUNDS) {
            steady_rounds = 0;
            group.raft.trigger().transfer_leader(heir.into()).await?;
        } else if let Some(change) = next_change(&state, seats).filter(|_| is_committed(&state)) {
            let is_safe = seats.iter().all(|seat| is_voter(&state, *seat) || is_steady(seat))
                && 2 * seats.iter().filter(|seat| is_steady(seat)).count() > seats.len();
            let is_promotion = matches!(change, ChangeMembers::ReplaceAllVoters(_));
            if (is_safe || !is_promotion)
                && let Ok(Ok(_)) = timeout(CHANGE_PATIENCE, group.raft.change_membership(change, false)).await
                && is_promotion
            {
                let names: Vec<_> =
                    seats.iter().filter_map(|seat| Some(topology.node(seat.node)?.name.as_str())).collect();
                tracing::info!(group = group.id.0, "{} is now kept by {}", group.id, names.join(", "));
            }
        }
    }
}

pub async fn hand_over(groups: &[Arc<Group>]) {
    if join_all(groups.iter().map(|group| step_down(group))).await.contains(&true) {
        sleep(LINGER).await;
    }
}

/// Tries each voter that keeps up, once. Says whether one took over.
async fn step_down(group: &Group) -> bool {
    group.raft.runtime_config().elect(false);
    let seats: Vec<_> =
        group.peers.topology().placement(group.id).occupied().filter(|seat| *seat != group.seat).collect();
    for heir in seats {
        let state = group.metrics();
        if state.state.is_leader() && is_voter(&state, heir) && keeps_up(&state, heir, REPORTED_LAG) {
            let is_replaced = |now: &Metrics| !now.state.is_leader();
            if group.raft.trigger().transfer_leader(heir.into()).await.is_ok()
                && group.raft.wait(Some(TRANSFER_PATIENCE)).metrics(is_replaced, "handing over").await.is_ok()
            {
                return true;
            }
        }
    }
    false
}
