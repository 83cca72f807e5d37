//! A short run of the scenarios that need no Valkey. Each checks its answers against an audit, and no speed is asserted.

use std::path::Path;
use std::process::Command;

#[test]
fn the_scenarios_run_and_report_beside_their_goals() {
    let bench = Path::new(env!("CARGO_BIN_EXE_stockade-bench"));
    let stockade = bench.with_file_name("stockade");
    assert!(stockade.exists(), "the binary to measure is built by `cargo test --workspace`");
    let mut command = Command::new(bench);
    command.args(
        "sold-out page steps shapes rush expiry feed growth entry waiting overload integration storefront".split(' '),
    );
    command.args(["--seconds=1", "--rounds=1", "--shrink=200"]);
    let report = local::output_of(command.arg("--stockade").arg(stockade)).unwrap();
    let (_, findings) = report.split_once("| Work | Goal | Measured |").unwrap();
    assert_eq!(
        findings.lines().filter(|row| row.ends_with("| met |") || row.ends_with("missed** |")).count(),
        34,
        "{report}"
    );
}
