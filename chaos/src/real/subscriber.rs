//! A webhook's endpoint, which turns some events down.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};
use axum::body::Bytes;
use axum::http::StatusCode;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::client::{Client, Reply, send};
use super::follower::Event;
use crate::check::{Delivery, Row, Violation, check_webhook};
use crate::rig::{PATIENCE, within};

const ONE_REFUSED_IN: u64 = 97;

pub struct Subscriber {
    /// By order, as they came.
    deliveries: Arc<Mutex<BTreeMap<String, Vec<Delivery>>>>,
    _serving: JoinSet<()>,
}

impl Subscriber {
    pub async fn start(client: &Client<'_>) -> Result<Self> {
        let (listener, deliveries) =
            (TcpListener::bind("127.0.0.1:0").await?, Arc::new(Mutex::new(BTreeMap::<_, Vec<_>>::new())));
        let (webhook, log, count) = (
            json!({"url": format!("http://{}/", listener.local_addr()?)}),
            deliveries.clone(),
            Arc::new(AtomicU64::new(1)),
        );
        let receive = async move |body: Bytes| {
            let Event { order } = serde_json::from_slice(&body).expect("a webhook's body is an event");
            let is_taken = !count.fetch_add(1, Relaxed).is_multiple_of(ONE_REFUSED_IN);
            log.lock().entry(order.id).or_default().push(Delivery {
                version: order.version,
                status: order.status,
                is_taken,
            });
            if is_taken { StatusCode::NO_CONTENT } else { StatusCode::INTERNAL_SERVER_ERROR }
        };
        let mut serving = JoinSet::new();
        serving.spawn(router::api::serve_routes(
            listener,
            axum::Router::new().fallback(receive),
            std::future::pending(),
        ));
        let subscribe = async || {
            let reply = send(client.request(Method::PUT, "webhooks/chaos").json(&webhook)).await;
            matches!(reply, Reply::Answer(200 | 201, _)).then_some(())
        };
        within(PATIENCE, subscribe).await.context("can't set a webhook")?;
        Ok(Self { deliveries, _serving: serving })
    }

    /// By what Postgres has.
    pub async fn judge<'r>(&self, rows: impl Iterator<Item = &'r Row> + Clone) -> Option<Violation> {
        let first_violation = || {
            let deliveries = self.deliveries.lock();
            rows.clone()
                .find_map(|row| check_webhook(row, deliveries.get(&row.order.id).map_or(&[], Vec::as_slice)).pop())
        };
        within(PATIENCE, async || first_violation().is_none().then_some(())).await;
        first_violation()
    }
}
