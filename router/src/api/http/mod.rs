//! The HTTP API.

mod accounts;
mod cluster;
mod entry;
mod events;
mod json;
mod openapi;
mod operator;
pub(super) mod order_json;
mod orders;
mod page;
mod problem_json;
pub(super) mod request;
mod routes;
mod sale_json;
mod sales;
mod schemas;
mod selection;
mod site;
mod spreadsheets;
pub(super) mod terms_json;
mod webhooks;

use std::sync::Arc;

pub use accounts::PRETEND_CHECKOUT;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
pub use events::event_message;
use futures_util::FutureExt;
pub use json::Time;
pub use page::Page;
pub use routes::routes;
use schemars::JsonSchema;
use serde::Serialize;
pub use site::Site;

use self::request::Named;
use super::problem::{Code, Problem};
use super::server::route;
use super::{Answering, Api};

type Answer = Result<Response, Problem>;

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

#[derive(Serialize, JsonSchema)]
struct Clock {
    now: Time,
}

async fn time() -> Response {
    json::reply(StatusCode::OK, &Clock { now: Time(proto::now()) })
}

async fn ready(State(api): State<Arc<Api>>) -> Result<&'static str, Problem> {
    let not_ready =
        || Problem::new(Code::Unavailable, "this router can't reach its region's shards. Are most of their nodes up?");
    api.router.is_ready().then_some("ready\n").ok_or_else(not_ready)
}
