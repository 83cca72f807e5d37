//! A cluster's nodes, and which of them keep which groups.
//!
//! The first version follows from the cluster's config. Each later one is worked out here and committed by the catalog.
//! It says where groups should be, and their leaders then get them there.

mod balance;
mod change;
mod founding;

use std::fmt;
use std::str::FromStr;

pub use change::{Change, NodeSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GroupId, Millis, Region, RegionNo};

pub const MAX_SHARDS: u16 = 256;
pub const REPLICAS: usize = 3;

/// Never used again: a node that has lost its data comes back under a new one.
pub type NodeId = u32;

/// Why a cluster can't be laid out or changed so.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Objection(pub String);

macro_rules! object_unless {
    ($holds:expr, $($why:tt)+) => {
        if !$holds {
            return Err($crate::topology::Objection(format!($($why)+)));
        }
    };
}
use object_unless;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology {
    pub version: u32,
    pub survive: Option<Survive>,
    pub nodes: Vec<Member>,
    last_node: NodeId,
    /// The shards that new sales get.
    pub regions: Vec<Region>,
    /// By the group's number.
    groups: Vec<Placement>,
    /// How long a sale is kept after its end, unless for good.
    pub retention: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    pub name: String,
    pub address: String,
    pub region: RegionNo,
    pub duty: Duty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Duty {
    Serving,
    /// It leads nothing, and keeps only what no other node can take.
    Drained,
    /// It stops being a member once its groups have moved.
    Leaving,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// The group's first membership.
    pub founders: Vec<Seat>,
    /// The one that should lead comes first.
    pub seats: Vec<Seat>,
    /// Their nodes keep the data until the group is known to have gone on without them.
    pub vacated: Vec<Seat>,
}

/// One node's place in one group, which is what Raft knows it by. A node that has dropped a group's data has forgotten
/// its votes too, so it may return to that group only in a new seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat {
    pub node: NodeId,
    /// The version that made it, or 0 for a founder.
    since: u32,
}

impl From<u64> for Seat {
    fn from(bits: u64) -> Self {
        Self { node: bits as NodeId, since: (bits >> 32) as u32 }
    }
}

impl From<Seat> for u64 {
    fn from(seat: Seat) -> Self {
        u64::from(seat.since) << 32 | u64::from(seat.node)
    }
}

/// What a cluster can lose with no buyer having to wait for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Survive {
    /// One node of each region. A shard's replicas are all in its region, so commits are local.
    Zone,
    /// A whole region. A shard's replicas are in three regions, so a commit takes a round trip to another.
    Region,
}

impl FromStr for Survive {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Zone, Self::Region]
            .into_iter()
            .find(|known| known.to_string() == text)
            .ok_or("it must be zone or region")
    }
}

impl fmt::Display for Survive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Zone { "zone" } else { "region" })
    }
}

impl Placement {
    /// Every seat that has the group's data, or is getting it.
    pub fn occupied(&self) -> impl Iterator<Item = Seat> {
        self.seats.iter().chain(&self.vacated).copied()
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.seats.iter().any(|seat| seat.node == node)
    }
}

impl Topology {
    /// In all regions.
    pub fn shard_count(&self) -> u16 {
        self.groups.len() as u16 - 1
    }

    pub fn shard_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (1..=self.shard_count()).map(GroupId)
    }

    pub fn group_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..=self.shard_count()).map(GroupId)
    }

    pub fn placement(&self, group: GroupId) -> &Placement {
        &self.groups[usize::from(group.0)]
    }

    pub fn node(&self, id: NodeId) -> Option<&Member> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub fn node_named(&self, name: &str) -> Result<&Member, Objection> {
        self.nodes.iter().find(|node| node.name == name).ok_or_else(|| {
            let names: Vec<_> = self.nodes.iter().map(|node| node.name.as_str()).collect();
            Objection(format!("the cluster has no node named {name:?}. Its nodes are: {}", names.join(", ")))
        })
    }

    pub fn is_serving(&self, node: NodeId) -> bool {
        self.node(node).is_some_and(|node| node.duty == Duty::Serving)
    }

    pub fn seat_of(&self, node: NodeId, group: GroupId) -> Option<Seat> {
        self.placement(group).occupied().find(|seat| seat.node == node)
    }

    /// The region whose buyers a shard has. `None` for the catalog.
    pub fn home_of(&self, group: GroupId) -> Option<RegionNo> {
        self.regions.iter().position(|region| region.shards.contains(&group)).map(RegionNo::at)
    }

    /// The regions that a group's replicas are in, each once. No change alters them.
    pub fn regions_of(&self, group: GroupId) -> Vec<RegionNo> {
        let has_one = |region: &RegionNo| {
            self.nodes.iter().any(|node| node.region == *region && self.placement(group).has(node.id))
        };
        (0..self.regions.len()).map(RegionNo::at).filter(has_one).collect()
    }

    fn serving_in(&self, region: RegionNo) -> Vec<NodeId> {
        let serving = self.nodes.iter().filter(|node| node.region == region && node.duty == Duty::Serving);
        serving.map(|node| node.id).collect()
    }
}
