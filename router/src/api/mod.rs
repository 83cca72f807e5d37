//! The public APIs. Each reads a request, makes one call on the [`Router`], and writes the answer.

mod auth;
mod body;
mod grpc;
mod http;
mod orders;
mod problem;
mod server;

use std::sync::Arc;

pub(crate) use http::Page;
use proto::keys::Keys;
pub use server::{bind, serve_routes};
use tokio::net::TcpListener;

use crate::Router;

struct Api {
    router: Arc<Router>,
    keys: Keys,
}

/// Serves HTTP and gRPC on one port until `stop`, and then answers the requests that are under way.
pub async fn serve(listener: TcpListener, router: Arc<Router>, keys: Keys, stop: impl Future<Output = ()>) {
    let api = Arc::new(Api { router, keys });
    let routes = http::routes(api.clone()).merge(grpc::routes(api.clone()));
    server::serve(listener, move |request| http::answer(&api, &routes, request), stop).await;
}
