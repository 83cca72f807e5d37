//! The secrets of a cluster's callers.

use anyhow::{Context, Result, ensure};

use crate::cluster::Cluster;

pub const ADMIN_KEY: &str = "STOCKADE_ADMIN_KEY";
pub const SERVER_KEY: &str = "STOCKADE_SERVER_KEY";
const BUYER_SECRET: &str = "STOCKADE_BUYER_SECRET";
const MIN_KEY_BYTES: usize = 16;

/// It has no `Debug`, so that it can't reach a log.
#[derive(Clone)]
pub struct Keys {
    pub admin: String,
    pub server: String,
}

impl Keys {
    pub const FILE: &str = "keys.env";

    /// The text of a new `keys.env`.
    pub(crate) fn generate() -> String {
        let line = |name| format!("{name}={:032x}{:032x}\n", rand::random::<u128>(), rand::random::<u128>());
        [ADMIN_KEY, SERVER_KEY, BUYER_SECRET].map(line).concat()
    }

    pub fn load(cluster: &Cluster) -> Result<Self> {
        let text = cluster.read(Self::FILE)?;
        let path = cluster.folder.join(Self::FILE);
        let value = |name: &str| {
            let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).map(str::trim);
            let value = value.filter(|value| value.len() >= MIN_KEY_BYTES).map(String::from);
            value.with_context(|| {
                format!("{} needs a line {name}= with at least {MIN_KEY_BYTES} characters", path.display())
            })
        };
        let keys = Self { admin: value(ADMIN_KEY)?, server: value(SERVER_KEY)? };
        ensure!(keys.admin != keys.server, "{ADMIN_KEY} and {SERVER_KEY} in {} must differ", path.display());
        Ok(keys)
    }
}
