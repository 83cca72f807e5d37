//! A Postgres server of the test's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use super::{Output, Process, Signal, own_host, until};

pub struct Postgres {
    server: Option<Process>,
    pub host: String,
    pub folder: TempDir,
}

/// Postgres refuses to run as root.
fn owner() -> Option<u32> {
    let id = || Output::of(Command::new("id").args(["-u", "postgres"])).succeeds().trim().parse().unwrap();
    rustix::process::geteuid().is_root().then(id)
}

/// Debian keeps the server's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

impl Postgres {
    /// Not started.
    pub fn init() -> Self {
        let postgres = Self { server: None, host: own_host(), folder: TempDir::new().unwrap() };
        chown(postgres.folder.path(), owner(), None).unwrap();
        let flags = ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        Output::of(postgres.command("initdb").args(flags)).succeeds();
        postgres
    }

    pub async fn running() -> Self {
        let mut postgres = Self::init();
        postgres.start().await;
        postgres
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(self.folder.path());
        owner().map(|owner| command.uid(owner));
        command
    }

    /// Writes a file in the data folder.
    pub fn configure(&self, name: &str, text: &str) {
        let path = self.folder.path().join("data").join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(&path, owner(), None).unwrap();
    }

    pub async fn start(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", &self.host, "-p", "17432", "-k"]).arg(self.folder.path());
        self.server = Some(Process::start(&mut command, self.folder.path().join("postgres.log")));
        self.shows("SELECT 1", "1").await;
    }

    /// As in a crash, but with no child or shared memory left behind.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.signal(Signal::QUIT);
            server.wait();
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@{}:17432/postgres", self.host)
    }

    /// For a router.
    pub fn flag(&self) -> String {
        format!("--postgres {}", self.url())
    }

    pub async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let config = format!("user=postgres port=17432 host={}", self.folder.path().display());
        let (client, connection) = tokio_postgres::connect(&config, NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// The rows as `psql -At` prints them, or the error.
    pub async fn query(&self, sql: &str) -> String {
        let messages = async { self.connect().await?.simple_query(sql).await };
        let line = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|at| row.get(at).unwrap_or("")).collect::<Vec<_>>().join("|"))
            }
            _ => None,
        };
        match messages.await {
            Ok(messages) => messages.iter().filter_map(line).collect::<Vec<_>>().join("\n"),
            Err(error) => format!("{error:?}"),
        }
    }

    pub async fn shows(&self, sql: &str, expected: &str) {
        until(sql, expected.to_string(), async || self.query(sql).await).await;
    }

    /// Waits for this many orders, lines and events.
    pub async fn has(&self, schema: &str, counts: [usize; 3]) {
        let tables =
            ["orders", "order_items", "order_events"].map(|table| format!("(SELECT count(*) FROM {schema}.{table})"));
        self.shows(&format!("SELECT {}", tables.join(", ")), &counts.map(|count| count.to_string()).join("|")).await;
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
