use serde::Deserialize;
use serde_json::{Value, json};

use super::{admin, answers, files_in, in_checkout, list, text};
use crate::harness::{Machine, Machines, Output, Process};

const REGIONS: [&str; 3] = ["eu", "us", "asia"];

fn render(machines: &Machines, region: &str, settings: &str) -> Vec<Value> {
    let helm = |verb: &[&str]| {
        let mut command = machines.program("helm");
        command.args(verb).arg(in_checkout("deploy/helm/stockade")).args(["--set", settings, "--values"]);
        Output::of(command.arg(in_checkout(&format!("deploy/helm/regions/{region}.yaml")))).succeeds()
    };
    helm(&["lint", "--strict"]);
    serde_norway::Deserializer::from_str(&helm(&["template", region]))
        .map(|document| Value::deserialize(document).unwrap())
        .collect()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("there is no {kind}"))
}

/// As a kubelet would run it. A secret is the folder of that name.
fn container(machines: &Machines, host: &str, pod: &Value, container: &Value) -> Machine {
    let name = host.split('.').next().unwrap();
    let variable = |variable: &Value| match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
        Some("metadata.name") => (text(&variable["name"]), name.to_owned()),
        _ => (text(&variable["name"]), text(&variable["value"])),
    };
    let variables: Vec<_> = list(&container["env"]).iter().map(variable).collect();
    let expanded = |word: &Value| {
        variables.iter().fold(text(word), |word, (name, value)| word.replace(&format!("$({name})"), value))
    };
    let mount = |mount: &Value| {
        let volume = list(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
        let secret = volume.and_then(|volume| volume["secret"]["secretName"].as_str());
        (text(&mount["mountPath"]), machines.folder(secret.unwrap_or(&format!("{name}/{}", text(&mount["name"])))))
    };
    let (command, paths) = (
        list(&container["command"]).iter().map(expanded).collect(),
        list(&container["volumeMounts"]).iter().map(mount).collect(),
    );
    Machine { host: host.into(), command, variables, paths }
}

fn start(machines: &Machines, host: &str, workload: &Value) -> Process {
    let pod = &workload["spec"]["template"]["spec"];
    for first in list(&pod["initContainers"]) {
        Output::of(&mut machines.command(&container(machines, host, pod, first))).succeeds();
    }
    machines.start(&container(machines, host, pod, &pod["containers"][0]))
}

async fn passes_its_probes(machines: &Machines, host: &str, workload: &Value) {
    let container = &workload["spec"]["template"]["spec"]["containers"][0];
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"].map(|probe| &container[probe]["httpGet"]) {
        let port =
            &list(&container["ports"]).iter().find(|port| port["name"] == probe["port"]).unwrap()["containerPort"];
        answers(format!("http://{}:{port}{}", machines.address(host), text(&probe["path"]))).await;
    }
}

#[tokio::test]
async fn the_chart_s_pods_sell_in_three_regions_and_find_a_node_at_its_new_address() {
    let mut machines = Machines::new();
    let everything = render(
        &machines,
        "eu",
        "podMonitor=true,routers.tlsSecret=tls,routers.postgresSecret=shop,routers.env.STOCKADE_MAX_CONNECTIONS=99",
    );
    for kind in ["PodMonitor", "HorizontalPodAutoscaler", "PodDisruptionBudget"] {
        of_kind(&everything, kind);
    }
    let releases = REGIONS.map(|region| render(&machines, region, "nodes.replicas=1"));
    let [nodes, routers] =
        ["StatefulSet", "Deployment"].map(|kind| releases.each_ref().map(|release| of_kind(release, kind)));
    let hosts = nodes.map(|set| format!("{}-0.{}", text(&set["metadata"]["name"]), text(&set["spec"]["serviceName"])));
    let run = |arguments: String| Output::of(machines.program("stockade").args(arguments.split(' '))).succeeds();
    let flags =
        REGIONS.iter().zip(&hosts).map(|(region, host)| format!(" --node {region}-node-0={host}:7100@{region}"));
    run(format!("init cluster --shards 1 --survive region{}", flags.collect::<String>()));
    for region in REGIONS {
        run(format!("cluster bundle --cluster cluster --node {region}-node-0 {region}-nodes"));
        run(format!("cluster bundle --cluster cluster --router {region}-routers"));
    }

    let mut pods: Vec<_> = hosts.iter().map(String::as_str).zip(nodes).collect();
    pods.push(("us-router", routers[1]));
    pods.iter().for_each(|(host, _)| machines.assign(host, None));
    let mut running: Vec<_> = pods.iter().map(|(host, workload)| start(&machines, host, workload)).collect();
    for (host, workload) in &pods {
        passes_its_probes(&machines, host, workload).await;
    }
    assert_eq!(
        files_in(&machines.folder("eu-node-0/own-files")),
        "ca.pem cluster.toml node-eu-node-0.key node-eu-node-0.pem"
    );
    let api = admin(format!("{}:8080", machines.address("us-router")), &machines.folder("cluster")).await;
    api.open_sale(2).await;
    assert!(api.buy_until_known("u").await.is_order());

    drop(running.remove(0));
    machines.assign(&hosts[0], None);
    running.push(start(&machines, &hosts[0], nodes[0]));
    passes_its_probes(&machines, &hosts[0], nodes[0]).await;
    drop(running.remove(0));
    assert!(api.buy_until_known("v").await.is_order());
    let status = api.get("/v1/cluster").await.body;
    assert_eq!(
        Value::from_iter(list(&status["nodes"]).iter().map(|node| node["up"].clone())),
        json!([true, false, true])
    );
}
