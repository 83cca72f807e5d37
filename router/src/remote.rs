//! A node across the network. All lines to it share one stream, so batches that leave together arrive together.

use std::sync::{Arc, Weak};

use futures_util::{FutureExt, StreamExt, TryFutureExt};
use parking_lot::Mutex;
use proto::exchange::Exchange;
use proto::wire::groups_client::GroupsClient;
use proto::wire::{Inquiry, NumberedReply, NumberedSubmission, Reply, Submission};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Response, Status, Streaming};

use crate::{Node, Replies};

/// More than a line ever has in flight.
const BATCHES_AT_ONCE: usize = 32;

pub struct Remote {
    client: GroupsClient<Channel>,
    trunk: tokio::sync::Mutex<Option<Arc<Trunk>>>,
}

struct Trunk {
    exchange: Mutex<Exchange<Submission, Result<Reply, Status>>>,
    broken: CancellationToken,
}

impl Remote {
    pub fn new(channel: Channel) -> Self {
        Self {
            client: GroupsClient::new(channel).max_decoding_message_size(proto::MAX_MESSAGE_BYTES),
            trunk: None.into(),
        }
    }

    async fn trunk(&self) -> Result<Arc<Trunk>, Status> {
        let mut kept = self.trunk.lock().await;
        if let Some(trunk) = kept.as_ref().filter(|trunk| !trunk.broken.is_cancelled()) {
            return Ok(trunk.clone());
        }
        let (exchange, calls) = Exchange::new();
        let submissions = calls.map(|(id, submission)| NumberedSubmission { id, submission: Some(submission) });
        let replies = self.client.clone().submit(submissions).await?.into_inner();
        let trunk = Arc::new(Trunk { exchange: exchange.into(), broken: CancellationToken::new() });
        tokio::spawn(hand_out(replies, Arc::downgrade(&trunk), trunk.broken.clone()));
        Ok(kept.insert(trunk).clone())
    }
}

async fn hand_out(mut replies: Streaming<NumberedReply>, trunk: Weak<Trunk>, broken: CancellationToken) {
    while let Ok(Some(NumberedReply { id, reply, error })) = replies.message().await
        && let Some(trunk) = trunk.upgrade()
    {
        trunk.exchange.lock().answer(id, reply.ok_or_else(|| Status::unknown(error)));
    }
    broken.cancel();
}

#[tonic::async_trait]
impl Node for Remote {
    /// The replies end when the stream breaks, even with nothing in flight, so that no request is risked on it.
    async fn submit(&self, submissions: UnboundedReceiver<Submission>) -> Result<Replies, Status> {
        let trunk = self.trunk().await?;
        let broken = trunk.broken.clone().cancelled_owned();
        let replies = UnboundedReceiverStream::new(submissions).map(move |submission| {
            let reply = trunk.exchange.lock().call(submission);
            reply.map(|reply| reply.unwrap_or_else(|_| Err(Status::unavailable("the stream has ended"))))
        });
        Ok(replies.buffered(BATCHES_AT_ONCE).take_until(broken).boxed())
    }

    async fn ask(&self, inquiry: Inquiry) -> Result<Reply, Status> {
        self.client.clone().ask(inquiry).map_ok(Response::into_inner).await
    }
}
