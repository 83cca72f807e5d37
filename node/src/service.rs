//! The node's gRPC services.

use std::future::ready;
use std::io;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use ledger::GroupId;
use proto::codec::{decode, encode};
use proto::query::Query;
use proto::version::check_caller;
use proto::wire::reply::Outcome;
use proto::wire::{
    Answer, Frame, Inquiry, Message, NumberedReply, NumberedSubmission, Reply, Submission, groups_server, peers_server,
};
use tokio::task::unconstrained;
use tonic::{Request, Response, Status, Streaming};

use crate::group::{Group, NOT_LEADER};
use crate::{Node, peers, queries};

pub struct Service(pub Arc<Node>);

impl Node {
    fn find(&self, group: u32) -> Option<Arc<Group>> {
        self.groups.read().get(&GroupId(group.try_into().ok()?)).cloned()
    }
}

#[tonic::async_trait]
impl groups_server::Groups for Service {
    type SubmitStream = BoxStream<'static, Result<NumberedReply, Status>>;

    async fn submit(
        &self,
        request: Request<Streaming<NumberedSubmission>>,
    ) -> Result<Response<Self::SubmitStream>, Status> {
        check_caller(request.metadata())?;
        let node = self.0.clone();
        let replies = request.into_inner().map_ok(move |NumberedSubmission { id, submission }| {
            let Submission { group, batch } = submission.unwrap_or_default();
            let group = node.find(group);
            let outcome = node.batches.spawn(async move {
                let Some(group) = group else { return Ok(NOT_LEADER) };
                group.submit(batch).await
            });
            async move {
                Ok(match outcome.await.map_err(io::Error::from)? {
                    Ok(outcome) => {
                        NumberedReply { id, reply: Some(Reply { outcome: Some(outcome) }), error: String::new() }
                    }
                    Err(error) => NumberedReply { id, reply: None, error: error.to_string() },
                })
            }
        });
        // A router bounds what it has in flight for each group, and one that hangs must not hold up the others.
        Ok(Response::new(replies.try_buffer_unordered(usize::MAX).boxed()))
    }

    async fn ask(&self, request: Request<Inquiry>) -> Result<Response<Reply>, Status> {
        check_caller(request.metadata())?;
        let Inquiry { group, query, allow_stale } = request.into_inner();
        let outcome = match (decode(&query)?, self.0.find(group)) {
            (Query::ReadReport(_), _) => {
                Outcome::Answer(Answer { time: 0, body: encode(&self.0.report().await?).into() })
            }
            (query, Some(group)) if allow_stale || group.barrier().await => {
                let body =
                    queries::answer(&group, query).await.map_err(|error| Status::data_loss(error.to_string()))?;
                Outcome::Answer(Answer { time: group.memory.moment().time, body: body.into() })
            }
            _ => NOT_LEADER,
        };
        Ok(Response::new(Reply { outcome: Some(outcome) }))
    }
}

#[tonic::async_trait]
impl peers_server::Peers for Service {
    type LinkStream = BoxStream<'static, Result<Frame, Status>>;

    async fn link(&self, request: Request<Streaming<Frame>>) -> Result<Response<Self::LinkStream>, Status> {
        check_caller(request.metadata())?;
        let (node, mut frames) = (self.0.clone(), request.into_inner());
        let peers = node.peers.get().ok_or_else(|| Status::unavailable("it is waiting to join the cluster"))?.clone();
        let Some(hello) = peers.greet(frames.message().await?).await? else {
            // The topology in the first frame tells it that it is no member.
            return Ok(Response::new(peers.frames(stream::empty()).map(Ok).boxed()));
        };
        let listener = peers.clone();
        let heard = move |frame: &Frame| listener.heard(&hello, frame);
        let calls = frames
            .scan((), move |(), frame| ready(frame.ok().filter(&heard)))
            .flat_map(|frame| stream::iter(frame.messages));
        let answers = calls.map(move |call| {
            let group = node.find(call.group).filter(|group| u64::from(group.seat) == call.seat);
            let answer = async move {
                let body = match group {
                    Some(group) => peers::answer(&group, &call.body).await.unwrap_or_default(),
                    None => Vec::new(),
                };
                Message { body: body.into(), ..call }
            };
            // Appends must reach Raft in order, so each has to get there the first time that it is polled.
            unconstrained(answer)
        });
        Ok(Response::new(peers.frames(answers.buffer_unordered(usize::MAX)).map(Ok).boxed()))
    }
}
