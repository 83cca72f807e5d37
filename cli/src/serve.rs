//! Running a node or a router until a signal says to stop.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use futures_util::FutureExt;
use proto::cluster::Cluster;
use router::api::{Front, Options};
use router::feed::Postgres;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::front::FrontFlags;
use crate::log::Log;
use crate::ops::{OpsListen, listen};

#[derive(Args)]
pub struct Node {
    /// The folder that `stockade init` wrote
    #[arg(long, env = "STOCKADE_CLUSTER", value_name = "DIR")]
    cluster: PathBuf,
    /// Which of the cluster's nodes this is
    #[arg(long, env = "STOCKADE_NAME")]
    name: String,
    /// The folder for this node's data
    #[arg(long, env = "STOCKADE_DATA", value_name = "PATH")]
    data: PathBuf,
    /// Where to listen, if not at the node's address in the cluster's config
    #[arg(long, env = "STOCKADE_NODE_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    ops: OpsListen,
    #[command(flatten)]
    pub log: Log,
}

#[derive(Args)]
pub struct Router {
    /// The folder that `stockade init` wrote
    #[arg(long, env = "STOCKADE_CLUSTER", value_name = "DIR")]
    cluster: PathBuf,
    /// Where to serve the API, as HOST:PORT
    #[arg(long, env = "STOCKADE_LISTEN", value_name = "ADDR")]
    listen: String,
    /// The region that it is in, where it pins new buyers. Needed if the cluster has several
    #[arg(long, env = "STOCKADE_REGION", value_name = "NAME")]
    region: Option<String>,
    #[command(flatten)]
    feed: Feed,
    #[command(flatten)]
    ops: OpsListen,
    #[command(flatten)]
    pub log: Log,
    #[command(flatten)]
    front: FrontFlags,
}

#[derive(Args)]
pub struct Feed {
    /// The Postgres to feed orders to, as postgres://USER:PASSWORD@HOST:PORT/DATABASE
    #[arg(long, env = "STOCKADE_POSTGRES", value_name = "URL", hide_env_values = true)]
    postgres: Option<String>,
}

impl Feed {
    pub fn postgres(&self) -> Result<Option<Postgres>> {
        self.postgres.as_deref().map(Postgres::from_url).transpose().context("can't use the URL in --postgres")
    }
}

/// Is cancelled by SIGTERM or Ctrl-C.
pub fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

impl Node {
    pub async fn run(self) -> Result<()> {
        let (cluster, stop, ops) = (Cluster::load(&self.cluster)?, stop_signal()?, self.ops.open().await?);
        let address = self.listen.as_ref().unwrap_or(&cluster.node_named(&self.name)?.address);
        let (node, listener) =
            (node::Node::open(&cluster, &self.name, &self.data)?, listen(address, "--listen").await?);
        tracing::info!("node {} is listening on {address}", self.name);
        let (watched, stopping) = (node.clone(), stop.clone());
        ops.serve(move || !stopping.is_cancelled() && watched.is_ready());
        node.run(listener, stop.cancelled().then(|()| node.hand_over())).await
    }
}

impl Router {
    pub async fn run(self) -> Result<()> {
        let (cluster, stop, ops) = (Cluster::load(&self.cluster)?, stop_signal()?, self.ops.open().await?);
        let (scheme, router) = (
            self.front.scheme(),
            RunningRouter::start(cluster, self.region.as_deref(), self.feed.postgres()?, self.front.options()?)?,
        );
        let listener = listen(&self.listen, "--listen").await?;
        tracing::info!("the router is listening on {scheme}://{}", listener.local_addr()?);
        ops.serve(router.readiness(&stop));
        router.serve(listener, &stop).await
    }
}

pub struct RunningRouter {
    router: Arc<router::Router>,
    front: Front,
    tasks: JoinSet<()>,
}

impl RunningRouter {
    pub fn start(cluster: Cluster, region: Option<&str>, postgres: Option<Postgres>, options: Options) -> Result<Self> {
        let (region, mut tasks) = (cluster.region_for(region)?, JoinSet::new());
        let router = router::Router::start(cluster, region, &mut tasks)?;
        let front = Front::new(router.clone(), options, &mut tasks)?;
        postgres.inspect(|postgres| router::feed::start(&router, postgres, &mut tasks));
        Ok(Self { router, front, tasks })
    }

    pub fn router(&self) -> Arc<router::Router> {
        self.router.clone()
    }

    pub fn readiness(&self, stop: &CancellationToken) -> impl Fn() -> bool + Send + Sync + use<> {
        let (router, stop) = (self.router.clone(), stop.clone());
        move || !stop.is_cancelled() && router.is_ready()
    }

    /// Serves until `stop`, and then drains.
    pub async fn serve(mut self, listener: TcpListener, stop: &CancellationToken) -> Result<()> {
        tokio::select! {
            () = self.front.serve(listener, stop.cancelled()) => Ok(()),
            Some(ended) = self.tasks.join_next() => bail!("a part of the router has stopped: {ended:?}"),
        }
    }
}
