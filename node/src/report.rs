//! What the node says about itself, to routers and to Prometheus.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use metrics::gauge;
use proto::report::{Health, Replica, Report};
use proto::version::VERSION;
use rustix::process::{Resource, getrlimit};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::group::Group;
use crate::store::Usage;
use crate::{Node, lead};

const INTERVAL: Duration = Duration::from_secs(1);

impl Node {
    async fn health(&self) -> io::Result<Health> {
        let disk = self.disk.clone();
        let Usage { sync, disk_free_bytes, disk_bytes, data_bytes, is_stalled } =
            spawn_blocking(move || disk.usage()).await??;
        Ok(Health {
            version: VERSION.into(),
            sync_ms: sync.as_micros() as f64 / 1000.0,
            disk_free_bytes,
            disk_bytes,
            data_bytes,
            is_stalled,
            open_files_limit: getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX),
            certificate_seconds_left: self.credentials.seconds_left(),
        })
    }

    pub(crate) async fn report(&self) -> io::Result<Report> {
        let (health, peers) = (self.health().await?, self.peers.get());
        let topology = peers.map(|peers| peers.topology());
        let replica = |group: Arc<Group>| Replica {
            group: group.id,
            is_scrubbing: group.memory.due_scrub().is_some(),
            lead: topology.as_ref().and_then(|topology| lead::report(&group, topology)),
        };
        Ok(Report {
            node: peers.map(|peers| peers.me),
            has_met: peers.map(|peers| peers.has_met()).unwrap_or_default(),
            clock: proto::now(),
            health,
            replicas: self.all_groups().into_iter().map(replica).collect(),
            topology,
        })
    }

    pub(crate) async fn publish_health(self: Arc<Self>) -> Result<()> {
        let labels = [("node", self.name.clone())];
        loop {
            let health = self.health().await.inspect_err(|error| tracing::warn!("can't look at the disk: {error}"));
            if let Ok(health) = health {
                gauge!("stockade_disk_free_bytes", &labels).set(health.disk_free_bytes as f64);
                gauge!("stockade_disk_bytes", &labels).set(health.disk_bytes as f64);
                gauge!("stockade_data_bytes", &labels).set(health.data_bytes as f64);
                gauge!("stockade_rocksdb_stalled", &labels).set(u8::from(health.is_stalled));
            }
            gauge!("stockade_certificate_seconds_left", "holder" => format!("node-{}", self.name))
                .set(self.credentials.seconds_left() as f64);
            sleep(INTERVAL).await;
        }
    }
}
