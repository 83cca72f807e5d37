//! A Postgres server of one's own, in a scratch folder.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Signal, geteuid};
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

use super::process::{Process, output_of, own_host};

const PORT: u16 = 17432;

pub struct Postgres {
    server: Option<Process>,
    pub host: String,
    /// Its data is in `data` there.
    pub folder: TempDir,
    /// Postgres refuses to run as root.
    pub owner: Option<u32>,
}

/// Debian keeps the server's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let paths = versions.map(|version| version.path().join("bin").join(name));
    paths.filter(|path| path.exists()).max().unwrap_or(name.into())
}

impl Postgres {
    /// Not started.
    pub fn init() -> Result<Self> {
        let owner = || anyhow::Ok(output_of(Command::new("id").args(["-u", "postgres"]))?.trim().parse()?);
        let owner = geteuid().is_root().then(owner).transpose()?;
        let postgres = Self {
            server: None,
            host: own_host(),
            folder: TempDir::new().context("can't make a folder in TMPDIR")?,
            owner,
        };
        chown(postgres.folder.path(), owner, None)?;
        let flags = ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        output_of(postgres.command("initdb").args(flags)).context("is the Postgres server installed?")?;
        Ok(postgres)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(self.folder.path());
        self.owner.map(|owner| command.uid(owner));
        command
    }

    /// It takes connections a moment later.
    pub fn start(&mut self, log: &Path) -> Result<()> {
        // Its machine never fails here, and its syncs would only slow the nodes'.
        self.start_with(&["fsync=off"], log)
    }

    /// With these settings, and the defaults for all others.
    pub fn start_with(&mut self, settings: &[&str], log: &Path) -> Result<()> {
        let mut command = self.command("postgres");
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        command.args(["-D", "data", "-h", &self.host, "-p", &PORT.to_string(), "-k"]).arg(self.folder.path());
        self.server = Some(Process::start(&mut command, log)?);
        Ok(())
    }

    /// As in a crash, but with no child or shared memory left behind.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.signal(Signal::QUIT);
            server.wait();
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@{}:{PORT}/postgres", self.host)
    }

    pub async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let config = format!("user=postgres port={PORT} host={}", self.folder.path().display());
        let (client, connection) = tokio_postgres::connect(&config, NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
