//! The cluster as one router sees it: the answer to `GET /v1/cluster`.

use ledger::topology::{Duty, Member, Seat, Survive};
use ledger::{GroupId, Millis, RegionNo, Text};
use proto::report::Health;
use proto::version::VERSION;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Router;
use crate::census::Census;

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ClusterStatus")]
pub struct Status {
    pub cluster: String,
    pub survive: Option<Survive>,
    pub shards_per_region: usize,
    pub retention_seconds: Option<Millis>,
    /// Every group has a leader, and is on the nodes that it should be on.
    pub settled: bool,
    /// A restore has begun and is not done.
    pub restoring: bool,
    pub nodes: Vec<NodeStatus>,
    pub groups: Vec<GroupStatus>,
    pub router: RouterStatus,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NodeStatus {
    pub name: String,
    pub address: String,
    pub region: Option<Text>,
    pub duty: Duty,
    pub up: bool,
    /// Why it is not.
    pub trouble: Option<String>,
    /// How many groups.
    pub keeps: usize,
    pub leads: usize,
    /// It still has something on disk that was dropped or erased.
    pub scrubbing: bool,
    pub clock_offset_ms: Option<Millis>,
    pub health: Option<Health>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct GroupStatus {
    pub group: GroupId,
    pub region: Option<Text>,
    pub leader: Option<String>,
    /// Where it should be, first the node that should lead it.
    pub nodes: Vec<String>,
    /// Those of them that have their vote and keep up.
    pub in_step: Vec<String>,
    /// The nodes that it is moving away from. It may still need their votes.
    pub leaving: Vec<String>,
    pub settled: bool,
    /// How far its slowest replica is behind the leader.
    pub lag_entries: Option<u64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RouterStatus {
    pub version: String,
    pub region: Option<Text>,
    pub clock_offset_ms: Millis,
    pub open_files_limit: u64,
    pub certificate_seconds_left: Option<i64>,
    /// That of `--tls-cert`.
    pub api_certificate_seconds_left: Option<i64>,
    /// Some router has had a Postgres to feed.
    pub feed_expected: bool,
    /// Null if this router has none.
    pub feed: Option<FeedStatus>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FeedStatus {
    pub trouble: Option<String>,
    pub lag_seconds: u64,
}

impl Census {
    fn region_name(&self, region: RegionNo) -> Option<Text> {
        Some(self.topology.regions[region.index()].name.clone()).filter(|name| !name.is_empty())
    }

    fn group_status(&self, group: GroupId) -> GroupStatus {
        let (placement, lead) = (self.topology.placement(group), self.lead(group));
        let name = |node| Some(self.topology.node(node)?.name.clone());
        let is_in_step = |seat: &&Seat| {
            lead.is_some_and(|(_, lead)| {
                lead.current.contains(seat) && lead.voters.iter().any(|set| set.contains(seat))
            }) && self.replica(seat.node, group).is_some()
        };
        GroupStatus {
            group,
            region: self.topology.home_of(group).and_then(|home| self.region_name(home)),
            leader: lead.and_then(|(node, _)| name(node)),
            nodes: placement.seats.iter().filter_map(|seat| name(seat.node)).collect(),
            in_step: placement.seats.iter().filter(is_in_step).filter_map(|seat| name(seat.node)).collect(),
            leaving: placement.vacated.iter().filter_map(|seat| name(seat.node)).collect(),
            lag_entries: lead.map(|(_, lead)| lead.lag_entries),
            settled: placement.vacated.is_empty()
                && self.has_its_seats(group).is_some()
                && lead.is_some_and(|(node, _)| {
                    self.topology.is_serving(node) || !self.topology.is_serving(placement.seats[0].node)
                }),
        }
    }
}

impl Router {
    fn node_status(&self, census: &Census, groups: &[GroupStatus], member: &Member) -> NodeStatus {
        let (Member { id, name, region, duty, .. }, answer) = (member, &census.answers[&member.id]);
        let report = answer.as_ref().ok().map(|answer| &answer.report);
        NodeStatus {
            name: name.clone(),
            address: self.cluster.address_of(member).into(),
            region: census.region_name(*region),
            duty: *duty,
            up: answer.is_ok(),
            trouble: answer.as_ref().err().cloned(),
            keeps: groups.iter().filter(|group| census.topology.seat_of(*id, group.group).is_some()).count(),
            leads: groups.iter().filter(|group| group.leader.as_ref() == Some(name)).count(),
            scrubbing: report.is_some_and(|report| report.replicas.iter().any(|replica| replica.is_scrubbing)),
            clock_offset_ms: answer.as_ref().ok().map(|answer| census.clock_offset(Some(answer))),
            health: report.map(|report| report.health.clone()),
        }
    }

    /// It needs no leader, so it answers when it is wanted most.
    pub(crate) async fn status(&self, api_certificate_seconds_left: Option<i64>) -> Status {
        let census = self.census().await;
        let topology = &census.topology;
        let groups: Vec<_> = topology.group_ids().map(|group| census.group_status(group)).collect();
        Status {
            cluster: self.cluster.id.clone(),
            survive: topology.survive,
            shards_per_region: topology.regions[0].shards.len(),
            retention_seconds: topology.retention.map(|retention| retention / 1000),
            settled: groups.iter().all(|group| group.settled),
            restoring: self.directory.check_restored().is_err(),
            nodes: topology.nodes.iter().map(|member| self.node_status(&census, &groups, member)).collect(),
            groups,
            router: RouterStatus {
                version: VERSION.into(),
                region: census.region_name(self.region),
                clock_offset_ms: census.clock_offset(None),
                open_files_limit: rlimit::Resource::NOFILE.get_soft().unwrap_or(u64::MAX),
                certificate_seconds_left: self.credentials.get().map(|credentials| credentials.seconds_left()),
                api_certificate_seconds_left,
                feed_expected: self.expects_feed(),
                feed: self
                    .feed
                    .get()
                    .map(|feed| FeedStatus { trouble: feed.trouble(), lag_seconds: feed.lag().as_secs() }),
            },
        }
    }

    pub(crate) fn expects_feed(&self) -> bool {
        self.survey.lock().0.values().any(|digest| digest.expects_feed)
    }
}
