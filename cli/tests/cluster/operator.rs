//! Blocking a buyer, cancelling their holds, and extending everyone's.

use serde_json::json;

use crate::harness::{Cluster, crowd, in_seconds, order_of, until};

#[tokio::test]
async fn a_blocked_buyer_keeps_their_orders_and_gets_no_more_on_any_router() {
    let (mut cluster, api) = Cluster::start().await;
    let other = cluster.router("").await;
    api.put_sale(json!({"per_buyer": 9, "items": [{"sku": "A", "stock": 9}]})).await;
    let orders = crowd(3, 1, async |n| api.order(&n.to_string(), &order_of("..")).await.is("201").id()).await;
    api.buy("u").await.is("201");

    assert_eq!(cluster.run(&api, "buyer block .. 王").succeeds(), "Buyers blocked: 2.\n");
    api.buy("..").await.is("403 buyer_blocked");
    until("the block", "403 buyer_blocked".to_string(), async || other.pass(json!({"buyer": ".."})).await.outcome())
        .await;
    assert_eq!(other.order("0", &order_of("..")).await.is("200").id(), orders[0]);
    other.step(&orders[0], "confirm", json!({})).await.is("200");
    assert_eq!(cluster.run(&api, "sale cancel-holds s ..").succeeds(), "Holds cancelled: 2.\n");
    assert_eq!(api.counts().await, [7, 1, 1]);

    cluster.kill(&["a", "b", "c", "router-1", "router-2"]);
    cluster.start_nodes();
    let api = cluster.router("").await;
    api.buy_until_known("王").await.is("403 buyer_blocked");
    assert_eq!(api.get("/v1/buyers/blocked?limit=1").await.body, json!({"buyers": [".."], "next": ".."}));
    cluster.run(&api, "buyer unblock ..").succeeds();
    assert_eq!(cluster.run(&api, "buyer blocked").succeeds(), "王\n");
    assert!(api.buy_until_known("..").await.is_order());
}

#[tokio::test]
async fn all_holds_are_extended_as_far_as_the_sale_allows() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(30).await;
    let orders = crowd(30, 30, async |n| api.buy(&n.to_string()).await.is("201").id()).await;
    api.step(&orders[0], "confirm", json!({})).await.is("200");
    assert_eq!(cluster.run(&api, "sale extend-holds s --until 30m").succeeds(), "Holds extended: 29.\n");
    assert!(cluster.run(&api, "sale extend-holds s --until 2h").succeeds().contains("`max_hold_seconds`: 29"));
    cluster.run(&api, "sale extend-holds s --until 2020-01-01T00:00Z").fails_saying("is in the past");
    cluster.run(&api, "sale extend-holds s --until 2099-01-01T00:00").fails_saying("with an offset or a zone");

    api.patch_sale(json!({"max_hold_seconds": 86_400})).await.is("200");
    let until = json!({"expires_at": in_seconds(7200)});
    for extended in [29, 0] {
        let answer = api.call("POST", "/v1/sales/s/extend-holds", until.clone()).await.is("200");
        assert_eq!(answer.body, json!({"extended": extended, "at_maximum": 0}));
    }
    let held = api.orders("status=held").await;
    assert!(
        held.len() == 29
            && held.iter().all(|order| order["version"] == 4 && order["expires_at"] == held[0]["expires_at"])
    );

    cluster.kill(&["a", "b", "c"]);
    cluster.run(&api, "sale extend-holds s --until 3h").fails_saying("shards [1,2,3] can't be reached");
}
