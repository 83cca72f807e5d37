//! `GET /v1/events`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use compact_str::format_compact;
use ledger::input::{Invalid, check_range};
use ledger::{Order, Status, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Answer;
use super::json::{self, Time};
use super::order_json::OrderJson;
use super::request::parse_query;
use super::schemas::{Between, EventType, PageSize};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::orders::page_size;

/// Proxies commonly give up on an answer after a minute.
const MAX_WAIT_SECONDS: u64 = 45;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventsQuery {
    /// The `next` of an earlier answer. Default: the beginning.
    after: Option<String>,
    #[schemars(with = "Option<PageSize>")]
    limit: Option<u64>,
    /// How many seconds to wait for an event, if there is none.
    #[serde(default)]
    #[schemars(with = "Between<0, MAX_WAIT_SECONDS>")]
    wait: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct EventJson<'a> {
    id: String,
    #[schemars(with = "EventType")]
    r#type: Text,
    at: Time,
    order: OrderJson<'a>,
}

#[derive(Serialize, JsonSchema)]
pub struct EventPage<'a> {
    events: Vec<EventJson<'a>>,
    next: String,
}

impl<'a> EventJson<'a> {
    fn of(order: &'a Order) -> Self {
        Self {
            id: format!("{}-{}", order.id, order.standing.version),
            r#type: event_type(order.event_name()),
            at: Time(order.standing.updated_at),
            order: OrderJson::of(order),
        }
    }
}

pub fn event_type(name: &str) -> Text {
    format_compact!("order.{name}")
}

pub fn event_types() -> Vec<Text> {
    Status::ALL.map(Status::name).into_iter().chain(["extended"]).map(event_type).collect()
}

pub fn event_name(kind: &Text) -> Result<Text, Invalid> {
    let name = kind.strip_prefix("order.").filter(|_| event_types().contains(kind));
    name.map(Text::from)
        .ok_or_else(|| Invalid::new("types", format_args!("has {kind:?}, and may have {}", event_types().join(", "))))
}

/// The id and the body of a webhook's request.
pub fn event_message(order: &Order) -> (String, Vec<u8>) {
    let event = EventJson::of(order);
    let body = json::to_bytes(&event);
    (event.id, body)
}

pub async fn list(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Server).await?;
    let EventsQuery { after, limit, wait } = parse_query(request.uri())?;
    check_range("wait", wait, 0..=MAX_WAIT_SECONDS)?;
    let (after, until) = (after.map(|cursor| cursor.parse()).transpose()?, Instant::now() + Duration::from_secs(wait));
    let (orders, next) = api.router.events(after, page_size(limit)?, until).await?;
    let events = orders.iter().map(|order| EventJson::of(order)).collect();
    Ok(json::reply(StatusCode::OK, &EventPage { events, next: next.to_string() }))
}
