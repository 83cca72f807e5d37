//! A cluster's status, for people.

use anyhow::Result;
use indicatif::HumanBytes;
use router::status::{GroupStatus, NodeStatus, Status};
use serde_json::{Value, json};

use crate::output::{say, table};

fn node_row(node: &NodeStatus) -> Value {
    json!({
        "node": node.name,
        "address": node.address,
        "region": node.region,
        "state": if !node.up { "DOWN" } else if node.scrubbing { "scrubbing" } else { "up" },
        "duty": node.duty,
        "version": node.health.as_ref().map(|health| &health.version),
        "keeps": node.keeps,
        "leads": node.leads,
        "disk_free": node.health.as_ref().map(|health| HumanBytes(health.disk_free_bytes).to_string()),
    })
}

fn group_row(group: &GroupStatus) -> Value {
    let lacking: Vec<_> = group.nodes.iter().filter(|node| !group.in_step.contains(node)).cloned().collect();
    let listed = |what: &str, nodes: &[String]| (!nodes.is_empty()).then(|| format!("{what} {}", nodes.join(", ")));
    let state = match (&group.leader, group.settled) {
        (None, _) => "NO LEADER".into(),
        (_, true) => listed("without", &lacking).unwrap_or("ok".into()),
        (_, false) => {
            let moving = listed("moving from", &group.leaving).unwrap_or("moving".into());
            [moving].into_iter().chain(listed("waiting for", &lacking)).collect::<Vec<_>>().join("; ")
        }
    };
    let (name, nodes) = (group.group.to_string().replace("the ", ""), group.nodes.join(", "));
    json!({"group": name, "region": group.region, "leader": group.leader, "nodes": nodes, "state": state})
}

pub fn print(status: &Status) -> Result<()> {
    let has_regions = status.nodes.iter().any(|node| node.region.is_some());
    let columns =
        |all: &'static str| all.split(' ').filter(|column| has_regions || *column != "region").collect::<Vec<_>>();
    let retention = match status.retention_seconds {
        None => "for good".into(),
        Some(seconds) if seconds % 86_400 == 0 => format!("for {} days", seconds / 86_400),
        Some(seconds) => format!("for {:#}", jiff::SignedDuration::from_secs(seconds)),
    };
    say!("Cluster {}. Ended sales are kept {retention}.\n", status.cluster)?;
    if status.restoring {
        say!("A restore has begun, and is not done.\n")?;
    }
    let nodes: Vec<_> = status.nodes.iter().map(node_row).collect();
    table(&nodes, &columns("node address region state duty version keeps leads disk_free"))?;
    say!("")?;
    table(&Vec::from_iter(status.groups.iter().map(group_row)), &columns("group region leader nodes state"))?;
    let mut troubles = status.nodes.iter().filter_map(|node| Some((&node.name, node.trouble.as_ref()?)));
    troubles.try_for_each(|(name, trouble)| say!("\nNode {name} is down: {trouble}."))
}
