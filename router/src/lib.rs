//! A Stockade router. It keeps nothing that matters: any router can take any call, and any can die at any moment.
//!
//! [`Router`]'s methods are the one path that every interface goes through, and [`http`] is a thin layer over them.

mod audit;
mod claims;
mod directory;
mod effort;
mod failure;
pub mod feed;
mod flag;
mod gather;
pub mod http;
mod line;
mod nodes;
mod orders;
mod ring;
mod sales;
mod sweep;
mod views;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
pub use claims::Claims;
pub use effort::Effort;
pub use failure::Failure;
use ledger::GroupId;
use ledger::catalog::Catalog;
use ledger::shard::Shard;
pub use line::Line;
pub use nodes::{Node, Replies};
pub use orders::Placed;
use proto::cluster::{Cluster, NodeId};
use proto::tls::{self, Holder};
use proto::wire::groups_client::GroupsClient;
pub use ring::Ring;
pub use sales::{Change, Expected};
use tokio::task::JoinSet;

use crate::directory::Directory;

pub struct Router {
    cluster: Cluster,
    catalog: Arc<Line<Catalog>>,
    shards: BTreeMap<GroupId, Arc<Line<Shard>>>,
    directory: Directory,
    claims: Claims,
}

impl Router {
    /// The router works for as long as `tasks` is kept. None of them ends by itself.
    pub fn start(cluster: Cluster, tasks: &mut JoinSet<()>) -> Result<Arc<Self>> {
        let mut nodes = BTreeMap::<_, Arc<dyn Node>>::new();
        for node in &cluster.nodes {
            let client = GroupsClient::new(tls::channel(&cluster, Holder::Router, node)?);
            nodes.insert(node.id, Arc::new(client.max_decoding_message_size(proto::MAX_MESSAGE_BYTES)));
        }
        Ok(Self::start_with(cluster, &nodes, Claims::new(proto::now(), rand::random()), tasks))
    }

    /// With these in place of the network and the clock, its work on orders and stock depends on nothing but tokio.
    pub fn start_with(
        cluster: Cluster,
        nodes: &BTreeMap<NodeId, Arc<dyn Node>>,
        claims: Claims,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let replicas = |group| cluster.replicas(group).iter().map(|node| nodes[node].clone()).collect();
        let router = Arc::new(Self {
            catalog: Line::open(GroupId::CATALOG, replicas(GroupId::CATALOG), tasks),
            shards: cluster.shard_ids().map(|shard| (shard, Line::open(shard, replicas(shard), tasks))).collect(),
            directory: Directory::default(),
            claims,
            cluster,
        });
        tasks.spawn(router.clone().follow_catalog());
        tasks.spawn(router.clone().sweep());
        router
    }

    /// Whether it knows the sales and has found its shards' leaders.
    ///
    /// A shard that stays down does not count against it. All routers lack that shard alike, and taking them out of
    /// the load balancer would stop the other shards' buyers too.
    pub fn is_ready(&self) -> bool {
        let lines = || self.shards.values();
        self.directory.is_loaded() && !lines().any(|line| line.is_starting()) && lines().any(|line| !line.is_down())
    }

    /// The line to one of the cluster's shards.
    pub fn shard(&self, shard: GroupId) -> &Line<Shard> {
        &self.shards[&shard]
    }
}
