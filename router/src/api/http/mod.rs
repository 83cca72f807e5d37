//! The HTTP API.

mod cluster;
mod entry;
mod events;
mod json;
mod operator;
mod order_json;
mod orders;
mod page;
mod problem_json;
mod request;
mod sale_json;
mod sales;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::FutureExt;
pub use json::Time;
pub use page::Page;

use self::request::Named;
use super::problem::{Code, Problem};
use super::server::route;
use super::{Answering, Api};

type Answer = Result<Response, Problem>;

pub fn routes(api: Arc<Api>) -> axum::Router {
    axum::Router::new()
        .route("/v1/sales/{sale}/orders", post(orders::place).get(orders::list))
        .route("/v1/orders/{id}", get(orders::read))
        .route("/v1/orders/{id}/confirm", post(orders::confirm))
        .route("/v1/orders/{id}/cancel", post(orders::cancel))
        .route("/v1/orders/{id}/extend", post(orders::extend))
        .route("/v1/orders/{id}/refund", post(orders::refund))
        .route("/v1/events", get(events::list))
        .route("/v1/sales", get(sales::list))
        .route("/v1/sales/{sale}", get(sales::show).put(sales::put).patch(sales::patch).delete(sales::delete))
        .route("/v1/sales/{sale}/pause", post(sales::pause))
        .route("/v1/sales/{sale}/resume", post(sales::resume))
        .route("/v1/sales/{sale}/audit", get(sales::audit))
        .route("/v1/sales/{sale}/pass", post(entry::pass))
        .route("/v1/sales/{sale}/queue", get(entry::queue))
        .route("/v1/sales/{sale}/cancel-holds", post(operator::cancel_holds))
        .route("/v1/sales/{sale}/extend-holds", post(operator::extend_holds))
        .route("/v1/buyers/block", post(operator::block))
        .route("/v1/buyers/unblock", post(operator::unblock))
        .route("/v1/buyers/blocked", get(operator::blocked))
        .route("/v1/buyers/erase", post(operator::erase))
        .route("/v1/cluster", get(cluster::status).post(cluster::change))
        .route("/v1/backups", post(cluster::cut))
        .route("/v1/backups/journal", get(cluster::journal))
        .route("/v1/backups/restore", post(cluster::restore))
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
pub fn answer(api: &Arc<Api>, routes: &axum::Router, request: Request) -> Answering {
    fn boxed(handler: impl Future<Output = Answer> + Send + 'static) -> Answering {
        Box::pin(handler.map(|answer| Ok(answer.into_response())))
    }
    let api = State(api.clone());
    match Common::of(&request) {
        Some((Common::Place, name)) => boxed(orders::place(api, name, request)),
        Some((Common::Read, name)) => boxed(orders::read(api, name, request)),
        Some((Common::Confirm, name)) => boxed(orders::confirm(api, name, request)),
        Some((Common::Cancel, name)) => boxed(orders::cancel(api, name, request)),
        Some((Common::Pass, name)) => boxed(entry::pass(api, name, request)),
        Some((Common::Show, name)) => boxed(sales::show(api, name, request)),
        None => Box::pin(route(routes.clone(), request)),
    }
}

enum Common {
    Place,
    Read,
    Confirm,
    Cancel,
    Pass,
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
            (&Method::POST, "sales", Some("pass")) => Self::Pass,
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
        || Problem::new(Code::Unavailable, "this router can't reach its region's shards. Are most of their nodes up?");
    api.router.is_ready().then_some("ready\n").ok_or_else(not_ready)
}
