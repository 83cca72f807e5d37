//! A Postgres server of the test's own.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::PathBuf;

use chaos::rig;
use tokio_postgres::SimpleQueryMessage;

use super::cluster::show_if_failing;
use super::until;

pub struct Postgres {
    pub server: rig::Postgres,
}

impl Postgres {
    /// Not started.
    pub fn init() -> Self {
        Self { server: rig::Postgres::init().unwrap() }
    }

    pub async fn running() -> Self {
        let mut postgres = Self::init();
        postgres.start().await;
        postgres
    }

    fn log(&self) -> PathBuf {
        self.server.folder.path().join("postgres.log")
    }

    /// Writes a file in the data folder.
    pub fn configure(&self, name: &str, text: &str) {
        let path = self.server.folder.path().join("data").join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(&path, self.server.owner, None).unwrap();
    }

    pub async fn start(&mut self) {
        self.server.start(&self.log()).unwrap();
        self.shows("SELECT 1", "1").await;
    }

    /// For a router.
    pub fn flag(&self) -> String {
        format!("--postgres {}", self.server.url())
    }

    /// The rows as `psql -At` prints them, or the error.
    pub async fn query(&self, sql: &str) -> String {
        let messages = async { self.server.connect().await?.simple_query(sql).await };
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
        show_if_failing(&self.log());
    }
}
