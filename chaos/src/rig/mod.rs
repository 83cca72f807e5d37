//! A real cluster on one machine, with everything between and under its processes within reach of a fault.

#[path = "../../shim/src/control.rs"]
mod control;
mod layout;
mod network;
mod server;

use std::fs;
use std::net::SocketAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
pub use control::Knob;
use futures_util::future::join_all;
pub use layout::{Layout, REGIONS, round_trip};
pub use local::{PATIENCE, Postgres, Process, Signal, output_of, own_host, within};
pub use network::{Harm, Harmed, Network, Way, both_ways, ways};
use proto::cluster::Cluster;
use proto::keys::Keys;
pub use server::{Server, last_words};
use tempfile::TempDir;
use tokio::sync::MutexGuard;

/// The places of the processes in [`Rig::servers`], with one region.
pub const NODES: [usize; 3] = [0, 1, 2];
pub const ROUTERS: [usize; 2] = [3, 4];

const FIRST_PORT: usize = 17100;
const FIRST_OPS_PORT: usize = 17200;

pub struct Rig {
    pub layout: Layout,
    pub servers: Vec<Server>,
    /// These two are places in `servers`.
    pub nodes: Range<usize>,
    pub routers: Range<usize>,
    /// Each server's.
    regions: Vec<usize>,
    pub network: Network,
    pub stockade: PathBuf,
    /// In each region.
    pub shards: u16,
    pub admin_key: String,
    pub buyer_secret: String,
    pub http: reqwest::Client,
    host: String,
    _scratch: TempDir,
}

impl Rig {
    /// Starts the nodes and routers, and waits until all are linked. Each gets a log in `logs`.
    pub async fn start(
        stockade: &Path,
        layout: Layout,
        shards: u16,
        postgres: Option<&Postgres>,
        logs: &Path,
    ) -> Result<Self> {
        rlimit::increase_nofile_limit(u64::MAX)?;
        let _ = proto::tls::provider().install_default();
        let (stockade, scratch, host) = (stockade.canonicalize()?, TempDir::new()?, own_host());
        // The shim compares paths as the kernel spells them.
        let root = scratch.path().canonicalize()?;
        let address = |at: usize| format!("{host}:{}", FIRST_PORT + at);

        let mut init = Command::new(&stockade);
        init.arg("init").arg(root.join("cluster")).arg(format!("--shards={shards}"));
        let (nodes, places) =
            (0..layout.nodes().len(), layout.nodes().into_iter().chain(layout.routers()).collect::<Vec<_>>());
        let region_of = |at: usize| layout.survive().map(|_| REGIONS[places[at].region]);
        for node in nodes.clone() {
            let region = region_of(node).map(|region| format!("@{region}")).unwrap_or_default();
            init.arg(format!("--node={}={}{region}", places[node].name, address(node)));
        }
        output_of(init.args(layout.survive().map(|survive| format!("--survive={survive}"))))?;
        let keys = Keys::load(&Cluster::load(&root.join("cluster"))?)?;
        let (admin_key, buyer_secret) = (keys.admin.current, keys.buyer_secret.current);

        let (mut network, mut servers) = (Network::default(), Vec::new());
        for (at, layout::Place { name, region }) in places.iter().enumerate() {
            // Each has its own copy of the config, in which the others' addresses are those of its relays.
            let home = root.join(name);
            fs::create_dir(&home)?;
            output_of(Command::new("cp").arg("-a").arg(root.join("cluster")).arg(&home))?;
            let path = home.join("cluster/cluster.toml");
            let mut config = fs::read_to_string(&path)?;
            for node in nodes.clone().filter(|node| *node != at) {
                let relay = network
                    .connect((at, node), address(node).parse()?, layout.delay(*region, places[node].region))
                    .await?;
                config = config.replace(&address(node), &relay.to_string());
            }
            fs::write(path, config)?;

            let mut command = Command::new(&stockade);
            if nodes.contains(&at) {
                command.args(["node", "--name", name, "--data", control::DATA]);
            } else {
                command.args(["router", "--listen", &address(at)]);
                command.args(region_of(at).map(|region| format!("--region={region}")));
                command.args(postgres.map(|postgres| format!("--postgres={}", postgres.url())));
            }
            command.args(["--cluster=cluster", &format!("--ops-listen={host}:{}", FIRST_OPS_PORT + at)]);
            servers.push(Server::new(name.clone(), command, home, logs)?);
        }
        let http = reqwest::Client::builder().no_proxy().build()?;
        let (routers, regions) = (nodes.end..places.len(), places.iter().map(|place| place.region).collect());
        let rig = Self {
            layout,
            servers,
            nodes,
            routers,
            regions,
            network,
            stockade,
            shards,
            admin_key,
            buyer_secret,
            http,
            host,
            _scratch: scratch,
        };
        rig.servers.iter().try_for_each(Server::start)?;
        rig.until_whole().await.with_context(|| format!("the cluster did not start: see {}", logs.display()))?;
        Ok(rig)
    }

    /// Waits until every process is ready, and every node has linked to the others.
    pub async fn until_whole(&self) -> Option<()> {
        let is_whole = async || {
            let pages = join_all((0..self.servers.len()).map(|at| self.ops_page(at, "readyz"))).await;
            (pages.iter().all(Option::is_some) && self.nodes.clone().all(|node| self.has_linked(node))).then_some(())
        };
        within(PATIENCE, is_whole).await
    }

    /// Whether all its peers have let in the node's running process.
    pub fn has_linked(&self, node: usize) -> bool {
        let log = self.servers[node].log();
        self.nodes
            .clone()
            .all(|peer| peer == node || log.contains(&format!("linked to node {}", self.servers[peer].name)))
    }

    pub fn url(&self, router: usize) -> String {
        format!("http://{}:{}", self.host, FIRST_PORT + router)
    }

    /// The way to a router for a client that is this far from it.
    pub async fn url_from_afar(&mut self, router: usize, client: usize, delay: Duration) -> Result<String> {
        let address: SocketAddr = format!("{}:{}", self.host, FIRST_PORT + router).parse()?;
        Ok(format!("http://{}", self.network.connect((self.servers.len() + client, router), address, delay).await?))
    }

    /// The servers in a region, and the others.
    pub fn split_at(&self, region: usize) -> (Vec<usize>, Vec<usize>) {
        (0..self.servers.len()).partition(|at| self.regions[*at] == region)
    }

    /// Nothing passes between a region and the others, for as long as this is kept.
    pub fn cut_off(&self, region: usize) -> Harmed<'_> {
        let (inside, outside) = self.split_at(region);
        self.network.harm(both_ways(&inside, &outside), Harm::Cut)
    }

    /// Whether every shard is led from its own region.
    pub async fn are_leaders_home(&self) -> bool {
        let shards = 0..self.shards * (self.regions[self.nodes.end - 1] as u16 + 1);
        let is_home = async |nth: u16| {
            self.leader(nth + 1).await.is_some_and(|node| self.regions[node] == usize::from(nth / self.shards))
        };
        join_all(shards.map(is_home)).await.into_iter().all(|is_home| is_home)
    }

    async fn ops_page(&self, server: usize, page: &str) -> Option<String> {
        let request = self.http.get(format!("http://{}:{}/{page}", self.host, FIRST_OPS_PORT + server));
        request.timeout(Duration::from_secs(1)).send().await.ok()?.error_for_status().ok()?.text().await.ok()
    }

    /// The value of a metric, which is given with its labels.
    pub async fn metric(&self, server: usize, metric: &str) -> Option<f64> {
        let page = self.ops_page(server, "metrics").await?;
        page.lines().find_map(|line| line.strip_prefix(metric)?.strip_prefix(' ')?.parse().ok())
    }

    pub async fn raft_metric(&self, node: usize, name: &str, group: u16) -> Option<f64> {
        self.metric(node, &format!("stockade_raft_{name}{{node=\"{}\",group=\"{group}\"}}", self.servers[node].name))
            .await
    }

    /// A node that says it leads a group.
    pub async fn leader(&self, group: u16) -> Option<usize> {
        let claims = join_all(self.nodes.clone().map(|node| self.raft_metric(node, "is_leader", group))).await;
        claims.into_iter().position(|leads| leads == Some(1.0))
    }

    /// Waits until no other fault has these processes.
    pub async fn claim(&self, servers: &[usize]) -> (Vec<&Server>, Vec<MutexGuard<'_, ()>>) {
        let mut guards = Vec::new();
        // Always in one order, so that two faults never wait for each other.
        for (_, server) in self.servers.iter().enumerate().filter(|(at, _)| servers.contains(at)) {
            guards.push(server.claim.lock().await);
        }
        (servers.iter().map(|at| &self.servers[*at]).collect(), guards)
    }

    /// Such as "a, router-1".
    pub fn names(&self, servers: &[usize]) -> String {
        servers.iter().map(|at| self.servers[*at].name.as_str()).collect::<Vec<_>>().join(", ")
    }
}
