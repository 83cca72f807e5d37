//! When a follower gets its entries.
//!
//! A commit needs only a majority. So the followers that make one up get each entry at once, and the rest are spare:
//! they get many entries in one message and one sync. A spare follower gets them at once if a commit is late, and
//! stops being spare if it then answers first.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use ledger::topology::NodeId;
use openraft::raft::AppendEntriesRequest;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::raft::{MESSAGE_BYTES, Types, size};

type Request = AppendEntriesRequest<Types>;

/// How long anything is held back that no commit waits for. Followers serve nothing, so nobody else does.
const LAG: Duration = Duration::from_millis(20);
/// A commit that takes longer is late.
const PROMPT: Duration = Duration::from_millis(5);

/// The peers that were the first to answer for an entry, the latest first.
/// All groups go by it, so that their entries travel together.
#[derive(Clone, Default)]
pub struct Favourites(Arc<Mutex<Vec<NodeId>>>);

/// One group's.
#[derive(Clone, Default)]
pub struct Followers(Arc<Mutex<Voters>>);

#[derive(Default)]
struct Voters {
    nodes: Vec<NodeId>,
    /// The last entry that any of them has answered for.
    answered: u64,
}

impl Followers {
    /// Those that have a vote.
    pub fn set(&self, nodes: Vec<NodeId>) {
        self.0.lock().nodes = nodes;
    }
}

#[derive(Clone)]
pub struct Follower {
    pub id: NodeId,
    pub among: Followers,
    pub favourites: Favourites,
}

impl Follower {
    fn is_spare(&self) -> bool {
        let (voters, favourites) = (self.among.0.lock(), self.favourites.0.lock());
        let rank = |id: NodeId| (favourites.iter().position(|known| *known == id).unwrap_or(usize::MAX), id);
        !voters.nodes.contains(&self.id)
            || voters.nodes.iter().filter(|other| rank(**other) < rank(self.id)).count()
                >= voters.nodes.len().div_ceil(2)
    }

    pub fn has_answered(&self, index: u64) {
        let mut voters = self.among.0.lock();
        if voters.answered < index && voters.nodes.contains(&self.id) {
            voters.answered = index;
            let mut favourites = self.favourites.0.lock();
            favourites.retain(|known| *known != self.id);
            favourites.insert(0, self.id);
        }
    }

    /// The same requests, joined while they are held back. The first never is, since it may be a heartbeat.
    pub fn paced(self, requests: impl Stream<Item = Request> + Unpin) -> impl Stream<Item = Request> {
        stream::unfold((self, requests.fuse(), true), |(follower, mut requests, is_first)| async move {
            let mut request = requests.next().await?;
            if !is_first {
                follower.hold(&mut request, &mut requests).await;
            }
            Some((request, (follower, requests, false)))
        })
    }

    async fn hold(&self, held: &mut Request, later: &mut (impl Stream<Item = Request> + Unpin)) {
        let (latest, mut bytes) = (Instant::now() + LAG, held.entries.iter().map(size).sum::<usize>());
        // An entry that is not committed yet, and when it will be late.
        let mut awaited = None;
        while held.entries.is_empty() || (bytes < MESSAGE_BYTES && self.is_spare()) {
            let is_open = |index: &u64| held.leader_commit.is_none_or(|committed| committed.index < *index);
            let last = held.entries.last().map(|entry| entry.log_id);
            awaited = awaited
                .filter(|(index, _)| is_open(index))
                .or_else(|| last.map(|last| last.index).filter(is_open).map(|index| (index, Instant::now() + PROMPT)));
            let until = awaited.map_or(latest, |(_, late)| latest.min(late));
            let Ok(Some(next)) = timeout_at(until, later.next()).await else { return };
            assert_eq!(next.prev_log_id, last.or(held.prev_log_id), "a stream's requests follow on");
            bytes += next.entries.iter().map(size).sum::<usize>();
            held.entries.extend(next.entries);
            held.leader_commit = next.leader_commit;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::pin::Pin;

    use openraft::EntryPayload;
    use openraft::testing::log_id;
    use tokio::sync::mpsc;

    use super::*;
    use crate::raft::{Entry, Vote};

    fn group() -> Follower {
        let among = Followers::default();
        among.set(vec![1, 2]);
        Follower { id: 1, among, favourites: Favourites::default() }
    }

    struct Pipe {
        follower: Follower,
        requests: mpsc::UnboundedSender<Request>,
        paced: Pin<Box<dyn Stream<Item = Request>>>,
    }

    impl Pipe {
        /// Past its first request.
        async fn to(id: NodeId, group: &Follower) -> Self {
            let (requests, mut receiver) = mpsc::unbounded_channel();
            let receiver = stream::poll_fn(move |context| receiver.poll_recv(context));
            let follower = Follower { id, ..group.clone() };
            let mut pipe = Self { requests, paced: Box::pin(follower.clone().paced(receiver)), follower };
            pipe.send(1..1, 0);
            assert_eq!(pipe.next().await, (1..1, 0, Duration::ZERO));
            pipe
        }

        fn send(&self, entries: Range<u64>, committed: u64) {
            let id = |index| log_id::<Types>(1, 0, index);
            let request = Request {
                vote: Vote::new_committed(1, 0),
                prev_log_id: Some(id(entries.start - 1)),
                entries: entries.map(|index| Entry { log_id: id(index), payload: EntryPayload::Blank }).collect(),
                leader_commit: Some(id(committed)),
            };
            self.requests.send(request).unwrap();
        }

        /// With how long it was held back, on a clock that the test controls.
        async fn next(&mut self) -> (Range<u64>, u64, Duration) {
            let (start, request) = (Instant::now(), self.paced.next().await.unwrap());
            let first = request.prev_log_id.unwrap().index + 1;
            let entries = first..first + request.entries.len() as u64;
            assert!(request.entries.iter().map(|entry| entry.log_id.index).eq(entries.clone()));
            (entries, request.leader_commit.unwrap().index, start.elapsed())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_spare_follower_gets_in_one_message_what_the_other_got_at_once() {
        let group = group();
        let (mut needed, mut spare) = (Pipe::to(1, &group).await, Pipe::to(2, &group).await);
        for pipe in [&needed, &spare] {
            [(1..3, 0), (3..3, 2), (3..4, 2), (4..4, 3)]
                .into_iter()
                .for_each(|(entries, committed)| pipe.send(entries, committed));
        }
        assert_eq!(needed.next().await, (1..3, 0, Duration::ZERO));
        assert_eq!(needed.next().await, (3..4, 2, Duration::ZERO));
        assert_eq!(needed.next().await, (4..4, 3, LAG));
        assert_eq!(spare.next().await, (1..4, 3, LAG));
    }

    #[tokio::test(start_paused = true)]
    async fn a_spare_follower_steps_in_when_a_commit_is_late_and_stays_only_if_it_is_quicker() {
        let group = group();
        let (mut slow, mut spare) = (Pipe::to(1, &group).await, Pipe::to(2, &group).await);
        spare.send(1..2, 0);
        assert_eq!(spare.next().await, (1..2, 0, PROMPT));
        slow.follower.has_answered(1);
        spare.follower.has_answered(1);
        spare.send(2..3, 1);
        assert_eq!(spare.next().await, (2..3, 1, PROMPT));
        spare.follower.has_answered(2);
        spare.send(3..4, 2);
        assert_eq!(spare.next().await, (3..4, 2, Duration::ZERO));
        slow.send(1..4, 3);
        assert_eq!(slow.next().await, (1..4, 3, LAG));
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_message_is_not_held_back() {
        let mut spare = Pipe::to(2, &group()).await;
        (0..4).for_each(|part| spare.send(1 + 512 * part..513 + 512 * part, 5000));
        assert_eq!(spare.next().await, (1..1025, 5000, Duration::ZERO));
    }
}
