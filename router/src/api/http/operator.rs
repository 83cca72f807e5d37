//! The routes for the operator's tools.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use ledger::Text;
use ledger::input::Invalid;
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use super::json::{self, Time};
use super::request::{Named, PageQuery, fields_of, parse_query};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::orders::page_size;
use crate::api::problem::Problem;

/// It is in the body because a buyer's id may be `..`, which no URL keeps.
async fn buyer_in(api: &Api, request: Request) -> Result<Text, Problem> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Whom {
        buyer: Option<Text>,
    }
    let caller = api.doorman.admit(request.headers(), Role::Admin).await?;
    caller.buying_for(fields_of::<Whom>(request).await?.buyer)
}

async fn set_blocked(api: &Api, request: Request, is_blocked: bool) -> Answer {
    let buyer = buyer_in(api, request).await?;
    api.router.block(buyer.clone(), is_blocked).await?;
    Ok(json::reply(StatusCode::OK, &json!({"buyer": buyer, "blocked": is_blocked})))
}

pub async fn block(State(api): State<Arc<Api>>, request: Request) -> Answer {
    set_blocked(&api, request, true).await
}

pub async fn unblock(State(api): State<Arc<Api>>, request: Request) -> Answer {
    set_blocked(&api, request, false).await
}

pub async fn blocked(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let PageQuery { limit, after } = parse_query(request.uri())?;
    let limit = page_size(limit)?;
    let buyers = api.router.blocked(after.as_deref(), limit + 1).await?;
    let page = match buyers.split_at_checked(limit) {
        Some((page @ [.., last], [_])) => json!({"buyers": page, "next": last}),
        _ => json!({"buyers": buyers}),
    };
    Ok(json::reply(StatusCode::OK, &page))
}

pub async fn erase(State(api): State<Arc<Api>>, request: Request) -> Answer {
    let erasure = api.router.erase(&buyer_in(&api, request).await?).await?;
    Ok(json::reply(if erasure.postgres_pending.is_some() { StatusCode::ACCEPTED } else { StatusCode::OK }, &erasure))
}

pub async fn cancel_holds(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let buyer = buyer_in(&api, request).await?;
    Ok(json::reply(StatusCode::OK, &json!({"cancelled": api.router.cancel_holds(name.sale()?, buyer).await?})))
}

pub async fn extend_holds(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Until {
        expires_at: Option<Time>,
    }
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let Time(expires_at) =
        fields_of::<Until>(request).await?.expires_at.ok_or_else(|| Invalid::required("expires_at"))?;
    let (tally, unfinished) = api.router.extend_holds(name.sale()?, expires_at).await?;
    let mut answer = json!(tally);
    if unfinished.is_empty() {
        return Ok(json::reply(StatusCode::OK, &answer));
    }
    answer["unfinished_shards"] = json!(unfinished);
    Ok(json::reply(StatusCode::ACCEPTED, &answer))
}
