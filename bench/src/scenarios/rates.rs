//! The scenarios that compare answers a second.

use std::fs;

use anyhow::{Context, Result};

use super::CONNECTIONS;
use crate::Bench;
use crate::measure::{Figures, PLAIN, STOCKADE, System, Work};
use crate::peers::Peer::{self, Null, Postgres, Valkey, ValkeyDurable};
use crate::report::{Finding, chart, print_figures};

const FULL_BATCHES: Work = Work::Batches(8192);

type Case = (String, System, Work);

fn peer(peer: Peer, work: Work) -> Case {
    (format!("`{}`", peer.name()), System::Peer(peer), work)
}

fn ours(name: &str, work: Work) -> Case {
    (name.into(), STOCKADE, work)
}

/// Measures the cases in turns, so that a slow minute of the machine's hits all alike, and prints the medians.
async fn compare<const N: usize>(
    bench: &Bench,
    title: &str,
    connections: u32,
    cases: [Case; N],
) -> Result<[(String, Figures); N]> {
    let mut runs = [const { Vec::new() }; N];
    for _ in 0..bench.rounds {
        for ((name, system, work), runs) in cases.iter().zip(&mut runs) {
            runs.push(
                bench.measure(*system, *work, connections).await.with_context(|| format!("can't measure {name}"))?,
            );
        }
    }
    let rows = std::array::from_fn(|at| (cases[at].0.clone(), Figures::median(&runs[at])));
    print_figures(title, &rows);
    Ok(rows)
}

fn faster(what: &str, goal: f64, (_, ours): &(String, Figures), (_, other): &(String, Figures)) -> Finding {
    Finding::at_least(what, goal, ours.per_second / other.per_second, "x")
}

pub async fn orders(bench: &Bench) -> Result<Vec<Finding>> {
    let cases = [
        ours("Stockade, gRPC, 4 batches of 8,192", FULL_BATCHES),
        ours("Stockade, gRPC, 256 batches of 100", Work::Batches(100)),
        ours("Stockade", PLAIN),
        peer(ValkeyDurable, PLAIN),
        peer(Postgres, PLAIN),
        peer(Valkey, PLAIN),
        peer(Null, PLAIN),
    ];
    let rows = compare(bench, "Orders, 256 connections", CONNECTIONS, cases).await?;
    if let Some(path) = &bench.chart {
        let chart = chart("Orders a second for one hot item, over HTTP unless named otherwise", &rows);
        fs::write(path, chart).with_context(|| format!("can't write {}", path.display()))?;
    }
    let [batches, _, http, durable, ..] = &rows;
    Ok(vec![
        faster("Orders over HTTP, against `valkey-durable`", 2.0, http, durable),
        Finding::at_most("Their p99, against its p99", 1.0, http.1.p99_ms / durable.1.p99_ms, "x"),
        faster("Orders in gRPC batches, against the same", 10.0, batches, durable),
    ])
}

pub async fn crowd(bench: &Bench) -> Result<Vec<Finding>> {
    let cases = || [ours("Stockade", PLAIN), peer(ValkeyDurable, PLAIN), peer(Null, PLAIN)];
    let [large, _, null] = compare(bench, "Orders, 1,024 connections", 1024, cases()).await?;
    let [huge, ..] = compare(bench, "Orders, 10,000 connections", 10_000, cases()).await?;
    Ok(vec![
        faster("1,024 connections, against `null`", 0.8, &large, &null),
        faster("10,000 connections with no error, against 1,024", 0.5, &huge, &large),
    ])
}

pub async fn lone(bench: &Bench) -> Result<Vec<Finding>> {
    let cases = [ours("Stockade", PLAIN), peer(ValkeyDurable, PLAIN)];
    let [(_, ours), (_, durable)] = compare(bench, "Orders, one connection", 1, cases).await?;
    Ok(vec![Finding::at_most("One connection's p50, against `valkey-durable`", 1.0, ours.p50_ms / durable.p50_ms, "x")])
}

pub async fn sold_out(bench: &Bench) -> Result<Vec<Finding>> {
    let cases = [ours("Stockade", Work::SoldOut), peer(Null, Work::SoldOut)];
    let [ours, null] = compare(bench, "Refusals, 1,024 connections", 1024, cases).await?;
    Ok(vec![
        faster("Refusals after selling out, against `null`", 0.85, &ours, &null),
        Finding::at_most("What the nodes write to disk meanwhile", 0.0, ours.1.written_bytes, " bytes"),
    ])
}

pub async fn item_page(bench: &Bench) -> Result<[Finding; 2]> {
    let cases = [
        ours("The page", Work::ItemPage),
        ours("Its poll, for one of 10,000 items", Work::ItemPoll),
        peer(Null, Work::Page),
    ];
    let [page, poll, null] = compare(bench, "The item page, 256 connections", CONNECTIONS, cases).await?;
    Ok([
        faster("Serving it, against `null`", 0.9, &page, &null),
        faster("Its poll in a sale of 10,000 items, against `null`", 0.9, &poll, &null),
    ])
}

pub async fn page(bench: &Bench) -> Result<Vec<Finding>> {
    let cases = [ours("Stockade", Work::Page), peer(Null, Work::Page)];
    let [ours, null] = compare(bench, "`GET` of a sale, 256 connections", CONNECTIONS, cases).await?;
    Ok(vec![faster("`GET` of a sale, against `null`", 0.95, &ours, &null)])
}

pub async fn steps(bench: &Bench) -> Result<Vec<Finding>> {
    let cases =
        [ours("Order", PLAIN), ours("Confirm", Work::Confirm), ours("Cancel", Work::Cancel), ours("Read", Work::Read)];
    let [plain, steps @ ..] = compare(bench, "Calls on orders, 256 connections", CONNECTIONS, cases).await?;
    Ok(steps.iter().map(|step| faster(&format!("{}, against ordering", step.0), 1.0, step, &plain)).collect())
}

pub async fn shapes(bench: &Bench) -> Result<Vec<Finding>> {
    let cases = [
        ours("One hot item", PLAIN),
        ours("All buyers on one shard", Work::OnOneShard),
        ours("10,000 items", Work::Orders { items: 10_000, lines: 1 }),
        ours("Orders of 5 lines", Work::Orders { items: 5, lines: 5 }),
    ];
    let [plain, one_shard, items, mut lines] =
        compare(bench, "Other sales, 256 connections", CONNECTIONS, cases).await?;
    lines.0 += ", for each line";
    lines.1.per_second *= 5.0;
    Ok([one_shard, items, lines]
        .iter()
        .map(|shape| faster(&format!("{}, against one hot item", shape.0), 0.8, shape, &plain))
        .collect())
}

pub async fn shards(bench: &Bench) -> Result<Vec<Finding>> {
    let case = |shards, way, work| (format!("{shards}, {way}"), System::Stockade { shards }, work);
    let ([a, b, c], [d, e, f]) = (
        [1, 3, 12].map(|shards| case(shards, "HTTP", PLAIN)),
        [1, 3, 12].map(|shards| case(shards, "gRPC batches", FULL_BATCHES)),
    );
    compare(bench, "Shards", CONNECTIONS, [a, b, c, d, e, f]).await.map(|_| Vec::new())
}

pub async fn entry(bench: &Bench) -> Result<Vec<Finding>> {
    let cases = [
        ours("Order, with the server key", PLAIN),
        ours("Order, with a token and a pass", Work::OrdersWithPass),
        ours("Join a queue, with a token", Work::Join),
        ours("Poll it, with a token and a ticket", Work::Poll),
        peer(Null, PLAIN),
    ];
    let [plain, with_pass, join, poll, null] =
        compare(bench, "Facing buyers, 256 connections", CONNECTIONS, cases).await?;
    Ok(vec![
        faster("Orders with a token and a pass, against the server key", 0.8, &with_pass, &plain),
        faster("Joining a queue, against the same", 0.8, &join, &plain),
        faster("Polling, against `null`", 0.85, &poll, &null),
    ])
}
