//! The routes for webhooks.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use futures_util::future::join_all;
use ledger::Text;
use ledger::catalog::Webhook;
use ledger::input::{Invalid, check_slug};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::Answer;
use super::events::{event_name, event_type};
use super::json::{self, Time};
use super::request::{Named, check_no_query, fields_of};
use super::schemas::EventType;
use crate::Failure;
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::calls::LOOKUP_PATIENCE;
use crate::api::problem::Problem;
use crate::webhooks::Endpoint;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Endpoint", example = json!({"url": "https://shop.example/webhooks/stockade", "types": ["order.confirmed"]}))]
pub struct EndpointJson {
    #[schemars(required)]
    url: Option<String>,
    /// `whsec_` and 24 to 64 bytes in base64. Default: the one that it has, or a new one.
    secret: Option<String>,
    /// Default: all.
    #[schemars(with = "Option<Vec<EventType>>")]
    types: Option<Vec<Text>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    /// Default: all that is kept.
    since: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Webhook")]
pub struct WebhookJson {
    id: Text,
    url: String,
    secret: String,
    #[schemars(with = "Option<Vec<EventType>>")]
    types: Option<Vec<Text>>,
    /// Since a restore, and until it is replayed.
    stopped: bool,
    /// The events from the stored progress on, up to 10,000.
    backlog: Option<usize>,
    /// The age of the oldest of them.
    lag_seconds: Option<u64>,
    failure: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct WebhookList {
    webhooks: Vec<WebhookJson>,
}

impl Api {
    async fn webhook_named<'a>(&self, headers: &HeaderMap, name: &'a Named) -> Result<&'a str, Problem> {
        self.doorman.admit(headers, Role::Admin).await?;
        Ok(check_slug("id", &name.0).map(|()| name.0.as_str())?)
    }

    async fn describe_webhook(&self, (id, (webhook, failure)): (Text, (Webhook, Option<String>))) -> WebhookJson {
        let (backlog, stopped) = (self.router.backlog(&webhook).await, self.router.cursor_of(&webhook).is_none());
        let Webhook { url, secret, names, .. } = webhook;
        let types = names.map(|names| names.iter().map(|name| event_type(name)).collect());
        let (backlog, lag_seconds) = backlog.map(|backlog| (backlog.events, backlog.lag_seconds)).unzip();
        WebhookJson { id, url, secret, types, stopped, backlog, lag_seconds, failure }
    }

    async fn find_webhook(&self, id: &str) -> Result<WebhookJson, Failure> {
        let found = self.router.webhooks(Instant::now() + LOOKUP_PATIENCE).await?.remove_entry(id);
        Ok(self.describe_webhook(found.ok_or(Failure::WebhookNotFound)?).await)
    }

    /// No failure may now say that nothing was changed.
    async fn changed_webhook(&self, id: &str, status: StatusCode) -> Answer {
        Ok(json::reply(status, &self.find_webhook(id).await.map_err(|_| Failure::Unknown)?))
    }
}

pub async fn list(State(api): State<Arc<Api>>, headers: HeaderMap) -> Answer {
    api.doorman.admit(&headers, Role::Admin).await?;
    let all = api.router.webhooks(Instant::now() + LOOKUP_PATIENCE).await?;
    let webhooks = join_all(all.into_iter().map(|webhook| api.describe_webhook(webhook))).await;
    Ok(json::reply(StatusCode::OK, &WebhookList { webhooks }))
}

pub async fn show(State(api): State<Arc<Api>>, name: Named, headers: HeaderMap) -> Answer {
    Ok(json::reply(StatusCode::OK, &api.find_webhook(api.webhook_named(&headers, &name).await?).await?))
}

pub async fn put(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let id = api.webhook_named(request.headers(), &name).await?;
    let EndpointJson { url, secret, types } = fields_of(request).await?;
    let names = types.map(|types| types.iter().map(event_name).collect()).transpose()?;
    let is_new = api
        .router
        .set_webhook(id, Endpoint { url: url.ok_or_else(|| Invalid::required("url"))?, secret, names })
        .await?;
    api.changed_webhook(id, if is_new { StatusCode::CREATED } else { StatusCode::OK }).await
}

pub async fn replay(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let id = api.webhook_named(request.headers(), &name).await?;
    let Replay { since } = fields_of(request).await?;
    api.router.replay_webhook(id, since.map_or(0, |Time(since)| since)).await?;
    api.changed_webhook(id, StatusCode::OK).await
}

pub async fn remove(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let id = api.webhook_named(request.headers(), &name).await?;
    check_no_query(request.uri())?;
    api.router.remove_webhook(id).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
