//! How a node talks to the others: one link to each, shared by all groups.

mod calls;
mod link;
mod network;
mod pace;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
pub use calls::answer;
use futures_util::future::poll_immediate;
use futures_util::{Stream, StreamExt, stream};
use link::Link;
pub use network::Network;
use pace::Favourites;
use proto::cluster::{Cluster, Node, NodeId};
use proto::wire::{Frame, Hello, Message};
use tokio::task::{JoinSet, block_in_place, yield_now};
use tonic::Status;

use crate::clocks::Clocks;
use crate::store::{Disk, Witness};

const MESSAGES_PER_FRAME: usize = 64;

pub struct Peers {
    pub me: NodeId,
    pub clocks: Clocks,
    hello: Hello,
    disk: Arc<Disk>,
    witness: Witness,
    favourites: Favourites,
    links: BTreeMap<NodeId, Arc<Link>>,
}

impl Peers {
    pub fn new(cluster: &Cluster, me: &Node, folder: u64, disk: Arc<Disk>) -> Result<Self> {
        let others = cluster.nodes.iter().filter(|node| node.id != me.id);
        let witness = block_in_place(|| Witness::open(disk.clone(), others.clone().map(|node| node.id)))?;
        let links = others.map(|node| Ok((node.id, Arc::new(Link::new(cluster, me, node)?)))).collect::<Result<_>>()?;
        let hello = Hello { node: me.id, folder, start: rand::random(), synced_at_start: disk.synced() };
        Ok(Self {
            me: me.id,
            clocks: Clocks::new(me.id),
            hello,
            disk,
            witness,
            favourites: Favourites::default(),
            links,
        })
    }

    pub fn keep_links(self: &Arc<Self>, tasks: &mut JoinSet<Result<()>>) {
        for link in self.links.values() {
            tasks.spawn(link.clone().keep(self.clone()));
        }
    }

    /// This node's half of a link: its hello, and then the messages, as many to a frame as are ready.
    pub fn frames<S: Stream<Item = Message>>(&self, messages: S) -> impl Stream<Item = Frame> + use<S> {
        let disk = self.disk.clone();
        let frame = move |messages| Frame { clock: proto::now(), hello: None, messages, synced: disk.synced() };
        let first = Frame { hello: Some(self.hello), ..frame(Vec::new()) };
        stream::iter([first]).chain(gathered(messages).map(frame))
    }

    /// Checks the first frame of the other half, and gives its hello.
    pub async fn greet(&self, first: Option<Frame>) -> Result<Hello, Status> {
        let Some(frame @ Frame { hello: Some(hello), .. }) = &first else {
            return Err(Status::invalid_argument("a link begins with a hello"));
        };
        // `DataLoss` keeps the peer out for good, so an error of this node's own must not turn into it.
        if let Some(missed) =
            self.witness.misses(hello).await.map_err(|error| Status::unavailable(error.to_string()))?
        {
            tracing::error!("refusing the node with id {}: it was seen before with {missed}", hello.node);
            return Err(Status::data_loss(format!("it was seen before with {missed}")));
        }
        self.heard(hello, frame);
        Ok(*hello)
    }

    pub fn heard(&self, from: &Hello, frame: &Frame) {
        self.clocks.heard(from.node, frame.clock);
        self.witness.heard(from, frame.synced);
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
