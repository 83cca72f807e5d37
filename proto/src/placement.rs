//! Which nodes keep which groups. It follows from the config alone, so every process works out the same.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use ledger::{GroupId, Region, RegionNo};

use crate::cluster::{Cluster, MAX_SHARDS, Node, NodeId, Survive};

const REPLICAS: usize = 3;
const SHARDS_LED_TOGETHER: u16 = 3;
const MAX_REGIONS: usize = 16;

/// These nodes, from the one that should lead the group of this number on. Each group starts one node further on, but
/// where every node keeps every group, a few shards in a row share their leader, and so their messages and syncs.
fn in_turn(nodes: &[&Node], number: u16) -> impl Iterator<Item = NodeId> {
    let together = if nodes.len() <= REPLICAS { SHARDS_LED_TOGETHER } else { 1 };
    nodes.iter().cycle().skip(number.div_ceil(together).into()).take(nodes.len()).map(|node| node.id)
}

impl Cluster {
    /// The regions come in the order in which they are first named.
    fn nodes_by_region(&self) -> Vec<Vec<&Node>> {
        let mut regions = Vec::<Vec<&Node>>::new();
        for node in &self.nodes {
            match regions.iter_mut().find(|nodes| nodes[0].region == node.region) {
                Some(nodes) => nodes.push(node),
                None => regions.push(vec![node]),
            }
        }
        regions
    }

    pub(crate) fn check_regions(&self) -> Result<()> {
        let regions = self.nodes_by_region();
        let count = regions.len();
        if let Some(node) = self.nodes.iter().find(|node| count > 1 && node.region.is_none()) {
            bail!("node {} has no region, and others do. Give every node one, as in NAME=HOST:PORT@REGION", node.name);
        }
        let names: BTreeSet<_> = self.nodes.iter().map(|node| node.region.as_deref().map(str::to_lowercase)).collect();
        ensure!(names.len() == count, "two regions have names that differ only in letter case");
        ensure!(count <= MAX_REGIONS, "a cluster has at most {MAX_REGIONS} regions, not {count}");
        let shards = count * usize::from(self.shards);
        ensure!(
            shards <= MAX_SHARDS.into(),
            "{} shards in each of {count} regions are more than {MAX_SHARDS}",
            self.shards
        );
        match self.survive {
            None => ensure!(
                count == 1,
                "with several regions, give --survive. With `zone`, commits are local, and a lost region's stock and \
                 buyers wait for it. With `region`, the others take them over, and each commit takes a round trip to another region"
            ),
            Some(Survive::Zone) => {
                if let Some(nodes) = regions.iter().find(|nodes| nodes.len() < REPLICAS) {
                    let (name, count) = (nodes[0].region.as_deref().unwrap_or("the cluster"), nodes.len());
                    bail!(
                        "--survive zone needs three nodes in every region, so that two are left when one is lost, and {name} has {count}"
                    );
                }
            }
            Some(Survive::Region) => ensure!(
                count >= REPLICAS,
                "--survive region needs three regions, so that a majority is left when one is lost, and the nodes name {count}. Give each as NAME=HOST:PORT@REGION"
            ),
        }
        Ok(())
    }

    /// Shards are numbered through the first region, and then the next.
    pub fn regions(&self) -> Vec<Region> {
        let region = |(nodes, nth): (&Vec<&Node>, u16)| Region {
            name: nodes[0].region.as_deref().unwrap_or_default().into(),
            shards: (1..=self.shards).map(|number| GroupId(nth * self.shards + number)).collect(),
        };
        self.nodes_by_region().iter().zip(0..).map(region).collect()
    }

    /// The region of a router that was given this name.
    pub fn region_for(&self, name: Option<&str>) -> Result<RegionNo> {
        let regions = self.regions();
        ensure!(
            name.is_some() || regions.len() == 1,
            "the cluster has several regions, so give --region the one that this router is in"
        );
        Ok(name.map_or(Ok(RegionNo::FIRST), |name| Region::find(&regions, "--region", name))?)
    }

    /// In all regions.
    pub fn shard_count(&self) -> u16 {
        self.shards * self.nodes_by_region().len() as u16
    }

    pub fn shard_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (1..=self.shard_count()).map(GroupId)
    }

    pub fn group_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..=self.shard_count()).map(GroupId)
    }

    /// The nodes that keep a group, first the one that should lead it.
    pub fn replicas(&self, group: GroupId) -> Vec<NodeId> {
        let regions = self.nodes_by_region();
        let Some(nth) = group.0.checked_sub(1) else {
            // Every region has the catalog, so that a router which starts while its region is cut off finds the sales.
            let by_depth = (0..REPLICAS).flat_map(|depth| regions.iter().filter_map(move |nodes| nodes.get(depth)));
            return by_depth.take(REPLICAS.max(regions.len())).map(|node| node.id).collect();
        };
        let (home, number) = (usize::from(nth / self.shards), nth % self.shards + 1);
        if self.survive != Some(Survive::Region) {
            return in_turn(&regions[home], number).take(REPLICAS).collect();
        }
        let neighbours = [home, home + 1, home + regions.len() - 1].map(|region| &regions[region % regions.len()]);
        neighbours.into_iter().filter_map(|nodes| in_turn(nodes, number).next()).collect()
    }

    /// The regions that a group's replicas are in, each once.
    pub fn regions_of(&self, group: GroupId) -> Vec<RegionNo> {
        let (replicas, regions) = (self.replicas(group), self.nodes_by_region());
        let has_one = |at: &usize| regions[*at].iter().any(|node| replicas.contains(&node.id));
        (0..regions.len()).filter(has_one).map(RegionNo::at).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a node in the region of that name. Gives the nodes of the catalog and of each shard.
    fn places(regions: &str, shards: u16, survive: Option<Survive>) -> String {
        let node = |(id, region): (NodeId, char)| Node {
            id,
            name: id.to_string(),
            address: String::new(),
            region: Some(region.into()),
        };
        let nodes = (1..).zip(regions.chars()).map(node).collect();
        let cluster = Cluster { folder: Default::default(), id: String::new(), epoch: 0, shards, survive, nodes };
        cluster.check_regions().unwrap();
        let replicas = |group| cluster.replicas(group).iter().map(NodeId::to_string).collect::<String>();
        cluster.group_ids().map(replicas).collect::<Vec<_>>().join(" ")
    }

    /// A group that moved would start empty, and forget its orders.
    #[test]
    fn places_never_change() {
        assert_eq!(places("a", 1, None), "1 1");
        assert_eq!(places("aaa", 4, None), "123 231 231 231 312");
        assert_eq!(places("aaaaa", 4, None), "123 234 345 451 512");
        assert_eq!(places("aaabbb", 2, Some(Survive::Zone)), "142 231 231 564 564");
        assert_eq!(places("abcabcabc", 1, Some(Survive::Zone)), "123 471 582 693");
        assert_eq!(places("abcd", 1, Some(Survive::Region)), "1234 124 231 342 413");
        assert_eq!(places("aabbcc", 1, Some(Survive::Region)), "135 246 462 624");
    }
}
