use std::fs;
use std::process::Command;
use std::time::Duration;

use proto::codec::{FORMAT, encode};
use proto::query::{Query, ReadDigest};
use proto::wire::Inquiry;
use proto::wire::groups_client::GroupsClient;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::harness::{Cluster, Output, Signal, stockade, until};

fn run_node(cluster: &Cluster, name: &str, data: &str) -> Output {
    Output::of(&mut stockade(cluster.folder.path(), &format!("node --cluster cluster --name {name} --data {data}")))
}

#[tokio::test]
async fn nodes_form_a_cluster_in_any_order_and_bring_its_leaders_home_and_one_that_stops_hands_them_over() {
    let mut cluster = Cluster::init(3, 4);
    cluster.start_node("c");
    cluster.start_node("b");
    let api = cluster.router("").await;
    api.open_sale(1).await;
    cluster.start_node("a");
    for (group, node) in [(0, "a"), (1, "b"), (3, "b"), (4, "c")] {
        until("the leaders", vec![node.to_string()], async || cluster.leaders(group).await).await;
    }
    assert!(api.buy_until_known("u").await.is_order());

    let node = cluster.processes.get_mut("b").unwrap();
    let before = node.log().len();
    node.signal(Signal::TERM);
    assert!(node.exit().await.success() && node.log()[before..].contains("no longer leading shard 1"));
}

#[tokio::test]
async fn a_node_refuses_data_that_is_not_its_own_and_says_why() {
    let (mut cluster, _api) = Cluster::start().await;
    cluster.processes["a"].logs("is listening").await;
    run_node(&cluster, "a", "data-a").fails_saying("another process is using it");
    let node = cluster.processes.get_mut("a").unwrap();
    node.signal(Signal::TERM);
    assert!(node.exit().await.success());

    run_node(&cluster, "b", "data-a").fails_saying("it belongs to node a, and this is node b");
    run_node(&cluster, "z", "data-a").fails_saying("Its nodes are: a, b, c");
    run_node(&cluster, "a", "cluster").fails_saying("it holds other files");
    let data = cluster.path("data-a");
    run_node(&Cluster::init(3, 3), "a", data.to_str().unwrap())
        .fails_saying(&format!("it belongs to cluster {}", cluster.config.id));
    let config = fs::read_to_string(cluster.path("cluster/cluster.toml")).unwrap();
    fs::write(cluster.path("cluster/cluster.toml"), config.replace("shards = 3", "shards = 4")).unwrap();
    run_node(&cluster, "a", "data-a").fails_saying("it was written for 3 shards");

    // A later format may have tables that this one lacks.
    let options = rocksdb::Options::default();
    let mut db = rocksdb::DB::open_cf(&options, &data, rocksdb::DB::list_cf(&options, &data).unwrap()).unwrap();
    db.create_cf("later", &options).unwrap();
    db.put("identity", [FORMAT + 1]).unwrap();
    drop(db);
    run_node(&cluster, "a", "data-a").fails_saying("Run a newer version");
}

#[tokio::test]
async fn a_node_that_has_lost_its_data_stays_out() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(1).await;
    for peer in ["b", "c"] {
        cluster.processes[peer].logs("linked to node a").await;
    }
    cluster.kill(&["a"]);
    run_node(&cluster, "a", "empty").fails_saying("it was seen before with another data folder");
    assert!(api.buy_until_known("u").await.is_order());
}

#[tokio::test]
async fn a_node_on_an_older_copy_of_its_data_stays_out_even_after_the_others_restart() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(1000).await;
    cluster.kill(&["a"]);
    Output::of(Command::new("cp").arg("-a").args(["data-a", "backup"].map(|name| cluster.path(name)))).succeeds();
    // With b away, every order rests on what a syncs from now on, and only c knows.
    cluster.kill(&["b"]);
    cluster.start_node("a");
    for n in 0..30 {
        assert!(api.buy_until_known(&format!("u-{n}")).await.is_order());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    cluster.kill(&["a", "c"]);
    cluster.start_node("c");
    run_node(&cluster, "a", "backup").fails_saying("it was seen before with newer data");
    cluster.kill(&["c"]);
    cluster.start_node("b");
    run_node(&cluster, "a", "backup").fails_saying("node c refuses this node");
    cluster.start_nodes();
    cluster.processes["a"].logs("linked to node c").await;
    assert_eq!(api.counts().await, [970, 30, 0]);
}

#[tokio::test]
async fn only_holders_of_the_cluster_s_certificates_that_speak_its_protocol_can_connect() {
    let mut cluster = Cluster::running(1, 1);
    cluster.router("").await;
    let node = &cluster.config.founders[0];
    let ask = async |channel: Channel| {
        let inquiry = Inquiry { group: 1, query: encode(&Query::from(ReadDigest {})).into(), allow_stale: true };
        GroupsClient::new(channel).ask(inquiry).await
    };
    assert!(ask(cluster.channel("a")).await.is_ok());

    let endpoint = |scheme, protocols| {
        Endpoint::from_shared(format!("{scheme}://{}", node.address))
            .unwrap()
            .user_agent(format!("stockade/9.0.0/{protocols}"))
            .unwrap()
    };
    assert!(ask(endpoint("http", "1-1").connect_lazy()).await.is_err());
    let read = |cluster: &Cluster, file| cluster.config.read(file).unwrap();
    let anonymous = ClientTlsConfig::new()
        .ca_certificate(Certificate::from_pem(read(&cluster, "ca.pem")))
        .domain_name("a.nodes.stockade.internal");
    let router_of = |cluster| {
        anonymous.clone().identity(Identity::from_pem(read(cluster, "router.pem"), read(cluster, "router.key")))
    };
    let ask_as = async |tls, protocols| ask(endpoint("https", protocols).tls_config(tls).unwrap().connect_lazy()).await;
    assert!(ask_as(anonymous.clone(), "1-1").await.is_err());
    let other = Cluster::init(1, 1);
    assert!(ask_as(router_of(&other), "1-1").await.is_err());
    assert!(ask_as(router_of(&cluster), "1-2").await.is_ok());
    assert!(ask_as(router_of(&cluster), "2-3").await.unwrap_err().message().contains("can't work with 9.0.0"));
}
