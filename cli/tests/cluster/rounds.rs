use std::fs;

use serde_json::{Value, json};

use crate::harness::{Answer, Api, Cluster, crowd, in_seconds, order_of, until};

/// Each item's units on sale, by an audit that balances.
async fn stocks(api: &Api, sale: &str) -> Value {
    let audit = Api::insist(api.request("GET", &format!("/v1/sales/{sale}/audit"))).await.is("200").body;
    assert_eq!(audit["balanced"], true);
    audit["items"].as_array().unwrap().iter().map(|item| item["stock"].clone()).collect()
}

async fn winners_of_sixty(api: &Api, sale: &str) -> usize {
    let buy = async |n: usize| {
        let request = api.request("POST", &format!("/v1/sales/{sale}/orders")).header("Idempotency-Key", "key");
        Api::insist(request.json(&order_of(&n.to_string()))).await
    };
    crowd(60, 20, buy).await.iter().filter(|answer| answer.is_order()).count()
}

#[tokio::test]
async fn a_round_takes_over_what_is_left_and_no_file_puts_it_on_sale_twice() {
    let (mut cluster, api) = Cluster::start().await;
    // Both routers try to carry the same units.
    let other = cluster.router("").await;
    let items = json!([{"sku": "A", "stock": 50, "price": "9.50"}, {"sku": "B", "stock": 4, "price": 1}]);
    let mut first = json!({"currency": "EUR", "hold_seconds": 900, "ends_at": in_seconds(600), "items": items});
    api.put_sale(first.clone()).await;
    let orders = crowd(20, 10, async |n| api.buy_until_known(&n.to_string()).await.id()).await;

    fs::write(cluster.path("2.toml"), "id = 'two'\nfollows = 's'\n").unwrap();
    cluster.run(&api, "sale apply 2.toml").fails_saying("no `stock` until that has ended");
    fs::write(cluster.path("2.toml"), "id = 'two'\nfollows = 's'\n[[items]]\nsku = 'A'\nstock = 5\n").unwrap();
    let second = cluster.operate(&api, "sale apply 2.toml").await;
    assert_eq!(
        [&second["hold_seconds"], &second["ends_at"], &second["items"][0]["price"]],
        [&json!(900), &Value::Null, &json!("9.50")]
    );
    assert_eq!(stocks(&api, "two").await, json!([5, 0]));
    assert!(api.call("PUT", "/v1/sales/fork", json!({"follows": "s"})).await.text("detail").contains("Follow \"two\""));

    first["ends_at"] = in_seconds(0).into();
    api.put_sale(first.clone()).await;
    until("the next round's stock", json!([35, 4]), async || stocks(&other, "two").await).await;
    api.put_sale(first).await;
    cluster.run(&api, "sale apply 2.toml").succeeds();
    assert_eq!([stocks(&api, "s").await, stocks(&api, "two").await], [json!([20, 0]), json!([35, 4])]);

    // A third round, of one item, opens with its units, and gets what comes back in the first.
    api.call("PATCH", "/v1/sales/two", json!({"ends_at": in_seconds(-1)})).await.is("200");
    let third = json!({"follows": "two", "items": [{"sku": "A", "stock": 0}]});
    api.call("PUT", "/v1/sales/three?replace=true", third).await.is("201");
    api.step(&orders[0], "cancel", json!({})).await.is("200");
    until("the last round's stock", json!([36]), async || stocks(&api, "three").await).await;
    assert_eq!([stocks(&api, "s").await, stocks(&api, "two").await], [json!([19, 0]), json!([0, 4])]);
    assert_eq!(winners_of_sixty(&other, "three").await, 36);
    cluster.run(&api, "sale delete two").fails_saying("handed units on");
}

async fn order_in(api: &Api, sale: &str, buyer: &str) -> Answer {
    api.call("POST", &format!("/v1/sales/{sale}/orders"), order_of(buyer)).await
}

#[tokio::test]
async fn units_go_back_when_an_earlier_round_is_lowered_or_an_unused_one_is_deleted() {
    let (_cluster, api) = Cluster::start().await;
    let (ended, stock) = (in_seconds(-1), |stock: u64| json!({"items": [{"sku": "A", "stock": stock}]}));
    api.put_sale(stock(10)).await;
    let first = api.buy("first").await.is("201").id();
    api.call("PATCH", "/v1/sales/s", json!({"ends_at": ended})).await.is("200");
    api.call("PUT", "/v1/sales/slip", json!({"follows": "s"})).await.is("201");
    until("the round's stock", json!([9]), async || stocks(&api, "slip").await).await;
    api.call("DELETE", "/v1/sales/slip", json!({})).await.is("204");
    api.call("PUT", "/v1/sales/two", json!({"follows": "s", "ends_at": ended})).await.is("201");
    api.call("PUT", "/v1/sales/three", json!({"follows": "two"})).await.is("201");
    until("the last round's stock", json!([9]), async || stocks(&api, "three").await).await;
    order_in(&api, "three", "second").await.is("201");
    api.call("DELETE", "/v1/sales/two", json!({})).await.is("409 invalid_state");

    // As after a restore, so that no sweep carries the units forward again meanwhile.
    for sale in ["s", "two", "three"] {
        api.call("POST", &format!("/v1/sales/{sale}/pause"), json!({})).await.is("200");
    }
    api.call("PATCH", "/v1/sales/s?dry_run=true", stock(1)).await.is("409 stock_in_use");
    api.call("PATCH", "/v1/sales/s", stock(1)).await.is("409 stock_in_use");
    api.call("PATCH", "/v1/sales/s?dry_run=true", stock(4)).await.is("200");
    api.call("PATCH", "/v1/sales/s", stock(4)).await.is("200");
    let all = [stocks(&api, "s").await, stocks(&api, "two").await, stocks(&api, "three").await];
    assert_eq!(all, [json!([1]), json!([0]), json!([3])]);

    // Resuming the last round is enough for units to reach it again.
    api.step(&first, "cancel", json!({})).await.is("200");
    api.call("POST", "/v1/sales/three/resume", json!({})).await.is("200");
    until("the last round's stock", json!([4]), async || stocks(&api, "three").await).await;
}

#[tokio::test]
async fn the_round_of_a_paused_sale_gets_nothing_until_it_is_resumed() {
    let (_cluster, api) = Cluster::start().await;
    api.put_sale(json!({"ends_at": in_seconds(-1), "items": [{"sku": "A", "stock": 3}]})).await;
    api.call("POST", "/v1/sales/s/pause", json!({})).await.is("200");
    assert_eq!(api.call("PUT", "/v1/sales/two", json!({"follows": "s"})).await.is("201").body["status"], "paused");
    assert_eq!(stocks(&api, "two").await, json!([0]));
    api.call("DELETE", "/v1/sales/s", json!({})).await.is("409 invalid_state");
    api.call("POST", "/v1/sales/two/resume", json!({})).await.is("200");
    until("the round's stock", json!([3]), async || stocks(&api, "two").await).await;
}

#[tokio::test]
async fn a_round_is_not_sold_out_while_the_one_before_has_a_hold() {
    let (_cluster, api) = Cluster::start().await;
    api.put_sale(json!({"items": [{"sku": "A", "stock": 1}]})).await;
    let held = api.buy("first").await.is("201").id();
    api.call("PATCH", "/v1/sales/s", json!({"ends_at": in_seconds(-1)})).await.is("200");
    api.call("PUT", "/v1/sales/two", json!({"follows": "s"})).await.is("201");
    // Through a few sweeps.
    for _ in 0..10 {
        order_in(&api, "two", "second").await.is("409 all_held");
        api.call("POST", "/v1/sales/two/pass", json!({"buyer": "second"})).await.is("200");
        tokio::time::sleep(std::time::Duration::from_millis(250)).await;
    }
    api.step(&held, "confirm", json!({})).await.is("200");
    until("the refusal", json!("sold_out"), async || order_in(&api, "two", "second").await.body["code"].clone()).await;
}

#[tokio::test]
async fn every_unit_reaches_the_round_once_though_routers_and_leaders_die_meanwhile() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(40).await;
    let holds = crowd(40, 10, async |n| api.buy_until_known(&n.to_string()).await.id()).await;
    api.call("PATCH", "/v1/sales/s", json!({"ends_at": in_seconds(-1)})).await.is("200");
    api.call("PUT", "/v1/sales/two", json!({"follows": "s"})).await.is("201");
    for (turn, holds) in holds.chunks(10).enumerate() {
        cluster.router("").await;
        for id in holds {
            Api::insist(api.request("POST", &format!("/v1/orders/{id}/cancel"))).await.is("200");
        }
        // Each turn meets the sweeps at another point.
        tokio::time::sleep(std::time::Duration::from_millis(250 * turn as u64)).await;
        let leader = cluster.leader(turn as u16 % 2).await;
        cluster.kill(&[&leader, &format!("router-{}", turn + 2)]);
        cluster.start_node(&leader);
    }
    until("the round's stock", json!([40]), async || stocks(&api, "two").await).await;
    assert_eq!(winners_of_sixty(&api, "two").await, 40);
    assert_eq!(stocks(&api, "s").await, json!([0]));
}
