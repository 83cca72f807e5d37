use std::fs;

use super::{admin, in_checkout};
use crate::harness::{Machine, Machines, Output};

#[tokio::test]
async fn the_units_are_valid_and_their_commands_sell() {
    let mut machines = Machines::new();
    machines.assign("one", None);
    for arguments in [
        "init all --node one=one:7100",
        "cluster bundle --cluster all --node one etc/node",
        "cluster bundle --cluster all --router etc/router",
    ] {
        Output::of(machines.program("stockade").args(arguments.split(' '))).succeeds();
    }
    let start = |part: &str| {
        let name = format!("stockade-{part}.service");
        let unit = fs::read_to_string(in_checkout("deploy/systemd").join(&name)).unwrap();
        let settings = |key: &'static str| {
            unit.lines().filter_map(move |line| line.strip_prefix(key)).map(|value| value.replace("%l", "one"))
        };
        let machine = Machine {
            host: "one".into(),
            command: settings("ExecStart=").next().unwrap().split(' ').map(Into::into).collect(),
            variables: settings("Environment=")
                .map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into())).unwrap())
                .collect(),
            paths: vec![
                ("/usr/bin/stockade".into(), env!("CARGO_BIN_EXE_stockade").into()),
                ("/etc/stockade".into(), machines.folder("etc")),
                ("/var/lib/stockade".into(), machines.folder("data")),
            ],
        };
        let file = machines.folder("units").join(name);
        fs::write(&file, machines.localize(&machine, &unit)).unwrap();
        let verified = Output::of(machines.program("systemd-analyze").arg("verify").arg(file));
        // It only warns of a setting that it does not know.
        assert!(verified.code == Some(0) && !verified.stderr.contains("stockade-"), "{verified:?}");
        machines.start(&machine)
    };
    let _running = ["node", "router"].map(start);
    let api = admin(format!("{}:8080", machines.address("one")), &machines.folder("all")).await;
    api.open_sale(1).await;
    assert!(api.buy_until_known("u").await.is_order());
}
