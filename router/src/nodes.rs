//! All that a router needs of a node. A simulation puts its own nodes here, and runs the rest of the router as it is.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use proto::wire::{Inquiry, Reply, Submission};
use tokio::sync::mpsc::UnboundedReceiver;
use tonic::Status;

pub type Replies = BoxStream<'static, Result<Reply, Status>>;
/// Takes a node's name and address.
pub type Connect = Box<dyn Fn(&str, &str) -> Arc<dyn Node> + Send + Sync>;

/// The calls of the service `Groups` in `internal.proto`.
#[tonic::async_trait]
pub trait Node: Send + Sync {
    /// Gives one reply for each submission, in their order.
    async fn submit(&self, submissions: UnboundedReceiver<Submission>) -> Result<Replies, Status>;

    async fn ask(&self, inquiry: Inquiry) -> Result<Reply, Status>;
}
