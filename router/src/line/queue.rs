//! The requests that wait for a line, and how they are cut into batches.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use ledger::{Few, LINES_PER_ENTRY, Rules};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::effort::Lane;
use crate::{Effort, Failure};

const LANES: usize = 3;
/// For each lane, in commands, as all sizes here.
const MAX_QUEUED: [usize; LANES] = [131_072, 24_576, 24_576];
/// Once a lane's first has waited this long for a leader that is there, those who come now would wait in vain.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Commands that go in one entry, one after the other. If it fills up among them, they get fewer replies.
pub struct Job<R: Rules> {
    pub commands: Few<R::Command>,
    pub effort: Effort,
    since: Instant,
    /// With the doubt, and the replies unless the time ran out.
    done: oneshot::Sender<(bool, Option<Few<R::Reply>>)>,
}

impl<R: Rules> Job<R> {
    /// An empty job counts, since it is there to make a batch leave.
    pub fn size(&self) -> usize {
        self.commands.len().max(1)
    }

    pub fn finish(self, replies: Option<Few<R::Reply>>) {
        let _ = self.done.send((self.effort.doubtful, replies));
    }
}

pub struct Queue<R: Rules> {
    waiting: Mutex<Waiting<R>>,
    /// Told when as much waits as the last [`Queue::take`] wanted.
    pub filled: Notify,
}

struct Waiting<R: Rules> {
    /// These two are by [`Lane`].
    jobs: [VecDeque<Job<R>>; LANES],
    sizes: [usize; LANES],
    wanted: usize,
}

impl<R: Rules> Waiting<R> {
    fn size(&self) -> usize {
        self.sizes.iter().sum()
    }

    fn is_full(&self, lane: Lane, has_leader: bool, now: Instant) -> bool {
        let is_late = |first: &Job<R>| has_leader && lane != Lane::First && now - first.since > LONGEST_WAIT;
        self.sizes[lane as usize] >= MAX_QUEUED[lane as usize] || self.jobs[lane as usize].front().is_some_and(is_late)
    }

    /// Counts a job in, and gives the lane to put it in.
    fn lane_for(&mut self, job: &Job<R>) -> &mut VecDeque<Job<R>> {
        self.sizes[job.effort.lane as usize] += job.size();
        &mut self.jobs[job.effort.lane as usize]
    }

    fn pop_if(&mut self, is_wanted: impl FnOnce(&mut Job<R>) -> bool) -> Option<Job<R>> {
        let job = self.jobs.iter_mut().find(|lane| !lane.is_empty())?.pop_front_if(is_wanted)?;
        self.sizes[job.effort.lane as usize] -= job.size();
        Some(job)
    }
}

impl<R: Rules> Queue<R> {
    pub fn new() -> Self {
        Self {
            waiting: Mutex::new(Waiting { jobs: Default::default(), sizes: [0; LANES], wanted: 1 }),
            filled: Notify::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.waiting.lock().size()
    }

    /// Whether a line that has a leader would shed a new order.
    pub fn is_full(&self) -> bool {
        self.waiting.lock().is_full(Lane::NewOrders, true, Instant::now())
    }

    /// Gives the replies, or `None` if the effort's time ran out.
    pub async fn wait(
        &self,
        commands: Few<R::Command>,
        effort: &mut Effort,
        has_leader: bool,
    ) -> Result<Option<Few<R::Reply>>, Failure> {
        let (done, finished) = oneshot::channel();
        self.push(Job { commands, effort: *effort, since: Instant::now(), done }, has_leader)?;
        // A caller that stops waiting stays in doubt.
        effort.doubtful = true;
        let replies;
        (effort.doubtful, replies) = finished.await.map_err(|_| Failure::Unknown)?;
        Ok(replies)
    }

    fn push(&self, job: Job<R>, has_leader: bool) -> Result<(), Failure> {
        let mut waiting = self.waiting.lock();
        if waiting.is_full(job.effort.lane, has_leader, job.since) {
            return Err(Failure::Overloaded);
        }
        let before = waiting.size();
        waiting.lane_for(&job).push_back(job);
        if before < waiting.wanted && waiting.wanted <= waiting.size() {
            self.filled.notify_one();
        }
        Ok(())
    }

    /// As much as one entry holds, if at least this much waits.
    pub fn take(&self, wanted: usize) -> Option<Vec<Job<R>>> {
        let mut waiting = self.waiting.lock();
        waiting.wanted = wanted;
        if waiting.size() < wanted {
            return None;
        }
        let mut batch = Vec::with_capacity(waiting.jobs.iter().map(VecDeque::len).sum::<usize>().min(LINES_PER_ENTRY));
        let lines_of = |job: &Job<R>| job.commands.iter().map(R::lines_of).sum::<usize>();
        let (mut lines, now) = (0, Instant::now());
        while let Some(job) = waiting.pop_if(|job| batch.is_empty() || lines + lines_of(job) <= LINES_PER_ENTRY) {
            if job.effort.deadline <= now {
                job.finish(None);
            } else {
                lines += lines_of(&job);
                batch.push(job);
            }
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }

    /// Returns jobs to the front, for another attempt.
    pub fn put_back(&self, batch: Vec<Job<R>>) {
        let mut waiting = self.waiting.lock();
        batch.into_iter().rev().for_each(|job| waiting.lane_for(&job).push_front(job));
    }

    pub fn fail_overdue(&self) {
        let (mut waiting, now) = (self.waiting.lock(), Instant::now());
        waiting.sizes = [0; LANES];
        for job in mem::take(&mut waiting.jobs).into_iter().flatten() {
            if job.effort.deadline <= now {
                job.finish(None);
            } else {
                waiting.lane_for(&job).push_back(job);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ledger::shard::{Command, Shard};
    use ledger::{SaleNo, few};

    use super::*;

    fn job(lane: Lane, size: usize, since: Instant) -> Job<Shard> {
        let effort = Effort { lane, ..Effort::lasting(Duration::from_secs(3600)) };
        Job { commands: few((0..size).map(|_| Command::Forget(SaleNo(1)))), effort, since, done: oneshot::channel().0 }
    }

    #[test]
    fn a_full_line_sheds_the_crowd_and_sends_a_payment_ahead_of_it() {
        let (queue, now) = (Queue::new(), Instant::now());
        let taken = (0..100).take_while(|_| queue.push(job(Lane::NewOrders, 1024, now), true).is_ok()).count();
        assert_eq!(taken * 1024, MAX_QUEUED[Lane::NewOrders as usize]);
        queue.push(job(Lane::Last, 1, now), true).unwrap();
        queue.push(job(Lane::First, 1, now), true).unwrap();
        let lanes: Vec<_> = queue.take(1).unwrap().iter().map(|job| job.effort.lane).collect();
        assert_eq!(lanes, [Lane::First, Lane::NewOrders, Lane::NewOrders, Lane::NewOrders]);
        assert!(queue.push(job(Lane::NewOrders, 1, now), true).is_ok());
    }

    #[test]
    fn a_slow_line_sheds_the_crowd_unless_it_waits_for_an_election() {
        let (queue, now) = (Queue::new(), Instant::now());
        queue.push(job(Lane::NewOrders, 1, now), true).unwrap();
        let later = |lane, has_leader| queue.push(job(lane, 1, now + 2 * LONGEST_WAIT), has_leader).is_ok();
        assert_eq!(
            [later(Lane::NewOrders, true), later(Lane::NewOrders, false), later(Lane::First, true)],
            [false, true, true]
        );
    }
}
