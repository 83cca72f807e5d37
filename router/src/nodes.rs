//! All that a router needs of a node. A simulation puts its own nodes here, and runs the rest of the router as it is.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryFutureExt};
use proto::wire::groups_client::GroupsClient;
use proto::wire::{Inquiry, Reply, Submission};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;
use tonic::{Response, Status};

pub type Replies = BoxStream<'static, Result<Reply, Status>>;

/// The calls of the service `Groups` in `stockade.proto`.
#[tonic::async_trait]
pub trait Node: Send + Sync {
    async fn submit(&self, submissions: UnboundedReceiver<Submission>) -> Result<Replies, Status>;

    async fn ask(&self, inquiry: Inquiry) -> Result<Reply, Status>;
}

#[tonic::async_trait]
impl Node for GroupsClient<Channel> {
    async fn submit(&self, submissions: UnboundedReceiver<Submission>) -> Result<Replies, Status> {
        let replies = GroupsClient::submit(&mut self.clone(), UnboundedReceiverStream::new(submissions)).await?;
        Ok(replies.into_inner().boxed())
    }

    async fn ask(&self, inquiry: Inquiry) -> Result<Reply, Status> {
        GroupsClient::ask(&mut self.clone(), inquiry).map_ok(Response::into_inner).await
    }
}
