//! A cluster's folder: `cluster.toml`, the certificates and `keys.env`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ledger::GroupId;
use serde::{Deserialize, Serialize};

use crate::keys::Keys;
use crate::tls;

const CONFIG_FILE: &str = "cluster.toml";
const REPLICAS: usize = 3;
const SHARDS_LED_TOGETHER: u16 = 3;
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
    pub shards: u16,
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
}

impl Cluster {
    pub fn exists_in(folder: &Path) -> bool {
        folder.join(CONFIG_FILE).exists()
    }

    /// Writes a new cluster's folder, for nodes given by name and address.
    pub fn create(folder: &Path, nodes: &[(String, String)], shards: u16) -> Result<Self> {
        let node = |((name, address), id): (&(String, String), NodeId)| Node {
            id,
            name: name.clone(),
            address: address.clone(),
        };
        let cluster = Self {
            folder: folder.into(),
            id: format!("{:016x}", rand::random::<u64>()),
            epoch: rand::random(),
            shards,
            nodes: nodes.iter().zip(1..).map(node).collect(),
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
        for Node { id, name, address } in &self.nodes {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            ensure!(
                is_plain && (1..=63).contains(&name.len()),
                "node name {name:?} must be 1 to 63 letters, digits, `-` and `_`"
            );
            let uri = address.parse::<tonic::codegen::http::uri::Authority>();
            let is_address =
                uri.is_ok_and(|uri| !uri.host().is_empty() && uri.port_u16().is_some_and(|port| port != 0));
            ensure!(is_address, "the address of node {name} must be HOST:PORT, not {address:?}");
            ensure!(names.insert(name), "two nodes are named {name}");
            ensure!(addresses.insert(address), "two nodes have the address {address}");
            ensure!(ids.insert(id), "two nodes have the id {id}");
        }
        Ok(())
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

    pub fn shard_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (1..=self.shards).map(GroupId)
    }

    pub fn group_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..=self.shards).map(GroupId)
    }

    /// The nodes that keep a group, first the one that should lead it. Each group starts one node further on, but
    /// where every node keeps every group, a few shards in a row share their leader, and so their messages and syncs.
    pub fn replicas(&self, group: GroupId) -> Vec<NodeId> {
        let together = if self.nodes.len() <= REPLICAS { SHARDS_LED_TOGETHER } else { 1 };
        let from_first = self.nodes.iter().cycle().skip(group.0.div_ceil(together).into());
        from_first.take(REPLICAS.min(self.nodes.len())).map(|node| node.id).collect()
    }
}
