//! The router's copy of the topology, and the connections and lines that follow from it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ledger::catalog::Catalog;
use ledger::shard::Shard;
use ledger::topology::{MAX_SHARDS, Member, Topology};
use ledger::{GroupId, RegionNo};
use parking_lot::Mutex;
use proto::cluster::Cluster;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::line::{Replicas, Span};
use crate::{Connect, Line, Node};

pub struct Fleet {
    cluster: Cluster,
    region: RegionNo,
    topology: Mutex<Arc<Topology>>,
    connect: Connect,
    /// By name and address, which a node that replaces another may share with it.
    nodes: Mutex<BTreeMap<(String, String), Arc<dyn Node>>>,
    pub catalog: Arc<Line<Catalog>>,
    /// From shard 1 on. Shards are only ever added, so finding one takes no lock.
    shards: Box<[OnceLock<Slot>]>,
    new_lines: mpsc::UnboundedSender<Vec<Arc<Line<Shard>>>>,
}

struct Slot {
    line: Arc<Line<Shard>>,
    /// It has the buyers of the router's own region.
    is_near: bool,
}

fn span(topology: &Topology, group: GroupId, region: RegionNo) -> Span {
    match topology.regions_of(group)[..] {
        [only] if only == region => Span::Local,
        [_] => Span::Far,
        _ => Span::Wide,
    }
}

async fn run_lines(mut new_lines: mpsc::UnboundedReceiver<Vec<Arc<Line<Shard>>>>) {
    let mut running = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(_) = running.join_next() => return,
            lines = new_lines.recv() => match lines {
                Some(lines) => _ = running.spawn(Line::run_together(lines)),
                None => return,
            },
        }
    }
}

impl Fleet {
    pub fn start(cluster: Cluster, region: RegionNo, connect: Connect, tasks: &mut JoinSet<()>) -> Self {
        let (first, (new_lines, to_run)) = (Arc::new(cluster.first_topology()), mpsc::unbounded_channel());
        let catalog = Line::new(GroupId::CATALOG, span(&first, GroupId::CATALOG, region));
        let (topology, shards) = (Mutex::new(first.clone()), (0..MAX_SHARDS).map(|_| OnceLock::new()).collect());
        let fleet = Self { cluster, region, topology, connect, nodes: Mutex::default(), catalog, shards, new_lines };
        fleet.lay_lines(&first);
        tasks.spawn(Line::run_together(vec![fleet.catalog.clone()]));
        tasks.spawn(run_lines(to_run));
        fleet
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.topology.lock().clone()
    }

    /// Takes a committed topology, if it is newer.
    pub fn adopt(&self, topology: &Arc<Topology>) {
        let mut known = self.topology.lock();
        if topology.version > known.version {
            self.lay_lines(topology);
            *known = topology.clone();
        }
    }

    fn lay_lines(&self, topology: &Topology) {
        let replicas = |group| -> Replicas {
            let members = topology.placement(group).occupied().filter_map(|seat| topology.node(seat.node));
            members.map(|member| (member.id, self.member(member))).collect()
        };
        self.catalog.set_replicas(replicas(GroupId::CATALOG));
        let mut by_leader = BTreeMap::<_, Vec<_>>::new();
        for (shard, slot) in topology.shard_ids().zip(&self.shards) {
            let slot = slot.get_or_init(|| {
                let line = Line::new(shard, span(topology, shard, self.region));
                by_leader.entry(topology.placement(shard).seats[0]).or_default().push(line.clone());
                Slot { line, is_near: topology.home_of(shard) == Some(self.region) }
            });
            slot.line.set_replicas(replicas(shard));
        }
        by_leader.into_values().for_each(|lines| drop(self.new_lines.send(lines)));
    }

    pub fn member(&self, member: &Member) -> Arc<dyn Node> {
        self.node(&member.name, self.cluster.address_of(member))
    }

    pub fn node(&self, name: &str, address: &str) -> Arc<dyn Node> {
        self.nodes.lock().entry((name.into(), address.into())).or_insert_with(|| (self.connect)(name, address)).clone()
    }

    pub fn shard(&self, shard: GroupId) -> Option<&Line<Shard>> {
        Some(&self.shards.get(usize::from(shard.0.checked_sub(1)?))?.get()?.line)
    }

    pub fn shards(&self) -> impl Iterator<Item = &Line<Shard>> {
        self.shards.iter().map_while(OnceLock::get).map(|slot| &*slot.line)
    }

    pub fn near(&self) -> impl Iterator<Item = &Line<Shard>> {
        self.shards.iter().map_while(OnceLock::get).filter(|slot| slot.is_near).map(|slot| &*slot.line)
    }
}
