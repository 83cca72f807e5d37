//! The routes for passes and the queue.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ledger::Text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::Answer;
use super::json::{self, Time};
use super::request::{Named, fields_of};
use super::schemas::Id;
use crate::api::Api;
use crate::api::auth::Role;
use crate::entry::{Challenge, Entered, PassRequest, Task};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PassRequest", example = json!({"buyer": "u-1042"}))]
pub struct PassRequestJson {
    /// A key needs it. A buyer token stands for it.
    #[schemars(with = "Option<Id>")]
    buyer: Option<Text>,
    /// From the last 202.
    ticket: Option<String>,
    /// The challenge's `id`, a dot, and the answer.
    solution: Option<String>,
    /// With a key: where to pin a new buyer.
    region: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Pass {
    /// For the header `Stockade-Pass`.
    pass: String,
    expires_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Place {
    ticket: String,
    /// 1 is next.
    position: u64,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[schemars(rename = "Puzzle")]
pub enum ChallengeJson<'a> {
    Work { id: &'a str, expires_at: Time, bits: u32 },
    Sum { id: &'a str, expires_at: Time, image: String },
}

impl<'a> ChallengeJson<'a> {
    pub fn of(Challenge { id, expires_at, task }: &'a Challenge) -> Self {
        let expires_at = Time(*expires_at);
        match task {
            Task::Work { bits } => Self::Work { id, expires_at, bits: *bits },
            Task::Sum { image } => {
                Self::Sum { id, expires_at, image: format!("data:image/png;base64,{}", BASE64_STANDARD.encode(image)) }
            }
        }
    }
}

pub async fn pass(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let start = Instant::now();
    let caller = api.doorman.admit(request.headers(), Role::Buyer).await?;
    let PassRequestJson { buyer, ticket, solution, region } = fields_of(request).await?;
    let request = PassRequest {
        buyer: caller.buying_for(buyer)?,
        is_vouched_for: caller.has_key(),
        ticket,
        solution,
        region: caller.choosing(region)?,
    };
    Ok(match api.enter(&caller, &name.0, &request, start).await? {
        Entered::Admitted { pass, expires_at, region } => {
            json::reply(StatusCode::OK, &Pass { pass, expires_at: Time(expires_at), region })
        }
        Entered::Waiting { ticket, position, retry_after_seconds } => {
            let mut response = json::reply(StatusCode::ACCEPTED, &Place { ticket, position });
            response.headers_mut().insert(RETRY_AFTER, retry_after_seconds.into());
            response
        }
    })
}

pub async fn queue(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let caller = api.doorman.admit(request.headers(), Role::Server).await?;
    let listing = api.visible_sale(&caller, &name.0, Instant::now()).await?;
    Ok(json::reply(StatusCode::OK, &api.router.queue_length(&listing).await?))
}
