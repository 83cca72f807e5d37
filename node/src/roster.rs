//! Keeping the node's links and replicas in step with the topology.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use ledger::GroupId;
use ledger::topology::Topology;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::group::Group;
use crate::peers::Peers;
use crate::upkeep::{self, Turns};
use crate::{Node, store};

/// Longer than a checkpoint or a compaction takes.
const LONGEST_CHORE: Duration = Duration::from_secs(600);

#[derive(Default)]
struct Roster {
    /// One that fails ends the node.
    tasks: JoinSet<Result<()>>,
    upkeeps: BTreeMap<GroupId, CancellationToken>,
    turns: Turns,
}

impl Node {
    /// Ends once the node has been removed from the cluster.
    pub(crate) async fn follow_topology(self: Arc<Self>) -> Result<()> {
        let peers = self.enrol().await?;
        let (mut topologies, mut roster) = (peers.follow_topology(), Roster::default());
        loop {
            let topology = topologies.borrow_and_update().clone();
            if topology.node(peers.me).is_none() {
                return self.leave(peers, &topology, &mut roster).await;
            }
            for member in &topology.nodes {
                let connect = || self.credentials.channel(&member.name, self.cluster.address_of(member));
                peers.keep_link(member, connect, &mut roster.tasks);
            }
            self.take_seats(peers, &topology, &mut roster).await?;
            tokio::select! {
                changed = topologies.changed() => changed?,
                Some(ended) = roster.tasks.join_next() => ended??,
            }
        }
    }

    /// One that was replaced while it was away still has its data, which is the operator's to delete.
    async fn leave(&self, peers: &Arc<Peers>, topology: &Topology, roster: &mut Roster) -> Result<()> {
        if topology.node_named(&self.name).is_ok() {
            return Err(store::no_member().into());
        }
        self.take_seats(peers, topology, roster).await?;
        tracing::info!("node {} has been removed from the cluster. Its data folder can be deleted", self.name);
        Ok(())
    }

    async fn take_seats(&self, peers: &Arc<Peers>, topology: &Topology, roster: &mut Roster) -> Result<()> {
        let mut starting = Vec::new();
        for id in topology.group_ids() {
            let (had, seat) = (self.groups.read().get(&id).map(|group| group.seat), topology.seat_of(peers.me, id));
            if had.is_some() && had == seat {
                continue;
            }
            self.stop_replica(id, roster).await?;
            let disk = self.disk.clone();
            spawn_blocking(move || store::keep_only(&disk, id, seat)).await??;
            starting.extend(seat.map(|seat| Group::start(id, seat, self.disk.clone(), peers.clone())));
        }
        for group in try_join_all(starting).await.context("can't use its data")? {
            let (stop, turns) = (CancellationToken::new(), roster.turns.clone());
            roster.upkeeps.insert(group.id, stop.clone());
            self.groups.write().insert(group.id, group.clone());
            roster.tasks.spawn(async move {
                // It may notice first that Raft has been stopped.
                stop.run_until_cancelled(upkeep::run(&group, &turns))
                    .await
                    .filter(|_| !stop.is_cancelled())
                    .unwrap_or(Ok(()))
            });
        }
        Ok(())
    }

    /// Returns once nothing can read or write the group's data any more.
    async fn stop_replica(&self, id: GroupId, roster: &mut Roster) -> Result<()> {
        let Some(group) = self.groups.write().remove(&id) else { return Ok(()) };
        roster.upkeeps.remove(&id).inspect(|stop| stop.cancel());
        group.raft.shutdown().await?;
        let memory = Arc::downgrade(&group.memory);
        drop(group);
        let idle = async {
            while memory.strong_count() > 0 {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(LONGEST_CHORE, idle).await.with_context(|| format!("{id} does not stop"))
    }
}
