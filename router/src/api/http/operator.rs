//! The routes for the operator's tools.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use ledger::shard::Extension;
use ledger::{GroupId, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::orders::Extend;
use super::request::{Named, PageQuery, fields_of, parse_query};
use super::schemas::Id;
use super::{Answer, json};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::orders::page_size;
use crate::api::problem::Problem;

// It is in the body because a buyer's id may be `..`, which no URL keeps.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"buyer": "u-666"}))]
pub struct Whom {
    #[schemars(with = "Id")]
    buyer: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Block {
    buyer: Text,
    blocked: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct BuyerPage {
    buyers: Vec<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct CancelledHolds {
    cancelled: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct ExtendedHolds {
    #[serde(flatten)]
    tally: Extension,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unfinished_shards: Vec<GroupId>,
}

pub async fn buyer_in(api: &Api, request: Request) -> Result<Text, Problem> {
    let caller = api.doorman.admit(request.headers(), Role::Admin).await?;
    caller.naming(fields_of::<Whom>(request).await?.buyer)
}

async fn buyer_to_act_on(api: &Api, request: Request) -> Result<Text, Problem> {
    let buyer = buyer_in(api, request).await?;
    api.check_is_no_login(&buyer).await.map(|()| buyer)
}

async fn set_blocked(api: &Api, buyer: Text, is_blocked: bool) -> Answer {
    api.router.block(buyer.clone(), is_blocked).await?;
    Ok(json::reply(StatusCode::OK, &Block { buyer, blocked: is_blocked }))
}

pub async fn block(State(api): State<Arc<Api>>, request: Request) -> Answer {
    set_blocked(&api, buyer_to_act_on(&api, request).await?, true).await
}

pub async fn unblock(State(api): State<Arc<Api>>, request: Request) -> Answer {
    set_blocked(&api, buyer_in(&api, request).await?, false).await
}

pub async fn blocked(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let PageQuery { limit, after } = parse_query(request.uri())?;
    let limit = page_size(limit)?;
    let mut buyers = api.router.blocked(after.as_deref(), limit + 1).await?;
    let next = buyers.get(limit).map(|_| buyers[limit - 1].clone());
    buyers.truncate(limit);
    Ok(json::reply(StatusCode::OK, &BuyerPage { buyers, next }))
}

pub async fn erase(State(api): State<Arc<Api>>, request: Request) -> Answer {
    let erasure = api.router.erase(&buyer_to_act_on(&api, request).await?).await?;
    Ok(json::reply(if erasure.postgres_pending.is_some() { StatusCode::ACCEPTED } else { StatusCode::OK }, &erasure))
}

pub async fn cancel_holds(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let buyer = buyer_to_act_on(&api, request).await?;
    Ok(json::reply(StatusCode::OK, &CancelledHolds { cancelled: api.router.cancel_holds(name.sale()?, buyer).await? }))
}

pub async fn extend_holds(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let expires_at = fields_of::<Extend>(request).await?.time()?;
    let (tally, unfinished_shards) = api.router.extend_holds(name.sale()?, expires_at).await?;
    let status = if unfinished_shards.is_empty() { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok(json::reply(status, &ExtendedHolds { tally, unfinished_shards }))
}
