//! What each format version stored must open whole. `tests/formats/` has a node's folder and a backup for each.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proto::codec::FORMAT;
use serde_json::{Value, json};

use crate::harness::{Api, Cluster, Output, in_seconds, order_of};

fn sample(format: u8) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{format}"))
}

fn copy(from: &Path, to: &Path) {
    Output::of(Command::new("cp").arg("-r").args([from, to])).succeeds();
}

/// All that can be read back. None of it changes with time.
async fn contents(api: &Api) -> Value {
    let (blocked, ended) = (api.get("/v1/buyers/blocked").await.body, api.get("/v1/sales/ended/orders").await.body);
    json!({"orders": api.orders("").await, "counts": api.counts().await, "blocked": blocked, "ended": ended})
}

/// Later versions may add fields.
fn has_all_of(found: &Value, stored: &Value) -> bool {
    match (found, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| has_all_of(&found[name], value)),
        (Value::Array(found), Value::Array(stored)) => {
            found.len() == stored.len() && found.iter().zip(stored).all(|(found, stored)| has_all_of(found, stored))
        }
        _ => found == stored,
    }
}

#[tokio::test]
async fn the_data_folder_and_the_backup_of_every_format_open_whole() {
    for sample in (1..=FORMAT).map(sample) {
        let stored: Value = serde_json::from_slice(&fs::read(sample.join("contents.json")).unwrap()).unwrap();
        let (mut same, mut new) = (Cluster::init(1, 2), Cluster::running(1, 2));
        let config = same.config.text().unwrap().replace(&same.config.id, stored["cluster"].as_str().unwrap());
        fs::write(same.path("cluster/cluster.toml"), config).unwrap();
        copy(&sample.join("data"), &same.path("data-a"));
        same.start_nodes();
        let apis = [same.router("").await, new.router("").await];
        new.operate(&apis[1], &format!("restore {}", sample.join("backup").display())).await;
        for api in &apis {
            let found = contents(api).await;
            assert!(has_all_of(&found, &stored["contents"]), "{found}");
            api.call("POST", "/v1/sales/s/resume", json!({})).await.is("200");
            api.buy("u-0").await.is("200");
            api.order("another", &order_of("u-1")).await.is("409 limit_reached");
            api.buy("new").await.is("201");
        }
    }
}

#[tokio::test]
#[ignore = "writes the sample for a new format version"]
async fn store_a_sample() {
    let (sample, mut cluster) = (sample(FORMAT), Cluster::running(1, 2));
    let api = cluster.router("").await;
    cluster.operate(&api, "cluster retention forever").await;
    api.put_sale(json!({"currency": "EUR", "items": [{"sku": "A", "stock": 8, "price": "9.50"}]})).await;
    for sale in ["ended", "deleted"] {
        let terms = json!({"test": true, "hold_seconds": 0, "items": [{"sku": "A", "stock": 2}]});
        api.call("PUT", &format!("/v1/sales/{sale}"), terms).await.is("201");
        api.call("POST", &format!("/v1/sales/{sale}/orders"), order_of("erased")).await.is("201");
    }
    api.call("PATCH", "/v1/sales/ended", json!({"ends_at": in_seconds(-1)})).await.is("200");
    for command in ["sale delete deleted", "buyer block bot", "buyer erase erased"] {
        cluster.run(&api, command).succeeds();
    }
    // Scrubbing takes a checkpoint, so what follows is in the journal and the log alone.
    cluster.processes["a"].logs("is off the disk").await;
    for (n, steps) in [&["cancel"][..], &["confirm"], &["confirm", "refund"]].into_iter().cycle().take(9).enumerate() {
        let order = api.buy(&format!("u-{n}")).await.is("201").id();
        for step in steps {
            api.step(&order, step, json!({})).await.is("200");
        }
    }
    fs::create_dir_all(&sample).unwrap();
    cluster.operate(&api, &format!("backup {}", sample.join("backup").display())).await;
    let stored = json!({"cluster": cluster.config.id, "contents": contents(&api).await});
    fs::write(sample.join("contents.json"), format!("{stored}\n")).unwrap();
    cluster.stop("a").await;
    copy(&cluster.path("data-a"), &sample.join("data"));
    for file in fs::read_dir(sample.join("data")).unwrap().flatten() {
        if ["LOG", "OPTIONS", "LOCK"].iter().any(|needless| file.file_name().to_string_lossy().starts_with(needless)) {
            fs::remove_file(file.path()).unwrap();
        }
    }
}
