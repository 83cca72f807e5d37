//! Whose data a folder holds. A node that ran on the wrong data, or without its own, could undo what it has promised.

use anyhow::{Result, ensure};
use proto::cluster::{Cluster, Node, NodeId, Survive};
use serde::{Deserialize, Serialize};

use super::Disk;
use super::keys::Key;

#[derive(Serialize, Deserialize)]
pub struct Identity {
    cluster: String,
    name: String,
    node: NodeId,
    /// The shard count and the node ids, from which the groups' places follow.
    layout: (u16, Vec<NodeId>),
    /// Each node's region, and what the cluster survives, which go into those places too.
    regions: (Vec<Option<String>>, Option<Survive>),
    /// Random. Peers remember it: see [`super::Witness`].
    pub folder: u64,
}

impl Identity {
    /// Marks a new folder as this node's, or checks that an old one is. Blocks.
    pub fn claim(disk: &Disk, cluster: &Cluster, me: &Node) -> Result<Self> {
        let layout = (cluster.shards, cluster.nodes.iter().map(|node| node.id).collect());
        let regions = (cluster.nodes.iter().map(|node| node.region.clone()).collect(), cluster.survive);
        let Some(found) = disk.get::<Self>(Key::identity())? else {
            let new = Self {
                cluster: cluster.id.clone(),
                name: me.name.clone(),
                node: me.id,
                layout,
                regions,
                folder: rand::random(),
            };
            disk.queue(|writes| writes.put(Key::identity(), &new));
            disk.sync_blocking()?;
            return Ok(new);
        };
        ensure!(
            found.cluster == cluster.id,
            "it belongs to cluster {}, and this is cluster {}. Check --cluster and --data",
            found.cluster,
            cluster.id
        );
        ensure!(
            found.node == me.id,
            "it belongs to node {}, and this is node {}. Check --name and --data",
            found.name,
            me.name
        );
        ensure!(
            found.layout == layout,
            "it was written for {} shards on the nodes with ids {:?}, and cluster.toml now says otherwise. Put that back",
            found.layout.0,
            found.layout.1
        );
        ensure!(
            found.regions == regions,
            "it was written for other regions, or another `survive`, than cluster.toml now has. Put that back"
        );
        Ok(found)
    }
}
