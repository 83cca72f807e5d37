//! A cluster's folder: `cluster.toml`, the certificates and `keys.env`.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ledger::topology::{Member, NodeSpec, Survive, Topology};
use ledger::{Region, RegionNo};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::certificates::{Authority, Holder};
use crate::keys::Keys;

pub const CONFIG_FILE: &str = "cluster.toml";
const HEADER: &str = "# How the cluster began, and where its nodes are. Only an address may be edited.
# `stockade cluster status` shows the cluster as it is now.
";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    #[serde(skip)]
    pub folder: PathBuf,
    pub id: String,
    /// A part of every new order's id.
    pub epoch: u32,
    /// For each region, at first.
    pub shards: u16,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survive: Option<Survive>,
    #[serde(rename = "node")]
    pub founders: Vec<NodeSpec>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<NodeSpec>,
}

/// Puts a whole file in place, so that a process which follows it never reads half of one.
pub fn write_file(folder: &Path, name: &str, text: &str) -> Result<()> {
    let write = || {
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        let mode = if name.ends_with(".key") || name == Keys::FILE { 0o600 } else { 0o644 };
        file.write_all(text.as_bytes())?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(folder.join(name))?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("can't write {}", folder.join(name).display()))
}

impl Cluster {
    pub fn exists_in(folder: &Path) -> bool {
        folder.join(CONFIG_FILE).exists()
    }

    /// Writes a new cluster's folder.
    pub fn create(folder: &Path, founders: Vec<NodeSpec>, shards: u16, survive: Option<Survive>) -> Result<Self> {
        let (id, epoch) = (format!("{:016x}", rand::random::<u64>()), rand::random());
        let cluster = Self { folder: folder.into(), id, epoch, shards, survive, founders, added: Vec::new() };
        Topology::found(&cluster.founders, shards, survive)?;
        let (authority, mut files) = Authority::create(&cluster)?;
        for holder in cluster.holders() {
            files.extend(authority.issue(holder, Authority::DEFAULT_DAYS)?);
        }
        files.push((Keys::FILE.into(), Keys::generate()));
        // Last, so that a folder which has it is whole.
        files.push((CONFIG_FILE.into(), cluster.text()?));
        if let Some((name, _)) = files.iter().rfind(|(name, _)| folder.join(name).exists()) {
            bail!(
                "{} already exists, and overwriting it would lock out the cluster that uses it. Choose another folder",
                folder.join(name).display()
            );
        }
        files.iter().try_for_each(|(name, text)| write_file(folder, name, text)).map(|()| cluster)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(CONFIG_FILE);
        let text = fs::read_to_string(&path).with_context(|| {
            format!("can't read {}. Give --cluster the folder that `stockade init` wrote", path.display())
        })?;
        let parse = || {
            let cluster = Self { folder: folder.into(), ..toml::from_str(&text)? };
            Topology::found(&cluster.founders, cluster.shards, cluster.survive)?;
            cluster.added.iter().try_for_each(NodeSpec::check)?;
            anyhow::Ok(cluster)
        };
        parse().with_context(|| format!("{} is not valid", path.display()))
    }

    pub fn text(&self) -> Result<String> {
        Ok(format!("{HEADER}{}", toml::to_string(self)?))
    }

    pub fn read(&self, file: &str) -> Result<String> {
        let path = self.folder.join(file);
        fs::read_to_string(&path).with_context(|| {
            format!("can't read {}. Copy it from the folder that `stockade init` wrote", path.display())
        })
    }

    pub fn first_topology(&self) -> Topology {
        Topology::found(&self.founders, self.shards, self.survive).expect("it was checked when it was read")
    }

    /// Those that have been removed stay among them.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeSpec> {
        self.founders.iter().chain(&self.added)
    }

    pub fn holders(&self) -> impl Iterator<Item = Holder<'_>> {
        self.nodes().map(|node| Holder::Node(&node.name)).chain([Holder::Router])
    }

    pub fn node_named(&self, name: &str) -> Result<&NodeSpec> {
        self.nodes().find(|node| node.name == name).with_context(|| {
            let names: Vec<_> = self.nodes().map(|node| node.name.as_str()).collect();
            format!("{CONFIG_FILE} has no node named {name:?}. Its nodes are: {}. `stockade cluster add` puts a new one there", names.join(", "))
        })
    }

    /// The config's word counts first, so that an address can be changed while the cluster is down.
    pub fn address_of<'a>(&'a self, member: &'a Member) -> &'a str {
        self.nodes().find(|node| node.name == member.name).map_or(&member.address, |node| &node.address)
    }

    /// The region of a router that was given this name.
    pub fn region_for(&self, name: Option<&str>) -> Result<RegionNo> {
        let regions = self.first_topology().regions;
        ensure!(
            name.is_some() || regions.len() == 1,
            "the cluster has several regions, so give --region the one that this router is in"
        );
        Ok(name.map_or(Ok(RegionNo::FIRST), |name| Region::find(&regions, "--region", name))?)
    }
}
