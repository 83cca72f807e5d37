//! The operator's port: metrics and health checks, apart from the public API.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use axum::routing::get;
use clap::Args;
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use metrics_util::MetricKindMask;
use proto::version::VERSION;
use tokio::net::TcpListener;

const SECONDS: &[f64] =
    &[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];
const COUNTS: &[f64] = &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 4096.0];
/// Gauges are set every few seconds, for as long as there is something to say.
const GAUGE_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct OpsListen {
    /// Where to serve /metrics, /healthz and /readyz. Off unless given
    #[arg(long, env = "STOCKADE_OPS_LISTEN", value_name = "ADDR")]
    ops_listen: Option<String>,
}

pub struct Ops(Option<(TcpListener, PrometheusHandle)>);

pub async fn listen(address: &str, flag: &str) -> Result<TcpListener> {
    let failed = || format!("can't listen on {address}. Give {flag} a free HOST:PORT of this machine");
    router::api::bind(address).await.with_context(failed)
}

impl OpsListen {
    /// Must come before anything that keeps a metric's handle.
    pub async fn open(&self) -> Result<Ops> {
        let Some(address) = &self.ops_listen else {
            return Ok(Ops(None));
        };
        let builder =
            PrometheusBuilder::new().idle_timeout(MetricKindMask::GAUGE, Some(GAUGE_LIFETIME)).set_buckets(COUNTS)?;
        let metrics =
            builder.set_buckets_for_metric(Matcher::Suffix("_seconds".into()), SECONDS)?.install_recorder()?;
        // The exporter keeps descriptions by name alone, so one kind does for all.
        for (name, help) in include_str!("metrics.txt").lines().filter_map(|line| line.split_once(' ')) {
            metrics::describe_gauge!(format!("stockade_{name}"), help);
        }
        let upkeep = metrics.clone();
        tokio::spawn(async move {
            loop {
                metrics::gauge!("stockade_build_info", "version" => VERSION).set(1);
                tokio::time::sleep(Duration::from_secs(5)).await;
                // Only a rendering notices the gauges that are no longer set. It empties the histograms' buffers too.
                upkeep.render();
            }
        });
        Ok(Ops(Some((listen(address, "--ops-listen").await?, metrics))))
    }
}

impl Ops {
    pub fn serve(self, is_ready: impl Fn() -> bool + Send + Sync + 'static) {
        let Self(Some((listener, metrics))) = self else { return };
        let is_ready = Arc::new(is_ready);
        let ready = async move || {
            if is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
        };
        let app = axum::Router::new()
            .route("/metrics", get(async move || metrics.render()))
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready));
        tokio::spawn(router::api::serve_routes(listener, app, pending()));
    }
}
