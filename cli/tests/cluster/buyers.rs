use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::{Answer, Cluster, crowd, in_seconds, order_of, tally};

#[tokio::test]
async fn two_hundred_keys_through_two_routers_get_one_buyer_one_order() {
    let (mut cluster, first) = Cluster::start().await;
    let apis = [first, cluster.router("").await];
    apis[0].open_sale(10).await;
    let answers = crowd(200, 200, async |n| apis[n % 2].order(&format!("key-{n}"), &order_of("greedy")).await).await;
    assert_eq!(tally(&answers), "1 x 201, 199 x 409 limit_reached");
    let (won, lost): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.is_order());
    assert!(lost.iter().all(|answer| answer.body["orders"] == json!([won[0].body])));
    assert_eq!(tally(&crowd(9, 9, async |n| apis[n % 2].buy(&format!("u-{n}")).await).await), "9 x 201");
    assert_eq!(apis[1].counts().await, [0, 10, 0]);
}

#[tokio::test]
async fn two_hundred_twins_get_the_same_order() {
    let (mut cluster, first) = Cluster::start().await;
    let apis = [first, cluster.router("").await];
    // The one unit is on another shard, so the twins race a refill and the sold-out flag as well.
    apis[0].open_sale(1).await;
    let buyer = &cluster.buyers_on(3, 1)[0];
    let answers = crowd(200, 200, async |n| apis[n % 2].buy(buyer).await).await;
    assert_eq!(tally(&answers), "199 x 200, 1 x 201");
    assert_eq!(answers.iter().map(Answer::id).collect::<BTreeSet<_>>().len(), 1);
}

#[tokio::test]
async fn a_winner_s_retry_gets_the_order_when_sold_out_paused_and_ended() {
    let (mut cluster, api) = Cluster::start().await;
    let other = cluster.router("").await;
    api.open_sale(1).await;
    let id = api.buy("winner").await.is("201").id();
    let order = api.step(&id, "confirm", json!({})).await.is("200").body;
    let retry_after = async |refusal| {
        other.buy("loser").await.is(refusal);
        assert_eq!(other.buy("winner").await.is("200").body, order);
    };
    retry_after("409 sold_out").await;
    api.call("POST", "/v1/sales/s/pause", json!({})).await.is("200");
    retry_after("409 paused").await;
    api.patch_sale(json!({"ends_at": in_seconds(-1)})).await.is("200");
    retry_after("409 ended").await;
    other
        .order("key", &json!({"buyer": "winner", "items": [{"sku": "A"}], "channel": "app"}))
        .await
        .is("422 key_reused");
}

#[tokio::test]
async fn requests_without_a_key_are_each_a_new_order() {
    let (_cluster, api) = Cluster::start().await;
    api.put_sale(json!({"per_buyer": "unlimited", "items": [{"sku": "A", "stock": 500}]})).await;
    let answers =
        crowd(250, 10, async |n| api.call("POST", "/v1/sales/s/orders", order_of(["x", "y", "z"][n % 3])).await).await;
    assert_eq!(tally(&answers), "250 x 201");
    api.step(&answers[0].id(), "cancel", json!({})).await.is("200");

    let all = api.orders("limit=7").await;
    assert_eq!(all.iter().map(|order| order["id"].as_str()).collect::<BTreeSet<_>>().len(), 250);
    assert!(all.len() == 250 && all.is_sorted_by_key(|order| order["created_at"].as_str()));
    for (query, count) in
        [("buyer=x&limit=9", 84), ("status=held", 249), ("buyer=x&status=cancelled", 1), ("buyer=w", 0)]
    {
        assert_eq!(api.orders(query).await.len(), count, "{query}");
    }
}
