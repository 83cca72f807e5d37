//! Compose's services but for Grafana, whose dashboards' queries go straight to Prometheus.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{admin, answers, files_in, in_checkout, list, text};
use crate::harness::{Answer, Api, Machine, Machines, Output, Postgres, Process, Signal, tally, until};

const SERVERS: [&str; 5] = ["node-a", "node-b", "node-c", "router-1", "router-2"];

struct Stack {
    running: BTreeMap<&'static str, Process>,
    services: Value,
    postgres: Postgres,
    machines: Machines,
}

/// Its workers would outlive a kill.
impl Drop for Stack {
    fn drop(&mut self) {
        self.running.remove("nginx").inspect(|nginx| nginx.end(Signal::TERM));
    }
}

impl Stack {
    async fn up() -> Self {
        let (mut machines, postgres) = (Machines::new(), Postgres::running().await);
        let mut config = machines.program("docker-compose");
        config.arg("--file").arg(in_checkout("deploy/compose/compose.yaml")).args(["config", "--format", "json"]);
        Output::of(&mut config).fails_saying("_PASSWORD");
        config.env("POSTGRES_PASSWORD", "one").env("GRAFANA_PASSWORD", "other");
        let services = serde_json::from_str::<Value>(&Output::of(&mut config).succeeds()).unwrap()["services"].take();
        services.as_object().unwrap().keys().for_each(|name| machines.assign(name, None));
        machines.assign("postgres", Some(&postgres.server.host));
        let [user, database] =
            ["POSTGRES_USER", "POSTGRES_DB"].map(|name| text(&services["postgres"]["environment"][name]));
        postgres.query(&format!("CREATE USER {user}")).await;
        postgres.query(&format!("CREATE DATABASE {database} OWNER {user}")).await;

        let mut stack = Self { running: BTreeMap::new(), services, postgres, machines };
        for _ in 0..2 {
            Output::of(&mut stack.machines.command(&stack.machine("setup"))).succeeds();
        }
        SERVERS.into_iter().chain(["nginx", "prometheus"]).for_each(|name| stack.start(name));
        for name in SERVERS {
            stack.is_healthy(name).await;
        }
        stack
    }

    fn machine(&self, name: &str) -> Machine {
        let (service, machines) = (&self.services[name], &self.machines);
        let port = format!(":{}/", reqwest::Url::parse(&self.postgres.server.url()).unwrap().port().unwrap());
        let variables = service["environment"].as_object().into_iter().flatten();
        let mut machine = Machine {
            host: name.into(),
            // That image's entry point is the program.
            command: (name == "prometheus")
                .then(|| name.into())
                .into_iter()
                .chain(list(&service["command"]).iter().map(text))
                .collect(),
            variables: variables.map(|(name, value)| (name.clone(), text(value).replace(":5432/", &port))).collect(),
            paths: vec![("/tmp/".into(), machines.folder(&format!("tmp-{name}/")))],
        };
        if name == "nginx" {
            // Started by root, its workers would become a user who can't enter the test's folder.
            machine.command.last_mut().unwrap().push_str(" user root;");
        }
        let here = |volume: &Value| match volume["type"] == "bind" {
            true => machines.folder("configs").join(PathBuf::from(text(&volume["source"])).file_name().unwrap()),
            false => machines.folder(&text(&volume["source"])),
        };
        machine.paths.extend(list(&service["volumes"]).iter().map(|volume| (text(&volume["target"]), here(volume))));
        for volume in list(&service["volumes"]).iter().filter(|volume| volume["type"] == "bind") {
            fs::write(here(volume), machines.localize(&machine, &fs::read_to_string(text(&volume["source"])).unwrap()))
                .unwrap();
        }
        machine
    }

    fn start(&mut self, name: &'static str) {
        self.running.insert(name, self.machines.start(&self.machine(name)));
    }

    async fn is_healthy(&self, name: &str) {
        let check = list(&self.services[name]["healthcheck"]["test"]).last().unwrap();
        answers(text(check).replace("localhost", self.machines.address(name))).await;
    }

    async fn query(&self, query: &str) -> Vec<Value> {
        let prometheus = Api::new(format!("http://{}:9090", self.machines.address("prometheus")), None);
        let answer = Api::insist(prometheus.request("GET", "/api/v1/query").query(&[("query", query)])).await.is("200");
        list(&answer.body["data"]["result"]).iter().filter(|series| series["value"][1] != "NaN").cloned().collect()
    }

    /// Those that a busy test machine can't set off.
    async fn firing(&self) -> String {
        let query =
            r#"ALERTS{alertstate="firing", alertname=~"Stockade(NodeDown|FeedDown|NoRouterReady|ClockOff|Cert.*)"}"#;
        let mut names: Vec<_> =
            self.query(query).await.iter().map(|alert| text(&alert["metric"]["alertname"])).collect();
        names.sort();
        names.dedup();
        names.join(" ")
    }
}

fn dashboard_queries() -> Vec<String> {
    let read = |file: fs::DirEntry| serde_json::from_slice::<Value>(&fs::read(file.path()).unwrap()).unwrap();
    let dashboards: Vec<_> = fs::read_dir(in_checkout("grafana/dashboards")).unwrap().flatten().map(read).collect();
    let targets =
        dashboards.iter().flat_map(|dashboard| list(&dashboard["panels"])).flat_map(|panel| list(&panel["targets"]));
    targets.map(|target| text(&target["expr"]).replace("$__rate_interval", "1m").replace("$sale", ".*")).collect()
}

#[tokio::test]
async fn the_stack_sells_through_a_rolling_restart_fills_every_dashboard_and_raises_its_alerts() {
    let mut stack = Stack::up().await;
    assert_eq!(files_in(&stack.machines.folder("files-a")), "ca.pem cluster.toml node-a.key node-a.pem");
    assert_eq!(files_in(&stack.machines.folder("files-router")), "ca.pem cluster.toml keys.env router.key router.pem");
    let api = admin(format!("{}:8080", stack.machines.address("nginx")), &stack.machines.folder("cluster")).await;
    api.open_sale(1_000_000).await;
    let items = Value::from_iter((0..10_000).map(|sku| json!({"sku": sku.to_string(), "stock": 1})));
    let created =
        Api::insist(api.request("PUT", "/v1/sales/large").json(&json!({"entry": {"queue": true}, "items": items})))
            .await;
    let logged = format!(r#""request_id":"{}""#, created.header("x-request-id"));
    assert!(["router-1", "router-2"].iter().any(|router| stack.running[router].log().contains(&logged)));
    Output::of(&mut api.command(stack.machines.folder.path(), "bench --seconds 1 --batch 16 --rate 200")).succeeds();

    let restart = async {
        for name in SERVERS {
            stack.running[name].signal(Signal::TERM);
            assert!(stack.running.get_mut(name).unwrap().exit().await.success());
            stack.start(name);
            stack.is_healthy(name).await;
        }
        assert!(dashboard_queries().len() > 30);
        let empty = async || {
            api.call("POST", "/v1/sales/large/pass", json!({"buyer": "u"})).await;
            api.get("/v1/sales/none").await;
            let mut empty = Vec::new();
            for query in dashboard_queries() {
                empty.extend(stack.query(&query).await.is_empty().then_some(query));
            }
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            empty
        };
        until("the queries with no data", Vec::new(), empty).await;
    };
    let answers = api.sell_during(restart).await;
    assert!(answers.iter().all(Answer::is_order), "{}", tally(&answers));
    assert!(stack.query(r#"{__name__=~"stockade_.*", instance="router-1:7200"}"#).await.len() < 1000);
    assert!(
        stack.running["node-a"]
            .log()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).unwrap()["level"].is_string())
    );
    until("the feed's backlog", json!(0), async || api.audit().await["feed_pending"].take()).await;

    for name in ["node-a", "router-1"] {
        let page = Api::new(format!("http://{}:7200", stack.machines.address(name)), None)
            .request("GET", "/metrics")
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        let file = stack.machines.folder("metrics").join(name);
        fs::write(&file, page).unwrap();
        Output::of(stack.machines.program("promtool").args(["check", "metrics"]).stdin(fs::File::open(file).unwrap()))
            .succeeds();
    }

    assert_eq!(stack.firing().await, "");
    stack.running.remove("node-c");
    stack.postgres.server.stop();
    until("the alerts", "StockadeFeedDown StockadeNodeDown".into(), async || stack.firing().await).await;
}

#[test]
fn every_alert_passes_its_test_and_has_its_entry_in_the_runbook() {
    let read = |path| fs::read_to_string(in_checkout(path)).unwrap();
    Output::of(Machines::new().program("promtool").args(["test", "rules"]).arg(in_checkout("grafana/alerts.test.yml")))
        .succeeds();
    let (rules, tests, runbook) =
        (read("grafana/alerts.yml"), read("grafana/alerts.test.yml"), read("docs/runbook.md"));
    let alerts: Vec<_> = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    assert!(alerts.len() > 10);
    for alert in alerts {
        assert!(
            tests.contains(&format!("- alertname: {alert}\n")) && runbook.contains(&format!("### {alert}\n")),
            "{alert}"
        );
    }
}
