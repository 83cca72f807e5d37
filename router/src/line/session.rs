//! A stream of batches to one leader, for as long as it leads.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::OptionFuture;
use ledger::{Batch, GroupId, Millis, Rules, few};
use metrics::Histogram;
use proto::codec::{decode, encode_sized};
use proto::wire::reply::Outcome;
use proto::wire::{Answer, Reply, Submission};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::Status;

use super::clock::Clock;
use super::queue::{Job, Queue};
use super::{Line, PATIENCE};
use crate::{Node, Replies};

/// Only a full batch leaves while another is in flight: small batches cost more than they save.
const FULL_BATCH: usize = 512;
const BATCHES_IN_FLIGHT: usize = 4;
/// On a long line, waiting for the batch before would add half a round trip. So this many leave in the time of one.
const DEPARTURES_IN_A_ROUND_TRIP: usize = 16;
/// How long after it was sent a batch may still be applied. With the time that a request may spend before its last
/// attempt, this stays under the 10 s that `outcome_unknown` promises.
const BATCH_LIFETIME: Millis = 4000;
/// Shorter than an election. A leader that is silent for this long may have been replaced, so the line asks around.
const SUSPICION: Duration = Duration::from_millis(400);
/// An idle line checks on its leader this often.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// With this many requests about, there is a crowd, and the next batch may wait to fill.
const CROWD: usize = 16;
/// How long it may wait. A batch costs three syncs whatever its size, so under load this lowers latency too.
const LINGER: Duration = Duration::from_millis(2);
const LIKELY_COMMAND_BYTES: usize = 96;

pub struct Session<R: Rules> {
    group: GroupId,
    outbox: mpsc::UnboundedSender<Submission>,
    replies: Replies,
    /// The group's time in its last reply, and when that came.
    time: Millis,
    heard: Instant,
    /// How long the first reply took.
    opening: Duration,
    in_flight: VecDeque<Flight<R>>,
    has_stepped_down: bool,
}

/// A batch that has not been answered yet.
struct Flight<R: Rules> {
    sent: Instant,
    patience: Duration,
    jobs: Vec<Job<R>>,
}

fn submission<R: Rules>(group: GroupId, deadline: Millis, jobs: &[Job<R>]) -> Submission {
    let commands: Vec<_> = jobs.iter().flat_map(|job| &job.commands).collect();
    let likely_bytes = LIKELY_COMMAND_BYTES * (commands.len() + 1);
    Submission { group: group.0.into(), batch: encode_sized(&Batch { deadline, commands }, likely_bytes).into() }
}

impl<R: Rules> Session<R> {
    /// Begins with an empty batch, so that no request is risked on a replica that is dead or does not lead.
    pub async fn open(group: GroupId, node: &dyn Node) -> Result<Option<Self>, Status> {
        let (outbox, submissions) = mpsc::unbounded_channel();
        let _ = outbox.send(submission::<R>(group, 0, &[]));
        let mut replies = node.submit(submissions).await?;
        let asked = Instant::now();
        let Some(Outcome::Answer(Answer { time, .. })) = replies.try_next().await?.and_then(|reply| reply.outcome)
        else {
            return Ok(None);
        };
        Ok(Some(Self {
            group,
            outbox,
            replies,
            time,
            heard: Instant::now(),
            opening: asked.elapsed(),
            in_flight: VecDeque::new(),
            has_stepped_down: false,
        }))
    }

    /// Sends batches until the leader fails, and puts back those that it did not answer. Gives what `find_successor`
    /// found, if that is how the failure showed.
    pub async fn serve<F: Future>(
        mut self,
        line: &Line<R>,
        departure: &Notify,
        sizes: &Histogram,
        find_successor: impl Fn() -> F,
    ) -> Option<F::Output> {
        let (Line { queue, clock, .. }, is_long) = (line, line.is_long());
        clock.restart(self.opening);
        let most_in_flight = BATCHES_IN_FLIGHT + if is_long { DEPARTURES_IN_A_ROUND_TRIP } else { 0 };
        // How many commands the next batch waits for while none is in flight.
        let mut wanted = 1;
        let successor = loop {
            let round_trip = line.round_trip();
            let mut next_departure = None;
            while self.in_flight.len() < most_in_flight {
                let spaced = |last: &Flight<R>| last.sent + round_trip / DEPARTURES_IN_A_ROUND_TRIP as u32;
                next_departure = self.in_flight.back().filter(|_| is_long).map(spaced);
                let is_due = next_departure.take_if(|time| *time <= Instant::now()).is_some();
                let least = if is_due {
                    1
                } else if self.in_flight.is_empty() {
                    wanted
                } else {
                    FULL_BATCH
                };
                let Some(jobs) = queue.take(least) else { break };
                next_departure = None;
                sizes.record(jobs.iter().map(Job::size).sum::<usize>() as f64);
                departure.notify_waiters();
                self.send(jobs);
            }
            let idle_until = self.heard + if wanted > 1 { LINGER } else { HEARTBEAT };
            let oldest = self.in_flight.front().map(|flight| (flight.sent, flight.patience));
            let silence = async {
                sleep_until(oldest.map_or(idle_until, |(sent, _)| sent + SUSPICION + round_trip)).await;
                let (sent, patience) = oldest?;
                timeout_at(sent + patience + round_trip, Box::pin(find_successor())).await.ok()
            };
            tokio::select! {
                biased;
                reply = self.replies.try_next() => {
                    let Some(about) = self.receive(reply.ok().flatten(), queue, clock) else { break None };
                    wanted = if about < CROWD { 1 } else { about.min(FULL_BATCH) };
                }
                () = queue.filled.notified() => {}
                Some(()) = OptionFuture::from(next_departure.map(sleep_until)) => {}
                () = departure.notified(), if wanted > 1 && oldest.is_none() => if queue.size() > 0 {
                    wanted = 1;
                },
                successor = silence => match self.in_flight.is_empty() {
                    true if wanted > 1 => wanted = 1,
                    true => self.send(Vec::new()),
                    false => break successor,
                },
            }
        };
        // A leader that has stepped down still says what became of each batch, which spares them the doubt.
        while self.has_stepped_down
            && let Some(Flight { sent, patience, .. }) = self.in_flight.front()
            && let Ok(Ok(Some(reply))) = timeout_at(*sent + *patience, self.replies.try_next()).await
        {
            let unanswered = self.in_flight.len();
            self.receive(Some(reply), queue, clock);
            if self.in_flight.len() == unanswered {
                break;
            }
        }
        for Flight { mut jobs, .. } in self.in_flight.into_iter().rev() {
            jobs.iter_mut().for_each(|job| job.effort.doubtful = true);
            queue.put_back(jobs);
        }
        successor
    }

    fn send(&mut self, jobs: Vec<Job<R>>) {
        let deadline = self.time + self.heard.elapsed().as_millis() as Millis + BATCH_LIFETIME;
        let submission = submission(self.group, deadline, &jobs);
        // A large batch, such as the terms of a large sale, gets a second more for every 4 MB.
        let patience = PATIENCE + Duration::from_micros(submission.batch.len() as u64 / 4);
        self.in_flight.push_back(Flight { sent: Instant::now(), patience, jobs });
        let _ = self.outbox.send(submission);
    }

    /// Gives the number of commands that the next batch could wait for, or `None` if the session is over.
    fn receive(&mut self, reply: Option<Reply>, queue: &Queue<R>, clock: &Clock) -> Option<usize> {
        let Answer { time, body } = match reply?.outcome? {
            Outcome::Answer(answer) => answer,
            Outcome::NotLeader(_) => {
                queue.put_back(self.in_flight.pop_front()?.jobs);
                self.has_stepped_down = true;
                return None;
            }
            Outcome::Unknown(_) => return None,
        };
        let mut replies = decode::<Vec<R::Reply>>(&body).ok()?.into_iter();
        let Flight { sent, jobs, .. } = self.in_flight.pop_front()?;
        clock.note(time, sent);
        (self.time, self.heard) = (time, Instant::now());
        let (count, mut jobs) = (jobs.iter().map(Job::size).sum::<usize>(), jobs.into_iter().peekable());
        while let Some(job) = jobs.next_if(|job| replies.len() > 0 || job.commands.is_empty()) {
            let its = few(replies.by_ref().take(job.commands.len()));
            job.finish(Some(its));
        }
        // The entry was full, or past its deadline, so these did nothing. They have waited long enough.
        let left = jobs.collect::<Vec<_>>();
        let about = if left.is_empty() { count + queue.size() } else { 0 };
        queue.put_back(left);
        Some(about)
    }
}
