//! What a long queue costs a node in memory.

use anyhow::{Result, ensure};

use super::CONNECTIONS;
use crate::Bench;
use crate::cluster::{AMPLE, Cluster};
use crate::report::{Finding, table_head, thousands};
use crate::usage::resident_bytes;
use crate::wrk::Requests;

const LENGTHS: [u64; 2] = [1_000_000, 10_000_000];

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let cluster = Cluster::start(&bench.stockade, 3).await?;
    cluster.open_sale(1, AMPLE).await?;
    cluster.add_queue().await?;
    let memory = || cluster.nodes.iter().map(|node| resident_bytes(node.id())).collect::<Result<Vec<_>>>();
    let (empty, mut waiting, mut findings) = (memory()?, 0, Vec::new());
    table_head(&["Buyers in the queue", "Joins/s, in the last run", "A node's growth in memory, for each"]);
    for length in LENGTHS.map(|length| bench.scaled(length)) {
        let per_second = loop {
            let run =
                cluster.wrk(CONNECTIONS).run(&Requests::Joins(format!("buyer-{waiting}-")), bench.seconds.min(2))?;
            let before = std::mem::replace(&mut waiting, cluster.waiting().await?);
            ensure!(run.refused == 0 && waiting >= before + run.requests, "{waiting} wait after {before} and {run:?}");
            if waiting >= length {
                break run.requests as f64 / run.seconds;
            }
        };
        let growth = memory()?.iter().zip(&empty).map(|(now, before)| now.saturating_sub(*before)).max();
        let each = growth.unwrap_or_default() as f64 / waiting as f64;
        println!("| {} | {} | {each:.0} bytes |", thousands(waiting as f64), thousands(per_second));
        let what = format!("A node's memory for each of {} waiting buyers", thousands(length as f64));
        findings.push(Finding::at_most(&what, 100.0, each, " bytes"));
    }
    Ok(findings)
}
