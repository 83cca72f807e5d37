//! The HTTP API: it reads a request, makes one call on the [`Router`], and writes the answer.

mod auth;
mod json;
mod order_json;
mod orders;
mod problem;
mod request;
mod sale_json;
mod sales;
mod server;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::Response;
use axum::routing::{get, post};
use proto::keys::Keys;
pub use server::{bind, serve};
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::SizeAbove;

use self::problem::{Code, Problem};
use crate::Router;

struct Api {
    router: Arc<Router>,
    keys: Keys,
}

type Answer = Result<Response, Problem>;

pub fn app(router: Arc<Router>, keys: Keys) -> axum::Router {
    let gzip = || CompressionLayer::new().quality(CompressionLevel::Fastest).compress_when(SizeAbove::new(1024));
    let sale = get(sales::show).layer(gzip()).put(sales::put).patch(sales::patch).delete(sales::delete);
    axum::Router::new()
        .route("/v1/sales/{sale}/orders", post(orders::place).get(orders::list))
        .route("/v1/orders/{id}", get(orders::read))
        .route("/v1/orders/{id}/confirm", post(orders::confirm))
        .route("/v1/orders/{id}/cancel", post(orders::cancel))
        .route("/v1/orders/{id}/extend", post(orders::extend))
        .route("/v1/orders/{id}/refund", post(orders::refund))
        .route("/v1/sales", get(sales::list).layer(gzip()))
        .route("/v1/sales/{sale}", sale)
        .route("/v1/sales/{sale}/pause", post(sales::pause))
        .route("/v1/sales/{sale}/resume", post(sales::resume))
        .route("/v1/sales/{sale}/audit", get(sales::audit))
        .route("/v1/time", get(time))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .fallback(async |uri: Uri| Problem::new(Code::NotFound, format!("there is no call at {}", uri.path())))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Problem::new(Code::MethodNotAllowed, format!("{} does not take {method}", uri.path()))
        })
        .with_state(Arc::new(Api { router, keys }))
}

async fn time() -> Response {
    json::reply(StatusCode::OK, &serde_json::json!({ "now": json::Time(proto::now()) }))
}

async fn ready(State(api): State<Arc<Api>>) -> Result<&'static str, Problem> {
    let not_ready =
        || Problem::new(Code::Unavailable, "this router can't reach the shards' leaders. Are most of the nodes up?");
    api.router.is_ready().then_some("ready\n").ok_or_else(not_ready)
}
