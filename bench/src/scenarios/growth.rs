//! A sale of ten million orders, beside one of a million.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::integration::export;
use super::{CONNECTIONS, STEADY_LOAD, filled};
use crate::Bench;
use crate::cluster::{LEADER, Rehearsal};
use crate::measure::{Figures, PLAIN, median};
use crate::report::{Finding, print_figures, table_head, thousands};
use crate::usage::resident_bytes;
use crate::wrk::Requests;

const ORDERS: [u64; 2] = [1_000_000, 10_000_000];
/// Each adds more than a checkpoint's worth of journal to every shard.
const BURST: u64 = 1_200_000;

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let sizes = ORDERS.map(|orders| bench.scaled(orders));
    let mut large = filled(bench, sizes[1]).await?;
    let per_order = |bytes: u64| bytes as f64 / sizes[1] as f64;
    let memory = large.nodes.iter().try_fold(0, |most, node| anyhow::Ok(resident_bytes(node.id())?.max(most)))?;
    let disk = large.data_bytes(LEADER)?;

    let others = large.rehearse(bench.seconds + 1, STEADY_LOAD)?;
    sleep(Duration::from_millis(500)).await;
    let start = Instant::now();
    ensure!(large.held_units().await? == sizes[1], "the audit lacks orders");
    let (audit, mut others) = (start.elapsed().as_secs_f64(), vec![others.finish()?]);
    let export = thread::scope(|scope| {
        let exporting = scope.spawn(|| export(&large, sizes[1]));
        while !exporting.is_finished() {
            others.push(large.rehearse(bench.seconds, STEADY_LOAD)?.finish()?);
        }
        exporting.join().expect("an export does not panic")
    })?;
    let worst = |figure: fn(&Rehearsal) -> f64| others.iter().map(figure).fold(0.0, f64::max);
    let restart = large.restart((LEADER + 1) % large.nodes.len()).await?.as_secs_f64();

    let (mut http, mut batches) = ([const { Vec::new() }; 2], [const { Vec::new() }; 2]);
    for round in 0..bench.rounds {
        let small = filled(bench, sizes[0]).await?;
        for (at, cluster) in [&small, &large].into_iter().enumerate() {
            let requests = Requests::plain(&format!("buyer-{round}-"));
            http[at].push(bench.load(cluster, PLAIN, &requests, CONNECTIONS).await?);
            let (first, burst, start) = (sizes[1] + round * BURST, bench.scaled(BURST), Instant::now());
            cluster.fill(first..first + burst, drop).await?;
            batches[at].push(burst as f64 / start.elapsed().as_secs_f64());
        }
    }
    let (http, batches) = (http.map(|runs| Figures::median(&runs)), batches.map(median));
    print_figures("Orders in the sale, 256 connections", &[0, 1].map(|at| (thousands(sizes[at] as f64), http[at])));
    table_head(&[&format!("At {} orders", thousands(sizes[1] as f64)), ""]);
    println!(
        "| gRPC batches, through checkpoints | {} orders/s, and {} at a tenth of the size |",
        thousands(batches[1]),
        thousands(batches[0])
    );
    println!("| A node's data folder | {:.0} bytes an order |", per_order(disk));
    println!("| An audit | {audit:.1} s |");
    println!("| `stockade sale export` | {:.0} s, in {} MiB of memory |", export.seconds, export.memory[1] >> 20);
    println!("| The slowest other order during those two | {:.0} ms |", worst(|run| run.max_ms));
    Ok(vec![
        Finding::at_least(
            "Ten million orders, against one million: HTTP",
            0.9,
            http[1].per_second / http[0].per_second,
            "x",
        ),
        Finding::at_least("The same in batches, through checkpoints", 0.9, batches[1] / batches[0], "x"),
        Finding::at_most("A node's whole memory, for each order", 200.0, per_order(memory), " bytes"),
        Finding::at_most("Its restart", 10.0, restart, " s"),
        Finding::at_most(
            "p99 of 5,000 orders a second during an audit and an export",
            100.0,
            worst(Rehearsal::p99_of_all_due),
            " ms",
        ),
    ])
}
