//! Requests as browsers make them: each with a buyer token of its own.

use std::ops::Range;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::json;

use crate::cluster::Cluster;
use crate::wrk::Requests;

const CALLS_AT_ONCE: usize = 256;
const HOUR: i64 = 3_600_000;

fn name(nth: u64) -> String {
    format!("buyer-{nth}")
}

impl Cluster {
    fn request_from(&self, nth: u64, path: &str, headers: &str, body: &str) -> Result<String> {
        let token = router::api::sign_token(&self.keys.buyer_secret.current, &name(nth), proto::now() + HOUR)?;
        Ok(format!(
            "POST /v1/sales/s/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\n{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        ))
    }

    /// Has each buyer ask for a pass, and makes a request from this field of the answer.
    async fn after_asking(
        &self,
        buyers: Range<u64>,
        field: &str,
        request: impl Fn(u64, &str) -> Result<String>,
    ) -> Result<Requests> {
        let ask = async |nth| {
            let answer = self.call(Method::POST, "/pass", Some(json!({"buyer": name(nth)}))).await?;
            request(nth, answer[field].as_str().with_context(|| format!("there is no {field} in {answer}"))?)
        };
        stream::iter(buyers).map(ask).buffer_unordered(CALLS_AT_ONCE).try_collect().await.map(Requests::Whole)
    }

    /// Makes the sale one that needs passes.
    pub async fn orders_with_passes(&self, count: u64) -> Result<Requests> {
        self.call(Method::PATCH, "", Some(json!({"entry": {"pass_seconds": 3600}}))).await?;
        self.after_asking(0..count, "pass", |nth, pass| {
            let headers = format!("Idempotency-Key: key-{}\r\nStockade-Pass: {pass}\r\n", name(nth));
            self.request_from(nth, "orders", &headers, r#"{"items":[{"sku":"A","quantity":1}]}"#)
        })
        .await
    }

    /// Makes the sale one with a queue that has yet to open, so that each place is drawn, and lands anywhere in it.
    pub async fn add_queue(&self) -> Result<()> {
        let terms =
            json!({"entry": {"queue": true}, "visible_at": "2000-01-01T00:00Z", "starts_at": "2100-01-01T00:00Z"});
        self.call(Method::PATCH, "", Some(terms)).await.map(drop)
    }

    pub async fn joins(&self, count: u64) -> Result<Requests> {
        self.add_queue().await?;
        (0..count).map(|nth| self.request_from(nth, "pass", "", "{}")).collect::<Result<_>>().map(Requests::Whole)
    }

    pub async fn polls(&self, count: u64) -> Result<Requests> {
        self.add_queue().await?;
        self.after_asking(0..count, "ticket", |nth, ticket| {
            self.request_from(nth, "pass", "", &json!({"ticket": ticket}).to_string())
        })
        .await
    }

    pub async fn waiting(&self) -> Result<u64> {
        self.call(Method::GET, "/queue", None).await?["waiting"].as_u64().context("the queue has no length")
    }
}
