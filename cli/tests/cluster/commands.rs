use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Cluster, Output, Postgres, Process, Signal, crowd, own_host, stockade};

fn parsed(output: Output) -> Value {
    serde_json::from_str(&output.succeeds()).unwrap()
}

#[tokio::test]
async fn dev_prints_a_line_that_buys_and_keeps_its_data() {
    let (postgres, folder, host) = (Postgres::running().await, TempDir::new().unwrap(), own_host());
    for run in 1..=2 {
        let mut command =
            stockade(folder.path(), &format!("dev --listen {host}:18080 --data here {}", postgres.flag()));
        let mut dev = Process::start(&mut command, folder.path().join(format!("dev-{run}.log")));
        dev.logs("export").await;
        let log = dev.log();
        let line = |start| log.lines().find(|line| line.trim_start().starts_with(start)).unwrap();
        let shell = |script: &str| {
            Output::of(Command::new("sh").current_dir(&folder).env("no_proxy", &host).args(["-c", script]))
        };
        assert_eq!(parsed(shell(line("curl")))["status"], "held");
        let audit =
            parsed(shell(&format!("{}; {} sale audit demo --json", line("export"), env!("CARGO_BIN_EXE_stockade"))));
        assert_eq!(audit["items"][0]["held"], run);
        postgres.has("stockade", [run; 3]).await;
        dev.signal(Signal::INT);
        assert!(dev.exit().await.success());
    }
}

#[test]
fn init_writes_private_keys_once_and_refuses_what_it_can_not_do() {
    let cluster = Cluster::init(3, 3);
    let run = |arguments| Output::of(&mut stockade(cluster.folder.path(), arguments));
    let keys = fs::read_to_string(cluster.path("cluster/keys.env")).unwrap();
    let names: Vec<_> = keys.lines().map(|line| line.split_once('=').unwrap().0).collect();
    assert_eq!(names, ["STOCKADE_ADMIN_KEY", "STOCKADE_SERVER_KEY", "STOCKADE_BUYER_SECRET"]);
    for secret in ["keys.env", "ca.key", "node-a.key", "router.key"] {
        assert_eq!(fs::metadata(cluster.path("cluster").join(secret)).unwrap().permissions().mode() & 0o077, 0);
    }
    run("init cluster --node a=127.0.0.1:1").fails_saying("already exists");
    assert_eq!(fs::read_to_string(cluster.path("cluster/keys.env")).unwrap(), keys);
    run("init new --node a=0.0.0.0:1").fails_saying("where the others reach the node");
    run("dev --listen 127.0.0.1:0 --data cluster").fails_saying("did not make");
    run("init new --node a=localhost").fails_saying("must be HOST:PORT");
    run("init new --node a=127.0.0.1:1 --node a=127.0.0.1:2").fails_saying("two nodes are named a");
    run("init new --node a=127.0.0.1:1 --shards 0").fails_saying("1 to 256 shards");
    assert!(!cluster.path("new").exists());
    run("router --cluster new --listen 127.0.0.1:0").fails_saying("the folder that `stockade init` wrote");
    run("router --cluster cluster --listen 127.0.0.1:0 --region eu").fails_saying("the cluster has no regions");
    run("router --cluster cluster --listen 127.0.0.1:0 --postgres db").fails_saying("postgres://USER");
}

#[tokio::test]
async fn applying_a_file_again_changes_only_what_differs() {
    let (cluster, api) = Cluster::start().await;
    let write = |stock| {
        fs::write(
            cluster.path("s.toml"),
            format!("id = 's'\nhold_seconds = 0\n[[items]]\nsku = 'A'\nstock = {stock}\n"),
        )
    };
    let apply = |flags: &str| {
        let sale = parsed(cluster.run(&api, &format!("sale apply s.toml --json {flags}")));
        (sale["items"][0]["available"].as_u64(), sale["changes"].clone())
    };
    write(100).unwrap();
    assert!(cluster.run(&api, "sale apply s.toml --dry-run").succeeds().contains("This would create s."));
    assert!(cluster.run(&api, "sale apply s.toml").succeeds().contains("Created s."));
    crowd(40, 40, async |n| api.buy(&format!("u-{n}")).await.is("201")).await;
    assert_eq!(apply(""), (Some(60), json!([])));

    write(150).unwrap();
    let restock = json!([{"sku": "A", "field": "stock", "from": 100, "to": 150}]);
    assert_eq!(apply("--dry-run"), (None, restock.clone()));
    assert_eq!(apply(""), (Some(110), restock));
    assert_eq!(apply(""), (Some(110), json!([])));

    fs::write(cluster.path("s.json"), r#"{"id": "s", "items": [{"sku": "A", "stock": 150}]}"#).unwrap();
    cluster.run(&api, "sale apply s.json").fails_saying("`hold_seconds` was set, and is left out");
    assert!(cluster.run(&api, "sale apply s.json --replace").succeeds().contains("hold_seconds 0 -> 600"));
}

#[tokio::test]
async fn a_sale_file_is_read_as_it_was_meant_or_refused() {
    let (cluster, api) = Cluster::start().await;
    let apply = |name: &str, bytes: &[u8]| {
        fs::write(cluster.path(name), bytes).unwrap();
        cluster.run(&api, &format!("sale apply {name} --json --dry-run"))
    };
    let toml = "id = 's'\nstarts_at = 2097-03-01 10:00:00+08:00\ncurrency = 'CNY'\n\
                [[items]]\nsku = '007'\nname = '手机'\nstock = 1_000\nprice = 123_456_789_012_345.67\n";
    let sale = parsed(apply("s.toml", toml.as_bytes()));
    let item = &sale["items"][0];
    assert_eq!(
        json!([sale["starts_at"], item["sku"], item["name"], item["stock"], item["price"]]),
        json!(["2097-03-01T02:00:00.000Z", "007", "手机", 1000, "123456789012345.67"])
    );
    let from_windows = format!("\u{feff}{}", toml.replace('\n', "\r\n"));
    assert_eq!(parsed(apply("s.toml", from_windows.as_bytes())), sale);
    assert_eq!(
        parsed(apply("s.toml", &from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())),
        sale
    );

    apply("s.toml", toml.replace("+08:00", "").as_bytes()).fails_saying("`starts_at` must be a time with an offset");
    apply("s.toml", toml.replace("id = 's'", "").as_bytes()).fails_saying("it needs one `id`");
    apply("s.toml", toml.replace("'s'", "'../s'").as_bytes()).fails_saying("the sale's id may contain only");
    apply("s.toml", b"id = 'caf\xe9'").fails_saying("it is not UTF-8");
    apply("s.json", br#"{"id": "s", "name": "a", "name": "b"}"#).fails_saying("duplicate field `name`");
    cluster.run(&api, "sale apply missing.toml").fails_saying("missing.toml");
}

#[tokio::test]
async fn the_other_sale_commands_show_change_and_export() {
    let (cluster, api) = Cluster::start().await;
    api.put_sale(json!({"items": [{"sku": "A", "name": "手机, \"new\"", "stock": 2000}]})).await;
    api.buy("=1+1").await.is("201");
    crowd(1500, 50, async |n| api.buy(&format!("u-{n}")).await.is("201")).await;
    let run = |arguments| cluster.run(&api, arguments);
    assert_eq!(parsed(run("sale pause s --json"))["status"], "paused");
    assert!(run("sale list").succeeds().contains("paused"));
    run("sale resume s").succeeds();
    assert_eq!(parsed(run("sale show s --json"))["items"][0]["available"], 499);
    assert!(run("sale audit s").succeeds().contains("The audit balances. Events not yet in Postgres: 1501."));

    let export = run("sale export s").succeeds();
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(export.as_bytes()).deserialize().map(Result::unwrap).collect();
    let row = rows.iter().find(|row| row["buyer"] == "'=1+1").unwrap();
    assert_eq!((rows.len(), row["name"].as_str(), row["status"].as_str()), (1501, "手机, \"new\"", "held"));
    assert_eq!(parsed(run("sale export s --json"))["orders"], json!(api.orders("").await));

    run("sale delete s").fails_saying("has had orders");
    run("sale show other").fails_saying("`stockade sale list`");
    cluster.run(&api.with_key(None), "sale list").fails_saying("STOCKADE_ADMIN_KEY is not set");
    cluster.run(&api.with_key(Some("wrong")), "sale list").fails_saying("keys.env");
    run(&format!("sale list --url http://{}:17399", cluster.host)).fails_saying("no router answers at");
}

#[tokio::test]
async fn bench_reports_what_the_audit_and_postgres_have() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 3));
    let api = cluster.router(&postgres.flag()).await;
    let report = parsed(cluster.run(&api, "bench --seconds 1 --connections 8 --json"));
    let orders = report["orders"].as_u64().unwrap() as usize;
    assert!(
        orders > 0 && ["orders_per_second", "p50_ms", "p99_ms"].iter().all(|field| report[field].as_f64() > Some(0.0))
    );
    let audit = parsed(cluster.run(&api, &format!("sale audit {} --json", report["sale"].as_str().unwrap())));
    assert_eq!(audit["items"][0]["held"], orders);
    postgres.has("stockade_test", [orders; 3]).await;
    postgres.has("stockade", [0; 3]).await;

    let text = cluster.run(&api, "bench --seconds 1 --connections 8 --stock 3").succeeds();
    assert!(text.contains("all_held, 3 created") && text.contains("The audit balances"), "{text}");
    let batches = parsed(cluster.run(&api, "bench --seconds 1 --batch 100 --connections 2 --stock 150 --json"));
    assert_eq!((&batches["orders"], &batches["audit"]["items"][0]["held"]), (&json!(150), &json!(150)));
    cluster.run(&api, "bench --batch 8193").fails_saying("8192");

    let paced = parsed(cluster.run(&api, "bench --seconds 1 --rate 50 --batch 8 --json"));
    assert_eq!(paced["orders"].as_u64().unwrap() + paced["unsent"].as_u64().unwrap(), 50);
    // One connection can't keep up with this, so each order is due long before it is sent.
    let behind = parsed(cluster.run(&api, "bench --seconds 2 --rate 1000000 --connections 1 --json"));
    assert!(behind["unsent"].as_u64() > Some(1_000_000) && behind["max_ms"].as_f64() > Some(1000.0), "{behind}");
}
