//! The calling side of a link: one gRPC stream to a peer, on which calls are pipelined and matched to their answers.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures_util::StreamExt;
use ledger::GroupId;
use ledger::topology::Member;
use parking_lot::Mutex;
use proto::codec::{decode, encode};
use proto::exchange::Exchange;
use proto::wire::peers_client::PeersClient;
use proto::wire::{Frame, Message};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::transport::Channel;
use tonic::{Code, Status, Streaming};

use super::Peers;
use super::calls::Call;

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
const PING_INTERVAL: Duration = Duration::from_millis(500);

/// The calls get their ids on the way out.
type Calls = Exchange<Message, Bytes>;

#[derive(Default)]
pub struct Link {
    pub is_kept: AtomicBool,
    /// `None` while the peer is out of reach, so that calls fail at once.
    exchange: Mutex<Option<Calls>>,
}

impl Link {
    /// Sends the call before it returns, so calls arrive in the order that they were made.
    pub fn call<T: DeserializeOwned>(
        &self,
        (group, seat): (GroupId, u64),
        call: &Call,
        patience: Duration,
    ) -> impl Future<Output = io::Result<T>> + use<T> {
        let message = Message { id: 0, group: group.0.into(), seat, body: encode(call).into() };
        let deadline = Instant::now() + patience;
        let answer = self.exchange.lock().as_mut().map(|exchange| exchange.call(message));
        async move {
            let body = timeout_at(deadline, answer.ok_or(io::ErrorKind::NotConnected)?).await?;
            decode(&body.ok().filter(|body| !body.is_empty()).ok_or(io::ErrorKind::NotConnected)?)
        }
    }

    /// Keeps the link up for as long as the peer is a member. Fails only if it knows that this node has lost its data.
    pub async fn keep(self: Arc<Self>, peer: Member, channel: Channel, peers: Arc<Peers>) -> Result<()> {
        let mut client = PeersClient::new(channel).max_decoding_message_size(proto::MAX_MESSAGE_BYTES);
        let mut reported = None;
        while peers.topology().node(peer.id).is_some() {
            let (exchange, calls) = Calls::new();
            let failure = match client.link(peers.frames(calls.map(|(id, call)| Message { id, ..call }))).await {
                Ok(answers) => tokio::select! {
                    served = self.serve(&peer, &peers, exchange, answers.into_inner()) => served.err(),
                    () = self.ping() => None,
                },
                Err(status) if status.code() == Code::DataLoss => {
                    return Err(peers.witness.refused(&peer.name, status.message()).await.into());
                }
                Err(status) => Some(status),
            };
            let (was_up, code) =
                (self.exchange.lock().take().is_some(), failure.as_ref().map_or(Code::Ok, Status::code));
            if reported.replace(code) != Some(code) || was_up {
                let why = failure.as_ref().map_or_else(|| "it hung up".into(), proto::root_cause);
                tracing::warn!(peer = peer.name, "can't reach node {}, and will keep trying: {why}", peer.name);
            }
            sleep(RECONNECT_PAUSE).await;
        }
        Ok(())
    }

    /// A call for no replica. Its frames bring the topology to nodes that share no group.
    async fn ping(&self) {
        loop {
            sleep(PING_INTERVAL).await;
            drop(self.exchange.lock().as_mut().map(|exchange| exchange.call(Message::default())));
        }
    }

    async fn serve(
        &self,
        peer: &Member,
        peers: &Peers,
        exchange: Calls,
        mut answers: Streaming<Frame>,
    ) -> Result<(), Status> {
        let hello = peers.greet(answers.message().await?).await?.filter(|hello| hello.node == peer.id);
        let hello = hello.ok_or_else(|| Status::unavailable("the node at its address has been replaced"))?;
        if peers.topology().node(peers.me).is_none() {
            return Err(Status::unavailable("this node is no longer a member"));
        }
        *self.exchange.lock() = Some(exchange);
        tracing::info!(peer = peer.name, "linked to node {}", peer.name);
        while let Some(frame) = answers.message().await?.filter(|frame| peers.heard(&hello, frame)) {
            if let Some(exchange) = &mut *self.exchange.lock() {
                frame.messages.into_iter().for_each(|Message { id, body, .. }| exchange.answer(id, body));
            }
        }
        Ok(())
    }
}
