//! A Stockade node: replicas of the catalog and the shards, as Raft groups on one RocksDB.

mod clocks;
mod group;
mod peers;
mod queries;
mod raft;
mod service;
mod store;
mod upkeep;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::future::try_join_all;
use ledger::GroupId;
use proto::cluster::Cluster;
use proto::wire::groups_server::GroupsServer;
use proto::wire::peers_server::PeersServer;
use proto::{MAX_MESSAGE_BYTES, tls};
use tokio::net::TcpListener;
use tokio::task::{JoinSet, block_in_place};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::group::Group;
use crate::peers::Peers;
use crate::service::Service;
use crate::store::{Disk, Identity};

const LONGEST_BATCH: Duration = Duration::from_secs(5);

type Groups = Arc<BTreeMap<GroupId, Arc<Group>>>;

pub struct Node {
    groups: Groups,
    peers: Arc<Peers>,
    disk: Arc<Disk>,
    server: Server,
    /// The routers' batches that are under way.
    batches: TaskTracker,
    /// None of them ends unless the node has to.
    tasks: JoinSet<Result<()>>,
}

impl Node {
    /// Opens the data folder and starts the groups. It needs a multi-threaded runtime.
    pub async fn open(cluster: &Cluster, name: &str, data: &Path) -> Result<Self> {
        let me = cluster.node_named(name)?;
        let server = tls::server(cluster, me)?;
        let open = || {
            let disk = Disk::open(data)?;
            let identity = Identity::claim(&disk, cluster, me)?;
            anyhow::Ok((disk, identity))
        };
        let unusable = || format!("can't use the data in {}", data.display());
        let (disk, identity) = block_in_place(open).with_context(unusable)?;
        let peers = Arc::new(Peers::new(cluster, me, identity.folder, disk.clone())?);
        let mine = cluster.group_ids().filter(|group| cluster.replicas(*group).contains(&me.id));
        let starting = mine.map(|id| {
            tokio::spawn(Group::start(
                id,
                cluster.replicas(id),
                cluster.regions_of(id).len() > 1,
                disk.clone(),
                peers.clone(),
            ))
        });
        let started = try_join_all(starting).await?.into_iter().collect::<Result<Vec<_>>>().with_context(unusable)?;
        let groups: Groups = Arc::new(started.into_iter().map(|group| (group.id, group)).collect());

        let mut tasks = JoinSet::new();
        peers.keep_links(&mut tasks);
        upkeep::spawn(&groups, &mut tasks);
        Ok(Self { groups, peers, disk, server, batches: TaskTracker::new(), tasks })
    }

    /// Starts answering routers and the other nodes.
    pub fn serve(&mut self, listener: TcpListener) {
        let service =
            Arc::new(Service { groups: self.groups.clone(), peers: self.peers.clone(), batches: self.batches.clone() });
        let serving = self
            .server
            .add_service(GroupsServer::from_arc(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(PeersServer::from_arc(service).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
        self.tasks.spawn(async { serving.await.context("can't accept connections") });
    }

    /// A check of whether every group on this node knows its leader.
    pub fn readiness(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let groups = self.groups.clone();
        move || groups.values().all(|group| group.leader().is_some())
    }

    /// Serves until `stop`, or until something fails that the node can't go on without, such as its disk.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let outcome = tokio::select! {
            // The groups fail with the disk, and say less about why.
            biased;
            failure = self.disk.failure() => Err(anyhow!("can't go on with its data folder: {failure}")),
            () = stop => Ok(()),
            Some(ended) = self.tasks.join_next() => ended.unwrap_or_else(|panic| Err(panic.into())),
        };
        self.tasks.shutdown().await;
        for group in self.groups.values() {
            // A group that has already failed is what `outcome` reports.
            let _ = group.raft.shutdown().await;
        }
        // A large batch blocks its task, which would wake to a runtime that has no timers any more, and panic.
        self.batches.close();
        let _ = timeout(LONGEST_BATCH, self.batches.wait()).await;
        outcome.and(self.disk.sync().await.context("can't sync the data folder"))
    }
}
