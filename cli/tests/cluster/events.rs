use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{Api, Cluster, crowd, in_seconds, order_of};

/// Reads on until a page is empty.
async fn read(api: &Api, after: &mut Option<String>, limit: usize) -> Vec<Value> {
    let mut all = Vec::new();
    loop {
        let page = Api::insist(api.request("GET", &format!("/v1/events?limit={limit}")).query(&[("after", &after)]))
            .await
            .is("200");
        *after = Some(page.text("next"));
        match &page.body["events"].as_array().unwrap()[..] {
            [] => return all,
            events if events.len() <= limit => all.extend_from_slice(events),
            _ => panic!("a page is over its limit"),
        }
    }
}

#[tokio::test]
async fn every_version_of_every_real_order_comes_once_whatever_the_page_size() {
    let (cluster, api) = Cluster::start().await;
    let mut after = None;
    assert!(read(&api, &mut after, 10).await.is_empty());
    api.open_sale(1000).await;
    let first = api.buy_until_known("first").await.id();
    cluster.run(&api, "bench --seconds 1 --batch 100 --rate 2000").succeeds();
    crowd(300, 100, async |n| api.buy_until_known(&n.to_string()).await).await;
    for (step, body) in
        [("extend", json!({"expires_at": in_seconds(900)})), ("confirm", json!({})), ("refund", json!({}))]
    {
        api.step(&first, step, body).await.is("200");
    }

    let events = read(&api, &mut after, 7).await;
    let ids = |events: &[Value]| BTreeSet::from_iter(events.iter().map(|event| event["id"].to_string()));
    assert_eq!((events.len(), ids(&events).len()), (304, 304));
    assert_eq!(ids(&read(&api, &mut None, 1000).await), ids(&events));
    let its: Vec<_> = events.iter().filter(|event| event["order"]["id"] == first).collect();
    let types = Value::from_iter(its.iter().map(|event| event["type"].clone()));
    assert_eq!(types, json!(["order.held", "order.extended", "order.confirmed", "order.refunded"]));
    assert_eq!((&its[3]["order"], &its[2]["at"]), (&api.read(&first).await, &its[2]["order"]["confirmed_at"]));

    // The cursor goes on over shards that it has never heard of.
    cluster.operate(&api, "cluster add-shards --to 6").await;
    api.call("PUT", "/v1/sales/new", json!({"items": [{"sku": "A", "stock": 99}]})).await.is("201");
    crowd(60, 10, async |n| api.call("POST", "/v1/sales/new/orders", order_of(&n.to_string())).await.is("201")).await;
    assert_eq!(read(&api, &mut after, 50).await.len(), 60);
}

#[tokio::test]
async fn a_poll_waits_for_the_next_event_and_never_takes_a_shard_that_is_down_for_an_empty_one() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(1).await;
    let later = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        api.buy_until_known("u").await
    };
    let (page, order) = tokio::join!(api.get("/v1/events?wait=45"), later);
    assert_eq!(page.body["events"][0]["order"], order.body);

    let next = page.text("next");
    for query in ["wait=46".into(), "after=".into(), format!("after={}", &next[1..])] {
        api.get(&format!("/v1/events?{query}")).await.is("400 invalid_request");
    }
    let mut other = Cluster::running(1, 1);
    assert!(
        other
            .router("")
            .await
            .get(&format!("/v1/events?after={next}"))
            .await
            .text("detail")
            .contains("another cluster")
    );
    cluster.kill(&["a", "b"]);
    api.get(&format!("/v1/events?after={next}")).await.is("503 unavailable");
}
