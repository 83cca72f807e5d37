//! The secrets of a cluster's callers.

use anyhow::{Context, Result, ensure};

use crate::cluster::Cluster;

pub const ADMIN_KEY: &str = "STOCKADE_ADMIN_KEY";
pub const SERVER_KEY: &str = "STOCKADE_SERVER_KEY";
pub const BUYER_SECRET: &str = "STOCKADE_BUYER_SECRET";
/// After a name, for a key that is being retired and is still accepted.
const PREVIOUS: &str = "_PREVIOUS";
const MIN_KEY_BYTES: usize = 16;

/// It has no `Debug`, so that it can't reach a log.
#[derive(Clone)]
pub struct Keys {
    pub admin: Key,
    pub server: Key,
    pub buyer_secret: Key,
}

#[derive(Clone)]
pub struct Key {
    pub current: String,
    previous: Option<String>,
}

impl Key {
    pub fn only(current: &str) -> Self {
        Self { current: current.into(), previous: None }
    }

    pub fn accepted(&self) -> impl Iterator<Item = &str> {
        [&self.current].into_iter().chain(&self.previous).map(String::as_str)
    }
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
            let mut values = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('=')).map(str::trim);
            let value = values.next().filter(|value| !value.is_empty());
            ensure!(values.next().is_none(), "{} has two lines {name}=", path.display());
            let is_short = value.is_some_and(|value| value.len() < MIN_KEY_BYTES);
            ensure!(!is_short, "{name} in {} needs at least {MIN_KEY_BYTES} characters", path.display());
            let is_quoted = value.is_some_and(|value| value.starts_with(['"', '\'']));
            ensure!(!is_quoted, "{name} in {} must have no quotes around it", path.display());
            Ok(value.map(String::from))
        };
        let key = |name: &str| {
            let mut endings = text.lines().filter_map(|line| Some(line.strip_prefix(name)?.split_once('=')?.0));
            let is_misspelt = endings.any(|ending| !["", PREVIOUS].contains(&ending));
            ensure!(!is_misspelt, "in {}, only `=` or `{PREVIOUS}=` may follow {name}", path.display());
            let current = value(name)?.with_context(|| format!("{} needs a line {name}=", path.display()))?;
            anyhow::Ok(Key { current, previous: value(&format!("{name}{PREVIOUS}"))? })
        };
        let (admin, server, buyer_secret) = (key(ADMIN_KEY)?, key(SERVER_KEY)?, key(BUYER_SECRET)?);
        let share = |one: &Key, other: &Key| one.accepted().any(|key| other.accepted().any(|same| key == same));
        ensure!(
            !(share(&admin, &server) || share(&admin, &buyer_secret) || share(&server, &buyer_secret)),
            "{ADMIN_KEY}, {SERVER_KEY} and {BUYER_SECRET} in {} must differ",
            path.display()
        );
        Ok(Self { admin, server, buyer_secret })
    }
}
