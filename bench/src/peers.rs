//! Starting the alternatives: their stores, and the [front](crate::front) before them.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use clap::ValueEnum;
use local::{PATIENCE, Postgres, Process, output_of, own_host, within};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio_postgres::Client;

const FRONT_PORT: u16 = 17500;
const VALKEY_PORT: u16 = 17510;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Peer {
    /// Nothing: what axum and the load generator reach on this machine
    Null,
    /// One Valkey, a pipelined Lua script, and no disk
    Valkey,
    /// Valkey with two replicas, `appendfsync always`, and `WAIT 1` for each batch
    ValkeyDurable,
    /// One statement on one hot row
    Postgres,
}

/// Its processes end when it is dropped.
pub struct RunningPeer {
    pub url: String,
    _processes: Vec<Process>,
    _postgres: Option<Postgres>,
    pub scratch: TempDir,
}

impl Peer {
    pub fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().into()
    }

    pub async fn start(self, stock: u64) -> Result<RunningPeer> {
        let (scratch, host) = (TempDir::new()?, own_host());
        let (mut processes, mut postgres) = (Vec::new(), None);
        let address = format!("{host}:{FRONT_PORT}");
        let mut front = Command::new(env::current_exe()?);
        front.args(["--front", &self.name(), "--listen", &address]);
        match self {
            Self::Null => {}
            Self::Valkey | Self::ValkeyDurable => {
                processes = start_valkey(&scratch, &host, self == Self::ValkeyDurable, stock).await?;
                front.arg(format!("--store=redis://{host}:{VALKEY_PORT}"));
            }
            Self::Postgres => {
                let (server, client) = start_postgres(&[]).await?;
                let tables = format!(
                    "CREATE TABLE stock (sale text PRIMARY KEY, units bigint);
                     CREATE TABLE orders (id bigserial PRIMARY KEY, sale text, buyer text, UNIQUE (sale, buyer));
                     INSERT INTO stock VALUES ('s', {stock})"
                );
                client.batch_execute(&tables).await?;
                front.arg(format!("--store={}", postgres.insert(server).url()));
            }
        }
        processes.push(Process::start(&mut front, &scratch.path().join("front.log"))?);
        within(PATIENCE, async || TcpStream::connect(&address).await.ok()).await.context("the front did not start")?;
        Ok(RunningPeer { url: format!("http://{address}"), _processes: processes, _postgres: postgres, scratch })
    }
}

/// One volatile server, or a primary and two replicas that sync every write.
async fn start_valkey(scratch: &TempDir, host: &str, is_durable: bool, stock: u64) -> Result<Vec<Process>> {
    let (mut servers, primary) = (Vec::new(), VALKEY_PORT.to_string());
    for port in (VALKEY_PORT..).take(if is_durable { 3 } else { 1 }).map(|port| port.to_string()) {
        let folder = scratch.path().join(&port);
        fs::create_dir(&folder)?;
        let mut server = Command::new("valkey-server");
        server.current_dir(&folder).args(["--bind", host, "--port", &port, "--save", ""]);
        if is_durable {
            server.args(["--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync-delay", "0"]);
        }
        if port != primary {
            server.args(["--replicaof", host, &primary]);
        }
        let started = Process::start(&mut server, &folder.join("log"));
        servers.push(started.context("is Valkey on PATH? `make bench` sees to that")?);
    }
    let ask = |words: &[&str]| output_of(Command::new("valkey-cli").args(["-h", host, "-p", &primary]).args(words));
    let is_whole =
        async || ask(&["info"]).ok().filter(|info| info.matches("state=online").count() == servers.len() - 1);
    within(PATIENCE, is_whole).await.context("Valkey did not start")?;
    ask(&["set", "s", &stock.to_string()])?;
    Ok(servers)
}

/// With its default, durable settings, and these.
pub async fn start_postgres(settings: &[&str]) -> Result<(Postgres, Client)> {
    let mut server = Postgres::init()?;
    server.start_with(settings, &server.folder.path().join("log"))?;
    let client = within(PATIENCE, async || server.connect().await.ok()).await.context("Postgres did not start")?;
    Ok((server, client))
}
