//! How a node talks to the others: one link to each, shared by all groups.

mod calls;
mod link;
mod network;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
pub use calls::answer;
use futures_util::{Stream, StreamExt, stream};
use link::Link;
pub use network::Network;
use proto::cluster::{Cluster, Node, NodeId};
use proto::wire::{Frame, Hello, Message};
use tokio::task::{JoinSet, block_in_place};
use tonic::Status;

use crate::clocks::Clocks;
use crate::store::{Disk, recognise};

const MESSAGES_PER_FRAME: usize = 64;

pub struct Peers {
    pub me: NodeId,
    pub clocks: Clocks,
    folder: u64,
    disk: Arc<Disk>,
    links: BTreeMap<NodeId, Arc<Link>>,
}

impl Peers {
    pub fn new(cluster: &Cluster, me: &Node, folder: u64, disk: Arc<Disk>) -> Result<Self> {
        let others = cluster.nodes.iter().filter(|node| node.id != me.id);
        let links = others.map(|node| Ok((node.id, Arc::new(Link::new(cluster, me, node)?)))).collect::<Result<_>>()?;
        Ok(Self { me: me.id, clocks: Clocks::new(me.id), folder, disk, links })
    }

    pub fn keep_links(self: &Arc<Self>, tasks: &mut JoinSet<Result<()>>) {
        for link in self.links.values() {
            tasks.spawn(link.clone().keep(self.clone()));
        }
    }

    /// This node's half of a link: its hello, and then the messages, as many to a frame as are ready.
    pub fn frames<S: Stream<Item = Message>>(&self, messages: S) -> impl Stream<Item = Frame> + use<S> {
        let hello = Some(Hello { node: self.me, folder: self.folder });
        let first = Frame { clock: proto::now(), hello, messages: Vec::new() };
        let frame = |messages| Frame { clock: proto::now(), hello: None, messages };
        stream::iter([first]).chain(messages.ready_chunks(MESSAGES_PER_FRAME).map(frame))
    }

    /// Checks the first frame of the other half, and gives the node that sent it.
    pub fn greet(&self, first: Option<Frame>) -> Result<NodeId, Status> {
        let Some(Frame { hello: Some(Hello { node, folder }), clock, .. }) = first else {
            return Err(Status::invalid_argument("a link begins with a hello"));
        };
        if !block_in_place(|| recognise(&self.disk, node, folder))? {
            return Err(Status::data_loss("the node has come back without its data"));
        }
        self.clocks.heard(node, clock);
        Ok(node)
    }
}
