use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use proto::cluster::Cluster;

use crate::output::say;

pub const NO_REGIONS: &str = "regions are not supported yet";

#[derive(Args)]
pub struct Init {
    /// The folder to write
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A node, and where the other nodes and the routers reach it. It takes three to survive the loss of one
    #[arg(long = "node", value_name = "NAME=HOST:PORT", required = true, value_parser = parse_node)]
    nodes: Vec<(String, String)>,
    /// How many shards to spread buyers and stock over
    #[arg(long, value_name = "N", default_value_t = 3)]
    shards: u16,
    #[arg(long, hide = true)]
    survive: Option<String>,
}

fn parse_node(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((_, address)) if address.contains('@') => Err(format!("{NO_REGIONS}: leave out @REGION")),
        Some((_, address)) if address.parse().is_ok_and(|address: SocketAddr| address.ip().is_unspecified()) => {
            Err("HOST is where the others reach the node. To listen on every interface, give `stockade node` --listen"
                .into())
        }
        Some((name, address)) => Ok((name.into(), address.into())),
        None => Err("it must be NAME=HOST:PORT, such as a=127.0.0.1:7101".into()),
    }
}

impl Init {
    pub fn run(self) -> Result<()> {
        ensure!(self.survive.is_none(), "{NO_REGIONS}: leave out --survive");
        let cluster = Cluster::create(&self.folder, &self.nodes, self.shards)?;
        let folder = self.folder.display();
        say!("Wrote {folder}. It holds private keys, so copy it only to the cluster's own machines.")?;
        if cluster.nodes.len() < 3 {
            say!("With fewer than three nodes, the cluster stops when one does.")?;
        }
        say!("\nStart the nodes, in any order, and at least one router:\n")?;
        for node in &cluster.nodes {
            say!("  stockade node --cluster {folder} --name {0} --data data-{0}", node.name)?;
        }
        say!("  stockade router --cluster {folder} --listen 127.0.0.1:8080")?;
        say!("\nThen load the keys, for `stockade sale` and `stockade bench`:\n")?;
        say!(
            "  export $(cat {}) STOCKADE_URL=http://127.0.0.1:8080",
            self.folder.join(proto::keys::Keys::FILE).display()
        )
    }
}
