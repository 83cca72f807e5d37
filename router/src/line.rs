//! The line to one Raft group: it finds the leader, sends commands in batches, and retries them when that is safe.
//!
//! A batch leaves at once when the line is idle, and otherwise grows until the one before it is answered. Every command
//! is safe to send twice, but one that got no answer makes its request doubtful: see [`Effort`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use ledger::{Batch, Few, GroupId, Millis, Rules};
use parking_lot::Mutex;
use proto::codec::{decode, encode};
use proto::query::Question;
use proto::wire::groups_client::GroupsClient;
use proto::wire::reply::Outcome;
use proto::wire::{Answer, Inquiry, Reply, Submission};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use tonic::transport::Channel;

use crate::{Effort, Failure};

const MAX_QUEUED: usize = 32_768;
const BATCH_COMMANDS: usize = 512;
/// Only a full batch leaves while another is in flight: small batches cost more than they save.
const BATCHES_IN_FLIGHT: usize = 4;
/// How long after it was sent a batch may still be applied. With the time that a request may spend before its last
/// attempt, this stays under the 10 s that `outcome_unknown` promises.
const BATCH_LIFETIME: Millis = 4000;
/// A leader that is silent for this long is taken to be cut off. A large batch gets a microsecond more per four bytes.
const PATIENCE: Duration = Duration::from_millis(1500);
/// An idle line checks on its leader this often.
const HEARTBEAT: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_millis(30);
/// Longer than an election. After it, reads stop waiting for a leader.
const DOWN_AFTER: Duration = Duration::from_secs(2);
/// Longer than a new cluster takes to form.
const STARTING_FOR: Duration = Duration::from_secs(5);

type Client = GroupsClient<Channel>;

pub struct Line<R: Rules> {
    group: GroupId,
    replicas: Vec<Client>,
    queue: Mutex<VecDeque<Job<R>>>,
    arrival: Notify,
    leader: watch::Sender<Leader>,
}

#[derive(Clone, Copy, PartialEq)]
enum Leader {
    /// Its place among the replicas.
    Known(usize),
    NeverSeen(Instant),
    Lost(Instant),
}

/// Commands that go in one entry, one after the other.
struct Job<R: Rules> {
    commands: Few<R::Command>,
    effort: Effort,
    /// With the doubt, and the replies unless the time ran out.
    done: oneshot::Sender<(bool, Option<Few<R::Reply>>)>,
}

impl<R: Rules> Job<R> {
    fn finish(self, replies: Option<Few<R::Reply>>) {
        let _ = self.done.send((self.effort.doubtful, replies));
    }
}

/// A stream to a replica that has shown that it leads.
struct Session {
    outbox: mpsc::UnboundedSender<Submission>,
    replies: Streaming<Reply>,
    /// The group's time in its last reply, and when that came.
    clock: (Millis, Instant),
}

impl<R: Rules> Line<R> {
    pub(crate) fn open(group: GroupId, replicas: Vec<Client>, tasks: &mut JoinSet<()>) -> Arc<Self> {
        let leader = watch::Sender::new(Leader::NeverSeen(Instant::now()));
        let line = Arc::new(Self { group, replicas, queue: Mutex::default(), arrival: Notify::new(), leader });
        tasks.spawn(line.clone().run());
        line
    }

    pub(crate) fn is_starting(&self) -> bool {
        matches!(*self.leader.borrow(), Leader::NeverSeen(since) if since.elapsed() < STARTING_FOR)
    }

    pub(crate) fn is_down(&self) -> bool {
        match *self.leader.borrow() {
            Leader::Known(_) => false,
            Leader::NeverSeen(since) | Leader::Lost(since) => since.elapsed() >= DOWN_AFTER,
        }
    }

    pub async fn call(&self, command: R::Command, effort: &mut Effort) -> Result<R::Reply, Failure> {
        let mut replies = self.call_together(Few::from_buf([command]), effort).await?;
        Ok(replies.pop().expect("every command has a reply"))
    }

    /// Has these commands applied with nothing in between.
    pub async fn call_together(
        &self,
        commands: Few<R::Command>,
        effort: &mut Effort,
    ) -> Result<Few<R::Reply>, Failure> {
        let (done, finished) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            if queue.len() >= MAX_QUEUED {
                return Err(Failure::Overloaded);
            }
            queue.push_back(Job { commands, effort: *effort, done });
            if queue.len() == 1 || queue.len() == BATCH_COMMANDS {
                self.arrival.notify_one();
            }
        }
        // A caller that stops waiting stays in doubt.
        effort.doubtful = true;
        let (doubtful, replies) = finished.await.map_err(|_| Failure::Unknown)?;
        effort.doubtful = doubtful;
        replies.ok_or(Failure::Unreachable(self.group))
    }

    /// A linearizable read.
    pub(crate) async fn ask<Q: Question>(&self, question: Q, deadline: Instant) -> Result<Q::Answer, Failure> {
        let inquiry = self.inquiry(question, false);
        let mut leaders = self.leader.subscribe();
        let asking = async {
            while !self.is_down() {
                let leader = *leaders.borrow_and_update();
                if let Leader::Known(replica) = leader {
                    tokio::select! {
                        answer = self.ask_replica::<Q>(replica, &inquiry) => if answer.is_some() { return answer },
                        _ = leaders.changed() => continue,
                    }
                    // An empty job makes an idle line check on its leader now.
                    let _ = self.call_together(Few::new(), &mut Effort::lasting(RETRY_PAUSE)).await;
                }
                let _ = timeout(RETRY_PAUSE, leaders.changed()).await;
            }
            None
        };
        timeout_at(deadline, asking).await.ok().flatten().ok_or(Failure::Unreachable(self.group))
    }

    /// What each replica that answers has, leader or not.
    pub(crate) async fn ask_all<Q: Question>(&self, question: Q, deadline: Instant) -> Vec<Q::Answer> {
        let inquiry = self.inquiry(question, true);
        let asking =
            (0..self.replicas.len()).map(|replica| timeout_at(deadline, self.ask_replica::<Q>(replica, &inquiry)));
        futures_util::future::join_all(asking).await.into_iter().flatten().flatten().collect()
    }

    fn inquiry(&self, question: impl Question, allow_stale: bool) -> Inquiry {
        Inquiry { group: self.group.0.into(), query: encode(&question.into()).into(), allow_stale }
    }

    async fn ask_replica<Q: Question>(&self, replica: usize, inquiry: &Inquiry) -> Option<Q::Answer> {
        match self.replicas[replica].clone().ask(inquiry.clone()).await.map(|reply| reply.into_inner().outcome) {
            Ok(Some(Outcome::Answer(answer))) => decode(&answer.body).ok(),
            // A node that is reached and fails, say at a gap in its journal, needs an operator.
            Err(status) if std::error::Error::source(&status).is_none() => {
                tracing::error!("{} can't answer a query: {}", self.group, status.message());
                None
            }
            _ => None,
        }
    }

    async fn run(self: Arc<Self>) {
        let batch_sizes = metrics::histogram!("stockade_batch_commands");
        loop {
            let (replica, session) = self.find_leader().await;
            self.leader.send_replace(Leader::Known(replica));
            let mut in_flight = VecDeque::new();
            self.converse(session, &mut in_flight, &batch_sizes).await;
            self.leader.send_replace(Leader::Lost(Instant::now()));
            for (_, mut jobs) in in_flight.into_iter().rev() {
                jobs.iter_mut().for_each(|job| job.effort.doubtful = true);
                self.requeue(jobs);
            }
        }
    }

    /// Asks all replicas at once with empty batches, so that no request is ever risked on one that may be dead.
    async fn find_leader(&self) -> (usize, Session) {
        let last_error = Mutex::new(String::from("no replica leads"));
        let probes = self.replicas.iter().map(|client| {
            Box::pin(async {
                loop {
                    match timeout(PATIENCE, self.probe(client.clone())).await {
                        Ok(Ok(Some(session))) => return session,
                        Ok(Err(status)) => *last_error.lock() = root_cause(&status),
                        Ok(Ok(None)) | Err(_) => {}
                    }
                    sleep(RETRY_PAUSE).await;
                }
            })
        });
        let (mut found, mut reported) = (select_all(probes), false);
        loop {
            if let Ok((session, replica, _)) = timeout(RETRY_PAUSE, &mut found).await {
                if reported {
                    tracing::info!("reached {}", self.group);
                }
                return (replica, session);
            }
            let now = Instant::now();
            let mut queue = self.queue.lock();
            let (spent, waiting) = std::mem::take(&mut *queue).into_iter().partition(|job| job.effort.deadline <= now);
            *queue = waiting;
            drop(queue);
            VecDeque::into_iter(spent).for_each(|job: Job<R>| job.finish(None));
            if !reported && self.is_down() && !self.is_starting() {
                tracing::warn!(
                    "can't reach {}. Are most of its nodes up? Last seen: {}",
                    self.group,
                    last_error.lock()
                );
                reported = true;
            }
        }
    }

    async fn probe(&self, mut client: Client) -> Result<Option<Session>, tonic::Status> {
        let (outbox, submissions) = mpsc::unbounded_channel();
        let _ = outbox.send(self.submission(0, &[]));
        let mut replies = client.submit(UnboundedReceiverStream::new(submissions)).await?.into_inner();
        Ok(match replies.message().await?.and_then(|reply| reply.outcome) {
            Some(Outcome::Answer(answer)) => Some(Session { outbox, replies, clock: (answer.time, Instant::now()) }),
            _ => None,
        })
    }

    fn submission(&self, deadline: Millis, jobs: &[Job<R>]) -> Submission {
        let commands = jobs.iter().flat_map(|job| &job.commands).collect();
        Submission { group: self.group.0.into(), batch: encode(&Batch { deadline, commands }).into() }
    }

    /// Sends batches until the leader fails, and leaves in `in_flight` those that may or may not be applied.
    async fn converse(
        &self,
        mut session: Session,
        in_flight: &mut VecDeque<(Instant, Vec<Job<R>>)>,
        sizes: &metrics::Histogram,
    ) {
        let mut is_quiet = false;
        loop {
            while let Some(jobs) =
                self.next_batch(in_flight.len()).or_else(|| std::mem::take(&mut is_quiet).then(Vec::new))
            {
                let (time, heard) = session.clock;
                let submission = self.submission(time + heard.elapsed().as_millis() as Millis + BATCH_LIFETIME, &jobs);
                let due = Instant::now() + PATIENCE + Duration::from_micros(submission.batch.len() as u64 / 4);
                sizes.record(jobs.len() as f64);
                in_flight.push_back((due, jobs));
                let _ = session.outbox.send(submission);
            }
            let due = in_flight.front().map_or(session.clock.1 + HEARTBEAT, |(due, _)| *due);
            tokio::select! {
                biased;
                reply = session.replies.message() => match reply.ok().flatten().and_then(|reply| reply.outcome) {
                    Some(Outcome::Answer(Answer { time, body })) => {
                        let Ok(replies) = decode::<Option<Vec<R::Reply>>>(&body) else { return };
                        let Some((_, jobs)) = in_flight.pop_front() else { return };
                        session.clock = (time, Instant::now());
                        self.deliver(jobs, replies);
                    }
                    Some(Outcome::NotLeader(_)) => return in_flight.pop_front().into_iter().for_each(|(_, jobs)| self.requeue(jobs)),
                    Some(Outcome::Unknown(_)) | None => return,
                },
                () = self.arrival.notified() => {}
                () = sleep_until(due) => match in_flight.is_empty() {
                    true => is_quiet = true,
                    false => return,
                },
            }
        }
    }

    fn next_batch(&self, in_flight: usize) -> Option<Vec<Job<R>>> {
        let mut queue = self.queue.lock();
        if in_flight >= BATCHES_IN_FLIGHT || queue.len() < if in_flight == 0 { 1 } else { BATCH_COMMANDS } {
            return None;
        }
        let (mut jobs, mut commands, now) = (Vec::with_capacity(queue.len().min(BATCH_COMMANDS)), 0, Instant::now());
        while commands < BATCH_COMMANDS
            && let Some(job) = queue.pop_front()
        {
            if job.effort.deadline <= now {
                job.finish(None);
            } else {
                commands += job.commands.len();
                jobs.push(job);
            }
        }
        Some(jobs).filter(|jobs| !jobs.is_empty())
    }

    /// With no replies, the batch was past its deadline and did nothing.
    fn deliver(&self, jobs: Vec<Job<R>>, replies: Option<Vec<R::Reply>>) {
        let Some(mut replies) = replies.map(Vec::into_iter) else {
            return self.requeue(jobs);
        };
        for job in jobs {
            let its = replies.by_ref().take(job.commands.len()).collect();
            job.finish(Some(its));
        }
    }

    fn requeue(&self, jobs: Vec<Job<R>>) {
        let mut queue = self.queue.lock();
        jobs.into_iter().rev().for_each(|job| queue.push_front(job));
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
