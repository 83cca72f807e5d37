//! The calling side of a link: one gRPC stream to a peer, on which calls are pipelined and matched to their answers.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use ledger::GroupId;
use parking_lot::Mutex;
use proto::cluster::{Cluster, Node};
use proto::codec::{decode, encode};
use proto::tls::{self, Holder};
use proto::wire::peers_client::PeersClient;
use proto::wire::{Frame, Message};
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;
use tonic::{Code, Status, Streaming};

use super::Peers;
use super::calls::Call;

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

pub struct Link {
    name: String,
    client: PeersClient<Channel>,
    /// `None` while the peer is out of reach, so that calls fail at once.
    session: Mutex<Option<Session>>,
}

struct Session {
    /// Raft bounds what it has in flight, and keep-alive ends the session of a peer that has stopped reading.
    outbox: mpsc::UnboundedSender<Message>,
    waiting: HashMap<u64, oneshot::Sender<Bytes>>,
    last_id: u64,
}

impl Link {
    pub fn new(cluster: &Cluster, me: &Node, peer: &Node) -> Result<Self> {
        let client = PeersClient::new(tls::channel(cluster, Holder::Node(me), peer)?);
        let client = client.max_decoding_message_size(proto::MAX_MESSAGE_BYTES);
        Ok(Self { name: peer.name.clone(), client, session: Mutex::default() })
    }

    /// Sends the call before it returns, so calls arrive in the order that they were made.
    pub fn call<T: DeserializeOwned>(
        &self,
        group: GroupId,
        call: &Call,
        patience: Duration,
    ) -> impl Future<Output = io::Result<T>> + use<T> {
        let (body, deadline) = (encode(call).into(), Instant::now() + patience);
        let (done, answer) = oneshot::channel();
        if let Some(session) = &mut *self.session.lock() {
            session.last_id += 1;
            session.waiting.insert(session.last_id, done);
            let _ = session.outbox.send(Message { id: session.last_id, group: group.0.into(), body });
        }
        async move {
            let body = timeout_at(deadline, answer).await?.ok().filter(|body| !body.is_empty());
            decode(&body.ok_or(io::ErrorKind::NotConnected)?)
        }
    }

    /// Keeps the link up. Fails only if the peer knows that this node has lost its data.
    pub async fn keep(self: Arc<Self>, peers: Arc<Peers>) -> Result<()> {
        let mut reported = false;
        loop {
            let (outbox, messages) = mpsc::unbounded_channel();
            let failure = match self.client.clone().link(peers.frames(UnboundedReceiverStream::new(messages))).await {
                Ok(answers) => self.serve(&peers, outbox, answers.into_inner()).await.err(),
                Err(status) if status.code() == Code::DataLoss => {
                    return Err(peers.witness.refused(&self.name, status.message()).await.into());
                }
                Err(status) => Some(status),
            };
            let was_up = self.session.lock().take().is_some();
            if was_up || !reported {
                let why = failure.as_ref().map_or("it hung up", Status::message);
                tracing::warn!("can't reach node {}, and will keep trying: {why}", self.name);
                reported = true;
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn serve(
        &self,
        peers: &Peers,
        outbox: mpsc::UnboundedSender<Message>,
        mut answers: Streaming<Frame>,
    ) -> Result<(), Status> {
        let hello = peers.greet(answers.message().await?).await?;
        *self.session.lock() = Some(Session { outbox, waiting: HashMap::new(), last_id: 0 });
        tracing::info!("linked to node {}", self.name);
        while let Some(frame) = answers.message().await? {
            peers.heard(&hello, &frame);
            let mut session = self.session.lock();
            for Message { id, body, .. } in frame.messages {
                if let Some(done) = session.as_mut().and_then(|session| session.waiting.remove(&id)) {
                    let _ = done.send(body);
                }
            }
        }
        Ok(())
    }
}
