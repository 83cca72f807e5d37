//! The requests that wait for a line, and how they are cut into batches.

use std::collections::VecDeque;
use std::mem;

use ledger::{Few, LINES_PER_ENTRY, Rules};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;

use crate::{Effort, Failure};

const MAX_QUEUED: usize = 32_768;
pub const FULL_BATCH: usize = 512;

/// Commands that go in one entry, one after the other. If it fills up among them, they get fewer replies.
pub struct Job<R: Rules> {
    pub commands: Few<R::Command>,
    pub effort: Effort,
    /// With the doubt, and the replies unless the time ran out.
    done: oneshot::Sender<(bool, Option<Few<R::Reply>>)>,
}

impl<R: Rules> Job<R> {
    pub fn finish(self, replies: Option<Few<R::Reply>>) {
        let _ = self.done.send((self.effort.doubtful, replies));
    }
}

pub struct Queue<R: Rules> {
    waiting: Mutex<Waiting<R>>,
    /// Told when as many jobs wait as the last [`Queue::take`] wanted.
    pub filled: Notify,
}

struct Waiting<R: Rules> {
    jobs: VecDeque<Job<R>>,
    wanted: usize,
}

impl<R: Rules> Queue<R> {
    pub fn new() -> Self {
        Self { waiting: Mutex::new(Waiting { jobs: VecDeque::new(), wanted: 1 }), filled: Notify::new() }
    }

    pub fn len(&self) -> usize {
        self.waiting.lock().jobs.len()
    }

    /// Gives the replies, or `None` if the effort's time ran out.
    pub async fn wait(&self, commands: Few<R::Command>, effort: &mut Effort) -> Result<Option<Few<R::Reply>>, Failure> {
        let (done, finished) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            if waiting.jobs.len() >= MAX_QUEUED {
                return Err(Failure::Overloaded);
            }
            waiting.jobs.push_back(Job { commands, effort: *effort, done });
            if waiting.jobs.len() == waiting.wanted {
                self.filled.notify_one();
            }
        }
        // A caller that stops waiting stays in doubt.
        effort.doubtful = true;
        let replies;
        (effort.doubtful, replies) = finished.await.map_err(|_| Failure::Unknown)?;
        Ok(replies)
    }

    /// The next batch, if at least this many jobs wait.
    pub fn take(&self, wanted: usize) -> Option<Vec<Job<R>>> {
        let mut waiting = self.waiting.lock();
        waiting.wanted = wanted;
        if waiting.jobs.len() < wanted {
            return None;
        }
        let (mut batch, mut lines, now) = (Vec::with_capacity(waiting.jobs.len().min(FULL_BATCH)), 0, Instant::now());
        while batch.len() < FULL_BATCH
            && lines < LINES_PER_ENTRY
            && let Some(job) = waiting.jobs.pop_front()
        {
            if job.effort.deadline <= now {
                job.finish(None);
            } else {
                lines += job.commands.iter().map(R::lines_of).sum::<usize>();
                batch.push(job);
            }
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }

    /// Returns jobs to the front, for another attempt.
    pub fn put_back(&self, batch: Vec<Job<R>>) {
        let mut waiting = self.waiting.lock();
        batch.into_iter().rev().for_each(|job| waiting.jobs.push_front(job));
    }

    pub fn fail_overdue(&self) {
        let (mut waiting, now) = (self.waiting.lock(), Instant::now());
        for job in mem::take(&mut waiting.jobs) {
            if job.effort.deadline <= now { job.finish(None) } else { waiting.jobs.push_back(job) }
        }
    }
}
