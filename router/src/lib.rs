//! A Stockade router. It keeps nothing that matters: any router can take any call, and any can die at any moment.
//!
//! [`Router`]'s methods are the one path that every interface goes through, and [`api`] is a thin layer over them.

mod accounts;
pub mod api;
mod arrange;
mod audit;
mod backup;
mod batch;
mod board;
mod census;
mod claims;
mod directory;
mod doctor;
mod effort;
pub mod entry;
mod erase;
mod events;
mod failure;
pub mod feed;
mod flag;
mod fleet;
mod gather;
mod gauges;
mod limit;
mod line;
mod live;
mod nodes;
mod operator;
mod orders;
mod pins;
mod remote;
mod ring;
mod rounds;
mod sales;
pub mod sheets;
pub mod status;
mod sweep;
mod views;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
pub use claims::Claims;
pub use effort::{Effort, Lane};
pub use failure::Failure;
use ledger::board::Traffic;
use ledger::catalog::Catalog;
use ledger::shard::Shard;
use ledger::sweep::Survey;
use ledger::topology::Topology;
use ledger::{GroupId, Millis, RegionNo, Text};
pub use limit::Rate;
pub use line::Line;
pub use nodes::{Connect, Node, Replies};
pub use orders::{OrderRequest, Placed};
use parking_lot::Mutex;
use proto::certificates::Holder;
use proto::cluster::Cluster;
use proto::tls::Credentials;
pub use ring::Ring;
pub use sales::{Change, Expected};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::accounts::Hashers;
use crate::directory::Directory;
use crate::fleet::Fleet;
use crate::remote::Remote;

const BUYERS_QUERIES_AT_ONCE: usize = 256;

pub struct Router {
    cluster: Cluster,
    region: RegionNo,
    fleet: Fleet,
    catalog: Arc<Line<Catalog>>,
    directory: Directory,
    claims: Claims,
    buyers_queries: Semaphore,
    hashers: Hashers,
    has_started: AtomicBool,
    /// In this second, by the sale's id.
    traffic: Mutex<BTreeMap<Text, Traffic>>,
    /// From the last sweep.
    survey: Mutex<Arc<Survey>>,
    /// Both are unset in a simulation, and the feed without a Postgres.
    credentials: OnceLock<Credentials>,
    feed: OnceLock<feed::Outlet>,
}

impl Router {
    /// The router works for as long as `tasks` is kept. None of them ends by itself.
    pub fn start(cluster: Cluster, region: RegionNo, tasks: &mut JoinSet<()>) -> Result<Arc<Self>> {
        let credentials = Credentials::follow(&cluster, Holder::Router)?;
        let own = credentials.clone();
        let connect: Connect = Box::new(move |name, address| Arc::new(Remote::new(own.channel(name, address))));
        let router = Self::start_with(cluster, region, connect, Claims::new(proto::now(), rand::random()), tasks);
        router.credentials.get_or_init(|| credentials);
        tasks.spawn(router.clone().follow_nodes());
        tasks.spawn(router.clone().publish_gauges());
        tasks.spawn(router.clone().post_notices());
        Ok(router)
    }

    /// With these in place of the network and the clock, its work on orders and stock depends on nothing but tokio.
    pub fn start_with(
        cluster: Cluster,
        region: RegionNo,
        connect: Connect,
        claims: Claims,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let fleet = Fleet::start(cluster.clone(), region, connect, tasks);
        let (directory, hashers, has_started, traffic, survey, credentials, feed) = Default::default();
        let (catalog, buyers_queries) = (fleet.catalog.clone(), Semaphore::new(BUYERS_QUERIES_AT_ONCE));
        let router = Arc::new(Self {
            cluster,
            region,
            fleet,
            catalog,
            directory,
            claims,
            buyers_queries,
            hashers,
            has_started,
            traffic,
            survey,
            credentials,
            feed,
        });
        tasks.spawn(router.clone().follow_catalog());
        tasks.spawn(router.clone().sweep());
        router
    }

    /// Whether it knows the sales and has found the leaders of its region's shards.
    ///
    /// A shard that stays down does not count against it, nor one that is added. All routers lack that shard alike, and
    /// taking them out of the load balancer would stop the other shards' buyers too.
    pub fn is_ready(&self) -> bool {
        let has_started = self.directory.is_loaded() && !self.fleet.near().any(Line::is_starting);
        (self.has_started.fetch_or(has_started, Relaxed) || has_started)
            && self.fleet.near().any(|line| !line.is_down())
    }

    /// Whether no shard of its region takes new orders, because too many wait for each.
    fn are_all_full(&self) -> bool {
        self.fleet.near().all(Line::is_full)
    }

    fn is_any_full(&self) -> bool {
        self.fleet.near().any(Line::is_full)
    }

    /// The cluster's time, which shards judge passes by, whatever this machine's clock says.
    fn now(&self) -> Millis {
        self.fleet.near().find_map(Line::time).or_else(|| self.catalog.time()).unwrap_or_else(proto::now)
    }

    /// A time that is enough for a call within a region, made enough for one to the furthest group.
    fn stretched(&self, time: Duration) -> Duration {
        time + 2 * self.fleet.shards().map(Line::round_trip).fold(self.catalog.round_trip(), Ord::max)
    }

    fn topology(&self) -> Arc<Topology> {
        self.fleet.topology()
    }

    /// The line to one of the cluster's shards.
    pub fn shard(&self, shard: GroupId) -> &Line<Shard> {
        self.fleet.shard(shard).expect("a topology is taken in before any sale that has its shards")
    }
}
