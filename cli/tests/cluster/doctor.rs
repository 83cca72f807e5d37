use serde_json::Value;

use crate::harness::{Api, Cluster, Postgres, until};

/// The checks that fail, each once, and all that is said. Others may warn of the machine that the test runs on.
fn failing(cluster: &Cluster, api: &Api) -> (Vec<String>, String) {
    let output = cluster.run(api, "doctor --json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(output.code, Some(i32::from(report["healthy"] == false)));
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["remedy"].is_string() == (finding["level"] != "ok")), "{report}");
    let failures = findings
        .iter()
        .filter(|finding| finding["level"] == "failure")
        .map(|finding| finding["check"].as_str().unwrap().into());
    let mut checks: Vec<String> =
        failures.filter(|check: &String| !["sync time", "disk", "file limits"].contains(&&**check)).collect();
    checks.dedup();
    (checks, output.stdout)
}

#[tokio::test]
async fn the_doctor_finds_a_node_and_a_postgres_that_are_down_and_certificates_that_are_then_renewed() {
    let (mut postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 2));
    let api = cluster.router(&postgres.flag()).await;
    until("what fails", Vec::new(), async || failing(&cluster, &api).0).await;
    for check in ["majorities", "sync time", "disk", "clocks", "file limits", "certificates", "versions", "postgres"] {
        assert!(cluster.run(&api, "doctor").stdout.contains(check), "{check}");
    }

    cluster.operate(&api, "cluster renew --days 1").await;
    cluster.kill(&["c"]);
    postgres.server.stop();
    until("what fails", ["majorities", "certificates", "postgres"].map(String::from).to_vec(), async || {
        failing(&cluster, &api).0
    })
    .await;
    assert!(failing(&cluster, &api).1.contains("node c is down"));
    assert!(cluster.run(&api, "cluster status").succeeds().contains("DOWN"));

    cluster.operate(&api, "cluster renew").await;
    cluster.start_node("c");
    postgres.start().await;
    until("what fails", Vec::new(), async || failing(&cluster, &api).0).await;
}
