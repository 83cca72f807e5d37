//! How a node talks to the others: one link to each, shared by all groups.

mod calls;
mod link;
mod network;
mod pace;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
pub use calls::answer;
use futures_util::future::poll_immediate;
use futures_util::{Stream, StreamExt, stream};
use ledger::topology::{Member, NodeId, Topology};
use link::Link;
pub use network::Network;
use pace::Favourites;
pub use pace::Followers;
use parking_lot::Mutex;
use proto::codec::{decode, encode};
use proto::wire::{Frame, Hello, Message};
use tokio::sync::watch;
use tokio::task::{JoinSet, yield_now};
use tonic::Status;
use tonic::transport::Channel;

use crate::clocks::Clocks;
use crate::store::{self, Disk, Identity, Witness};

const MESSAGES_PER_FRAME: usize = 64;

pub struct Peers {
    pub me: NodeId,
    pub name: String,
    pub clocks: Clocks,
    hello: Hello,
    disk: Arc<Disk>,
    witness: Witness,
    favourites: Favourites,
    /// The newest that any peer, or the catalog here, has shown it.
    topology: watch::Sender<Arc<Topology>>,
    links: Mutex<BTreeMap<NodeId, Arc<Link>>>,
    is_stopping: AtomicBool,
}

impl Peers {
    /// Blocks.
    pub fn new(identity: &Identity, topology: Arc<Topology>, disk: Arc<Disk>) -> Result<Self> {
        let (me, folder) = (identity.node, identity.folder);
        Ok(Self {
            me,
            name: identity.name.clone(),
            clocks: Clocks::new(me),
            hello: Hello { node: me, folder, start: rand::random(), synced_at_start: disk.synced() },
            witness: Witness::open(disk.clone())?,
            disk,
            favourites: Favourites::default(),
            topology: watch::Sender::new(topology),
            links: Mutex::default(),
            is_stopping: false.into(),
        })
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.topology.borrow().clone()
    }

    pub fn follow_topology(&self) -> watch::Receiver<Arc<Topology>> {
        self.topology.subscribe()
    }

    /// Takes a committed topology, if it is newer. It is on disk no later than anything that follows from it.
    pub fn adopt(&self, topology: Arc<Topology>) {
        self.topology.send_if_modified(|known| {
            let is_newer = topology.version > known.version;
            if is_newer {
                store::keep_topology(&self.disk, &topology);
                *known = topology;
            }
            is_newer
        });
    }

    pub fn has_met(&self) -> Vec<NodeId> {
        self.witness.has_met()
    }

    pub fn note_stopping(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    /// One to a node that is no member is never up.
    fn link(&self, node: NodeId) -> Arc<Link> {
        self.links.lock().entry(node).or_default().clone()
    }

    /// Unless it does so already.
    pub fn keep_link(
        self: &Arc<Self>,
        peer: &Member,
        connect: impl FnOnce() -> Channel,
        tasks: &mut JoinSet<Result<()>>,
    ) {
        let link = self.link(peer.id);
        if peer.id != self.me && !link.is_kept.swap(true, Relaxed) {
            tasks.spawn(link.keep(peer.clone(), connect(), self.clone()));
        }
    }

    /// This node's half of a link: its hello, and then the messages, as many to a frame as are ready.
    pub fn frames<S: Stream<Item = Message>>(&self, messages: S) -> impl Stream<Item = Frame> + use<S> {
        let (disk, topologies, mut hello, mut told) = (self.disk.clone(), self.follow_topology(), Some(self.hello), 0);
        let frame = move |messages| {
            let known = topologies.borrow();
            let is_news = std::mem::replace(&mut told, known.version) != known.version;
            let topology = if is_news { encode(&*known).into() } else { Default::default() };
            Frame { clock: proto::now(), hello: hello.take(), messages, synced: disk.synced(), topology }
        };
        stream::iter([Vec::new()]).chain(gathered(messages)).map(frame)
    }

    /// Checks the first frame of the other half, and gives its hello, unless that is from no member.
    pub async fn greet(&self, first: Option<Frame>) -> Result<Option<Hello>, Status> {
        let Some(frame @ Frame { hello: Some(hello), .. }) = &first else {
            return Err(Status::invalid_argument("a link begins with a hello"));
        };
        if !self.is_member(hello, frame) {
            return Ok(None);
        }
        // `DataLoss` keeps the peer out for good, so an error of this node's own must not turn into it.
        if let Some(missed) =
            self.witness.misses(hello).await.map_err(|error| Status::unavailable(error.to_string()))?
        {
            tracing::error!("refusing the node with id {}: it was seen before with {missed}", hello.node);
            return Err(Status::data_loss(format!("it was seen before with {missed}")));
        }
        Ok(self.heard(hello, frame).then_some(*hello))
    }

    /// By the newer of the two topologies.
    fn is_member(&self, from: &Hello, frame: &Frame) -> bool {
        if !frame.topology.is_empty()
            && let Ok(topology) = decode(&frame.topology)
        {
            self.adopt(topology);
        }
        self.topology.borrow().node(from.node).is_some()
    }

    /// Says whether the link may go on.
    pub fn heard(&self, from: &Hello, frame: &Frame) -> bool {
        self.clocks.heard(from.node, frame.clock);
        self.witness.heard(from, frame.synced);
        self.is_member(from, frame)
    }
}

/// Each message, with those that are ready once the other groups have had their turn. It waits for no timer.
fn gathered(messages: impl Stream<Item = Message>) -> impl Stream<Item = Vec<Message>> {
    stream::unfold(Box::pin(messages.fuse()), |mut messages| async move {
        let mut together = vec![messages.next().await?];
        yield_now().await;
        while together.len() < MESSAGES_PER_FRAME
            && let Some(Some(message)) = poll_immediate(messages.next()).await
        {
            together.push(message);
        }
        Some((together, messages))
    })
}
