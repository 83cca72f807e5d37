//! Asking every node how it is. Each router does so once a second, which is also how it finds the topology when the
//! catalog has moved, and how a move comes to be finished.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ledger::topology::{Member, NodeId, Topology};
use ledger::{GroupId, Millis};
use proto::report::{Lead, Replica, Report};
use tokio::time::sleep;

use crate::{Effort, Node, Router};

const INTERVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Census {
    pub topology: Arc<Topology>,
    /// For each member, what it said or why it is down.
    pub answers: BTreeMap<NodeId, Result<Answer, String>>,
}

pub struct Answer {
    pub report: Report,
    /// How far its clock is ahead of the router's at least, or behind.
    ahead: Millis,
}

impl Census {
    fn reports(&self) -> impl Iterator<Item = (NodeId, &Answer)> {
        self.answers.iter().filter_map(|(node, answer)| Some((*node, answer.as_ref().ok()?)))
    }

    pub fn up(&self) -> BTreeSet<NodeId> {
        self.reports().map(|(node, _)| node).collect()
    }

    /// One that is running.
    pub fn replica(&self, node: NodeId, group: GroupId) -> Option<&Replica> {
        self.answers.get(&node)?.as_ref().ok()?.report.replicas.iter().find(|replica| replica.group == group)
    }

    pub fn lead(&self, group: GroupId) -> Option<(NodeId, &Lead)> {
        let claims = self.answers.keys().filter_map(|node| Some((*node, self.replica(*node, group)?.lead.as_ref()?)));
        claims.max_by_key(|(_, lead)| lead.term)
    }

    /// The version of the topology by which its leader says so, if that has the group where this one does.
    pub fn has_its_seats(&self, group: GroupId) -> Option<u32> {
        let (node, _) = self.lead(group).filter(|(_, lead)| lead.is_settled)?;
        let known = self.answers[&node].as_ref().ok()?.report.topology.as_ref()?;
        (known.placement(group).seats == self.topology.placement(group).seats).then_some(known.version)
    }

    /// How far a node's clock is ahead of the middle one of the nodes', or with `None`, the router's.
    pub fn clock_offset(&self, answer: Option<&Answer>) -> Millis {
        let mut all: Vec<_> = self.reports().map(|(_, answer)| answer.ahead).collect();
        // Of two, the router's own clock tells which is wrong.
        all.extend(all.len().is_multiple_of(2).then_some(0));
        all.sort_unstable();
        answer.map_or(0, |answer| answer.ahead) - all[all.len() / 2]
    }
}

impl Router {
    async fn hear(&self, node: Arc<dyn Node>) -> Result<Answer, String> {
        let asked = proto::now();
        let report = Report::fetch(PATIENCE, |inquiry| node.ask(inquiry)).await?;
        report.topology.iter().for_each(|topology| self.fleet.adopt(topology));
        Ok(Answer { ahead: report.clock - report.clock.clamp(asked, proto::now().max(asked)), report })
    }

    async fn hear_member(&self, member: &Member) -> (NodeId, Result<Answer, String>) {
        let is_it = |answer: Answer| match answer.report.node {
            Some(node) if node == member.id => Ok(answer),
            Some(_) => Err("it runs on the data folder of the node that it replaces".into()),
            None => Err("it is on an empty data folder, and has not been let in".into()),
        };
        (member.id, self.hear(self.fleet.member(member)).await.and_then(is_it))
    }

    pub(crate) async fn census(&self) -> Census {
        loop {
            let topology = self.topology();
            let answers = join_all(topology.nodes.iter().map(|member| self.hear_member(member))).await;
            if answers.iter().all(|(_, answer)| answer.is_err()) {
                // Every node that the router has heard of may have been replaced, and the config may know better.
                let others = self.cluster.nodes().filter(|node| topology.node_named(&node.name).is_err());
                join_all(others.map(|node| self.hear(self.fleet.node(&node.name, &node.address)))).await;
            }
            if topology.version == self.topology().version {
                return Census { topology, answers: answers.into_iter().collect() };
            }
        }
    }

    pub(crate) async fn follow_nodes(self: Arc<Self>) {
        let mut earlier = (0, Vec::new());
        loop {
            let census = self.census().await;
            let topology = &census.topology;
            census.publish();
            let is_done = |group: &GroupId| {
                !topology.placement(*group).vacated.is_empty() && census.has_its_seats(*group) == Some(topology.version)
            };
            let done: Vec<_> = topology.group_ids().filter(is_done).collect();
            // It must hold twice: a leader that has just been deposed may not know of its successor's changes.
            let sure: Vec<_> = done
                .iter()
                .copied()
                .filter(|group| earlier.0 == topology.version && earlier.1.contains(group))
                .collect();
            if !sure.is_empty() {
                let _ = self.arrange(topology.settled(&sure), &mut Effort::lasting(INTERVAL)).await;
            }
            earlier = (topology.version, done);
            sleep(INTERVAL).await;
        }
    }
}
