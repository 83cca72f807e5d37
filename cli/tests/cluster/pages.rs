//! What the storefront and the console need of a router. They are tested in a browser, in `web/tests/`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Answer, Cluster, crowd, until};

#[tokio::test]
async fn pages_can_be_cached_and_the_pretend_payment_is_only_in_the_demo() {
    let mut cluster = Cluster::running(1, 1);
    let api = cluster.router("").await.with_key(None);
    for path in ["/", "/console"] {
        let page = api.get(path).await.is("200");
        assert_eq!(
            [page.header("content-type"), page.header("cache-control")],
            ["text/html; charset=utf-8", "public, max-age=60"]
        );
        assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
        Answer::to(api.request("GET", path).header("If-None-Match", page.header("etag"))).await.is("304");
    }
    let styles = Answer::to(api.request("GET", "/assets/shared/base.css").header("Accept-Encoding", "gzip")).await;
    assert_eq!(styles.header("content-encoding"), "gzip");
    api.get("/dev/pay").await.is("404 not_found");
}

#[tokio::test]
async fn a_large_sale_is_read_in_parts_and_its_terms_come_back_as_they_were_set() {
    let mut cluster = Cluster::running(1, 1);
    let api = cluster.router("").await;
    let items: Vec<_> = (0..30)
        .map(|n| json!({"sku": format!("s{n}"), "name": format!("Élan {n}"), "stock": n, "price": 9.9}))
        .collect();
    api.put_sale(json!({"currency": "EUR", "entry": {}, "items": items})).await;
    for (query, count, skus) in [
        ("sku=s7", 1, json!(["s7"])),
        ("sku=x", 0, json!([])),
        ("search=éLAN 2&offset=1&limit=2", 11, json!(["s20", "s21"])),
    ] {
        let sale = api.get(&format!("/v1/sales/s?{query}")).await.body;
        let found = Value::from_iter(sale["items"].as_array().unwrap().iter().map(|item| item["sku"].clone()));
        assert_eq!((&sale["item_count"], found), (&json!(count), skus), "{query}");
    }
    assert_eq!(api.get("/v1/sales?items=0").await.body["sales"][0]["items"], json!([]));

    let terms = api.get("/v1/sales/s/terms").await.is("200");
    assert_eq!([&terms.body["hold_seconds"], &terms.body["items"][0]["price"]], [&Value::Null, &json!("9.90")]);
    let put = async |name, tag| Answer::to(api.request("PUT", "/v1/sales/s").header(name, tag).json(&terms.body)).await;
    assert_eq!(put("If-Match", terms.header("etag")).await.is("200").body["version"], 1);
    put("If-None-Match", "*").await.is("412 precondition_failed");
    api.patch_sale(json!({"name": "Newer"})).await.is("200");
    put("If-Match", terms.header("etag")).await.is("412 precondition_failed");
}

#[tokio::test]
async fn the_live_view_counts_every_router_s_answers() {
    let mut cluster = Cluster::running(1, 2);
    let apis = [cluster.router("").await, cluster.router("").await];
    apis[0].open_sale(15).await;
    crowd(20, 1, async |n| apis[n % 2].buy(&n.to_string()).await).await;
    apis[0].buy("1").await.is("200");
    let answers = async || {
        let (live, mut sums) = (apis[1].get("/v1/sales/s/live").await.is("200").body, BTreeMap::<String, u64>::new());
        for (answer, count) in
            live["seconds"].as_array().unwrap().iter().flat_map(|second| second["answers"].as_object().unwrap())
        {
            *sums.entry(answer.clone()).or_default() += count.as_u64().unwrap();
        }
        let held: u64 = live["shards"].as_array().unwrap().iter().filter_map(|shard| shard["held"].as_u64()).sum();
        json!([sums, held, live["routers"]])
    };
    until("the live view", json!([{"all_held": 5, "created": 15, "replayed": 1}, 15, 2]), answers).await;
}
