//! What lies between a router and the ledgers, and how it fails.

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::time::Duration;

use futures_util::StreamExt;
use ledger::shard::Command;
use ledger::topology::NodeId;
use ledger::{Batch, GroupId, Millis};
use proto::codec::{decode, encode};
use proto::wire::reply::Outcome;
use proto::wire::{Answer, Inquiry, NotLeader, Reply, Submission, Unknown};
use router::Replies;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::sleep;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Status;

use super::groups::NODES;
use super::{Shared, World};
use crate::dice::Dice;

/// A message that is given up on may still arrive this much later, which is past any batch's deadline.
const STRAY_MILLIS: u64 = 12_000;

pub struct Weather {
    /// The longest that a message usually takes one way.
    latency_millis: u64,
    /// How often something happens to a message.
    pub loses_one_in: Option<u64>,
    /// Where a group's leader is, if not on the first node.
    leaders: BTreeMap<GroupId, Option<NodeId>>,
    pub dead_routers: BTreeSet<usize>,
}

impl Weather {
    pub fn new(dice: &Dice) -> Self {
        let (leaders, dead_routers) = Default::default();
        Self { latency_millis: dice.one_of([1, 3, 10, 40]), loses_one_in: None, leaders, dead_routers }
    }

    pub fn leader(&self, group: GroupId) -> Option<NodeId> {
        self.leaders.get(&group).copied().unwrap_or(Some(1))
    }
}

impl World {
    fn has_a_mishap(&self) -> bool {
        self.weather.loses_one_in.is_some_and(|chances| self.dice.one_in(chances))
    }
}

/// Leaves a group with no leader for a while, and then gives it any.
pub async fn hold_election(world: Shared, group: GroupId, lasting: Duration) {
    world.lock().weather.leaders.insert(group, None);
    sleep(lasting).await;
    let mut world = world.lock();
    let leader = world.dice.one_of(1..=NODES);
    world.weather.leaders.insert(group, Some(leader));
}

/// One router's way to one node.
#[derive(Clone)]
pub struct Link {
    pub world: Shared,
    pub router: usize,
    pub node: NodeId,
}

#[derive(Clone, Copy)]
enum Mishap {
    /// The router hears of it at once.
    Reset,
    /// The router has to time out.
    Silence,
}

impl Link {
    /// Takes a message's time, and says what happened to it.
    async fn travel(&self) -> Result<(), Mishap> {
        let (millis, mishap) = {
            let world = self.world.lock();
            let mishap = world.has_a_mishap().then(|| world.dice.pick(0..=2));
            let longest = if mishap == Some(0) { 1000 } else { world.weather.latency_millis };
            (world.dice.pick(0..=longest), mishap)
        };
        sleep(Duration::from_millis(millis)).await;
        match mishap {
            _ if self.world.lock().weather.dead_routers.contains(&self.router) => Err(Mishap::Silence),
            Some(1) => Err(Mishap::Reset),
            Some(2) => Err(Mishap::Silence),
            _ => Ok(()),
        }
    }

    async fn fail(mishap: Mishap) -> Result<Reply, Status> {
        match mishap {
            Mishap::Reset => Err(Status::unavailable("the connection was reset")),
            Mishap::Silence => pending().await,
        }
    }

    async fn reply(&self, outcome: Outcome) -> Result<Reply, Status> {
        match self.travel().await {
            Ok(()) => Ok(Reply { outcome: Some(outcome) }),
            Err(mishap) => Self::fail(mishap).await,
        }
    }

    /// Has the batch reach its group at some later time, with nobody to hear the answer.
    fn stray(&self, group: GroupId, batch: Vec<u8>) {
        let world = self.world.clone();
        let millis = {
            let dice = &world.lock().dice;
            dice.pick(0..=dice.one_of([20, 500, STRAY_MILLIS]))
        };
        tokio::spawn(async move {
            sleep(Duration::from_millis(millis)).await;
            world.lock().submit(group, &batch);
        });
    }

    /// Anyone may repeat a transfer's commands or a sale's record, at any time. Orders are doubled by the routers' retries.
    fn double_transfers(&self, group: GroupId, batch: &[u8]) {
        let mut commands = decode::<Batch<Command>>(batch).expect("a router sent it").commands;
        commands
            .retain(|command| matches!(command, Command::Receive { .. } | Command::Adopt(_) | Command::Give { .. }));
        if !commands.is_empty() {
            self.stray(group, encode(&Batch { deadline: Millis::MAX, commands }));
        }
    }

    async fn carry(self, Submission { group, batch }: Submission) -> Result<Reply, Status> {
        let group = GroupId(group as u16);
        if let Err(mishap) = self.travel().await {
            if self.world.lock().dice.one_in(2) {
                self.stray(group, batch.into());
            }
            return Self::fail(mishap).await;
        }
        let (leads, is_unlucky) = {
            let world = self.world.lock();
            (world.weather.leader(group) == Some(self.node), world.has_a_mishap())
        };
        let outcome = match (leads, is_unlucky) {
            (false, false) => Outcome::NotLeader(NotLeader {}),
            // A deposed leader put it in its log, from where it may yet commit.
            (false, true) => {
                self.stray(group, batch.into());
                Outcome::Unknown(Unknown {})
            }
            (true, _) => {
                if is_unlucky && group != GroupId::CATALOG {
                    self.double_transfers(group, &batch);
                }
                let mut world = self.world.lock();
                Outcome::Answer(Answer { time: world.stamp(), body: world.submit(group, &batch).into() })
            }
        };
        self.reply(outcome).await
    }
}

#[tonic::async_trait]
impl router::Node for Link {
    async fn submit(&self, submissions: UnboundedReceiver<Submission>) -> Result<Replies, Status> {
        let link = self.clone();
        // Spawned, because a message that is on its way does not stop when its sender hangs up.
        let carried = UnboundedReceiverStream::new(submissions)
            .map(move |submission| tokio::spawn(link.clone().carry(submission)));
        Ok(carried.buffered(16).map(|reply| reply.expect("a ledger never panics")).boxed())
    }

    async fn ask(&self, Inquiry { group, query, allow_stale }: Inquiry) -> Result<Reply, Status> {
        if let Err(mishap) = self.travel().await {
            // Keep-alive ends a connection that has gone silent.
            sleep(Duration::from_secs(if matches!(mishap, Mishap::Silence) { 4 } else { 0 })).await;
            return Self::fail(Mishap::Reset).await;
        }
        let outcome = {
            let (world, group) = (self.world.lock(), GroupId(group as u16));
            match allow_stale || world.weather.leader(group) == Some(self.node) {
                true => Outcome::Answer(Answer { time: world.stamp(), body: world.answer(group, &query).into() }),
                false => Outcome::NotLeader(NotLeader {}),
            }
        };
        tokio::time::timeout(Duration::from_secs(4), self.reply(outcome))
            .await
            .unwrap_or(Err(Status::unavailable("no keep-alive")))
    }
}
