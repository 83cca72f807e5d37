use std::process::Command;

use serde_json::json;

use crate::harness::{Cluster, Output, fetched};

const CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schemathesis.toml");

#[tokio::test]
async fn schemathesis_finds_nothing_against_the_served_spec() {
    let mut cluster = Cluster::running(1, 1);
    let api = cluster.router("--accounts").await;
    api.put_sale(json!({"per_buyer": 1000, "items": [{"sku": "phone-black", "stock": 100_000}]})).await;
    let order = api.order("key", &json!({"buyer": "u", "items": [{"sku": "phone-black"}]})).await.is("201").id();
    api.call("PUT", "/v1/webhooks/s", json!({"url": format!("{}/healthz", api.url)})).await.is("201");

    let mut schemathesis = Command::new(fetched("schemathesis/bin/schemathesis"));
    schemathesis
        .args(["--config-file", CONFIG, "run", &format!("{}/openapi.json", api.url)])
        .current_dir(&cluster.folder);
    schemathesis.env("KEY", api.key.as_ref().unwrap()).env("ORDER", order);
    let report = Output::of(&mut schemathesis).succeeds();
    assert!(report.contains("generated"), "{report}");
}
