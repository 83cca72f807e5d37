use serde_json::{Value, json};

use crate::harness::{Answer, Api, Cluster, crowd, in_seconds, tally, until};

#[tokio::test]
async fn a_start_with_an_offset_is_that_instant_whatever_the_servers_zone() {
    let (_cluster, api) = Cluster::start().await;
    for start in ["2097-03-01T10:00+08:00", "2097-03-01T10:00:00[Asia/Shanghai]"] {
        let sale = api.put_sale(json!({"starts_at": start, "items": [{"sku": "A", "stock": 1}]})).await.body;
        assert_eq!((&sale["starts_at"], &sale["status"]), (&json!("2097-03-01T02:00:00.000Z"), &json!("upcoming")));
    }
    api.buy("u").await.is("409 not_started");

    let start = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(2);
    api.patch_sale(json!({"starts_at": format!("{:.3}", start.display_with_offset(jiff::tz::offset(8)))}))
        .await
        .is("200");
    until("the buyer's answer", 201, async || api.buy("u").await.status).await;
    let created: jiff::Timestamp = api.buy("u").await.body["created_at"].as_str().unwrap().parse().unwrap();
    assert!(created.as_millisecond() >= start.as_millisecond());
}

#[tokio::test]
async fn prices_are_exact_or_refused() {
    let (_cluster, api) = Cluster::start().await;
    let put = async |currency: &str, price: &str| {
        let body = format!(r#"{{"currency": "{currency}", "items": [{{"sku": "A", "stock": 1, "price": {price}}}]}}"#);
        let answer = Answer::to(api.request("PUT", "/v1/sales/s").body(body)).await;
        if answer.status == 400 { answer.body["field"].clone() } else { answer.body["items"][0]["price"].clone() }
    };
    assert_eq!(put("CNY", "19.9").await, "19.90");
    assert_eq!(put("CNY", "\"19.999\"").await, "items[0].price");
    assert_eq!(put("CNY", "19.90000000000000001").await, "items[0].price");
    assert_eq!(put("JPY", "500").await, "500");
}

#[tokio::test]
async fn an_update_must_be_whole_current_and_leave_orders_their_units() {
    let (_cluster, api) = Cluster::start().await;
    let items = json!([{"sku": "A", "stock": 10, "per_buyer": 5}, {"sku": "B", "stock": 10}]);
    let created = api.put_sale(json!({"name": "Drop", "items": items})).await.is("201");
    api.order("k", &json!({"buyer": "u", "items": [{"sku": "A", "quantity": 4}]})).await.is("201");
    let put = async |query: &str, terms| api.call("PUT", &format!("/v1/sales/s{query}"), terms).await;
    assert_eq!(put("", json!({"name": null, "items": items})).await.is("400 invalid_request").body["field"], "name");
    assert_eq!(put("?replace=true", json!({"items": [items[1]]})).await.is("409 stock_in_use").body["sku"], "A");
    for query in ["", "?dry_run=true"] {
        api.call("PATCH", &format!("/v1/sales/s{query}"), json!({"items": [{"sku": "A", "stock": 3}]}))
            .await
            .is("409 stock_in_use");
    }

    // The sale has sold since this tag was given, but its terms are the same.
    let patch = || api.request("PATCH", "/v1/sales/s").header("If-Match", created.header("etag"));
    let lowered = Answer::to(patch().json(&json!({"items": [{"sku": "A", "stock": 4}]}))).await.is("200").body;
    assert_eq!(
        (&lowered["name"], &lowered["version"], &lowered["items"][0]["available"]),
        (&json!("Drop"), &json!(2), &json!(0))
    );
    Answer::to(patch().json(&json!({"name": "Stale"}))).await.is("412 precondition_failed");

    api.call("POST", "/v1/sales/s/pause", json!({})).await.is("200");
    assert_eq!(put("?replace=true", json!({"items": [items[0]]})).await.is("200").body["status"], "paused");
    api.order("k", &json!({"buyer": "v", "items": [{"sku": "B"}]})).await.is("404 item_not_found");
    assert_eq!(api.counts().await, [6, 4, 0]);
}

#[tokio::test]
async fn stock_that_is_lowered_during_a_rush_is_never_oversold() {
    let (_cluster, api) = Cluster::start().await;
    api.open_sale(100_000).await;
    let answers = crowd(6000, 50, async |n| {
        if n == 500 {
            api.patch_sale(json!({"items": [{"sku": "A", "stock": 5000}]})).await.is("200");
        }
        api.buy(&format!("u-{n}")).await
    })
    .await;
    assert_eq!(tally(&answers), "5000 x 201, 1000 x 409 all_held");
}

#[tokio::test]
async fn the_public_sees_only_what_it_may() {
    let (_cluster, admin) = Cluster::start().await;
    let public = admin.with_key(None);
    let items = json!([{"sku": "A", "stock": 3}]);
    admin.put_sale(json!({"starts_at": in_seconds(3600), "show_stock": false, "items": items})).await;
    for (id, test) in [("open", false), ("rehearsal", true)] {
        admin.call("PUT", &format!("/v1/sales/{id}"), json!({"test": test, "items": items})).await.is("201");
    }
    let ids =
        |list: Answer| list.body["sales"].as_array().unwrap().iter().map(|sale| sale["id"].clone()).collect::<Value>();
    public.get("/v1/sales/s").await.is("404 sale_not_found");
    assert_eq!(ids(public.get("/v1/sales").await), json!(["open"]));
    assert_eq!(admin.get("/v1/sales?limit=1").await.body["next"], "open");
    assert_eq!(ids(admin.get("/v1/sales?after=open").await), json!(["s"]));

    admin.patch_sale(json!({"visible_at": in_seconds(-1)})).await.is("200");
    let page = public.get("/v1/sales/s").await.is("200");
    assert_eq!(
        page.body["items"],
        json!([{"sku": "A", "name": "A", "price": null, "list_price": null, "per_buyer": 1, "in_stock": true}])
    );
    assert_eq!(page.header("cache-control"), "public, max-age=1");
    Answer::to(public.request("GET", "/v1/sales/s").header("If-None-Match", page.header("etag"))).await.is("304");
    let own = admin.get("/v1/sales/s").await;
    assert_eq!((own.header("cache-control"), &own.body["items"][0]["available"]), ("private, no-cache", &json!(3)));
    assert!(public.get("/v1/time").await.body["now"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
}

#[tokio::test]
async fn only_a_test_sale_or_one_without_orders_is_deleted() {
    let (mut cluster, api) = Cluster::start().await;
    let other = cluster.router("").await;
    let delete = async || Answer::to(api.request("DELETE", "/v1/sales/s")).await;
    api.put_sale(json!({"test": true, "items": [{"sku": "A", "stock": 1}]})).await;
    let id = other.buy("u").await.is("201").id();
    delete().await.is("204");
    other.get(&format!("/v1/orders/{id}")).await.is("404 order_not_found");
    other.buy("u").await.is("404 sale_not_found");

    api.open_sale(1).await;
    delete().await.is("204");
    api.open_sale(1).await;
    assert_ne!(other.buy("u").await.is("201").id(), id);
    delete().await.is("409 invalid_state");
    assert_eq!(api.get("/v1/sales/s").await.body["status"], "open");
}

#[tokio::test]
async fn a_sale_at_the_limits_works() {
    let (_cluster, api) = Cluster::start().await;
    let sku = |n: usize| format!("{n:0>255}");
    let item = |n| json!({"sku": sku(n), "name": "é".repeat(500), "stock": 1_000_000_000_000u64, "price": "999999999999999.999"});
    let terms = json!({"currency": "KWD", "per_buyer": "unlimited", "items": (0..10_000).map(item).collect::<Value>()});
    assert_eq!(api.put_sale(terms).await.body["items"].as_array().unwrap().len(), 10_000);
    let lines: Value = (9900..10_000).map(|n| json!({"sku": sku(n), "quantity": 1_000_000})).collect();
    let order = Api::insist(api.order_request(&sku(0), &json!({"buyer": sku(0), "items": lines}))).await;
    assert_eq!(order.body["total"], "99999999999999999900000.000");
    assert_eq!(api.audit().await["items"][9999]["held"], 1_000_000);
    let page = Answer::to(api.request("GET", "/v1/sales/s").header("Accept-Encoding", "gzip")).await;
    assert_eq!((page.header("content-encoding"), page.header("vary")), ("gzip", "authorization, accept-encoding"));
    let plain = Answer::to(api.request("GET", "/v1/sales/s").header("Accept-Encoding", "br, gzip; q=0.0")).await;
    assert_eq!((plain.header("content-encoding"), plain.body["id"].as_str()), ("", Some("s")));
}
