//! The binary on the rig of `chaos/`, whose own tests can't have it built.

use std::collections::BTreeSet;
use std::path::Path;

use chaos::real::{self, Fault, Plan, Run};
use chaos::report;
use chaos::rig::{Knob, Layout, NODES, ROUTERS, Rig, Server};
use indicatif::ProgressBar;
use jiff::{SignedDuration, Timestamp};
use ledger::topology::Survive;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::RwLock;

use crate::harness::{Api, in_seconds, until};

const STOCKADE: &str = env!("CARGO_BIN_EXE_stockade");

/// Two runs at once use up a small machine, and then a fight for the last units can fail with no fault at all.
static MACHINE: RwLock<()> = RwLock::const_new(());

async fn keeps_every_promise(layout: Layout, seed: u64, faults: Vec<Fault>, mixed: bool, seconds: u64) -> Run {
    let (folder, injections) = (TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep(), faults.len());
    let plan = Plan { stockade: STOCKADE.into(), layout, seed, injections, faults, seconds, mixed, folder };
    let run = real::run(plan, &ProgressBar::hidden()).await.unwrap();
    if let Some((sale, violation)) = run.all_violations().next() {
        panic!("{violation}\nin {sale:?} of `{}`. See {}", report::command(&run.plan), run.report().display());
    }
    assert_eq!(run.incidents.iter().map(|incident| incident.fault).collect::<BTreeSet<_>>().len(), injections);
    run
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_rolling_restart_fails_no_request() {
    let _alone = MACHINE.write().await;
    let run = keeps_every_promise(Layout::OneRegion, 5, vec![Fault::RollingRestart], false, 1).await;
    assert!(run.sales.iter().map(|sale| sale.history.calls.len()).sum::<usize>() > 1000);
    std::fs::remove_dir_all(run.plan.folder).unwrap();
}

async fn every_fault_keeps_every_promise(layout: Layout, seed: u64, mixed: bool, seconds: u64) {
    let (_shared, faults) =
        (MACHINE.read().await, Fault::all_in(layout).into_iter().filter(|fault| *fault != Fault::RollingRestart));
    let run = keeps_every_promise(layout, seed, faults.collect(), mixed, seconds).await;
    let fewest_sales = if layout == Layout::OneRegion { 20 } else { 10 };
    assert!(run.sales.iter().filter(|sale| !sale.history.versions.is_empty()).count() > fewest_sales);
    assert!(run.queuers > 5 * fewest_sales);
    let page = std::fs::read_to_string(run.report()).unwrap();
    assert!(
        page.contains("Every promise was kept")
            && page.matches("not tested").count() == if layout == Layout::OneRegion { 1 } else { 3 }
    );
    std::fs::remove_dir_all(run.plan.folder).unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn faults_alone() {
    every_fault_keeps_every_promise(Layout::OneRegion, 1, false, 60).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn faults_mixed() {
    every_fault_keeps_every_promise(Layout::OneRegion, 2, true, 110).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn faults_of_regions_that_survive_a_zone() {
    every_fault_keeps_every_promise(Layout::Regions(Survive::Zone), 3, true, 40).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn faults_of_regions_that_survive_a_region() {
    every_fault_keeps_every_promise(Layout::Regions(Survive::Region), 4, true, 40).await;
}

fn is_today(time: &Value) -> bool {
    time.as_str().unwrap().parse::<Timestamp>().unwrap().duration_since(Timestamp::now()).abs()
        < SignedDuration::from_hours(1)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_clock_that_jumps_a_day_ahead_ends_no_hold_and_no_sale() {
    for as_leader in [true, false] {
        let logs = TempDir::new().unwrap();
        let rig = Rig::start(Path::new(STOCKADE), Layout::OneRegion, 1, None, logs.path()).await.unwrap();
        let api = Api::new(rig.url(ROUTERS[0]), Some(rig.admin_key.clone()));
        api.put_sale(json!({"ends_at": in_seconds(3600), "items": [{"sku": "A", "stock": 100}]})).await;
        let first = api.buy_until_known("first").await.id();

        // The one shard is led by the second node whenever that is well.
        until("the leader", Some(NODES[1]), async || rig.leader(1).await).await;
        for server in [NODES[usize::from(as_leader)], ROUTERS[0]] {
            rig.servers[server].turn(Knob::ClockAheadSeconds, 86_400).unwrap();
        }
        assert!(!is_today(&api.get("/v1/time").await.body["now"]), "the shim shifts clocks");
        for n in 0..40 {
            // For the second half, the wrong clock is one of only two.
            if n == 20 {
                Server::kill_all(&[&rig.servers[NODES[2]]]);
            }
            let order = api.buy_until_known(&format!("u-{n}")).await;
            assert!(order.is_order() && is_today(&order.body["created_at"]), "{order:?}");
            tokio::time::sleep(std::time::Duration::from_millis(if n < 20 { 20 } else { 200 })).await;
        }
        assert_eq!(api.read(&first).await["status"], "held");
        assert_eq!(api.counts().await, [59, 41, 0]);
    }
}
