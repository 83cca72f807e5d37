//! A whole cluster in one process: the same nodes and router as anywhere else, on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::future::try_join_all;
use ledger::topology::NodeSpec;
use proto::cluster::Cluster;
use proto::keys::Keys;
use router::Router;
use router::api::Options;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::front::FrontFlags;
use crate::log::Log;
use crate::ops::{OpsListen, listen};
use crate::output::say;
use crate::serve::{Feed, RunningRouter, stop_signal};

const NODES: [&str; 3] = ["a", "b", "c"];
const SHARDS: u16 = 3;
const START_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Dev {
    /// Where to serve the API
    #[arg(long, env = "STOCKADE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// The folder for the data and keys.env
    #[arg(long, env = "STOCKADE_DATA", value_name = "DIR", default_value = "stockade-data")]
    data: PathBuf,
    #[command(flatten)]
    feed: Feed,
    #[command(flatten)]
    ops: OpsListen,
    #[command(flatten)]
    pub log: Log,
    #[command(flatten)]
    front: FrontFlags,
}

impl Dev {
    pub async fn run(self) -> Result<()> {
        let (postgres, stop, ops) = (self.feed.postgres()?, stop_signal()?, self.ops.open().await?);
        let listener = listen(&self.listen, "--listen").await?;
        let url = format!("{}://{}", self.front.scheme(), listener.local_addr()?);

        // The nodes take whatever ports are free, each time anew.
        let ports = try_join_all(NODES.map(|_| router::api::bind("127.0.0.1:0"))).await?;
        let mut places = Vec::new();
        for (name, port) in NODES.into_iter().zip(&ports) {
            places.push(NodeSpec { name: name.into(), address: port.local_addr()?.to_string(), region: None });
        }
        let data_of = |name| self.data.join(format!("data-{name}"));
        let mut cluster = if Cluster::exists_in(&self.data) {
            ensure!(
                data_of(NODES[0]).is_dir(),
                "{} holds a cluster that `stockade dev` did not make. Give --data another folder",
                self.data.display()
            );
            Cluster::load(&self.data)?
        } else {
            fs::create_dir_all(data_of(NODES[0])).with_context(|| format!("can't write in {}", self.data.display()))?;
            Cluster::create(&self.data, places.clone(), SHARDS, None)?
        };
        cluster.founders.iter_mut().zip(places).for_each(|(node, place)| node.address = place.address);

        // The nodes stop only once the router has drained.
        let drained = CancellationToken::new();
        let mut nodes = Vec::new();
        for (name, port) in NODES.into_iter().zip(ports) {
            let (node, drained) = (node::Node::open(&cluster, name, &data_of(name))?, drained.cancelled());
            nodes.push(async move { node.run(port, drained).await });
        }
        let options = Options { has_accounts: true, is_demo: true, ..self.front.options()? };
        let (keys, router) = (Keys::load(&cluster)?, RunningRouter::start(cluster, None, postgres, options)?);
        ops.serve(router.readiness(&stop));
        let inner = router.router();
        let serving = async {
            let _on_exit = drained.drop_guard_ref();
            router.serve(listener, &stop).await
        };
        let welcome =
            async { stop.run_until_cancelled(welcome(&url, &keys, &self.data, &inner)).await.unwrap_or(Ok(())) };
        tokio::try_join!(serving, try_join_all(nodes), welcome).map(drop)
    }
}

async fn welcome(url: &str, keys: &Keys, data: &Path, router: &Arc<Router>) -> Result<()> {
    let forming = async {
        while !router.is_ready() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(START_PATIENCE, forming).await.context("the nodes did not form a cluster")?;
    crate::demo::open(router).await?;
    let order = json!({"buyer": format!("u-{}", rand::random_range(1000..100_000)), "items": [{"sku": "phone"}]});
    say!("Stockade is serving {url}, from three nodes with their data in {}. Ctrl-C stops it.", data.display())?;
    say!(
        "\n  Storefront  {url}/\n  Console     {url}/console, with the admin key in {}",
        data.join(Keys::FILE).display()
    )?;
    say!("\nBuy from the sale `demo`:\n")?;
    say!(
        "  curl {url}/v1/sales/demo/orders -H 'Authorization: Bearer {}' -H 'Content-Type: application/json' -d '{order}'",
        keys.server.current
    )?;
    say!("\nLoad the keys, for `stockade sale` and `stockade bench`:\n")?;
    say!("  export $(cat {}) STOCKADE_URL={url}\n", data.join(Keys::FILE).display())
}
