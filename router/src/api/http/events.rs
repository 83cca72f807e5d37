//! `GET /v1/events`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use compact_str::format_compact;
use ledger::input::check_range;
use ledger::{Order, Text};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Answer;
use super::json::{self, Time};
use super::order_json::OrderJson;
use super::request::parse_query;
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::orders::page_size;

/// Proxies commonly give up on an answer after a minute.
const MAX_WAIT_SECONDS: u64 = 45;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EventsQuery {
    after: Option<String>,
    limit: Option<u64>,
    #[serde(default)]
    wait: u64,
}

#[derive(Serialize)]
struct EventJson<'a> {
    id: String,
    r#type: Text,
    at: Time,
    order: OrderJson<'a>,
}

#[derive(Serialize)]
struct EventPage<'a> {
    events: Vec<EventJson<'a>>,
    next: String,
}

impl<'a> EventJson<'a> {
    fn of(order: &'a Order) -> Self {
        Self {
            id: format!("{}-{}", order.id, order.standing.version),
            r#type: format_compact!("order.{}", order.event_name()),
            at: Time(order.standing.updated_at),
            order: OrderJson::of(order),
        }
    }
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
