//! What stands between a cluster and a sale, and what to do about it: the answer to `GET /v1/doctor`.

use std::time::Duration;

use ledger::topology::REPLICAS;
use proto::report::Health;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::Instant;

use crate::Router;
use crate::status::{GroupStatus, NodeStatus, Status};

const PATIENCE: Duration = Duration::from_secs(1);
/// For each of these, the first figure is a warning and the second a failure.
const SYNC_MS: [f64; 2] = [10.0, 100.0];
const CLOCK_OFFSET_MS: [f64; 2] = [100.0, 250.0];
const FEED_LAG_SECONDS: [f64; 2] = [10.0, 300.0];
/// These count from above.
const DISK_FREE_GIB: [f64; 2] = [10.0, 1.0];
const CERTIFICATE_DAYS: [f64; 2] = [30.0, 2.0];
const ROUTER_FILES: [f64; 2] = [65_536.0, 4096.0];
const NODE_FILES: [f64; 2] = [4096.0, 1024.0];

#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    /// No finding is a failure.
    healthy: bool,
    findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Failure,
}

#[derive(Serialize, JsonSchema)]
struct Finding {
    check: &'static str,
    level: Level,
    detail: String,
    remedy: Option<&'static str>,
}

fn level(value: f64, [warning, failure]: [f64; 2]) -> Level {
    let is_past = |bound: f64| if warning < failure { value > bound } else { value < bound };
    match (is_past(warning), is_past(failure)) {
        (_, true) => Level::Failure,
        (true, _) => Level::Warning,
        _ => Level::Ok,
    }
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn note(&mut self, check: &'static str, level: Level, detail: impl Into<String>, remedy: &'static str) {
        self.0.push(Finding { check, level, detail: detail.into(), remedy: (level != Level::Ok).then_some(remedy) });
    }

    /// Every reading that is out of bounds, or else the one that comes nearest.
    fn measure(
        &mut self,
        check: &'static str,
        bounds: [f64; 2],
        readings: impl Iterator<Item = (f64, String)>,
        remedy: &'static str,
    ) {
        let mut readings: Vec<_> = readings.collect();
        readings.sort_by(
            |one, other| if bounds[0] < bounds[1] { other.0.total_cmp(&one.0) } else { one.0.total_cmp(&other.0) },
        );
        for (nth, (value, detail)) in readings.into_iter().enumerate() {
            if nth == 0 || level(value, bounds) != Level::Ok {
                self.note(check, level(value, bounds), detail, remedy);
            }
        }
    }

    fn majorities(&mut self, status: &Status) {
        let before = self.0.len();
        for NodeStatus { name, trouble, keeps, .. } in &status.nodes {
            let level = if *keeps == 0 { Level::Warning } else { Level::Failure };
            let remedy = "Start it, or mend the network. If it has run before and its data is lost, run `stockade cluster replace`.";
            trouble
                .iter()
                .for_each(|trouble| self.note("majorities", level, format!("node {name} is down: {trouble}"), remedy));
        }
        let mut of_groups = |level, has_it: &dyn Fn(&GroupStatus) -> bool, what: &str, remedy| {
            let groups: Vec<_> =
                status.groups.iter().filter(|group| has_it(group)).map(|group| group.group.to_string()).collect();
            if !groups.is_empty() {
                self.note("majorities", level, format!("{what}: {}", groups.join(", ")), remedy);
            }
        };
        let lacks_a_node = |group: &GroupStatus| group.leader.is_some() && group.in_step != group.nodes;
        of_groups(
            Level::Failure,
            &|group| group.leader.is_none(),
            "no leader",
            "Bring back a majority of their nodes. If most of their data is lost, restore a backup into a new cluster.",
        );
        of_groups(
            Level::Failure,
            &lacks_a_node,
            "a node is missing or behind",
            "Start it, and run `stockade cluster wait`.",
        );
        of_groups(
            Level::Warning,
            &|group| group.leader.is_some() && !group.settled,
            "still moving",
            "Run `stockade cluster wait`.",
        );
        let remedy = "Run `stockade cluster add` until there are three, and then `stockade cluster rebalance`.";
        of_groups(Level::Warning, &|group| group.nodes.len() < REPLICAS, "the loss of one node would stop", remedy);
        if self.0.len() == before {
            self.note(
                "majorities",
                Level::Ok,
                format!("each of the {} groups can lose a node", status.groups.len()),
                "",
            );
        }
    }

    fn machines(&mut self, status: &Status) {
        let nodes =
            || status.nodes.iter().filter_map(|node| Some((format!("node {}", node.name), node.health.as_ref()?)));
        let (router, own) = (&status.router, || "this router".to_owned());

        let sync = |(who, health): (String, &Health)| {
            (health.sync_ms, format!("{who} takes {:.1} ms to sync", health.sync_ms))
        };
        self.measure(
            "sync time",
            SYNC_MS,
            nodes().map(sync),
            "Every order waits for it. Give the node a local SSD of its own.",
        );
        for (who, _) in nodes().filter(|(_, health)| health.is_stalled) {
            self.note(
                "sync time",
                Level::Failure,
                format!("RocksDB is holding back the writes of {who}"),
                "Give it a faster disk.",
            );
        }

        let free = |(who, health): (String, &Health)| {
            let gib = health.disk_free_bytes as f64 / f64::from(1 << 30);
            (gib, format!("{who} has {gib:.2} GiB free"))
        };
        let remedy = "A node stops when its disk is full. Enlarge it, delete test sales, or shorten `stockade cluster retention`.";
        self.measure("disk", DISK_FREE_GIB, nodes().map(free), remedy);

        let clocks =
            status.nodes.iter().filter_map(|node| Some((format!("node {}", node.name), node.clock_offset_ms?)));
        let offset = |(who, ms): (String, i64)| (ms.abs() as f64, format!("the clock of {who} is off by {ms} ms"));
        let remedy = "Run chrony or another NTP client on its machine.";
        self.measure("clocks", CLOCK_OFFSET_MS, clocks.chain([(own(), router.clock_offset_ms)]).map(offset), remedy);

        let files = |(who, limit): (String, u64)| (limit as f64, format!("{who} may open {limit} files"));
        let remedy = "Raise the hard limit: LimitNOFILE= in systemd, `ulimits` in Compose, or `ulimit -Hn`.";
        self.measure(
            "file limits",
            NODE_FILES,
            nodes().map(|(who, health)| files((who, health.open_files_limit))),
            remedy,
        );
        self.measure("file limits", ROUTER_FILES, [files((own(), router.open_files_limit))].into_iter(), remedy);

        let days = |(who, seconds): (String, i64)| {
            (seconds as f64 / 86_400.0, format!("the certificate of {who} has {} days left", seconds / 86_400))
        };
        let of_nodes = nodes().map(|(who, health)| (who, health.certificate_seconds_left));
        let certificates = of_nodes.chain(router.certificate_seconds_left.map(|seconds| (own(), seconds)));
        let remedy = "Run `stockade cluster renew`, and copy the new files to each machine.";
        self.measure("certificates", CERTIFICATE_DAYS, certificates.map(days), remedy);
        let of_api = router.api_certificate_seconds_left.map(|seconds| days(("the API".into(), seconds)));
        self.measure(
            "certificates",
            CERTIFICATE_DAYS,
            of_api.into_iter(),
            "Replace the files of --tls-cert and --tls-key.",
        );

        match nodes().find(|(_, health)| health.version != router.version) {
            None => self.note("versions", Level::Ok, format!("all run {}", router.version), ""),
            Some((who, health)) => {
                let detail = format!("{who} runs {}, and this router {}", health.version, router.version);
                self.note("versions", Level::Warning, detail, "Finish the upgrade.");
            }
        }
    }

    fn postgres(&mut self, status: &Status) {
        let remedy = "Give every router --postgres.";
        match &status.router.feed {
            None if status.router.feed_expected => {
                self.note("postgres", Level::Warning, "this router feeds none, though one has", remedy)
            }
            None => self.note("postgres", Level::Warning, "no router has ever fed one", remedy),
            Some(feed) => {
                let remedy = "Mend that. Sales go on meanwhile, and the feed catches up by itself.";
                feed.trouble.iter().for_each(|why| {
                    self.note("postgres", Level::Failure, format!("the feed is held up: {why}"), remedy)
                });
                let lag = (feed.lag_seconds as f64, format!("the feed is {} s behind", feed.lag_seconds));
                let remedy = "Let it catch up, and look for locks or a slow disk in Postgres.";
                self.measure(
                    "postgres",
                    FEED_LAG_SECONDS,
                    Some(lag).filter(|_| feed.trouble.is_none()).into_iter(),
                    remedy,
                );
            }
        }
    }
}

impl Router {
    pub(crate) async fn diagnose(&self, status: &Status) -> Diagnosis {
        let mut findings = Findings::default();
        findings.majorities(status);
        if status.restoring {
            let remedy = "If it was cut short, run `stockade restore` again with the same file.";
            findings.note("restore", Level::Failure, "a restore has begun, and is not done", remedy);
        }
        findings.machines(status);
        findings.postgres(status);
        // A catalog without a leader has been noted.
        for (id, (webhook, failure)) in
            self.webhooks(Instant::now() + self.stretched(PATIENCE)).await.unwrap_or_default()
        {
            let (level, state, remedy) = match (self.cursor_of(&webhook), failure) {
                (None, _) => (
                    Level::Warning,
                    "is stopped since a restore".into(),
                    "Run `stockade webhook replay`, or remove it.",
                ),
                (_, Some(why)) => {
                    (Level::Warning, format!("fails at {why}"), "Mend its endpoint. It catches up by itself.")
                }
                _ => (Level::Ok, "has no failure".into(), ""),
            };
            findings.note("webhooks", level, format!("{id} {state}"), remedy);
        }
        Diagnosis { healthy: findings.0.iter().all(|finding| finding.level != Level::Failure), findings: findings.0 }
    }
}
