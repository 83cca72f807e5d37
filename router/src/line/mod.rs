//! The line to one Raft group: it finds the leader, sends commands in batches, and retries them when that is safe.
//!
//! A lone request leaves at once, and a batch grows until the one before it is answered. Every command is safe to send
//! twice, but one that got no answer makes its request doubtful: see [`Effort`].

mod clock;
mod queue;
mod session;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use clock::Clock;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use ledger::topology::NodeId;
use ledger::{Few, GroupId, Millis, Rules};
use parking_lot::Mutex;
use proto::codec::{decode, encode};
use proto::query::Question;
use proto::wire::Inquiry;
use proto::wire::reply::Outcome;
use queue::Queue;
use session::Session;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tonic::Code;

use crate::{Effort, Failure, Node};

/// A leader that is silent for this long is taken to be cut off.
const PATIENCE: Duration = Duration::from_millis(1500);
const RETRY_PAUSE: Duration = Duration::from_millis(30);
/// Longer than an election. After it, new requests fail at once.
const DOWN_AFTER: Duration = Duration::from_secs(2);
const WIDE_DOWN_AFTER: Duration = Duration::from_secs(4);
/// Longer than a new cluster takes to form.
const STARTING_FOR: Duration = Duration::from_secs(5);

/// Where a group's replicas are.
#[derive(Clone, Copy, PartialEq)]
pub enum Span {
    /// In the router's own region.
    Local,
    /// In one other.
    Far,
    /// In several.
    Wide,
}

pub type Replicas = BTreeMap<NodeId, Arc<dyn Node>>;

pub struct Line<R: Rules> {
    pub group: GroupId,
    replicas: Mutex<Replicas>,
    replicas_changed: Notify,
    span: Span,
    queue: Queue<R>,
    clock: Clock,
    leader: Mutex<Leader>,
    /// Not a `watch`, which wakes its readers in a random order, so that a simulation replays exactly.
    leader_changed: Notify,
    /// Why a replica last could not be reached.
    last_error: Mutex<Option<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Leader {
    Known(NodeId),
    NeverSeen(Instant),
    Lost(Instant),
}

impl<R: Rules> Line<R> {
    pub(crate) fn new(group: GroupId, span: Span) -> Arc<Self> {
        let leader = Mutex::new(Leader::NeverSeen(Instant::now()));
        let (replicas, replicas_changed, clock, leader_changed, last_error) = Default::default();
        Arc::new(Self {
            group,
            replicas,
            replicas_changed,
            span,
            queue: Queue::new(),
            clock,
            leader,
            leader_changed,
            last_error,
        })
    }

    pub(crate) fn set_replicas(&self, replicas: Replicas) {
        let mut known = self.replicas.lock();
        if !known.keys().eq(replicas.keys()) {
            *known = replicas;
            self.replicas_changed.notify_waiters();
        }
    }

    /// How many commands wait for a batch.
    pub(crate) fn waiting(&self) -> usize {
        self.queue.size()
    }

    /// Works lines that have one leader when all is well. In a crowd their batches leave together, and so share
    /// messages and syncs.
    pub(crate) async fn run_together(lines: Vec<Arc<Self>>) {
        let departure = Notify::new();
        lines.iter().map(|line| line.run(&departure)).collect::<FuturesUnordered<_>>().collect().await
    }

    pub(crate) fn is_starting(&self) -> bool {
        matches!(*self.leader.lock(), Leader::NeverSeen(since) if since.elapsed() < STARTING_FOR)
    }

    pub(crate) fn is_down(&self) -> bool {
        match *self.leader.lock() {
            Leader::Known(_) => false,
            Leader::NeverSeen(since) => since.elapsed() >= STARTING_FOR,
            Leader::Lost(since) => {
                since.elapsed() >= if self.span == Span::Wide { WIDE_DOWN_AFTER } else { DOWN_AFTER }
            }
        }
    }

    fn has_leader(&self) -> bool {
        matches!(*self.leader.lock(), Leader::Known(_))
    }

    /// Whether more new orders wait than its leader gets through.
    pub(crate) fn is_full(&self) -> bool {
        self.queue.is_full() && self.has_leader()
    }

    /// Whether a reply takes a round trip between regions: to the leader, or from there to a follower.
    fn is_long(&self) -> bool {
        self.span != Span::Local
    }

    /// What distance adds to every call.
    pub(crate) fn round_trip(&self) -> Duration {
        if self.is_long() { self.clock.round_trip() } else { Duration::ZERO }
    }

    pub(crate) fn time(&self) -> Option<Millis> {
        self.clock.now()
    }

    pub async fn call(&self, command: R::Command, effort: &mut Effort) -> Result<R::Reply, Failure> {
        let mut replies = self.call_together(Few::from_buf([command]), effort).await?;
        Ok(replies.pop().expect("every command has a reply"))
    }

    /// Has these commands applied with nothing in between. If the entry fills up, the last do nothing and get no reply.
    pub async fn call_together(
        &self,
        commands: Few<R::Command>,
        effort: &mut Effort,
    ) -> Result<Few<R::Reply>, Failure> {
        let has_leader = self.has_leader();
        if !has_leader && self.is_down() {
            return Err(Failure::Unreachable(self.group));
        }
        let replies = self.queue.wait(commands, effort, has_leader).await?;
        replies.ok_or_else(|| if self.is_full() { Failure::Overloaded } else { Failure::Unreachable(self.group) })
    }

    /// A linearizable read.
    pub(crate) async fn ask<Q: Question>(&self, question: Q, deadline: Instant) -> Result<Q::Answer, Failure> {
        let inquiry = self.inquiry(question, false);
        let asking = async {
            while !self.is_down() {
                let mut changed = pin!(self.leader_changed.notified());
                let leader = *self.leader.lock();
                if let Leader::Known(replica) = leader {
                    tokio::select! {
                        biased;
                        answer = self.ask_replica::<Q>(replica, &inquiry) => if answer.is_some() { return answer },
                        () = &mut changed => continue,
                    }
                    // An empty job makes an idle line check on its leader now.
                    let _ = self.call_together(Few::new(), &mut Effort::lasting(RETRY_PAUSE)).await;
                }
                let _ = timeout(RETRY_PAUSE, changed).await;
            }
            None
        };
        timeout_at(deadline, asking).await.ok().flatten().unwrap_or(Err(Failure::Unreachable(self.group)))
    }

    /// What each replica that answers has, leader or not.
    pub(crate) async fn ask_all<Q: Question>(&self, question: Q, deadline: Instant) -> Vec<Q::Answer> {
        let inquiry = self.inquiry(question, true);
        let replicas: Vec<_> = self.replicas.lock().keys().copied().collect();
        let asking = replicas.into_iter().map(|replica| timeout_at(deadline, self.ask_replica::<Q>(replica, &inquiry)));
        join_all(asking).await.into_iter().filter_map(|answer| answer.ok()??.ok()).collect()
    }

    fn inquiry(&self, question: impl Question, allow_stale: bool) -> Inquiry {
        Inquiry { group: self.group.0.into(), query: encode(&question.into()).into(), allow_stale }
    }

    /// Gives `None` if it is worth asking again.
    async fn ask_replica<Q: Question>(&self, replica: NodeId, inquiry: &Inquiry) -> Option<Result<Q::Answer, Failure>> {
        let node = self.replicas.lock().get(&replica)?.clone();
        match node.ask(inquiry.clone()).await.map(|reply| reply.outcome) {
            Ok(Some(Outcome::Answer(answer))) => decode(&answer.body).ok().map(Ok),
            Err(status) if status.code() == Code::DataLoss => {
                Some(Err(Failure::Damaged(self.group, status.message().into())))
            }
            _ => None,
        }
    }

    fn set_leader(&self, leader: Leader) {
        *self.leader.lock() = leader;
        self.leader_changed.notify_waiters();
    }

    async fn run(&self, departure: &Notify) {
        let batch_sizes = metrics::histogram!("stockade_batch_commands");
        let mut successor = None;
        loop {
            let (replica, session) = match successor {
                Some(found) => found,
                None => self.find_leader().await,
            };
            self.set_leader(Leader::Known(replica));
            successor = session.serve(self, departure, &batch_sizes, || self.probe(Some(replica))).await;
            self.set_leader(Leader::Lost(Instant::now()));
        }
    }

    /// Waits for a replica that leads. It tries all at once, so that one which hangs costs no time.
    async fn probe(&self, except: Option<NodeId>) -> (NodeId, Session<R>) {
        let probe = |(replica, node): (NodeId, Arc<dyn Node>)| async move {
            loop {
                // A new connection takes several round trips.
                match timeout(
                    if self.is_long() { 2 * PATIENCE } else { PATIENCE },
                    Session::open(self.group, node.as_ref()),
                )
                .await
                {
                    Ok(Ok(Some(session))) => return (replica, session),
                    Ok(Err(status)) => *self.last_error.lock() = Some(proto::root_cause(&status)),
                    Ok(Ok(None)) | Err(_) => {}
                }
                sleep(RETRY_PAUSE).await;
            }
        };
        loop {
            let changed = self.replicas_changed.notified();
            let others = self.replicas.lock().clone().into_iter().filter(|(replica, _)| Some(*replica) != except);
            let mut probes: FuturesUnordered<_> = others.map(probe).collect();
            tokio::select! {
                biased;
                Some(found) = probes.next() => return found,
                () = changed => {}
            }
        }
    }

    /// Meanwhile it fails the requests whose time is up, and tells the operator.
    async fn find_leader(&self) -> (NodeId, Session<R>) {
        self.last_error.lock().take();
        let (mut probing, mut reported) = (pin!(self.probe(None)), false);
        loop {
            if let Ok(found) = timeout(RETRY_PAUSE, &mut probing).await {
                if reported {
                    tracing::info!("reached {}", self.group);
                }
                return found;
            }
            self.queue.fail_overdue();
            if !reported && self.is_down() {
                tracing::warn!(
                    "can't reach {}. Are most of its nodes up? Last seen: {}",
                    self.group,
                    self.last_error.lock().as_deref().unwrap_or("no replica leads")
                );
                reported = true;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use ledger::shard::{Command, Shard};

    use super::*;

    #[test]
    fn a_request_waits_for_an_election_and_not_for_a_shard_that_is_down() {
        let line = Line::<Shard>::new(GroupId(1), Span::Local);
        let call = || line.call(Command::Expire, &mut Effort::lasting(PATIENCE)).now_or_never();
        line.set_leader(Leader::Lost(Instant::now() + PATIENCE));
        assert!(call().is_none());
        line.set_leader(Leader::Lost(Instant::now() - DOWN_AFTER));
        assert!(matches!(call(), Some(Err(Failure::Unreachable(GroupId(1))))));
    }
}
