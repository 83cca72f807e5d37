use std::cell::RefCell;

use serde_json::json;

use crate::harness::{Api, Cluster, Postgres, crowd, in_seconds, tally, until};

#[tokio::test]
async fn a_payment_that_comes_after_its_unit_was_resold_fails_for_good() {
    let (_cluster, api) = Cluster::start().await;
    api.put_sale(json!({"hold_seconds": 1, "items": [{"sku": "A", "stock": 1}]})).await;
    let first = api.buy("first").await.is("201").id();
    api.patch_sale(json!({"hold_seconds": 600})).await.is("200");
    until("the second buyer's answer", 201, async || api.buy("second").await.status).await;
    let second = api.buy("second").await.is("200").id();
    api.step(&second, "confirm", json!({"reference": "pay_2"})).await.is("200");

    let late = async || api.step(&first, "confirm", json!({"reference": "pay_1"})).await.is("409 hold_expired");
    assert_eq!(late().await.body["order"]["status"], "expired");
    assert_eq!(api.counts().await, [0, 0, 1]);
    api.step(&second, "refund", json!({"restock": true})).await.is("200");
    late().await;
    assert_eq!(api.counts().await, [1, 0, 0]);
}

#[tokio::test]
async fn a_late_payment_gets_a_unit_that_is_still_free() {
    let (cluster, api) = Cluster::start().await;
    api.put_sale(json!({"hold_seconds": 1, "items": [{"sku": "A", "stock": 1}]})).await;
    let mut ids = Vec::new();
    // The second hold takes the unit to another shard.
    for shard in [1, 2] {
        let buyer = &cluster.buyers_on(shard, 1)[0];
        until("the buyer's answer", 201, async || api.buy(buyer).await.status).await;
        ids.push(api.buy(buyer).await.id());
    }
    until("the second order", json!("expired"), async || api.read(&ids[1]).await["status"].clone()).await;
    assert_eq!(api.step(&ids[0], "confirm", json!({})).await.is("200").body["status"], "confirmed");
    assert_eq!(api.counts().await, [0, 0, 1]);
}

#[tokio::test]
async fn the_payment_recipe_works_with_the_server_key() {
    let (cluster, admin) = Cluster::start().await;
    admin
        .put_sale(json!({"currency": "CNY", "items": [{"sku": "A", "name": "Phone", "stock": 2, "price": 1999}]}))
        .await;
    let shop = admin.with_key(Some(&cluster.keys.server.current));
    let order = json!({"buyer": "u", "items": [{"sku": "A"}], "channel": "web", "metadata": {"address_id": "77", "none": null}});
    let held = shop.order("cart-1", &order).await.is("201");
    let (id, body) = (held.id(), &held.body);
    assert_eq!(held.header("cache-control"), "no-store");
    assert_eq!(
        *body,
        json!({
            "id": id, "version": 1, "sale": "s", "buyer": "u", "status": "held",
            "items": [{"sku": "A", "name": "Phone", "quantity": 1, "price": "1999.00"}],
            "total": "1999.00", "currency": "CNY", "channel": "web", "reference": null, "metadata": {"address_id": "77"},
            "created_at": body["created_at"], "expires_at": body["expires_at"], "confirmed_at": null,
        })
    );
    assert_eq!(
        shop.step(&id, "extend", json!({"expires_at": in_seconds(3700)})).await.is("400 invalid_request").body["field"],
        "expires_at"
    );
    assert_eq!(shop.step(&id, "extend", json!({"expires_at": in_seconds(1800)})).await.is("200").body["version"], 2);
    shop.step(&id, "refund", json!({})).await.is("409 invalid_state");
    let confirmed = shop.step(&id, "confirm", json!({"reference": "pay_1"})).await.is("200").body;
    assert!(confirmed["reference"] == "pay_1" && confirmed["confirmed_at"].is_string());
    assert_eq!(
        shop.step(&id, "confirm", json!({"reference": "pay_2"})).await.is("409 already_confirmed").body["order"],
        confirmed
    );
    shop.step(&id, "cancel", json!({})).await.is("409 already_confirmed");
    assert_eq!(shop.step(&id, "refund", json!({})).await.is("200").body, shop.read(&id).await);
    assert_eq!(admin.counts().await, [1, 0, 1]);
}

#[tokio::test]
async fn fifty_confirms_at_once_make_one_change_and_one_event() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 3));
    let api = cluster.router(&postgres.flag()).await;
    api.open_sale(5).await;
    let id = api.buy("u").await.is("201").id();
    let answers = crowd(50, 50, async |_| api.step(&id, "confirm", json!({"reference": "pay"})).await).await;
    assert_eq!(tally(&answers), "50 x 200");
    assert!(answers.iter().all(|answer| answer.body["version"] == 2));
    until("the feed's backlog", json!(0), async || api.audit().await["feed_pending"].clone()).await;
    assert_eq!(
        postgres.query("SELECT version, status FROM stockade.order_events ORDER BY 1").await,
        "1|held\n2|confirmed"
    );
}

#[tokio::test]
async fn confirms_land_once_though_every_node_is_killed_among_them() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 3));
    let api = cluster.router(&postgres.flag()).await;
    api.open_sale(2000).await;
    let ids = crowd(2000, 100, async |n| api.buy_until_known(&format!("u-{n}")).await.id()).await;
    let confirm = |n: usize| {
        api.request("POST", &format!("/v1/orders/{}/confirm", ids[n])).json(&json!({"reference": format!("pay-{n}")}))
    };

    let cluster = RefCell::new(cluster);
    let first = crowd(2000, 200, async |n| {
        if n == 1000 {
            cluster.borrow_mut().kill(&["a", "b", "c"]);
            cluster.borrow_mut().start_nodes();
        }
        Api::insist(confirm(n)).await.is("200").body
    })
    .await;
    assert_eq!(crowd(2000, 200, async |n| Api::insist(confirm(n)).await.is("200").body).await, first);
    assert!(first.iter().all(|order| order["version"] == 2));
    assert_eq!(api.counts().await, [0, 0, 2000]);
    postgres.has("stockade", [2000, 2000, 4000]).await;
}
