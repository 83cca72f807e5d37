//! What is in `deploy/` and `grafana/`, run as local processes.

mod compose;
mod helm;
mod systemd;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{Api, until};

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}

fn files_in(folder: &Path) -> String {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names.join(" ")
}

async fn answers(url: String) {
    let api = Api::new(url, None);
    until(&api.url, 200, async || api.get("").await.status).await;
}

/// Once it is ready.
async fn admin(address: String, cluster: &Path) -> Api {
    answers(format!("http://{address}/readyz")).await;
    let keys = proto::keys::Keys::load(&proto::cluster::Cluster::load(cluster).unwrap()).unwrap();
    Api::new(format!("http://{address}"), Some(keys.admin.current))
}
