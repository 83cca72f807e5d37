//! Whose data a folder holds. A node that ran on the wrong data, or without its own, could undo what it has promised.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use ledger::topology::{Member, NodeId, Survive, Topology};
use proto::cluster::Cluster;
use serde::{Deserialize, Serialize};

use super::Disk;
use super::database::KEEP_IT_OUT;
use super::keys::Key;

#[derive(Serialize, Deserialize)]
pub struct Identity {
    cluster: String,
    pub name: String,
    pub node: NodeId,
    founding: Founding,
    /// Random. Peers remember it: see [`super::Witness`].
    pub folder: u64,
}

/// All in the config from which the first topology follows.
#[derive(PartialEq, Serialize, Deserialize)]
struct Founding {
    shards: u16,
    survive: Option<Survive>,
    /// Names and regions.
    nodes: Vec<(String, Option<String>)>,
}

impl Founding {
    fn of(cluster: &Cluster) -> Self {
        let nodes = cluster.founders.iter().map(|node| (node.name.clone(), node.region.clone())).collect();
        Self { shards: cluster.shards, survive: cluster.survive, nodes }
    }
}

pub fn keep_topology(disk: &Disk, topology: &Topology) {
    disk.queue(|writes| writes.put(Key::topology(), topology));
}

pub fn no_member() -> io::Error {
    io::Error::other(
        "this folder's node has been removed or replaced, so it stays out. A node of that name must start on an empty folder, with the newest cluster.toml",
    )
}

impl Identity {
    /// Checks that a folder which has been claimed is this node's, and gives the last topology that it knew. Blocks.
    pub fn check(disk: &Disk, cluster: &Cluster, name: &str) -> Result<Option<(Self, Arc<Topology>)>> {
        let Some(found) = disk.get::<Self>(Key::identity())? else { return Ok(None) };
        ensure!(
            found.cluster == cluster.id,
            "it belongs to cluster {}, and this is cluster {}. Check --cluster and --data",
            found.cluster,
            cluster.id
        );
        ensure!(
            found.name == name,
            "it belongs to node {}, and this is node {name}. Check --name and --data",
            found.name
        );
        let Founding { shards, nodes, .. } = &found.founding;
        ensure!(
            found.founding == Founding::of(cluster),
            "it was written for {shards} shards on the nodes {}, and cluster.toml now has other shards, nodes or regions. Put \
             that back, and make changes with `stockade cluster`",
            nodes.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
        );
        let topology: Arc<Topology> = disk.get(Key::topology())?.context("it has no topology")?;
        ensure!(topology.node(found.node).is_some(), no_member());
        Ok(Some((found, topology)))
    }

    /// Marks a new folder as this member's, unless a `witness` has seen that member with another, now or before. Then
    /// the folder stays unclaimed, for the member's successor. Blocks.
    pub fn claim(
        disk: &Disk,
        cluster: &Cluster,
        me: &Member,
        topology: &Topology,
        witness: Option<&str>,
    ) -> Result<Self> {
        let earlier = disk.get::<(NodeId, String)>(Key::turned_away())?.filter(|(node, _)| *node == me.id);
        if let Some(witness) = witness.or(earlier.as_ref().map(|(_, witness)| witness.as_str())) {
            disk.queue(|writes| writes.put(Key::turned_away(), &(me.id, witness)));
            disk.sync_blocking()?;
            bail!("node {witness} refuses this node: it was seen before with another data folder. {KEEP_IT_OUT}");
        }
        let (name, founding) = (me.name.clone(), Founding::of(cluster));
        let new = Self { cluster: cluster.id.clone(), name, node: me.id, founding, folder: rand::random() };
        keep_topology(disk, topology);
        disk.queue(|writes| writes.put(Key::identity(), &new));
        disk.sync_blocking()?;
        Ok(new)
    }
}
