//! What an operator can do to a cluster.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duty, NodeId, Objection, Seat, Topology, object_unless};
use crate::{GroupId, Millis};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeSpec {
    pub name: String,
    /// `HOST:PORT`.
    pub address: String,
    // Never stored in a positional encoding, which could not leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "ClusterChange")]
pub enum Change {
    /// It gets no groups until the next change that moves some.
    Add(NodeSpec),
    Drain(String),
    Undrain(String),
    Remove(String),
    /// Without `with`, by a node of the same name and address that starts on an empty folder.
    Replace {
        name: String,
        with: Option<NodeSpec>,
    },
    /// To this many in each region.
    Shards(u16),
    Rebalance {},
    /// Null keeps ended sales for good.
    RetentionSeconds(Option<u32>),
}

/// It is a label in a certificate's domain name, and a part of file names.
fn is_name(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        && text.trim_matches('-') == text
}

impl NodeSpec {
    pub fn check(&self) -> Result<(), Objection> {
        const NAMES: &str = "must be 1 to 63 letters, digits, `-` and `_`, with no `-` at either end";
        let Self { name, address, region } = self;
        object_unless!(is_name(name), "node name {name:?} {NAMES}");
        if let Some(region) = region {
            object_unless!(is_name(region), "region name {region:?} {NAMES}");
        }
        let is_host = |host: &str| match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(inner) => inner.parse::<std::net::Ipv6Addr>().is_ok(),
            None => host.len() < 256 && host.trim_end_matches('.').split('.').all(is_name),
        };
        let is_address = |(host, port): (&str, &str)| is_host(host) && port.parse::<u16>().is_ok_and(|port| port != 0);
        object_unless!(
            address.rsplit_once(':').is_some_and(is_address),
            "the address of node {name} must be HOST:PORT, not {address:?}"
        );
        Ok(())
    }
}

impl Topology {
    /// The next version, or the same one if there is nothing to change. `up` has the nodes that answer.
    pub fn changed(&self, change: &Change, up: &BTreeSet<NodeId>) -> Result<Self, Objection> {
        let mut next = Self { version: self.version + 1, ..self.clone() };
        match change {
            Change::Add(node) => _ = next.admit_once(node)?,
            Change::Drain(name) => {
                let node = next.assign(name, Duty::Drained)?;
                next.evacuate(node, up);
                next.choose_leaders();
                object_unless!(
                    next.groups.iter().all(|group| group.seats[0].node != node),
                    "no other node could lead in place of {name}. Add one, or undrain one"
                );
            }
            Change::Undrain(name) => {
                next.assign(name, Duty::Serving)?;
                next.balance(up);
            }
            Change::Remove(name) => {
                let node = next.assign(name, Duty::Leaving)?;
                next.evacuate(node, up);
                if let Some(group) = next.group_ids().find(|group| next.placement(*group).has(node)) {
                    return Err(Objection(format!(
                        "no node that is up could take over {group} from {name}. Start another, or add one, in the same region, or \
                         use `stockade cluster replace`"
                    )));
                }
                next.choose_leaders();
            }
            Change::Replace { name, with } => next.replace(name, with.as_ref(), up)?,
            Change::Shards(each) => next.grow_to(*each)?,
            Change::Rebalance {} => next.balance(up),
            Change::RetentionSeconds(seconds) => next.retention = seconds.map(|seconds| Millis::from(seconds) * 1000),
        }
        next.drop_leavers();
        let same = Self { version: self.version, ..next.clone() };
        Ok(if same == *self { same } else { next })
    }

    /// The next version, once these groups have only the seats that they should.
    pub fn settled(&self, groups: &[GroupId]) -> Self {
        let mut next = Self { version: self.version + 1, ..self.clone() };
        groups.iter().for_each(|group| next.groups[usize::from(group.0)].vacated.clear());
        next.drop_leavers();
        next
    }

    /// Refuses to move a group that lacks a majority on the way, or would at the end. `voters` gives a group's present
    /// sets of voters, of which there are two in mid-change, and none if it has no leader.
    pub fn check_majorities(
        &self,
        next: &Self,
        up: &BTreeSet<NodeId>,
        voters: impl Fn(GroupId) -> Vec<Vec<Seat>>,
    ) -> Result<(), Objection> {
        let seats = |of: &Self, group| BTreeSet::from_iter(of.placement(group).seats.iter().copied());
        for group in next.group_ids() {
            let mut sets = Vec::new();
            if group.0 <= self.shard_count() {
                if seats(self, group) == seats(next, group) {
                    continue;
                }
                sets = voters(group);
                object_unless!(
                    !sets.is_empty(),
                    "{group} has no leader, so it can't be moved. Bring its nodes back first"
                );
            }
            sets.push(next.placement(group).seats.clone());
            for set in sets {
                // A newcomer gets its vote only once it has caught up, so the one node of a cluster can be replaced.
                let is_down = |seat: &&Seat| !up.contains(&seat.node) && (set.len() > 2 || seat.node <= self.last_node);
                let name = |seat: &Seat| {
                    next.node(seat.node).or(self.node(seat.node)).map_or("a lost node", |node| &node.name)
                };
                let down: Vec<_> = set.iter().filter(is_down).map(name).collect();
                object_unless!(
                    2 * down.len() < set.len(),
                    "{group} would have no majority, with {} down. Bring a node back first",
                    down.join(" and ")
                );
            }
        }
        Ok(())
    }

    /// So that a call can be repeated.
    fn admit_once(&mut self, newcomer: &NodeSpec) -> Result<NodeId, Objection> {
        match self.node_named(&newcomer.name) {
            Ok(known) if known.address == newcomer.address && known.duty == Duty::Serving => Ok(known.id),
            _ => self.admit(newcomer),
        }
    }

    fn assign(&mut self, name: &str, duty: Duty) -> Result<NodeId, Objection> {
        let id = self.node_named(name)?.id;
        self.nodes.iter_mut().filter(|node| node.id == id).for_each(|node| node.duty = duty);
        Ok(id)
    }

    fn replace(&mut self, name: &str, with: Option<&NodeSpec>, up: &BTreeSet<NodeId>) -> Result<(), Objection> {
        let old = self.node_named(name)?.clone();
        let region = Some(self.regions[old.region.index()].name.to_string()).filter(|name| !name.is_empty());
        let new = match with {
            Some(with) => {
                object_unless!(with.name != name, "give the new node another name than {name}, or leave out --with");
                self.assign(name, Duty::Leaving)?;
                self.admit_once(&NodeSpec { region: with.region.clone().or(region), ..with.clone() })?
            }
            None => {
                object_unless!(
                    !up.contains(&old.id),
                    "{name} is up. Stop it first if its data is to go, or give --with to move its groups to another node"
                );
                let at = self.nodes.iter().position(|node| node.id == old.id).expect("it was found by its name");
                self.last_node += 1;
                self.nodes[at].id = self.last_node;
                self.last_node
            }
        };
        let new_region = self.node(new).map(|node| node.region);
        object_unless!(new_region == Some(old.region), "the new node must be in the same region as {name}");
        for group in self.group_ids().filter(|group| self.placement(*group).has(old.id)).collect::<Vec<_>>() {
            object_unless!(
                !self.placement(group).has(new),
                "the new node has {group} already. Use `stockade cluster remove`"
            );
            self.hand_over(group, old.id, new);
        }
        Ok(())
    }

    /// A round at a time, so that the shards' numbers don't depend on the steps that were taken.
    fn grow_to(&mut self, each: u16) -> Result<(), Objection> {
        let has = self.regions[0].shards.len() as u16;
        object_unless!(each >= has, "shards can only be added, and there are {has} already");
        if each > has {
            self.check_room_for(each - has)?;
        }
        for _ in has..each {
            (0..self.regions.len()).for_each(|region| self.found_shard(region));
        }
        Ok(())
    }

    fn drop_leavers(&mut self) {
        let is_occupied = |node: NodeId| self.groups.iter().any(|group| group.occupied().any(|seat| seat.node == node));
        self.nodes.retain(|node| node.duty != Duty::Leaving || is_occupied(node.id));
    }
}
