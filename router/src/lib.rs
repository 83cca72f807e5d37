//! A Stockade router. It keeps nothing that matters: any router can take any call, and any can die at any moment.
//!
//! [`Router`]'s methods are the one path that every interface goes through, and [`api`] is a thin layer over them.

pub mod api;
mod audit;
mod batch;
mod claims;
mod directory;
mod effort;
pub mod entry;
mod failure;
pub mod feed;
mod flag;
mod gather;
mod limit;
mod line;
mod nodes;
mod operator;
mod orders;
mod pins;
mod remote;
mod ring;
mod sales;
mod sweep;
mod views;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use claims::Claims;
pub use effort::{Effort, Lane};
pub use failure::Failure;
use ledger::catalog::Catalog;
use ledger::shard::Shard;
use ledger::{GroupId, Millis, RegionNo};
pub use limit::Rate;
pub use line::Line;
pub use nodes::{Node, Replies};
pub use orders::{OrderRequest, Placed};
use proto::cluster::{Cluster, NodeId};
pub use ring::Ring;
pub use sales::{Change, Expected};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::directory::Directory;
use crate::line::Span;
use crate::remote::Remote;

const BUYERS_QUERIES_AT_ONCE: usize = 256;

pub struct Router {
    cluster: Cluster,
    region: RegionNo,
    /// The shards of that region.
    near: Vec<GroupId>,
    catalog: Arc<Line<Catalog>>,
    shards: BTreeMap<GroupId, Arc<Line<Shard>>>,
    directory: Directory,
    claims: Claims,
    buyers_queries: Semaphore,
}

impl Router {
    /// The router works for as long as `tasks` is kept. None of them ends by itself.
    pub fn start(cluster: Cluster, region: RegionNo, tasks: &mut JoinSet<()>) -> Result<Arc<Self>> {
        let mut nodes = BTreeMap::<_, Arc<dyn Node>>::new();
        for node in &cluster.nodes {
            nodes.insert(node.id, Arc::new(Remote::new(&cluster, node)?));
        }
        Ok(Self::start_with(cluster, region, &nodes, Claims::new(proto::now(), rand::random()), tasks))
    }

    /// With these in place of the network and the clock, its work on orders and stock depends on nothing but tokio.
    pub fn start_with(
        cluster: Cluster,
        region: RegionNo,
        nodes: &BTreeMap<NodeId, Arc<dyn Node>>,
        claims: Claims,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let replicas = |group| cluster.replicas(group).iter().map(|node| nodes[node].clone()).collect();
        let span = |group| match cluster.regions_of(group)[..] {
            [only] if only == region => Span::Local,
            [_] => Span::Far,
            _ => Span::Wide,
        };
        let router = Arc::new(Self {
            region,
            near: cluster.regions().swap_remove(region.index()).shards,
            catalog: Line::new(GroupId::CATALOG, replicas(GroupId::CATALOG), span(GroupId::CATALOG)),
            shards: cluster.shard_ids().map(|shard| (shard, Line::new(shard, replicas(shard), span(shard)))).collect(),
            directory: Directory::default(),
            claims,
            buyers_queries: Semaphore::new(BUYERS_QUERIES_AT_ONCE),
            cluster,
        });
        tasks.spawn(Line::run_together(vec![router.catalog.clone()]));
        let mut by_home = BTreeMap::<_, Vec<_>>::new();
        for (shard, line) in &router.shards {
            by_home.entry(router.cluster.replicas(*shard)[0]).or_default().push(line.clone());
        }
        for lines in by_home.into_values() {
            tasks.spawn(Line::run_together(lines));
        }
        tasks.spawn(router.clone().follow_catalog());
        tasks.spawn(router.clone().sweep());
        router
    }

    /// Whether it knows the sales and has found the leaders of its region's shards.
    ///
    /// A shard that stays down does not count against it. All routers lack that shard alike, and taking them out of
    /// the load balancer would stop the other shards' buyers too.
    pub fn is_ready(&self) -> bool {
        let lines = || self.near.iter().map(|shard| self.shard(*shard));
        self.directory.is_loaded() && !lines().any(|line| line.is_starting()) && lines().any(|line| !line.is_down())
    }

    /// Whether no shard of its region takes new orders, because too many wait for each.
    fn are_all_full(&self) -> bool {
        self.near.iter().all(|shard| self.shard(*shard).is_full())
    }

    fn is_any_full(&self) -> bool {
        self.near.iter().any(|shard| self.shard(*shard).is_full())
    }

    /// The cluster's time, which shards judge passes by, whatever this machine's clock says.
    fn now(&self) -> Millis {
        let of_a_shard = self.near.iter().find_map(|shard| self.shard(*shard).time());
        of_a_shard.or_else(|| self.catalog.time()).unwrap_or_else(proto::now)
    }

    /// A time that is enough for a call within a region, made enough for one to the furthest group.
    fn stretched(&self, time: Duration) -> Duration {
        time + 2 * self.shards.values().map(|line| line.round_trip()).fold(self.catalog.round_trip(), Ord::max)
    }

    /// The line to one of the cluster's shards.
    pub fn shard(&self, shard: GroupId) -> &Line<Shard> {
        &self.shards[&shard]
    }
}
