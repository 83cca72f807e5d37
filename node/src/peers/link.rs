//! The calling side of a link: one gRPC stream to a peer, on which calls are pipelined and matched to their answers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures_util::StreamExt;
use ledger::GroupId;
use parking_lot::Mutex;
use proto::cluster::{Cluster, Node};
use proto::codec::{decode, encode};
use proto::exchange::Exchange;
use proto::tls::{self, Holder};
use proto::wire::peers_client::PeersClient;
use proto::wire::{Frame, Message};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::transport::Channel;
use tonic::{Code, Status, Streaming};

use super::Peers;
use super::calls::Call;

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

type Calls = Exchange<(GroupId, Bytes), Bytes>;

pub struct Link {
    name: String,
    client: PeersClient<Channel>,
    /// `None` while the peer is out of reach, so that calls fail at once.
    exchange: Mutex<Option<Calls>>,
}

impl Link {
    pub fn new(cluster: &Cluster, me: &Node, peer: &Node) -> Result<Self> {
        let client = PeersClient::new(tls::channel(cluster, Holder::Node(me), peer)?);
        let client = client.max_decoding_message_size(proto::MAX_MESSAGE_BYTES);
        Ok(Self { name: peer.name.clone(), client, exchange: Mutex::default() })
    }

    /// Sends the call before it returns, so calls arrive in the order that they were made.
    pub fn call<T: DeserializeOwned>(
        &self,
        group: GroupId,
        call: &Call,
        patience: Duration,
    ) -> impl Future<Output = io::Result<T>> + use<T> {
        let (body, deadline) = (encode(call).into(), Instant::now() + patience);
        let answer = self.exchange.lock().as_mut().map(|exchange| exchange.call((group, body)));
        async move {
            let body = timeout_at(deadline, answer.ok_or(io::ErrorKind::NotConnected)?).await?;
            decode(&body.ok().filter(|body| !body.is_empty()).ok_or(io::ErrorKind::NotConnected)?)
        }
    }

    /// Keeps the link up. Fails only if the peer knows that this node has lost its data.
    pub async fn keep(self: Arc<Self>, peers: Arc<Peers>) -> Result<()> {
        let mut reported = false;
        loop {
            let (exchange, calls) = Calls::new();
            let messages = calls.map(|(id, (group, body))| Message { id, group: group.0.into(), body });
            let failure = match self.client.clone().link(peers.frames(messages)).await {
                Ok(answers) => self.serve(&peers, exchange, answers.into_inner()).await.err(),
                Err(status) if status.code() == Code::DataLoss => {
                    return Err(peers.witness.refused(&self.name, status.message()).await.into());
                }
                Err(status) => Some(status),
            };
            let was_up = self.exchange.lock().take().is_some();
            if was_up || !reported {
                let why = failure.as_ref().map_or("it hung up", Status::message);
                tracing::warn!("can't reach node {}, and will keep trying: {why}", self.name);
                reported = true;
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn serve(&self, peers: &Peers, exchange: Calls, mut answers: Streaming<Frame>) -> Result<(), Status> {
        let hello = peers.greet(answers.message().await?).await?;
        *self.exchange.lock() = Some(exchange);
        tracing::info!("linked to node {}", self.name);
        while let Some(frame) = answers.message().await? {
            peers.heard(&hello, &frame);
            if let Some(exchange) = &mut *self.exchange.lock() {
                frame.messages.into_iter().for_each(|Message { id, body, .. }| exchange.answer(id, body));
            }
        }
        Ok(())
    }
}
