//! The routes for the cluster itself, and for its backups.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CACHE_CONTROL;
use axum::response::IntoResponse;
use ledger::GroupId;
use proto::codec::{decode, encode, pack};
use proto::query::ReadJournal;
use serde::Deserialize;

use super::request::{Nothing, check_no_query, fields_of, parse_query};
use super::{Answer, json};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::body::{RESTORE_BODY, read_body};
use crate::api::problem::{Code, Problem};
use crate::api::server::Certificate;
use crate::status::Status;

async fn current(api: &Api) -> Status {
    api.router.status(api.certificate.as_ref().map(Certificate::seconds_left)).await
}

pub async fn doctor(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    Ok(json::reply(StatusCode::OK, &api.router.diagnose(&current(&api).await).await))
}

pub async fn status(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    Ok(json::reply(StatusCode::OK, &current(&api).await))
}

pub async fn change(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    api.router.change_cluster(&fields_of(request).await?).await?;
    Ok(json::reply(StatusCode::OK, &current(&api).await))
}

pub async fn cut(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let Nothing {} = fields_of(request).await?;
    // If the caller goes away, the shards are still resumed.
    let cutting = tokio::spawn(async move { api.router.cut().await });
    Ok(json::reply(StatusCode::OK, &cutting.await.unwrap_or(Err(crate::Failure::Unknown))?))
}

pub async fn journal(State(api): State<Arc<Api>>, request: Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        group: GroupId,
        first: u64,
        through: u64,
    }
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let Wanted { group, first, through } = parse_query(request.uri())?;
    let stretch = api.router.stretch(group, ReadJournal { first, through }).await?;
    Ok(([(CACHE_CONTROL, "no-store")], pack(&encode(&stretch))).into_response())
}

pub async fn restore(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    check_no_query(request.uri())?;
    let step = decode(&read_body(request.into_body(), RESTORE_BODY).await?).map_err(|error| {
        Problem::new(Code::InvalidRequest, format!("the body is not from `stockade restore`: {error}"))
    })?;
    Ok(json::reply(StatusCode::OK, &api.router.restore(step).await?))
}
