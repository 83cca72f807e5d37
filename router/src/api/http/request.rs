//! Reading the parts of a request, with a problem for whatever is wrong with them.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Query, RawPathParams};
use axum::http::Uri;
use axum::http::request::Parts;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use ledger::Text;
use ledger::input::{Invalid, check_sale_id};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use tokio::time::timeout;

use super::json::Object;
use crate::api::orders::{ARRIVAL, MAX_ORDER_BYTES};
use crate::api::problem::{Code, Problem};

#[derive(Clone, Copy)]
pub struct BodyLimit {
    bytes: usize,
    time: Duration,
}

pub const ORDER_BODY: BodyLimit = BodyLimit { bytes: MAX_ORDER_BYTES, time: ARRIVAL };
pub const SALE_BODY: BodyLimit = BodyLimit { bytes: 16 << 20, time: Duration::from_secs(60) };

/// For a call that takes no fields or no parameters.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// The one variable part of the path.
pub struct Named(pub Text);

impl Named {
    pub fn sale(&self) -> Result<&str, Invalid> {
        check_sale_id(&self.0).map(|()| self.0.as_str())
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let params = RawPathParams::from_request_parts(parts, state).await.ok();
        let name = params.and_then(|params| params.iter().next().map(|(_, value)| Self(value.into())));
        name.ok_or_else(|| Problem::new(Code::InvalidRequest, "the id in the path is not UTF-8"))
    }
}

pub async fn read_body(body: Body, limit: BodyLimit) -> Result<Bytes, Problem> {
    let too_large =
        || Problem::new(Code::TooLarge, format!("the body is over this call's limit of {} KiB", limit.bytes >> 10));
    if body.size_hint().lower() > limit.bytes as u64 {
        return Err(too_large());
    }
    match timeout(limit.time, Limited::new(body, limit.bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::new(Code::InvalidRequest, format!("the body can't be read: {error}"))),
        Err(_) => Err(Problem::new(Code::InvalidRequest, format!("the body did not arrive within {:?}", limit.time))),
    }
}

/// An empty body is an object with no fields.
pub fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let error = match serde_json::from_slice(body) {
        Ok(Object(value)) => return Ok(value),
        Err(error) => error,
    };
    // Tracking the path slows reading down, so it is done only to explain a failure.
    let tracked = serde_path_to_error::deserialize::<_, Object<T>>(&mut serde_json::Deserializer::from_slice(body));
    let field = tracked.err().filter(|error| error.path().iter().len() > 0).map(|error| error.path().to_string());
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    Err(match (error.classify(), field) {
        (Category::Data, Some(field)) if cause.starts_with("must ") || cause.starts_with("is ") => {
            Invalid::new(field, cause).into()
        }
        (Category::Data, Some(field)) => Invalid::new(field, format_args!("is wrong: {cause}")).into(),
        (Category::Data, None) => Problem::new(Code::InvalidRequest, format!("the body is wrong: {cause}")),
        (_, Some(field)) if field != "?" => {
            Problem::new(Code::InvalidRequest, format!("the body is not JSON, near `{field}`: {error}"))
        }
        _ => Problem::new(Code::InvalidRequest, format!("the body is not JSON: {error}")),
    })
}

pub fn parse_query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Problem> {
    Query::try_from_uri(uri).map(|Query(query)| query).map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Problem::new(Code::InvalidRequest, format!("the query string is wrong: {cause}"))
    })
}

/// A call that changes something must not ignore a parameter, which may be a `dry_run`.
pub fn check_no_query(uri: &Uri) -> Result<(), Problem> {
    uri.query().map_or(Ok(()), |_| parse_query(uri).map(|Nothing {}| ()))
}
