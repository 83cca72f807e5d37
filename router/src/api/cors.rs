//! Letting pages of the listed origins call the API from a browser.

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, ETAG, IF_NONE_MATCH, ORIGIN, RETRY_AFTER};
use axum::http::{HeaderValue, Method};
use reqwest::Url;
use tower::{Layer, Service, service_fn};
use tower_http::cors::{AllowOrigin, CorsLayer};

use super::Answering;
use super::observe::REQUEST_ID;
use super::orders::{IDEMPOTENCY_KEY, PASS};

/// The most that Chromium keeps a preflight's answer for.
const PREFLIGHT_LIFE: Duration = Duration::from_secs(7200);

/// As a browser spells it.
#[derive(Clone)]
pub struct Origin(HeaderValue);

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url =
            Url::parse(text).ok().filter(|url| url.origin().is_tuple() && url.path() == "/" && !text.contains('*'));
        let origin = url.and_then(|url| url.origin().ascii_serialization().try_into().ok());
        origin.map(Self).ok_or("it must be one whole origin with no path, such as https://shop.example")
    }
}

pub fn allowing(
    origins: Vec<Origin>,
    answer: impl Fn(Request, IpAddr) -> Answering + Send + Sync + 'static,
) -> impl Fn(Request, IpAddr) -> Answering + Clone + Send + Sync + 'static {
    let cors = (!origins.is_empty()).then(|| {
        CorsLayer::new()
            .allow_origin(AllowOrigin::list(origins.into_iter().map(|origin| origin.0)))
            .allow_methods([Method::GET, Method::POST])
            .allow_headers([AUTHORIZATION, CONTENT_TYPE, IF_NONE_MATCH, IDEMPOTENCY_KEY, PASS, REQUEST_ID])
            .expose_headers([ETAG, RETRY_AFTER, IDEMPOTENCY_KEY, REQUEST_ID])
            .max_age(PREFLIGHT_LIFE)
            .vary([ORIGIN])
    });
    let shared = Arc::new((cors, answer));
    move |request, peer| match &*shared {
        (Some(cors), answer) => Box::pin(cors.layer(service_fn(|request| answer(request, peer))).call(request)),
        (None, answer) => answer(request, peer),
    }
}
