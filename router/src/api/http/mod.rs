//! The HTTP API.

mod json;
mod order_json;
mod orders;
mod page;
mod problem_json;
mod request;
mod sale_json;
mod sales;

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
pub use json::Time;
pub use page::Page;

use self::request::Named;
use super::Api;
use super::body::with_body;
use super::problem::{Code, Problem};
use super::server::route;

type Answer = Result<Response, Problem>;

pub fn routes(api: Arc<Api>) -> axum::Router {
    axum::Router::new()
        .route("/v1/sales/{sale}/orders", post(orders::place).get(orders::list))
        .route("/v1/orders/{id}", get(orders::read))
        .route("/v1/orders/{id}/confirm", post(orders::confirm))
        .route("/v1/orders/{id}/cancel", post(orders::cancel))
        .route("/v1/orders/{id}/extend", post(orders::extend))
        .route("/v1/orders/{id}/refund", post(orders::refund))
        .route("/v1/sales", get(sales::list))
        .route("/v1/sales/{sale}", get(sales::show).put(sales::put).patch(sales::patch).delete(sales::delete))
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
        .with_state(api)
}

/// The calls that a crowd makes go straight to their handlers, which spares them the routes' layers.
pub fn answer(
    api: &Arc<Api>,
    routes: &axum::Router,
    request: hyper::Request<Incoming>,
) -> BoxFuture<'static, Result<Response, Infallible>> {
    fn boxed(
        handler: impl Future<Output = Answer> + Send + 'static,
    ) -> BoxFuture<'static, Result<Response, Infallible>> {
        Box::pin(handler.map(|answer| Ok(answer.into_response())))
    }
    let (api, request) = (State(api.clone()), with_body(request));
    match Common::of(&request) {
        Some((Common::Place, name)) => boxed(orders::place(api, name, request)),
        Some((Common::Read, name)) => boxed(orders::read(api, name, request)),
        Some((Common::Confirm, name)) => boxed(orders::confirm(api, name, request)),
        Some((Common::Cancel, name)) => boxed(orders::cancel(api, name, request)),
        Some((Common::Show, name)) => boxed(sales::show(api, name, request)),
        None => Box::pin(route(routes.clone(), request)),
    }
}

enum Common {
    Place,
    Read,
    Confirm,
    Cancel,
    Show,
}

impl Common {
    fn of(request: &Request) -> Option<(Self, Named)> {
        let mut parts = request.uri().path().strip_prefix("/v1/")?.splitn(3, '/');
        let (kind, name) = (parts.next()?, parts.next().filter(|name| !name.is_empty() && !name.contains('%'))?);
        let call = match (request.method(), kind, parts.next()) {
            (&Method::POST, "sales", Some("orders")) => Self::Place,
            (&Method::GET, "orders", None) => Self::Read,
            (&Method::POST, "orders", Some("confirm")) => Self::Confirm,
            (&Method::POST, "orders", Some("cancel")) => Self::Cancel,
            (&Method::GET, "sales", None) => Self::Show,
            _ => return None,
        };
        Some((call, Named(name.into())))
    }
}

async fn time() -> Response {
    json::reply(StatusCode::OK, &serde_json::json!({ "now": Time(proto::now()) }))
}

async fn ready(State(api): State<Arc<Api>>) -> Result<&'static str, Problem> {
    let not_ready =
        || Problem::new(Code::Unavailable, "this router can't reach the shards' leaders. Are most of the nodes up?");
    api.router.is_ready().then_some("ready\n").ok_or_else(not_ready)
}
