//! The commands that work on a cluster's folder.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use ledger::topology::{Change, NodeSpec};
use proto::certificates::{AUTHORITY_FILE, Authority, Holder};
use proto::cluster::{CONFIG_FILE, Cluster, write_file};
use proto::keys::Keys;
use router::status::Status;
use serde_json::json;

use crate::client::Client;
use crate::output::say;

#[derive(Args)]
pub struct Folder {
    /// The folder that `stockade init` wrote
    #[arg(long, env = "STOCKADE_CLUSTER", value_name = "DIR")]
    cluster: Option<PathBuf>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("holders").required(true).multiple(true)))]
pub struct Bundle {
    /// The folder to write. Files that are there are replaced
    #[arg(value_name = "OUT")]
    out: PathBuf,
    /// For this node
    #[arg(long = "node", value_name = "NAME", group = "holders")]
    nodes: Vec<String>,
    /// For a router
    #[arg(long, group = "holders")]
    router: bool,
    #[command(flatten)]
    folder: Folder,
}

fn report(json: bool, files: &[String], sentence: std::fmt::Arguments) -> Result<()> {
    if json { say!("{:#}", json!({"files": files})) } else { say!("{sentence}") }
}

impl Folder {
    fn load(&self) -> Result<Cluster> {
        Cluster::load(self.cluster.as_ref().context("give --cluster the folder that `stockade init` wrote")?)
    }

    /// Makes a change that brings in a node, and gives that its certificate and its line in the config.
    pub async fn admit(&self, client: &Client, node: &NodeSpec, change: &Change) -> Result<Status> {
        let (mut cluster, NodeSpec { name, address, .. }) = (self.load()?, node);
        let (authority, id) = (Authority::load(&cluster)?, client.cluster_status().await?.cluster);
        ensure!(
            id == cluster.id,
            "--cluster is the folder of cluster {}, and the router is of cluster {id}",
            cluster.id
        );
        let known = cluster.nodes().find(|known| known.name.eq_ignore_ascii_case(name)).cloned();
        ensure!(
            known.as_ref().is_none_or(|known| (&known.name, &known.address) == (name, address)),
            "{CONFIG_FILE} has a node {name} at another address, where the others would look for it. Choose another name, or correct that in every copy, and restart what runs on one that had it"
        );
        let status = super::change(client, change).await?;
        if known.is_none() {
            for (file, text) in authority.issue(Holder::Node(name), Authority::DEFAULT_DAYS)? {
                write_file(&cluster.folder, &file, &text)?;
            }
            cluster.added.push(node.clone());
            write_file(&cluster.folder, CONFIG_FILE, &cluster.text()?)?;
        }
        eprintln!(
            "Give {name} its files, and start it on an empty data folder:\n\n  \
             stockade cluster bundle --cluster {} --node {name} for-{name}\n  \
             stockade node --cluster for-{name} --name {name} --data data-{name}\n\n\
             Copy the new {CONFIG_FILE} to every other node and router too, for their next start.",
            cluster.folder.display()
        );
        Ok(status)
    }

    pub fn renew(&self, days: u16, json: bool) -> Result<()> {
        let cluster = self.load()?;
        let (authority, mut written) = (Authority::load(&cluster)?, Vec::new());
        for holder in cluster.holders() {
            for (file, text) in authority.issue(holder, days)? {
                write_file(&cluster.folder, &file, &text)?;
                written.push(file);
            }
        }
        let plural = if days == 1 { "" } else { "s" };
        let rest = "Copy each machine's files to it, as with `stockade cluster bundle`. Nothing needs a restart.";
        report(
            json,
            &written,
            format_args!("Renewed {} certificates for {days} day{plural}. {rest}", written.len() / 2),
        )
    }
}

impl Bundle {
    pub fn write(self, json: bool) -> Result<()> {
        let cluster = self.folder.load()?;
        let mut files = vec![AUTHORITY_FILE.to_owned()];
        for name in &self.nodes {
            files.extend(Holder::Node(&cluster.node_named(name)?.name).files());
        }
        if self.router {
            files.extend(Holder::Router.files().into_iter().chain([Keys::FILE.into()]));
        }
        files.push(CONFIG_FILE.into());
        ensure!(
            !Cluster::exists_in(&self.out) || Cluster::load(&self.out)?.id == cluster.id,
            "{} has the files of another cluster. Choose another folder",
            self.out.display()
        );
        let texts = files.iter().map(|file| cluster.read(file)).collect::<Result<Vec<_>>>()?;
        files.iter().zip(texts).try_for_each(|(file, text)| write_file(&self.out, file, &text))?;
        report(json, &files, format_args!("Wrote to {}: {}.", self.out.display(), files.join(", ")))
    }
}
