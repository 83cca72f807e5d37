//! When a follower gets its entries.
//!
//! A commit needs only a majority. So the followers that make one up get each entry at once, and the rest are spare:
//! they get many entries in one message and one sync. A spare follower steps in as soon as a commit is late.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use openraft::raft::AppendEntriesRequest;
use parking_lot::Mutex;
use proto::cluster::NodeId;
use tokio::time::{Instant, timeout_at};

use crate::raft::{MESSAGE_BYTES, Types, size};

type Request = AppendEntriesRequest<Types>;

/// How long anything is held back that no commit waits for. Followers serve nothing, so nobody else does.
const LAG: Duration = Duration::from_millis(20);
/// A commit that takes longer is late.
const PROMPT: Duration = Duration::from_millis(5);

/// The peers that have stepped in, the latest first. All groups go by it, so that their entries travel together.
#[derive(Clone, Default)]
pub struct Favourites(Arc<Mutex<Vec<NodeId>>>);

#[derive(Clone)]
pub struct Follower {
    pub id: NodeId,
    /// All of its group's followers.
    pub among: Arc<[NodeId]>,
    pub favourites: Favourites,
}

impl Follower {
    fn is_spare(&self) -> bool {
        let favourites = self.favourites.0.lock();
        let rank = |id: NodeId| (favourites.iter().position(|known| *known == id).unwrap_or(usize::MAX), id);
        self.among.iter().filter(|other| rank(**other) < rank(self.id)).count() >= self.among.len().div_ceil(2)
    }

    fn step_in(&self) {
        let mut favourites = self.favourites.0.lock();
        favourites.retain(|known| *known != self.id);
        favourites.insert(0, self.id);
    }

    /// The same requests, joined while they are held back. The first never is, since it is a heartbeat or a probe.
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
            let late = awaited.map(|(_, late)| late).filter(|late| *late < latest);
            match timeout_at(late.unwrap_or(latest), later.next()).await {
                Ok(Some(next)) => {
                    assert_eq!(next.prev_log_id, last.or(held.prev_log_id), "a stream's requests follow on");
                    bytes += next.entries.iter().map(size).sum::<usize>();
                    held.entries.extend(next.entries);
                    held.leader_commit = next.leader_commit;
                }
                Err(_) if late.is_some() => return self.step_in(),
                _ => return,
            }
        }
    }
}
