//! Where groups begin. Every process works out the same first version from the config, so these rules never change.

use std::collections::BTreeSet;

use super::{
    Duty, MAX_SHARDS, Member, NodeId, NodeSpec, Objection, Placement, REPLICAS, Seat, Survive, Topology, object_unless,
};
use crate::{GroupId, Millis, Region, RegionNo};

const SHARDS_LED_TOGETHER: usize = 3;
const MAX_REGIONS: usize = 16;
const RETENTION: Millis = 90 * 86_400_000;

/// These nodes, from the one that should lead a region's shard of this number on. Each starts one node further on, but
/// where every node keeps every shard, a few in a row share their leader, and so their messages and syncs.
pub(super) fn in_turn(nodes: &[NodeId], number: usize) -> impl Iterator<Item = NodeId> {
    let together = if nodes.len() <= REPLICAS { SHARDS_LED_TOGETHER } else { 1 };
    nodes.iter().copied().cycle().skip(number.div_ceil(together)).take(nodes.len())
}

fn founded_by(nodes: impl Iterator<Item = NodeId>) -> Placement {
    let seats: Vec<_> = nodes.map(|node| Seat { node, since: 0 }).collect();
    Placement { founders: seats.clone(), seats, vacated: Vec::new() }
}

impl Topology {
    /// The regions come in the order in which they are first named, with this many shards each.
    pub fn found(nodes: &[NodeSpec], shards: u16, survive: Option<Survive>) -> Result<Self, Objection> {
        object_unless!((1..=MAX_SHARDS).contains(&shards), "a cluster has 1 to {MAX_SHARDS} shards, not {shards}");
        object_unless!(!nodes.is_empty(), "a cluster needs at least one node");
        let mut regions = Vec::<Region>::new();
        for name in nodes.iter().map(|node| node.region.as_deref().unwrap_or_default()) {
            if regions.iter().all(|known| known.name != name) {
                regions.push(Region { name: name.into(), shards: Vec::new() });
            }
        }
        let count = regions.len();
        let names: BTreeSet<_> = regions.iter().map(|region| region.name.to_lowercase()).collect();
        object_unless!(names.len() == count, "two regions have names that differ only in letter case");
        object_unless!(count <= MAX_REGIONS, "a cluster has at most {MAX_REGIONS} regions, not {count}");

        let (groups, retention) = (Vec::new(), Some(RETENTION));
        let mut topology = Self { version: 1, survive, nodes: Vec::new(), last_node: 0, regions, groups, retention };
        for node in nodes {
            topology.admit(node)?;
        }
        // Every region has the catalog, so that a router which starts while its region is cut off finds the sales.
        let by_region: Vec<_> = (0..count).map(|region| topology.serving_in(RegionNo::at(region))).collect();
        let by_depth = (0..REPLICAS).flat_map(|depth| by_region.iter().filter_map(move |nodes| nodes.get(depth)));
        topology.groups.push(founded_by(by_depth.copied().take(REPLICAS.max(count))));
        topology.check_room_for(shards)?;
        for region in 0..count {
            (0..shards).for_each(|_| topology.found_shard(region));
        }
        Ok(topology)
    }

    pub(super) fn admit(&mut self, newcomer: &NodeSpec) -> Result<NodeId, Objection> {
        newcomer.check()?;
        let NodeSpec { name, address, region } = newcomer;
        for other in &self.nodes {
            object_unless!(!other.name.eq_ignore_ascii_case(name), "two nodes are named {name}");
            object_unless!(other.address != *address, "two nodes have the address {address}");
        }
        let region = match region {
            Some(region) => {
                Region::find(&self.regions, name, region).map_err(|wrong| Objection(format!("node {wrong}")))?
            }
            None => {
                object_unless!(
                    self.regions.len() == 1,
                    "node {name} has no region, and others do. Give every node one, as in NAME=HOST:PORT@REGION"
                );
                RegionNo::FIRST
            }
        };
        self.last_node += 1;
        let (id, name, address) = (self.last_node, name.clone(), address.clone());
        self.nodes.push(Member { id, name, address, region, duty: Duty::Serving });
        Ok(id)
    }

    /// For this many more shards in each region.
    pub(super) fn check_room_for(&self, more: u16) -> Result<(), Objection> {
        let (count, each) = (self.regions.len(), self.regions[0].shards.len() + usize::from(more));
        object_unless!(
            count * each <= MAX_SHARDS.into(),
            "a cluster has at most {MAX_SHARDS} shards, and {each} in each region make {}",
            count * each
        );
        object_unless!(
            self.survive.is_some() || count == 1,
            "with several regions, give --survive. With `zone`, commits are local, and a lost region's stock and \
             buyers wait for it. With `region`, the others take them over, and each commit takes a round trip to another region"
        );
        object_unless!(
            self.survive != Some(Survive::Region) || count >= REPLICAS,
            "--survive region needs three regions, so that a majority is left when one is lost, and the nodes name {count}. Give each as NAME=HOST:PORT@REGION"
        );
        for (at, region) in self.regions.iter().enumerate() {
            let name = if region.name.is_empty() { "the cluster" } else { &region.name };
            let serving = self.serving_in(RegionNo::at(at)).len();
            object_unless!(
                self.survive != Some(Survive::Zone) || serving >= REPLICAS,
                "--survive zone needs three nodes in every region, so that two are left when one is lost, and {name} has {serving}"
            );
            let needed = if count == 1 { self.groups[0].seats.len() } else { 1 };
            object_unless!(serving >= needed, "{name} has too few nodes for new shards. Undrain one, or add one");
        }
        Ok(())
    }

    pub(super) fn found_shard(&mut self, home: usize) {
        self.regions[home].shards.push(GroupId(self.groups.len() as u16));
        let (count, number) = (self.regions.len(), self.regions[home].shards.len());
        let of_region =
            |region: usize| in_turn(&self.serving_in(RegionNo::at(region % count)), number).collect::<Vec<_>>();
        let placement = match self.survive {
            Some(Survive::Region) => {
                founded_by([home, home + 1, home + count - 1].map(|region| of_region(region)[0]).into_iter())
            }
            _ => founded_by(of_region(home).into_iter().take(REPLICAS)),
        };
        self.groups.push(placement);
    }
}
