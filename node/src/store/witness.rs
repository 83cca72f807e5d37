//! What a node has seen of its peers' data.
//!
//! A peer that comes back on an empty folder, or on an older copy of its own, has forgotten its votes and the entries
//! that it confirmed, and must not count in a majority. Its folder is sound in itself, so only others can tell.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ledger::topology::NodeId;
use parking_lot::Mutex;
use proto::codec::decode;
use proto::wire::Hello;
use serde::{Deserialize, Serialize};

use super::Disk;
use super::database::KEEP_IT_OUT;
use super::keys::{Key, last_number};

const NOTE_INTERVAL: Duration = Duration::from_millis(100);

/// The furthest that a peer is known to have synced, and the start of its process that said so.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sighting {
    folder: u64,
    start: u64,
    synced: u64,
}

struct Peer {
    known: Sighting,
    /// The `synced` that was last written down, and when.
    noted: u64,
    noted_at: Instant,
}

impl Peer {
    fn as_noted(known: Sighting) -> Self {
        Self { known, noted: known.synced, noted_at: Instant::now() }
    }
}

pub struct Witness {
    disk: Arc<Disk>,
    peers: Mutex<BTreeMap<NodeId, Peer>>,
}

impl Witness {
    /// Fails for a folder that a peer has refused. Blocks.
    pub fn open(disk: Arc<Disk>) -> io::Result<Self> {
        if let Some(refusal) = disk.get::<String>(Key::refusal())? {
            return Err(io::Error::other(refusal));
        }
        let mut seen = BTreeMap::new();
        disk.scan(Key::peer(0)..Key::peer(NodeId::MAX), |key, sighting| {
            let sighting = decode(sighting)?;
            seen.extend(last_number(key).map(|(_, peer)| (peer as NodeId, Peer::as_noted(sighting))));
            Ok(true)
        })?;
        Ok(Self { disk, peers: Mutex::new(seen) })
    }

    pub fn has_met(&self) -> Vec<NodeId> {
        self.peers.lock().keys().copied().collect()
    }

    /// What this peer was seen with that it no longer has, if anything.
    pub async fn misses(&self, hello: &Hello) -> io::Result<Option<&'static str>> {
        let first = Sighting { folder: hello.folder, start: hello.start, synced: hello.synced_at_start };
        let known = self.peers.lock().entry(hello.node).or_insert_with(|| self.note(hello.node, first)).known;
        // Before anything rests on a peer, its folder is known for good.
        self.disk.sync().await?;
        Ok(if known.folder != hello.folder {
            Some("another data folder")
        } else if known.start != hello.start && known.synced > hello.synced_at_start {
            Some("newer data than this folder has")
        } else {
            None
        })
    }

    /// Keeps this node's own folder out for good. Otherwise it would get in while that peer is away, or once its
    /// restarts had written enough to look new.
    pub async fn refused(&self, peer: &str, why: &str) -> io::Error {
        let refusal = format!("node {peer} refuses this node: {why}. {KEEP_IT_OUT}");
        self.disk.queue(|writes| writes.put(Key::refusal(), &refusal));
        self.disk.sync().await.err().unwrap_or_else(|| io::Error::other(refusal))
    }

    pub fn heard(&self, hello: &Hello, synced: u64) {
        let mut peers = self.peers.lock();
        let Some(peer) = peers.get_mut(&hello.node) else { return };
        if synced > peer.known.synced {
            peer.known = Sighting { start: hello.start, synced, ..peer.known };
        }
        if peer.known.synced > peer.noted && peer.noted_at.elapsed() >= NOTE_INTERVAL {
            *peer = self.note(hello.node, peer.known);
        }
    }

    fn note(&self, peer: NodeId, sighting: Sighting) -> Peer {
        self.disk.queue(|writes| writes.put(Key::peer(peer), &sighting));
        Peer::as_noted(sighting)
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    #[tokio::test]
    async fn a_peer_is_held_to_what_it_said_last_even_before_that_is_noted() {
        let folder = TempDir::new().unwrap();
        let witness = Witness::open(Disk::open(folder.path()).unwrap()).unwrap();
        let first = Hello { node: 2, folder: 7, start: 1, synced_at_start: 0 };
        assert_eq!(witness.misses(&first).await.unwrap(), None);
        (1..=10).for_each(|synced| witness.heard(&first, synced));

        let restarted = |synced_at_start| Hello { start: 2, synced_at_start, ..first };
        assert_eq!(witness.misses(&restarted(9)).await.unwrap(), Some("newer data than this folder has"));
        assert_eq!(witness.misses(&restarted(10)).await.unwrap(), None);
        assert_eq!(witness.misses(&first).await.unwrap(), None);
    }
}
