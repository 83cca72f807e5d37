//! What is measured, and the goal for each figure.

mod expiry;
mod feed;
mod growth;
mod integration;
mod overload;
mod rates;
mod rush;
mod storefront;
mod waiting;

use anyhow::Result;
use clap::ValueEnum;

use crate::Bench;
use crate::cluster::{AMPLE, Cluster};
use crate::report::Finding;

const CONNECTIONS: u32 = 256;
/// For orders that go on beside other work, with latency counted from when each was due.
const STEADY_LOAD: &str = "--rate=5000";

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Scenario {
    /// One hot item at 256 connections, and in gRPC batches, beside every alternative
    Orders,
    /// The same at 1,024 and 10,000 connections
    Crowd,
    /// The same on one connection
    Lone,
    /// Refusals, after the stock has gone
    SoldOut,
    /// Reading a sale
    Page,
    /// Confirming, cancelling and reading orders
    Steps,
    /// All buyers on one shard, 10,000 items, and orders of 5 lines
    Shapes,
    /// 1, 3 and 12 shards
    Shards,
    /// A crowd for 1,000 units
    Rush,
    /// A million holds that end in the same second
    Expiry,
    /// The feed to Postgres
    Feed,
    /// Ten million orders in one sale
    Growth,
    /// Orders with a token and a pass, joining a queue, and polling it
    Entry,
    /// One and ten million buyers in a queue
    Waiting,
    /// Three times the load that the cluster can take
    Overload,
    /// Events, webhooks, a spreadsheet of items, and an export
    Integration,
    /// The storefront's item page
    Storefront,
}

async fn filled(bench: &Bench, orders: u64) -> Result<Cluster> {
    let cluster = Cluster::start(&bench.stockade, 3).await?;
    cluster.open_sale(1, AMPLE).await?;
    cluster.fill(0..orders, drop).await?;
    Ok(cluster)
}

impl Scenario {
    pub async fn run(self, bench: &Bench) -> Result<Vec<Finding>> {
        match self {
            Self::Orders => rates::orders(bench).await,
            Self::Crowd => rates::crowd(bench).await,
            Self::Lone => rates::lone(bench).await,
            Self::SoldOut => rates::sold_out(bench).await,
            Self::Page => rates::page(bench).await,
            Self::Steps => rates::steps(bench).await,
            Self::Shapes => rates::shapes(bench).await,
            Self::Shards => rates::shards(bench).await,
            Self::Rush => rush::run(bench).await,
            Self::Expiry => expiry::run(bench).await,
            Self::Feed => feed::run(bench).await,
            Self::Growth => growth::run(bench).await,
            Self::Entry => rates::entry(bench).await,
            Self::Waiting => waiting::run(bench).await,
            Self::Overload => overload::run(bench).await,
            Self::Integration => integration::run(bench).await,
            Self::Storefront => storefront::run(bench).await,
        }
    }
}
