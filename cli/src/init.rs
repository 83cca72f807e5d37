use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ledger::topology::{NodeSpec, Survive};
use proto::cluster::Cluster;

use crate::output::say;

#[derive(Args)]
pub struct Init {
    /// The folder to write
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A node, and where the other nodes and the routers reach it. It takes three to survive the loss of one
    #[arg(long = "node", value_name = "NAME=HOST:PORT[@REGION]", required = true, value_parser = parse_node)]
    nodes: Vec<NodeSpec>,
    /// How many shards to spread buyers and stock over, in each region
    #[arg(long, value_name = "N", default_value_t = 3)]
    shards: u16,
    /// With several regions: `zone` commits within a region, and `region` across them, to survive the loss of one
    #[arg(long, value_name = "zone|region")]
    survive: Option<Survive>,
}

pub fn parse_node(text: &str) -> Result<NodeSpec, &'static str> {
    let (name, place) = text.split_once('=').ok_or("it must be NAME=HOST:PORT, such as a=127.0.0.1:7101")?;
    let (address, region) =
        place.split_once('@').map_or((place, None), |(address, region)| (address, Some(region.into())));
    if address.parse().is_ok_and(|address: SocketAddr| address.ip().is_unspecified()) {
        return Err(
            "HOST is where the others reach the node. To listen on every interface, give `stockade node` --listen",
        );
    }
    Ok(NodeSpec { name: name.into(), address: address.into(), region })
}

impl Init {
    pub fn run(self) -> Result<()> {
        let cluster = Cluster::create(&self.folder, self.nodes, self.shards, self.survive)?;
        let folder = self.folder.display();
        say!("Wrote {folder}. It holds every private key: `stockade cluster bundle` copies what one machine needs.")?;
        if cluster.founders.len() < 3 {
            say!("With fewer than three nodes, the cluster stops when one does.")?;
        }
        say!("\nStart the nodes, in any order, and at least one router:\n")?;
        for node in &cluster.founders {
            say!("  stockade node --cluster {folder} --name {0} --data data-{0}", node.name)?;
        }
        for (region, port) in cluster.first_topology().regions.iter().zip(8080..) {
            let flag = if region.name.is_empty() { String::new() } else { format!(" --region {}", region.name) };
            say!("  stockade router --cluster {folder} --listen 127.0.0.1:{port}{flag}")?;
        }
        say!("\nThen load the keys, for `stockade sale` and `stockade bench`:\n")?;
        say!(
            "  export $(cat {}) STOCKADE_URL=http://127.0.0.1:8080",
            self.folder.join(proto::keys::Keys::FILE).display()
        )
    }
}
