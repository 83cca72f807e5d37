//! A Stockade node: replicas of the catalog and the shards, as Raft groups on one RocksDB.

mod clocks;
mod enrol;
mod group;
mod lead;
mod peers;
mod queries;
mod raft;
mod report;
mod roster;
mod scrub;
mod service;
mod store;
mod upkeep;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use ledger::GroupId;
use parking_lot::RwLock;
use proto::MAX_MESSAGE_BYTES;
use proto::certificates::Holder;
use proto::cluster::Cluster;
use proto::tls::{self, Credentials};
use proto::wire::groups_server::GroupsServer;
use proto::wire::peers_server::PeersServer;
use tokio::net::TcpListener;
use tokio::task::{JoinSet, block_in_place};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::group::Group;
use crate::peers::Peers;
use crate::service::Service;
use crate::store::{Disk, Identity};

const LONGEST_BATCH: Duration = Duration::from_secs(5);

pub struct Node {
    cluster: Cluster,
    name: String,
    credentials: Credentials,
    disk: Arc<Disk>,
    /// Set once it knows which node it is.
    peers: OnceLock<Arc<Peers>>,
    groups: RwLock<BTreeMap<GroupId, Arc<Group>>>,
    /// The routers' batches that are under way.
    batches: TaskTracker,
}

impl Node {
    /// Opens and checks the data folder. It needs a multi-threaded runtime.
    pub fn open(cluster: &Cluster, name: &str, data: &Path) -> Result<Arc<Self>> {
        cluster.node_named(name)?;
        let credentials = Credentials::follow(cluster, Holder::Node(name))?;
        let open = || {
            let disk = Disk::open(data)?;
            let known = Identity::check(&disk, cluster, name)?;
            let (cluster, name, (peers, groups, batches)) = (cluster.clone(), name.into(), Default::default());
            let node = Self { cluster, name, credentials, disk, peers, groups, batches };
            known.map_or(Ok(()), |(identity, topology)| node.take_on(&identity, topology))?;
            anyhow::Ok(Arc::new(node))
        };
        block_in_place(open).with_context(|| format!("can't use the data in {}", data.display()))
    }

    /// Whether it has caught up in every group that it should have, so that the next node can be restarted.
    pub fn is_ready(&self) -> bool {
        self.peers.get().is_some_and(|peers| {
            let (topology, groups) = (peers.topology(), self.groups.read());
            let mut mine = topology.group_ids().filter(|group| topology.placement(*group).has(peers.me));
            mine.all(|group| groups.get(&group).is_some_and(|group| group.has_caught_up()))
        })
    }

    /// Has other nodes lead its groups, and stays until the routers have found them. Nothing but stopping may follow.
    pub async fn hand_over(&self) {
        self.peers.get().inspect(|peers| peers.note_stopping());
        lead::hand_over(&self.all_groups()).await;
    }

    /// Serves until `stop`, until it is removed from the cluster, or until something fails that it can't go on without.
    pub async fn run(self: &Arc<Self>, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
        let (service, mut tasks) = (Arc::new(Service(self.clone())), JoinSet::new());
        let serving = tls::server()
            .add_service(GroupsServer::from_arc(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(PeersServer::from_arc(service).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .serve_with_incoming(self.credentials.accept(listener));
        tasks.spawn(async { serving.await.context("can't accept connections") });
        tasks.spawn(self.clone().publish_health());
        tasks.spawn(self.clone().follow_topology());
        let outcome = tokio::select! {
            // The groups fail with the disk, and say less about why.
            biased;
            failure = self.disk.failure() => Err(anyhow!("can't go on with its data folder: {failure}")),
            () = stop => Ok(()),
            Some(ended) = tasks.join_next() => ended.unwrap_or_else(|panic| Err(panic.into())),
        };
        tasks.shutdown().await;
        for group in self.all_groups() {
            // A group that has already failed is what `outcome` reports.
            let _ = group.raft.shutdown().await;
        }
        // A large batch blocks its task, which would wake to a runtime that has no timers any more, and panic.
        self.batches.close();
        let _ = timeout(LONGEST_BATCH, self.batches.wait()).await;
        outcome.and(self.disk.sync().await.context("can't sync the data folder"))
    }

    fn all_groups(&self) -> Vec<Arc<Group>> {
        self.groups.read().values().cloned().collect()
    }
}
