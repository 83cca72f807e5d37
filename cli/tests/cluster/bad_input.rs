use serde_json::{Value, json};

use crate::harness::{Answer, Api, Cluster, order_of};

async fn refuses(api: &Api, method: &str, path: &str, body: &str, naming: &str) {
    let answer = Answer::to(api.request(method, path).body(body.to_owned())).await;
    let detail = answer.body["detail"].as_str().unwrap_or_default();
    assert!(
        answer.outcome() == "400 invalid_request" && detail.contains(naming),
        "{path} {body:.200}: {}",
        answer.body
    );
    assert_eq!(answer.header("content-type"), "application/problem+json");
}

#[tokio::test]
async fn a_bad_order_is_refused_by_the_name_of_its_field_and_changes_nothing() {
    let (_cluster, api) = Cluster::start().await;
    api.open_sale(5).await;
    let path = "/v1/sales/s/orders";
    for quantity in ["0", "-1", "1.5", "\"1\"", "9223372036854775808", "1000001", "1e400", "true"] {
        let body = format!(r#"{{"buyer": "u", "items": [{{"sku": "A", "quantity": {quantity}}}]}}"#);
        refuses(&api, "POST", path, &body, "items[0].quantity").await;
    }
    let million = json!({"sku": "A", "quantity": 1_000_000});
    let changes = [
        ("items", json!([]), "`items`"),
        ("items", Value::Null, "`items`"),
        ("items", json!(vec![json!({"sku": "A"}); 101]), "`items`"),
        ("items", json!([["A", 1]]), "`items[0]`"),
        ("items", json!([{"quantity": 1}]), "items[0].sku"),
        ("items", json!([{"sku": "A", "qty": 1}]), "qty"),
        ("items", json!([million, million]), "items[1].quantity"),
        ("buyer", Value::Null, "`buyer`"),
        ("buyer", json!(""), "`buyer`"),
        ("buyer", json!(7), "`buyer`"),
        ("buyer", json!("a\u{0}b"), "`buyer`"),
        ("buyer", json!("é".repeat(128)), "`buyer`"),
        ("channel", json!("a\nb"), "`channel`"),
        ("allow_partial", json!("yes"), "`allow_partial`"),
        ("metadata", json!({"n": 1}), "metadata.n"),
        ("metadata", json!({"n": "\u{0}"}), "`metadata`"),
        ("metadata", json!({"n": "x".repeat(1017)}), "`metadata`"),
        ("coupon", json!("x"), "coupon"),
        ("region", json!("eu"), "the cluster has no regions"),
    ];
    for (field, value, naming) in changes {
        let mut order = order_of("u");
        order[field] = value;
        refuses(&api, "POST", path, &order.to_string(), naming).await;
    }
    for (body, naming) in [
        ("{", "not JSON"),
        ("[]", "object"),
        (r#"{"buyer": "\ud800"}"#, "buyer"),
        (r#"{"buyer": "u", "buyer": "v"}"#, "buyer"),
    ] {
        refuses(&api, "POST", path, body, naming).await;
    }
    refuses(&api, "POST", "/v1/sales/s/orders?dry_run=true", &order_of("u").to_string(), "dry_run").await;
    refuses(&api, "POST", "/v1/sales/a%00b/orders", &order_of("u").to_string(), "`sale`").await;
    for (query, naming) in [("limit=1001", "limit"), ("status=paid", "status"), ("after=x", "after"), ("sku=A", "sku")]
    {
        refuses(&api, "GET", &format!("{path}?{query}"), "", naming).await;
    }
    assert_eq!(api.order(&"k".repeat(256), &order_of("u")).await.body["field"], "Idempotency-Key");
    assert_eq!(
        Answer::to(api.order_request("k", &order_of("u")).header("Stockade-Pass", "a").header("Stockade-Pass", "x"))
            .await
            .body["field"],
        "Stockade-Pass"
    );
    Answer::to(api.request("POST", path).body(" ".repeat(64 * 1024 + 1))).await.is("413 too_large");
    api.call("POST", "/v1/sales/other/orders", order_of("u")).await.is("404 sale_not_found");
    api.get("/v1/carts").await.is("404 not_found");
    api.call("PUT", path, json!({})).await.is("405 method_not_allowed");
    assert_eq!(api.counts().await, [5, 0, 0]);

    let with_nulls = json!({"buyer": "u", "items": [{"sku": "A", "quantity": null}], "region": null, "metadata": null});
    let id = api.order("k", &with_nulls).await.is("201").id();
    for (step, body, naming) in [
        ("confirm", r#"{"reference": "a\u0000"}"#, "`reference`"),
        ("cancel", r#"{"reason": "x"}"#, "reason"),
        ("extend", "", "`expires_at`"),
        ("extend", r#"{"expires_at": "2027-03-01T10:00:00"}"#, "`expires_at`"),
        ("refund", r#"{"restock": 1}"#, "`restock`"),
    ] {
        refuses(&api, "POST", &format!("/v1/orders/{id}/{step}"), body, naming).await;
    }
    for id in ["nope", "00000000000000000000000", "3ZZZZZZZZZZZZZZZZZZZZZZ"] {
        api.step(id, "confirm", json!({})).await.is("404 order_not_found");
    }
    assert_eq!(api.read(&id).await["version"], 1);
    api.order("k", &json!({"buyer": "u", "items": [{"sku": "A", "quantity": 1.0}]})).await.is("200");
}

#[tokio::test]
async fn a_bad_sale_is_refused_by_the_name_of_its_field_and_not_created() {
    let (_cluster, api) = Cluster::start().await;
    let item = |field: &str, value: Value| json!([{"sku": "A", "stock": 1, field: value}]);
    let changes = [
        ("items", Value::Null, "`items`"),
        ("items", (0..10_001).map(|n| json!({"sku": n.to_string(), "stock": 1})).collect(), "`items`"),
        ("items", item("stock", json!(-1)), "items[0].stock"),
        ("items", item("stock", json!(u64::MAX)), "items[0].stock"),
        ("items", item("name", json!("a\u{0}")), "items[0].name"),
        ("items", item("price", json!(1)), "items[0].price"),
        ("items", item("per_buyer", json!("many")), "items[0].per_buyer"),
        (
            "items",
            item("image_url", json!("//elsewhere.example/a.png")),
            "`items[0].image_url` must begin with https://",
        ),
        ("items", item("description", json!("a\u{0}")), "`items[0].description` contains the control"),
        ("starts_at", json!("2027-03-01T10:00:00"), "`starts_at`"),
        ("starts_at", json!("2027-11-07T01:30[America/New_York]"), "`starts_at`"),
        ("ends_at", json!("0001-01-01T00:00:00Z"), "`ends_at`"),
        ("hold_seconds", json!(u64::MAX), "`hold_seconds`"),
        ("currency", json!("Euro"), "`currency`"),
        ("currency", json!("EUR"), "items[0].price"),
        ("id", json!("s"), "`id`"),
        ("entry", json!({"queue": "yes"}), "`entry.queue`"),
        ("entry", json!({"challenge": "captcha"}), "expected one of `none`, `work`, `sum`"),
        ("entry", json!({"pass_seconds": 0}), "`entry.pass_seconds` must be from 1"),
        ("entry", json!({"work_bits": 64}), "`entry.work_bits` must be from 1"),
        ("entry", json!({"challenge": true}), "expected a string"),
        ("entry", json!({"work_bits": 20}), "does nothing unless"),
        ("entry", json!(true), "`entry`"),
        ("orders_per_second", json!(0), "`orders_per_second` must be from 1"),
        ("regions", json!({"eu": 1}), "the cluster has no regions"),
        ("callers", json!("nobody"), "expected `any` or `server`"),
        ("checkout_url", json!("javascript:alert(1)"), "`checkout_url` must begin with https://"),
    ];
    let good = json!({"items": item("name", Value::Null)});
    for (field, value, naming) in changes {
        let mut terms = good.clone();
        terms[field] = value;
        refuses(&api, "PUT", "/v1/sales/s", &terms.to_string(), naming).await;
    }
    for (path, naming) in
        [("a%20b", "`sale`"), (&"s".repeat(129), "`sale`"), ("%FF", "path"), ("s?replace=yes", "replace")]
    {
        refuses(&api, "PUT", &format!("/v1/sales/{path}"), &good.to_string(), naming).await;
    }
    api.patch_sale(good).await.is("404 sale_not_found");
    assert_eq!(api.get("/v1/sales").await.body, json!({"sales": []}));
}
