//! `stockade cluster`.

mod files;
mod status;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use files::{Bundle, Folder};
use jiff::{SignedDuration, Timestamp};
use ledger::topology::{Change, NodeSpec};
use proto::certificates::Authority;
use reqwest::Method;
use router::status::{GroupStatus, Status};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::client::{Client, Refused, Target};
use crate::init::parse_node;
use crate::output::{plain, say};

const NODE: &str = "NAME=HOST:PORT[@REGION]";
const POLL_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Args)]
pub struct Cluster {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
struct Patience {
    /// How long to wait for the groups to move. With 0, they move in the background
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait: u32,
}

#[derive(Subcommand)]
enum Action {
    /// Show the nodes, and which of them keep and lead each group
    Status,
    /// Let a new node in, and write its certificate. Start it, and then rebalance
    Add {
        #[arg(value_name = NODE, value_parser = parse_node)]
        node: NodeSpec,
        #[command(flatten)]
        folder: Folder,
    },
    /// Have a node lead nothing, and move its groups to other nodes where there are any
    Drain {
        name: String,
        #[command(flatten)]
        patience: Patience,
    },
    /// Give a drained node its share again
    Undrain {
        name: String,
        #[command(flatten)]
        patience: Patience,
    },
    /// Move a node's groups to others, and take it out of the cluster
    Remove {
        name: String,
        #[command(flatten)]
        patience: Patience,
    },
    /// Let a node that has lost its data start again on an empty folder, or give its groups to a new node
    Replace {
        name: String,
        /// The new node, whose certificate is written to --cluster
        #[arg(long, value_name = NODE, value_parser = parse_node)]
        with: Option<NodeSpec>,
        #[command(flatten)]
        folder: Folder,
        #[command(flatten)]
        patience: Patience,
    },
    /// Add shards. Only sales that are created afterwards use them
    AddShards {
        /// How many each region is to have in all
        #[arg(long, value_name = "N")]
        to: u16,
        #[command(flatten)]
        patience: Patience,
    },
    /// Spread the groups and their leaders evenly over the nodes that are up
    Rebalance(Patience),
    /// Wait until every group has all its nodes in step, as between the restarts of an upgrade
    Wait(Patience),
    /// Set how long a sale and its orders are kept after its end. At first it is 90 days
    Retention {
        /// Such as 30d or 12h, or `forever`
        #[arg(value_parser = parse_retention)]
        time: Retention,
        /// Go ahead even if that drops sales at once
        #[arg(long)]
        yes: bool,
    },
    /// Write new certificates and keys for all nodes and routers, which take them up without a restart
    Renew {
        /// How long they are good for
        #[arg(long, default_value_t = Authority::DEFAULT_DAYS, value_parser = clap::value_parser!(u16).range(1..))]
        days: u16,
        #[command(flatten)]
        folder: Folder,
    },
    /// Copy just the files that some nodes, or the routers, need into another folder
    Bundle(Bundle),
}

#[derive(Clone)]
struct Retention(Option<u32>);

fn parse_retention(text: &str) -> Result<Retention, &'static str> {
    let seconds = || {
        let time = text.parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
        // `3m` is minutes, and is more likely meant as months.
        u32::try_from(time.as_secs()).ok().filter(|_| !text.ends_with(['m', 'M']))
    };
    match text {
        "forever" => Ok(Retention(None)),
        _ => {
            seconds().map(Some).map(Retention).ok_or("it must be in days, hours or seconds, such as 30d, or `forever`")
        }
    }
}

async fn change(client: &Client, change: &Change) -> Result<Status> {
    client.send(client.request(Method::POST, "/v1/cluster").json(change)).await.map_err(|error| {
        match error.downcast_ref() {
            Some(Refused { code, .. }) if code == "unavailable" => error.context(
                "a change needs a majority of the nodes. Bring them back, or if their data is lost, restore a backup",
            ),
            _ => error,
        }
    })
}

async fn check_none_ended_before(client: &Client, time: Timestamp) -> Result<()> {
    let is_due = |sale: &&Value| {
        sale["ends_at"].as_str().and_then(|end| end.parse().ok()).is_some_and(|end: Timestamp| end < time)
    };
    let due: Vec<_> =
        client.all("/v1/sales", "sales").await?.iter().filter(is_due).map(|sale| plain(&sale["id"])).collect();
    ensure!(
        due.is_empty(),
        "that would drop these sales and their orders for good: {}. Give --yes to go ahead",
        due.join(", ")
    );
    Ok(())
}

impl Cluster {
    pub async fn run(self) -> Result<()> {
        let Self { action, target } = self;
        let show = |status: &Status| if target.json { say!("{:#}", json!(status)) } else { status::print(status) };
        let (wanted, patience) = match action {
            Action::Renew { days, folder } => return folder.renew(days, target.json),
            Action::Bundle(bundle) => return bundle.write(target.json),
            Action::Status => return show(&target.client()?.cluster_status().await?),
            Action::Wait(patience) => {
                let client = target.client()?;
                let is_whole = |group: &GroupStatus| group.settled && group.in_step == group.nodes;
                return show(&patience.until(&client, client.cluster_status().await?, is_whole).await?);
            }
            Action::Retention { time, yes } => {
                let client = target.client()?;
                if let Some(seconds) = time.0.filter(|_| !yes) {
                    check_none_ended_before(&client, Timestamp::now() - SignedDuration::from_secs(seconds.into()))
                        .await?;
                }
                return show(&change(&client, &Change::RetentionSeconds(time.0)).await?);
            }
            Action::Add { node, folder } => {
                let status = folder.admit(&target.client()?, &node, &Change::Add(node.clone())).await?;
                eprintln!("Once it is up, `stockade cluster rebalance` gives it groups.\n");
                return show(&status);
            }
            Action::Replace { name, with, folder, patience } => {
                let (client, wanted) = (target.client()?, Change::Replace { name: name.clone(), with: with.clone() });
                let status = match with {
                    Some(node) => folder.admit(&client, &node, &wanted).await?,
                    None => change(&client, &wanted)
                        .await
                        .inspect(|_| eprintln!("Start {name} on an empty data folder."))?,
                };
                return show(&patience.until_moved(&client, status).await?);
            }
            Action::Drain { name, patience } => (Change::Drain(name), patience),
            Action::Undrain { name, patience } => (Change::Undrain(name), patience),
            Action::Remove { name, patience } => (Change::Remove(name), patience),
            Action::AddShards { to, patience } => (Change::Shards(to), patience),
            Action::Rebalance(patience) => (Change::Rebalance {}, patience),
        };
        let client = target.client()?;
        show(&patience.until_moved(&client, change(&client, &wanted).await?).await?)
    }
}

impl Patience {
    async fn until_moved(&self, client: &Client, status: Status) -> Result<Status> {
        if !status.settled {
            eprintln!("The groups are moving, and go on even if this command ends.");
        }
        self.until(client, status, |group| group.settled || self.wait == 0).await
    }

    async fn until(
        &self,
        client: &Client,
        mut status: Status,
        is_done: impl Fn(&GroupStatus) -> bool,
    ) -> Result<Status> {
        let (deadline, mut told) = (Instant::now() + Duration::from_secs(self.wait.into()), String::new());
        loop {
            let left = status.groups.iter().filter(|group| !is_done(group)).count();
            if left == 0 {
                return Ok(status);
            }
            let down = status.nodes.iter().filter(|node| !node.up).map(|node| format!(" {} is down.", node.name));
            let news = format!("Waiting for {left} of {} groups.{}", status.groups.len(), down.collect::<String>());
            if std::mem::replace(&mut told, news.clone()) != news {
                eprintln!("{news}");
            }
            ensure!(
                Instant::now() < deadline,
                "the groups are not ready after {} s. Any move goes on by itself: see `stockade cluster status`",
                self.wait
            );
            sleep(POLL_INTERVAL).await;
            status = client.cluster_status().await?;
        }
    }
}
