//! Spreading groups over nodes with few moves. A replica stays in its region, and goes only to a node that is up.

use std::collections::BTreeSet;

use super::founding::in_turn;
use super::{Duty, NodeId, REPLICAS, Seat, Topology};
use crate::{GroupId, RegionNo};

impl Topology {
    pub(super) fn balance(&mut self, up: &BTreeSet<NodeId>) {
        for node in self.nodes.clone().iter().filter(|node| node.duty != Duty::Serving) {
            self.evacuate(node.id, up);
        }
        for group in self.group_ids() {
            while self.placement(group).seats.len() < REPLICAS
                && let Some(node) = self.taker(group, RegionNo::FIRST, up)
            {
                let seat = self.seat_for(group, node);
                self.groups[usize::from(group.0)].seats.push(seat);
            }
        }
        while let Some((group, from, to)) = self.evening_move(up) {
            self.hand_over(group, from, to);
        }
        self.choose_leaders();
    }

    /// Moves those of a node's groups that another can take.
    pub(super) fn evacuate(&mut self, node: NodeId, up: &BTreeSet<NodeId>) {
        let region = self.node(node).expect("it is a member").region;
        for group in self.group_ids() {
            if let Some(taker) = self.taker(group, region, up).filter(|_| self.placement(group).has(node)) {
                self.hand_over(group, node, taker);
            }
        }
    }

    pub(super) fn hand_over(&mut self, group: GroupId, from: NodeId, to: NodeId) {
        let (seat, version) = (self.seat_for(group, to), self.version);
        let placement = &mut self.groups[usize::from(group.0)];
        let place = placement.seats.iter_mut().find(|seat| seat.node == from).expect("the node has the group");
        // One that this very version made has never been occupied.
        placement.vacated.extend(Some(std::mem::replace(place, seat)).filter(|old| old.since != version));
    }

    /// A node that still has its data takes its old seat back.
    fn seat_for(&mut self, group: GroupId, node: NodeId) -> Seat {
        let old = self.groups[usize::from(group.0)].vacated.extract_if(.., |seat| seat.node == node).next();
        old.unwrap_or(Seat { node, since: self.version })
    }

    fn load(&self, node: NodeId) -> usize {
        self.groups.iter().filter(|group| group.has(node)).count()
    }

    fn taker(&self, group: GroupId, region: RegionNo, up: &BTreeSet<NodeId>) -> Option<NodeId> {
        let free =
            self.serving_in(region).into_iter().filter(|node| up.contains(node) && !self.placement(group).has(*node));
        free.min_by_key(|node| self.load(*node))
    }

    /// From the node with the most groups that has two more than another could take.
    fn evening_move(&self, up: &BTreeSet<NodeId>) -> Option<(GroupId, NodeId, NodeId)> {
        let mut nodes: Vec<_> = self.nodes.iter().map(|node| (self.load(node.id), node)).collect();
        nodes.sort_by_key(|(load, _)| std::cmp::Reverse(*load));
        nodes.into_iter().find_map(|(load, from)| {
            // The catalog is last, since it has little to do.
            let its = self.shard_ids().chain([GroupId::CATALOG]).filter(|group| self.placement(*group).has(from.id));
            let mut moves = its.filter_map(|group| Some((group, from.id, self.taker(group, from.region, up)?)));
            moves.find(|(.., to)| self.load(*to) + 2 <= load)
        })
    }

    /// A serving node of the shard's own region if there is one. The present leader stays where it is as good as any.
    pub(super) fn choose_leaders(&mut self) {
        let mut chosen = Vec::<NodeId>::new();
        for group in self.shard_ids().chain([GroupId::CATALOG]) {
            let home = self.home_of(group);
            let in_turn = home.and_then(|home| {
                let number = self.regions[home.index()].shards.iter().position(|shard| *shard == group)? + 1;
                let nodes = Some(self.serving_in(home)).filter(|nodes| nodes.len() <= REPLICAS)?;
                in_turn(&nodes, number).next()
            });
            let rank = |seat: &Seat| {
                let is_away = home.is_some() && self.node(seat.node).map(|node| node.region) != home;
                let led = chosen.iter().filter(|node| home.is_some() && **node == seat.node).count();
                (!self.is_serving(seat.node), is_away, Some(seat.node) != in_turn, led)
            };
            let mut seats = self.placement(group).seats.clone();
            seats.sort_by_key(rank);
            chosen.push(seats[0].node);
            self.groups[usize::from(group.0)].seats = seats;
        }
    }
}
