//! A cluster's folder: `cluster.toml`, the certificates and `keys.env`.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::keys::Keys;
use crate::tls;

const CONFIG_FILE: &str = "cluster.toml";
pub const MAX_SHARDS: u16 = 256;

pub type NodeId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    #[serde(skip)]
    pub folder: PathBuf,
    pub id: String,
    /// A part of every order's id.
    pub epoch: u32,
    /// For each region.
    pub shards: u16,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survive: Option<Survive>,
    #[serde(rename = "node")]
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub id: NodeId,
    pub name: String,
    /// `HOST:PORT`.
    pub address: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

/// What a cluster can lose with no buyer having to wait for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Survive {
    /// One node of each region. A shard's replicas are all in its region, so commits are local.
    Zone,
    /// A whole region. A shard's replicas are in three regions, so a commit takes a round trip to another.
    Region,
}

impl FromStr for Survive {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Zone, Self::Region]
            .into_iter()
            .find(|known| known.to_string() == text)
            .ok_or("it must be zone or region")
    }
}

impl fmt::Display for Survive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Zone { "zone" } else { "region" })
    }
}

fn is_name(text: &str) -> bool {
    (1..=63).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl Cluster {
    pub fn exists_in(folder: &Path) -> bool {
        folder.join(CONFIG_FILE).exists()
    }

    /// Writes a new cluster's folder.
    pub fn create(folder: &Path, nodes: Vec<Node>, shards: u16, survive: Option<Survive>) -> Result<Self> {
        let cluster = Self {
            folder: folder.into(),
            id: format!("{:016x}", rand::random::<u64>()),
            epoch: rand::random(),
            shards,
            survive,
            nodes,
        };
        cluster.check()?;
        let mut files = tls::issue(&cluster)?;
        files.push((Keys::FILE.into(), Keys::generate()));
        // Last, so that a folder which has it is whole.
        let header = "# Only a node's address may change once the cluster has run.\n";
        files.push((CONFIG_FILE.into(), format!("{header}{}", toml::to_string(&cluster)?)));
        if let Some((name, _)) = files.iter().rfind(|(name, _)| folder.join(name).exists()) {
            bail!(
                "{} already exists, and overwriting it would lock out the cluster that uses it. Choose another folder",
                folder.join(name).display()
            );
        }
        fs::create_dir_all(folder).with_context(|| format!("can't create {}", folder.display()))?;
        for (name, text) in files {
            let mode = if name.ends_with(".key") || name == Keys::FILE { 0o600 } else { 0o644 };
            let path = folder.join(name);
            let write = |mut file: File| file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
            let file = File::options().write(true).create_new(true).mode(mode).open(&path);
            file.and_then(write).with_context(|| format!("can't write {}", path.display()))?;
        }
        File::open(folder)?.sync_all()?;
        Ok(cluster)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG_FILE);
        let text = fs::read_to_string(&path).with_context(|| {
            format!("can't read {}. Give --cluster the folder that `stockade init` wrote", path.display())
        })?;
        let parse = || {
            let cluster = Self { folder: folder.into(), ..toml::from_str(&text)? };
            cluster.check().map(|()| cluster)
        };
        parse().with_context(|| format!("{} is not valid", path.display()))
    }

    fn check(&self) -> Result<()> {
        ensure!((1..=MAX_SHARDS).contains(&self.shards), "a cluster has 1 to {MAX_SHARDS} shards, not {}", self.shards);
        ensure!(!self.nodes.is_empty(), "a cluster needs at least one node");
        let (mut ids, mut names, mut addresses) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for Node { id, name, address, region } in &self.nodes {
            ensure!(is_name(name), "node name {name:?} must be 1 to 63 letters, digits, `-` and `_`");
            if let Some(region) = region.as_ref().filter(|region| !is_name(region)) {
                bail!("region name {region:?} must be 1 to 63 letters, digits, `-` and `_`");
            }
            let uri = address.parse::<tonic::codegen::http::uri::Authority>();
            let is_address =
                uri.is_ok_and(|uri| !uri.host().is_empty() && uri.port_u16().is_some_and(|port| port != 0));
            ensure!(is_address, "the address of node {name} must be HOST:PORT, not {address:?}");
            ensure!(names.insert(name), "two nodes are named {name}");
            ensure!(addresses.insert(address), "two nodes have the address {address}");
            ensure!(ids.insert(id), "two nodes have the id {id}");
        }
        self.check_regions()
    }

    pub(crate) fn read(&self, file: &str) -> Result<String> {
        let path = self.folder.join(file);
        fs::read_to_string(&path).with_context(|| {
            format!("can't read {}. Copy it from the folder that `stockade init` wrote", path.display())
        })
    }

    pub fn node_named(&self, name: &str) -> Result<&Node> {
        self.nodes.iter().find(|node| node.name == name).with_context(|| {
            let names: Vec<_> = self.nodes.iter().map(|node| node.name.as_str()).collect();
            format!("the cluster has no node named {name:?}. Its nodes are: {}", names.join(", "))
        })
    }
}
