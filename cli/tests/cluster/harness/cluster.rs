//! Node and router processes in a scratch folder. They end with the test, and their logs are shown if it fails.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use chaos::rig;
use ledger::GroupId;
use proto::certificates::Holder;
use proto::keys::Keys;
use proto::tls::Credentials;
use serde_json::Value;
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use tonic::transport::Channel;

use super::{Api, Signal, claims, hs256, own_host, until};

pub struct Process {
    running: RefCell<rig::Process>,
    log: PathBuf,
}

impl Process {
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        Self { running: rig::Process::start(command, &log).unwrap().into(), log }
    }

    pub fn signal(&self, signal: Signal) {
        self.running.borrow_mut().signal(signal);
    }

    /// Blocks.
    pub fn end(&self, signal: Signal) {
        self.signal(signal);
        self.running.borrow_mut().wait();
    }

    pub fn log(&self) -> String {
        self.running.borrow().log()
    }

    pub async fn logs(&self, text: &str) {
        until(&format!("{text:?} in {}", self.log.display()), true, async || self.log().contains(text)).await;
    }

    pub async fn exit(&mut self) -> ExitStatus {
        until("the end of a process", true, async || self.running.get_mut().exit_status().is_some()).await;
        self.running.get_mut().wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        show_if_failing(&self.log);
    }
}

pub fn show_if_failing(log: &Path) {
    if std::thread::panicking() {
        eprintln!("==> {}\n{}", log.display(), std::fs::read_to_string(log).unwrap_or_default());
    }
}

/// The binary, in a zone far from UTC and with none of the developer's own settings.
pub fn stockade(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stockade"));
    command.current_dir(folder).args(arguments.split_whitespace()).env_clear().env("TZ", "America/New_York");
    command
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails_saying(self, text: &str) {
        assert!(matches!(self.code, Some(1 | 2)) && self.stderr.contains(text), "no {text:?} in {self:?}");
    }
}

pub struct Cluster {
    pub processes: BTreeMap<String, Process>,
    pub config: proto::cluster::Cluster,
    pub keys: Keys,
    pub host: String,
    pub folder: TempDir,
    routers: u16,
}

impl Cluster {
    /// Its nodes are named from `a` on, and not started.
    pub fn init(nodes: u8, shards: u16) -> Self {
        // A crowd takes more sockets than the usual soft limit.
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        let (folder, host) = (TempDir::new().unwrap(), own_host());
        let flags: String = (0..nodes).map(|n| format!(" --node {}={host}:1710{n}", char::from(b'a' + n))).collect();
        Output::of(&mut stockade(folder.path(), &format!("init cluster --shards {shards}{flags}"))).succeeds();
        let config = proto::cluster::Cluster::load(&folder.path().join("cluster")).unwrap();
        Self { processes: BTreeMap::new(), keys: Keys::load(&config).unwrap(), config, host, folder, routers: 0 }
    }

    pub fn running(nodes: u8, shards: u16) -> Self {
        let mut cluster = Self::init(nodes, shards);
        cluster.start_nodes();
        cluster
    }

    /// Three nodes, three shards and a router.
    pub async fn start() -> (Self, Api) {
        let mut cluster = Self::running(3, 3);
        let api = cluster.router("").await;
        (cluster, api)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn spawn(&mut self, name: &str, arguments: &str) {
        let process = Process::start(&mut stockade(self.folder.path(), arguments), self.path(&format!("{name}.log")));
        self.processes.insert(name.into(), process);
    }

    fn ops_address(&self, name: &str) -> String {
        self.config.node_named(name).unwrap().address.replace(":1710", ":1720")
    }

    pub fn start_node(&mut self, name: &str) {
        self.config = proto::cluster::Cluster::load(&self.path("cluster")).unwrap();
        let ops = self.ops_address(name);
        self.spawn(name, &format!("node --cluster cluster --name {name} --data data-{name} --ops-listen {ops}"));
    }

    /// All that are not running.
    pub fn start_nodes(&mut self) {
        for node in self.config.founders.clone() {
            if !self.processes.contains_key(&node.name) {
                self.start_node(&node.name);
            }
        }
    }

    /// Starts `router-1`, `router-2` and so on, and gives a client with the admin key.
    pub async fn router(&mut self, flags: &str) -> Api {
        let api = Api::new(format!("http://{}", self.start_router(flags)), Some(self.keys.admin.current.clone()));
        until("the router's readiness", 200, async || api.get("/readyz").await.status).await;
        api
    }

    /// Gives its address.
    pub fn start_router(&mut self, flags: &str) -> String {
        self.routers += 1;
        let address = format!("{}:{}", self.host, 17300 + self.routers);
        self.spawn(
            &format!("router-{}", self.routers),
            &format!("router --cluster cluster --listen {address} {flags}"),
        );
        address
    }

    /// With SIGKILL, all before any is waited for.
    pub fn kill(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.processes[*name].signal(Signal::KILL));
        names.iter().for_each(|name| drop(self.processes.remove(*name)));
    }

    /// The running nodes that say they lead a group.
    pub async fn leaders(&self, group: u16) -> Vec<String> {
        let mut leaders = Vec::new();
        for node in self.config.nodes().filter(|node| self.processes.contains_key(&node.name)) {
            let request = Api::new(format!("http://{}", self.ops_address(&node.name)), None).request("GET", "/metrics");
            let metrics = async { request.send().await?.text().await }.await.unwrap_or_default();
            let claim = format!("stockade_raft_is_leader{{node=\"{}\",group=\"{group}\"}} 1", node.name);
            leaders.extend(metrics.contains(&claim).then(|| node.name.clone()));
        }
        leaders
    }

    pub async fn leader(&self, group: u16) -> String {
        let mut leaders = Vec::new();
        until("the number of leaders", 1, async || {
            leaders = self.leaders(group).await;
            leaders.len()
        })
        .await;
        leaders.remove(0)
    }

    /// With a router's certificate.
    pub fn channel(&self, node: &str) -> Channel {
        Credentials::follow(&self.config, Holder::Router)
            .unwrap()
            .channel(node, &self.config.node_named(node).unwrap().address)
    }

    /// For a node that is to be added, which is named by a letter too.
    pub fn spec(&self, name: &str) -> String {
        format!("{name}={}:1710{}", self.host, name.as_bytes()[0] - b'a')
    }

    /// With SIGTERM. It must end well.
    pub async fn stop(&mut self, name: &str) {
        self.processes[name].signal(Signal::TERM);
        self.expect_exit(name).await;
    }

    pub async fn expect_exit(&mut self, name: &str) {
        let mut process = self.processes.remove(name).unwrap();
        assert!(process.exit().await.success());
    }

    /// Buyers who all hash to this shard.
    pub fn buyers_on(&self, shard: u16, count: usize) -> Vec<String> {
        let ring = router::Ring::new(&self.config.first_topology().shard_ids().collect::<Vec<_>>());
        (0..).map(|n| format!("u-{n}")).filter(|buyer| ring.home(buyer) == GroupId(shard)).take(count).collect()
    }

    /// A client of the same router, with this buyer's token.
    pub fn buyer(&self, api: &Api, buyer: &str) -> Api {
        api.with_key(Some(&hs256(&self.keys.buyer_secret.current, &claims(buyer))))
    }

    /// A command that talks to this router.
    pub fn run(&self, api: &Api, arguments: &str) -> Output {
        Output::of(&mut api.command(self.folder.path(), arguments))
    }

    /// The same, while the test's other work goes on. It must succeed, and gives its JSON.
    pub async fn operate(&self, api: &Api, arguments: &str) -> Value {
        let mut command = api.command(self.folder.path(), &format!("{arguments} --json"));
        command.env("STOCKADE_CLUSTER", "cluster");
        serde_json::from_str(&spawn_blocking(move || Output::of(&mut command)).await.unwrap().succeeds()).unwrap()
    }
}
