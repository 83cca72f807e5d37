//! Errors, as RFC 9457 problem details.

use axum::http::HeaderValue;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use super::entry::ChallengeJson;
use super::json;
use super::order_json::OrderJson;
use super::schemas::ErrorCode;
use crate::api::orders::IDEMPOTENCY_KEY;
use crate::api::problem::{Code, Problem};

/// RFC 9457. A 4xx or 503 means that the request took and freed no unit, and never will.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemJson<'a> {
    title: Option<&'static str>,
    status: u16,
    #[schemars(with = "ErrorCode")]
    code: &'static str,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sku: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    available: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<OrderJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    orders: Option<Vec<OrderJson<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    challenge: Option<ChallengeJson<'a>>,
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.code.status();
        self.count();
        let body = ProblemJson {
            title: status.canonical_reason(),
            status: status.as_u16(),
            code: self.code.name(),
            detail: &self.detail,
            field: self.field.as_deref(),
            sku: self.sku.as_deref(),
            available: self.available,
            order: self.order.as_deref().map(OrderJson::of),
            orders: self.orders.as_ref().map(|orders| orders.iter().map(OrderJson::of).collect()),
            challenge: self.challenge.as_deref().map(ChallengeJson::of),
        };
        let mut response = json::reply(status, &body);
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if self.code == Code::Unauthenticated {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(seconds) = self.retry_after_seconds {
            headers.insert(RETRY_AFTER, seconds.into());
        }
        if let Some(key) = &self.key {
            let key = HeaderValue::from_bytes(key.as_bytes()).expect("a key has no control characters");
            headers.insert(IDEMPOTENCY_KEY, key);
        }
        response
    }
}
