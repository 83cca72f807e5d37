//! Changing a cluster's nodes and shards.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Answer, Api, Cluster, Output, crowd, order_of, stockade, tally, until};

/// Such as "a:4 b:4", for one field of each node.
fn each(status: &Value, field: &str) -> String {
    let of = |node: &Value| format!("{}:{}", node["name"].as_str().unwrap(), node[field]);
    status["nodes"].as_array().unwrap().iter().map(of).collect::<Vec<_>>().join(" ")
}

async fn all_are_held(api: &Api, answers: &[Answer]) {
    assert!(answers.len() > 100 && answers.iter().all(Answer::is_order), "{}", tally(answers));
    assert_eq!(api.counts().await[1], answers.len() as u64);
}

#[tokio::test]
async fn every_node_gives_way_to_another_in_mid_sale_and_no_order_fails() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(1_000_000).await;
    let work = async {
        cluster.run(&api, "cluster remove a").fails_saying("no node that is up could take over");
        cluster.operate(&api, &format!("cluster add {}", cluster.spec("d"))).await;
        cluster.start_node("d");
        cluster.processes["d"].logs("linked to node a").await;
        assert_eq!(each(&cluster.operate(&api, "cluster rebalance").await, "keeps"), "a:3 b:3 c:3 d:3");
        assert_eq!(cluster.operate(&api, "cluster add-shards --to 4").await["groups"].as_array().unwrap().len(), 5);
        assert_eq!(each(&cluster.operate(&api, "cluster drain a").await, "keeps"), "a:0 b:5 c:5 d:5");
        cluster.processes["a"].logs("its data here is dropped").await;
        assert!(each(&cluster.operate(&api, "cluster undrain a").await, "keeps").starts_with("a:3"));
        cluster.operate(&api, "cluster remove b").await;
        cluster.expect_exit("b").await;
        for (old, new) in [("a", "e"), ("c", "f")] {
            cluster.operate(&api, &format!("cluster replace {old} --with {} --wait 0", cluster.spec(new))).await;
            cluster.start_node(new);
            cluster.operate(&api, "cluster wait").await;
            cluster.expect_exit(old).await;
        }
    };
    let answers = api.sell_during(work).await;

    // This one has to find a cluster that has none of its founders.
    let second = cluster.router("").await;
    assert_eq!(each(&cluster.operate(&second, "cluster status").await, "keeps"), "d:5 e:5 f:5");
    all_are_held(&second, &answers).await;
    second.call("PUT", "/v1/sales/new", json!({"items": [{"sku": "A", "stock": 8}]})).await.is("201");
    api.call("POST", "/v1/sales/new/orders", order_of("u")).await.is("201");
    let shards = async |sale| {
        api.get(&format!("/v1/sales/{sale}/audit")).await.body["items"][0]["shards"].as_array().unwrap().len()
    };
    assert_eq!([shards("s").await, shards("new").await], [3, 4]);
}

#[tokio::test]
async fn a_node_that_has_lost_its_disk_is_replaced_unless_that_would_cost_a_majority() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(1000).await;
    assert_eq!(tally(&crowd(300, 30, async |n| api.buy_until_known(&n.to_string()).await).await), "300 x 201");
    cluster.operate(&api, "cluster wait").await;
    cluster.run(&api, "cluster replace c").fails_saying("c is up");
    cluster.kill(&["c"]);
    // If c led a group, the reason is another until that has a new leader.
    let replace = format!("cluster replace a --cluster cluster --wait 0 --with {}", cluster.spec("d"));
    until("the refusal", true, async || cluster.run(&api, &replace).stderr.contains("no majority, with d and c down"))
        .await;

    fs::rename(cluster.path("data-c"), cluster.path("old")).unwrap();
    let run_on = |data| {
        Output::of(&mut stockade(cluster.folder.path(), &format!("node --cluster cluster --name c --data {data}")))
    };
    run_on("data-c").fails_saying("stockade cluster replace");
    cluster.operate(&api, "cluster replace c --wait 0").await;
    run_on("old").fails_saying("has been removed or replaced");
    cluster.start_node("c");
    cluster.operate(&api, "cluster wait").await;

    cluster.kill(&["b"]);
    assert!(api.buy_until_known("after").await.is_order());
    assert_eq!(api.counts().await, [699, 301, 0]);
}

#[tokio::test]
async fn one_node_grows_to_three() {
    let mut cluster = Cluster::running(1, 2);
    let api = cluster.router("").await;
    api.open_sale(1_000_000).await;
    let work = async {
        for name in ["b", "c"] {
            cluster.operate(&api, &format!("cluster add {}", cluster.spec(name))).await;
            cluster.start_node(name);
            cluster.processes[name].logs("linked to node a").await;
        }
        assert_eq!(each(&cluster.operate(&api, "cluster rebalance").await, "keeps"), "a:3 b:3 c:3");
        cluster.operate(&api, "cluster wait").await;
        cluster.stop("a").await;
    };
    all_are_held(&api, &api.sell_during(work).await).await;
}
