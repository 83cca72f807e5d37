//! What the item page weighs, and how fast it is served.

use std::collections::BTreeSet;

use anyhow::Result;
use reqwest::Url;
use reqwest::header::ACCEPT_ENCODING;

use super::{filled, rates};
use crate::Bench;
use crate::cluster::Cluster;
use crate::report::Finding;

/// Of the page and of every file that it names, or that those name, but for types in comments.
async fn compressed_bytes(cluster: &Cluster) -> Result<usize> {
    let mut unread = vec![Url::parse(&cluster.url)?.join("item")?];
    let (mut seen, mut bytes) = (BTreeSet::new(), 0);
    while let Some(url) = unread.pop() {
        let get = |encoding| cluster.http.get(url.clone()).header(ACCEPT_ENCODING, encoding).send();
        bytes += get("gzip").await?.error_for_status()?.bytes().await?.len();
        let text = get("identity").await?.text().await?;
        let quoted = text.lines().filter(|line| !line.contains("import(")).flat_map(|line| line.split('"'));
        for name in quoted.filter(|name| [".js", ".css", ".svg"].iter().any(|kind| name.ends_with(kind))) {
            let file = url.join(name)?;
            unread.extend(seen.insert(file.clone()).then_some(file));
        }
    }
    Ok(bytes)
}

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let kilobytes = compressed_bytes(&filled(bench, 0).await?).await? as f64 / 1e3;
    let weight = Finding::at_most("The item page with its scripts and styles, compressed", 60.0, kilobytes, " KB");
    Ok([weight].into_iter().chain(rates::item_page(bench).await?).collect())
}
