//! The node's gRPC services.

use std::future::ready;
use std::io;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use ledger::GroupId;
use proto::codec::decode;
use proto::wire::reply::Outcome;
use proto::wire::{
    Answer, Frame, Inquiry, Message, NumberedReply, NumberedSubmission, Reply, Submission, groups_server, peers_server,
};
use tokio::task::unconstrained;
use tokio_util::task::TaskTracker;
use tonic::{Request, Response, Status, Streaming};

use crate::group::{Group, NOT_LEADER};
use crate::peers::{self, Peers};
use crate::{Groups, queries};

pub struct Service {
    pub groups: Groups,
    pub peers: Arc<Peers>,
    pub batches: TaskTracker,
}

fn find(groups: &Groups, group: u32) -> Result<Arc<Group>, Status> {
    let found = u16::try_from(group).ok().and_then(|group| groups.get(&GroupId(group)));
    found.cloned().ok_or_else(|| Status::not_found(format!("this node has no replica of group {group}")))
}

#[tonic::async_trait]
impl groups_server::Groups for Service {
    type SubmitStream = BoxStream<'static, Result<NumberedReply, Status>>;

    async fn submit(
        &self,
        request: Request<Streaming<NumberedSubmission>>,
    ) -> Result<Response<Self::SubmitStream>, Status> {
        let (groups, batches) = (self.groups.clone(), self.batches.clone());
        let replies = request.into_inner().map_ok(move |NumberedSubmission { id, submission }| {
            let Submission { group, batch } = submission.unwrap_or_default();
            let group = find(&groups, group);
            let outcome = batches.spawn(async move { Ok::<_, Status>(group?.submit(batch).await?) });
            async move {
                Ok(match outcome.await.map_err(io::Error::from)? {
                    Ok(outcome) => {
                        NumberedReply { id, reply: Some(Reply { outcome: Some(outcome) }), error: String::new() }
                    }
                    Err(error) => NumberedReply { id, reply: None, error: error.message().into() },
                })
            }
        });
        // A router bounds what it has in flight for each group, and one that hangs must not hold up the others.
        Ok(Response::new(replies.try_buffer_unordered(usize::MAX).boxed()))
    }

    async fn ask(&self, request: Request<Inquiry>) -> Result<Response<Reply>, Status> {
        let Inquiry { group, query, allow_stale } = request.into_inner();
        let group = find(&self.groups, group)?;
        let outcome = if allow_stale || group.barrier().await {
            let answer = queries::answer(&group.kind, decode(&query)?).await;
            let body = answer.map_err(|error| Status::data_loss(error.to_string()))?.into();
            Outcome::Answer(Answer { time: group.memory.moment().time, body })
        } else {
            NOT_LEADER
        };
        Ok(Response::new(Reply { outcome: Some(outcome) }))
    }
}

#[tonic::async_trait]
impl peers_server::Peers for Service {
    type LinkStream = BoxStream<'static, Result<Frame, Status>>;

    async fn link(&self, request: Request<Streaming<Frame>>) -> Result<Response<Self::LinkStream>, Status> {
        let mut frames = request.into_inner();
        let hello = self.peers.greet(frames.message().await?).await?;
        let (peers, groups) = (self.peers.clone(), self.groups.clone());
        let calls = frames.scan((), |(), frame| ready(frame.ok())).flat_map(move |frame| {
            peers.heard(&hello, &frame);
            stream::iter(frame.messages)
        });
        let answers = calls.map(move |call| {
            let group = find(&groups, call.group);
            let answer = async move {
                let body = match group {
                    Ok(group) => peers::answer(&group, &call.body).await.unwrap_or_default(),
                    Err(_) => Vec::new(),
                };
                Message { body: body.into(), ..call }
            };
            // Appends must reach Raft in order, so each has to get there the first time that it is polled.
            unconstrained(answer)
        });
        Ok(Response::new(self.peers.frames(answers.buffer_unordered(usize::MAX)).map(Ok).boxed()))
    }
}
