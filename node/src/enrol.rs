//! How a node on an empty folder learns which node it is: a founder, one that was added, or the successor to one that
//! lost its data. Only the others know, so it does nothing until one of them has answered.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::TryFutureExt;
use futures_util::future::join_all;
use ledger::topology::Topology;
use proto::report::Report;
use proto::wire::groups_client::GroupsClient;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep};
use tonic::Response;

use crate::Node;
use crate::peers::Peers;
use crate::store::Identity;

/// Enough for a new connection across an ocean.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_secs(2);

impl Node {
    /// Blocks.
    pub(crate) fn take_on(&self, identity: &Identity, topology: Arc<Topology>) -> Result<()> {
        let peers = Arc::new(Peers::new(identity, topology, self.disk.clone())?);
        self.peers.get_or_init(|| peers);
        Ok(())
    }

    pub(crate) async fn enrol(&self) -> Result<&Arc<Peers>> {
        let others = self.cluster.nodes().filter(|node| node.name != self.name);
        let clients: Vec<_> = others
            .map(|node| (&node.name, GroupsClient::new(self.credentials.channel(&node.name, &node.address))))
            .collect();
        let (began, mut told) = (Instant::now(), String::new());
        loop {
            if let Some(peers) = self.peers.get() {
                return Ok(peers);
            }
            let asking = clients.iter().map(|(_, client)| {
                let mut client = client.clone();
                Report::fetch(
                    PATIENCE,
                    move |inquiry| async move { client.ask(inquiry).map_ok(Response::into_inner).await },
                )
            });
            let answers = join_all(asking).await;
            let reports: Vec<_> = clients
                .iter()
                .zip(&answers)
                .filter_map(|((name, _), report)| Some((*name, report.as_ref().ok()?)))
                .collect();
            let newest =
                reports.iter().filter_map(|(_, report)| report.topology.clone()).max_by_key(|known| known.version);
            let topology = newest.unwrap_or_else(|| self.cluster.first_topology().into());
            let awaited = match (&answers[..], topology.node_named(&self.name)) {
                ([Err(why), ..], _) if reports.is_empty() => {
                    format!("another node to answer. Node {}: {why}", clients[0].0)
                }
                (_, Err(_)) => format!("`stockade cluster add`, since the cluster has no node named {}", self.name),
                (_, Ok(me)) => {
                    let witness = reports
                        .iter()
                        .find(|(_, report)| report.has_met.contains(&me.id))
                        .map(|(name, _)| name.as_str());
                    match block_in_place(|| Identity::claim(&self.disk, &self.cluster, me, &topology, witness)) {
                        // The others may be about to hear that it has been replaced.
                        Err(_) if began.elapsed() < GRACE => sleep(RETRY_PAUSE).await,
                        identity => block_in_place(|| self.take_on(&identity?, topology.clone()))?,
                    }
                    continue;
                }
            };
            if began.elapsed() > GRACE && awaited != told {
                tracing::info!("the data folder is new, and the node is waiting for {awaited}");
                told = awaited;
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}
