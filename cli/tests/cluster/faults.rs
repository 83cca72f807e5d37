use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::harness::{Answer, Api, Cluster, Postgres, Signal, crowd, order_of, until};

#[tokio::test]
async fn a_hundred_thousand_buyers_get_exactly_ten_thousand_units_while_nodes_are_killed() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 3));
    let apis = [cluster.router(&postgres.flag()).await, cluster.router(&postgres.flag()).await];
    apis[0].open_sale(10_000).await;
    let (victim, cluster) = (cluster.leader(1).await, RefCell::new(cluster));
    let orders = crowd(100_000, 256, async |n| {
        if n == 5000 {
            cluster.borrow_mut().kill(&[&victim]);
        }
        let answer = apis[n % 2].buy_until_known(&format!("u-{n}")).await;
        assert!(answer.is_order() || answer.outcome() == "409 all_held", "{answer:?}");
        answer.is_order().then(|| format!("{}|u-{n}|held", answer.id()))
    })
    .await;
    let acknowledged: BTreeSet<String> = orders.into_iter().flatten().collect();
    assert_eq!(acknowledged.len(), 10_000);
    assert_eq!(apis[1].counts().await, [0, 10_000, 0]);
    postgres.has("stockade", [10_000; 3]).await;
    let rows = postgres.query("SELECT id, buyer, status FROM stockade.orders").await;
    assert!(rows.lines().map(String::from).collect::<BTreeSet<_>>() == acknowledged);

    let mut cluster = cluster.into_inner();
    cluster.kill(&["a", "b", "c"].into_iter().filter(|node| *node != victim).collect::<Vec<_>>());
    cluster.start_nodes();
    let row =
        |order: &serde_json::Value| ["id", "buyer", "status"].map(|field| order[field].as_str().unwrap()).join("|");
    assert!(apis[0].orders("limit=1000").await.iter().map(row).collect::<BTreeSet<_>>() == acknowledged);
    assert_eq!(apis[0].counts().await, [0, 10_000, 0]);
}

#[tokio::test]
async fn no_acknowledged_order_is_lost_when_all_nodes_are_killed_in_mid_sale() {
    let (cluster, api) = Cluster::start().await;
    api.open_sale(100_000).await;
    let cluster = RefCell::new(cluster);
    let ids = crowd(9000, 200, async |n| {
        if n % 3000 == 2000 {
            cluster.borrow_mut().kill(&["a", "b", "c"]);
            cluster.borrow_mut().start_nodes();
        }
        api.buy_until_known(&format!("u-{n}")).await.id()
    })
    .await;
    assert!(crowd(9000, 200, async |n| api.buy_until_known(&format!("u-{n}")).await.is("200").id()).await == ids);
    assert_eq!(api.counts().await, [91_000, 9000, 0]);
}

#[tokio::test]
async fn a_replica_that_missed_more_than_the_log_keeps_catches_up_and_leads_again() {
    let mut cluster = Cluster::running(3, 1);
    let api = cluster.router("").await;
    api.open_sale(100_000).await;
    api.buy("early").await.is("201");
    cluster.kill(&["b"]);
    // Enough for the log to be purged and a checkpoint to be written.
    let order =
        |n| json!({"buyer": format!("u-{n}"), "items": [{"sku": "A"}], "metadata": {"note": format!("{n:0>1000}")}});
    let ids = crowd(36_000, 200, async |n| Api::insist(api.order_request("key", &order(n))).await.id()).await;

    cluster.start_nodes();
    cluster.processes["b"].logs("shard 1 caught up from a snapshot").await;
    for restart in [false, true] {
        if restart {
            cluster.kill(&["a", "b", "c"]);
            cluster.start_nodes();
        }
        until("the shard's leader", vec!["b".to_string()], async || cluster.leaders(1).await).await;
        assert_eq!(api.counts().await, [63_999, 36_001, 0]);
        for n in (0..36_000).step_by(499) {
            assert_eq!(Api::insist(api.order_request("key", &order(n))).await.is("200").id(), ids[n]);
        }
    }
}

#[tokio::test]
async fn a_node_that_is_sending_snapshots_stops_cleanly() {
    let (mut cluster, api) = Cluster::start().await;
    cluster.kill(&["b"]);
    for round in 0..20 {
        let item = |sku| json!({"sku": format!("{sku}"), "stock": 0, "name": format!("{round:>01000}")});
        api.put_sale(json!({"items": (0..1000).map(item).collect::<Vec<_>>()})).await;
    }
    // It takes a stop while a chunk is being read to show anything, so there are many.
    for _ in 0..24 {
        cluster.start_nodes();
        for node in ["a", "c"] {
            cluster.processes[node].logs("is listening").await;
        }
        let news = ["is getting a snapshot", "leading"];
        until("b's catching up", true, async || news.iter().any(|news| cluster.processes["b"].log().contains(news)))
            .await;
        tokio::time::sleep(std::time::Duration::from_millis(30)).await;
        ["a", "c"].iter().for_each(|node| cluster.processes[*node].signal(Signal::TERM));
        for node in ["a", "c"] {
            let mut process = cluster.processes.remove(node).unwrap();
            assert!(process.exit().await.success() && !process.log().contains("panicked"));
        }
        cluster.kill(&["b"]);
    }
}

#[tokio::test]
async fn an_order_that_a_cut_off_leader_took_is_unknown_and_its_key_settles_it() {
    let mut cluster = Cluster::running(3, 1);
    let api = cluster.router("").await;
    api.open_sale(10).await;
    api.buy("first").await.is("201");
    let signal_all = |signal| ["a", "b", "c"].iter().for_each(|node| cluster.processes[*node].signal(signal));
    let mut unknown = None;
    // An order that only queues behind the line's own heartbeat was never sent, and is rightly `unavailable`.
    while unknown.is_none() {
        api.buy_until_known("first").await.is("200");
        signal_all(Signal::STOP);
        let answer = api.call("POST", "/v1/sales/s/orders", order_of("u")).await;
        unknown = (answer.outcome() != "503 unavailable").then(|| answer.is("504 outcome_unknown"));
        api.buy("never sent").await.is("503 unavailable");
        signal_all(Signal::CONT);
    }
    assert!(
        Api::insist(api.order_request(unknown.unwrap().header("idempotency-key"), &order_of("u"))).await.is_order()
    );
    assert_eq!(api.counts().await, [8, 2, 0]);
}

#[tokio::test]
async fn a_sale_goes_on_past_a_leader_that_hangs() {
    let (cluster, api) = Cluster::start().await;
    api.open_sale(600).await;
    let leader = &cluster.processes[&cluster.leader(1).await];
    let answers = crowd(700, 20, async |n| {
        match n {
            100 => leader.signal(Signal::STOP),
            400 => leader.signal(Signal::CONT),
            _ => {}
        }
        api.buy_until_known(&format!("u-{n}")).await
    })
    .await;
    assert_eq!(answers.iter().filter(|answer| answer.is_order()).count(), 600);
    assert_eq!(api.counts().await, [0, 600, 0]);
}

#[tokio::test]
async fn sales_go_on_while_the_catalog_has_no_majority_even_through_a_new_router() {
    // The catalog is on a, b and c, and the one shard on b, c and d.
    let mut cluster = Cluster::running(4, 1);
    let api = cluster.router("").await;
    api.open_sale(10).await;
    // Once it has led, a replica has applied the sale.
    cluster.kill(&["a"]);
    api.open_sale(10).await;
    let survivor = cluster.leader(0).await;
    cluster.kill(&[if survivor == "b" { "c" } else { "b" }]);
    let fresh = cluster.router("").await;
    assert!(api.buy_until_known("u").await.is_order() && fresh.buy_until_known("v").await.is_order());
    fresh.patch_sale(json!({"name": "New"})).await.is("503 unavailable");
    fresh.call("POST", "/v1/sales/other/orders", order_of("u")).await.is("503 unavailable");
}

#[tokio::test]
async fn a_router_answers_what_is_under_way_before_it_stops() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(1).await;
    let (body, key) = (order_of("u").to_string(), &cluster.keys.server.current);
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
    let headers =
        format!("Host: x\r\nAuthorization: Bearer {key}\r\nExpect: 100-continue\r\nContent-Length: {}", body.len());
    write!(stream, "POST /v1/sales/s/orders HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let mut go_on = [0; 25];
    stream.read_exact(&mut go_on).unwrap();
    assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");

    let router = cluster.processes.get_mut("router-1").unwrap();
    router.signal(Signal::TERM);
    until("a new request's status", 0, async || Answer::to(api.request("GET", "/healthz")).await.status).await;
    stream.write_all(body.as_bytes()).unwrap();
    let answer = std::io::read_to_string(stream).unwrap();
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    assert!(router.exit().await.success());
}
