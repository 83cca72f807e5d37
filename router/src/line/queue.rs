//! The requests that wait for a line, and how they are cut into batches.

use std::collections::VecDeque;
use std::mem;

use ledger::{Few, LINES_PER_ENTRY, Rules};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::{Effort, Failure};

/// In commands, as all sizes here.
const MAX_QUEUED: usize = 131_072;

/// Commands that go in one entry, one after the other. If it fills up among them, they get fewer replies.
pub struct Job<R: Rules> {
    pub commands: Few<R::Command>,
    pub effort: Effort,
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
    jobs: VecDeque<Job<R>>,
    size: usize,
    wanted: usize,
}

impl<R: Rules> Queue<R> {
    pub fn new() -> Self {
        Self { waiting: Mutex::new(Waiting { jobs: VecDeque::new(), size: 0, wanted: 1 }), filled: Notify::new() }
    }

    pub fn size(&self) -> usize {
        self.waiting.lock().size
    }

    /// Gives the replies, or `None` if the effort's time ran out.
    pub async fn wait(&self, commands: Few<R::Command>, effort: &mut Effort) -> Result<Option<Few<R::Reply>>, Failure> {
        let (done, finished) = oneshot::channel();
        self.push(Job { commands, effort: *effort, done })?;
        // A caller that stops waiting stays in doubt.
        effort.doubtful = true;
        let replies;
        (effort.doubtful, replies) = finished.await.map_err(|_| Failure::Unknown)?;
        Ok(replies)
    }

    fn push(&self, job: Job<R>) -> Result<(), Failure> {
        let mut waiting = self.waiting.lock();
        let before = waiting.size;
        if before >= MAX_QUEUED {
            return Err(Failure::Overloaded);
        }
        waiting.size += job.size();
        waiting.jobs.push_back(job);
        if before < waiting.wanted && waiting.wanted <= waiting.size {
            self.filled.notify_one();
        }
        Ok(())
    }

    /// As much as one entry holds, if at least this much waits.
    pub fn take(&self, wanted: usize) -> Option<Vec<Job<R>>> {
        let mut waiting = self.waiting.lock();
        waiting.wanted = wanted;
        if waiting.size < wanted {
            return None;
        }
        let mut batch = Vec::with_capacity(waiting.jobs.len().min(LINES_PER_ENTRY));
        let (mut lines, now) = (0, Instant::now());
        while let Some(job) = waiting.jobs.front() {
            let (is_overdue, more) = (job.effort.deadline <= now, job.commands.iter().map(R::lines_of).sum::<usize>());
            if lines + more > LINES_PER_ENTRY && !batch.is_empty() {
                break;
            }
            waiting.size -= job.size();
            let job = waiting.jobs.pop_front().expect("it was just seen");
            if is_overdue {
                job.finish(None);
            } else {
                lines += more;
                batch.push(job);
            }
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }

    /// Returns jobs to the front, for another attempt.
    pub fn put_back(&self, batch: Vec<Job<R>>) {
        let mut waiting = self.waiting.lock();
        waiting.size += batch.iter().map(Job::size).sum::<usize>();
        batch.into_iter().rev().for_each(|job| waiting.jobs.push_front(job));
    }

    pub fn fail_overdue(&self) {
        let (mut waiting, now) = (self.waiting.lock(), Instant::now());
        for job in mem::take(&mut waiting.jobs) {
            if job.effort.deadline <= now {
                waiting.size -= job.size();
                job.finish(None);
            } else {
                waiting.jobs.push_back(job);
            }
        }
    }
}
