//! What each kind of caller gets on each route.

use serde_json::{Value, json};

use crate::harness::{Answer, Cluster, in_seconds, order_of};

/// The statuses for no credentials, a wrong key, another buyer's token, the buyer's own, the server key and the admin key.
/// A call with `...` takes new orders or passes, or shows orders, so a buyer's token depends on the sale's terms.
const ROUTES: &str = "
    GET    /healthz                  200 200 200 200 200 200
    GET    /readyz                   200 200 200 200 200 200
    GET    /metrics                  404 404 404 404 404 404
    GET    /v1/time                  200 200 200 200 200 200
    GET    /v1/sales                 200 401 200 200 200 200
    GET    SALE                      200 401 200 200 200 200
    POST   SALE/pass                 401 401 403 200 200 200 ...
    POST   SALE/orders               401 401 403 200 200 200 ...
    GET    SALE/orders?buyer=u       401 401 403 200 200 200 ...
    GET    ORDER                     401 401 404 200 200 200 ...
    POST   ORDER/extend              401 401 403 403 200 200
    POST   ORDER/cancel              401 401 404 200 200 200 ...
    POST   ORDER/confirm             401 401 403 403 409 409
    POST   ORDER/refund              401 401 403 403 409 409
    GET    SALE/queue                401 401 403 403 200 200
    GET    /v1/events                401 401 403 403 200 200
    GET    SALE/export               401 401 403 403 200 200
    GET    /v1/session               200 401 200 200 200 200
    POST   /v1/session               403 403 403 403 403 403
    DELETE /v1/session               403 403 403 403 403 403
    POST   /v1/accounts              403 403 403 403 403 403
    POST   /v1/accounts/reset        401 401 403 403 403 200
    POST   /dev/pay/x                404 404 404 404 404 404
    GET    SALE/terms                401 401 403 403 403 200
    GET    SALE/live                 401 401 403 403 403 200
    POST   /v1/sheets                401 401 403 403 403 400
    GET    /v1/doctor                401 401 403 403 403 200
    GET    /v1/webhooks              401 401 403 403 403 200
    GET    HOOK                      401 401 403 403 403 404
    PUT    HOOK                      401 401 403 403 403 400
    POST   HOOK/replay               401 401 403 403 403 404
    DELETE HOOK                      401 401 403 403 403 404
    GET    SALE/audit                401 401 403 403 403 200
    POST   SALE/cancel-holds         401 401 403 403 403 200
    POST   SALE/extend-holds         401 401 403 403 403 200
    POST   /v1/buyers/block          401 401 403 403 403 200
    POST   /v1/buyers/unblock        401 401 403 403 403 200
    GET    /v1/buyers/blocked        401 401 403 403 403 200
    POST   /v1/buyers/erase          401 401 403 403 403 200
    GET    /v1/cluster               401 401 403 403 403 200
    POST   /v1/cluster               401 401 403 403 403 200
    POST   /v1/backups               401 401 403 403 403 200
    GET    /v1/backups/journal       401 401 403 403 403 400
    POST   /v1/backups/restore       401 401 403 403 403 400
    POST   SALE/pause                401 401 403 403 403 200
    POST   SALE/resume               401 401 403 403 403 200
    PATCH  SALE                      401 401 403 403 403 200
    PUT    SALE                      401 401 403 403 403 200
    DELETE SALE                      401 401 403 403 403 409";

#[tokio::test]
async fn the_table_has_every_route() {
    let table = ROUTES
        .replace("SALE", "/v1/sales/{sale}")
        .replace("ORDER", "/v1/orders/{id}")
        .replace("HOOK", "/v1/webhooks/{id}");
    let mut cluster = Cluster::running(1, 1);
    let spec = cluster.router("").await.get("/openapi.json").await.is("200").body;
    for (path, operations) in spec["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let row = format!("{:<7}{path}", method.to_uppercase());
            assert!([" ", "?"].iter().any(|end| table.contains(&format!("{row}{end}"))), "{row}");
        }
    }
}

#[tokio::test]
async fn every_route_answers_every_caller_as_the_sale_s_terms_say() {
    let mut cluster = Cluster::running(3, 3);
    let admin = cluster.router("--buyer-limit off").await;
    let ring = router::Ring::new(&cluster.config.first_topology().shard_ids().collect::<Vec<_>>());
    let neighbour = cluster.buyers_on(ring.home("u").0, 1).remove(0);
    let callers = [
        admin.with_key(None),
        admin.with_key(Some(&cluster.keys.admin.current[1..])),
        cluster.buyer(&admin, &neighbour),
        cluster.buyer(&admin, "u"),
        admin.with_key(Some(&cluster.keys.server.current)),
        admin.clone(),
    ];
    for (sale, callers_field, visible_at) in [("open", "any", 0), ("closed", "server", 0), ("hidden", "any", 3600)] {
        let terms = json!({"callers": callers_field, "visible_at": in_seconds(visible_at), "items": [{"sku": "A", "stock": 9}]});
        let path = format!("/v1/sales/{sale}");
        admin.call("PUT", &path, terms.clone()).await.is("201");
        let place = admin.request("POST", &format!("{path}/orders")).header("Idempotency-Key", "key");
        let order = format!("/v1/orders/{}", Answer::to(place.json(&order_of("u"))).await.is("201").id());
        for row in ROUTES.trim().lines() {
            let [method, route, cells @ ..] = &row.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{row}") };
            let mut expected: Vec<u16> = cells[..6].iter().map(|status| status.parse().unwrap()).collect();
            match (sale, *method, *route, cells.len()) {
                ("hidden", "GET", "SALE", _) => [0, 2, 3].into_iter().for_each(|caller| expected[caller] = 404),
                ("hidden", .., 7) => expected[3] = 404,
                ("closed", .., 7) => expected[2..4].fill(403),
                _ => {}
            }
            let body = match route.rsplit('/').next().unwrap() {
                "SALE" => terms.clone(),
                "orders" => order_of("u"),
                "pass" | "cancel-holds" | "block" | "unblock" | "erase" | "reset" => json!({"buyer": "u"}),
                "cluster" => json!({"rebalance": {}}),
                "extend" | "extend-holds" => json!({"expires_at": in_seconds(900)}),
                _ => json!({}),
            };
            let mut found = Vec::new();
            for caller in &callers {
                let request = caller.request(
                    method,
                    &route.replace("SALE", &path).replace("ORDER", &order).replace("HOOK", "/v1/webhooks/w"),
                );
                found.push(Answer::to(request.header("Idempotency-Key", "key").json(&body)).await.status);
            }
            assert_eq!(found, expected, "{method} {route} in the sale {sale}");
        }
    }
    let listed = async |caller: usize| callers[caller].get("/v1/sales").await.body["sales"].as_array().unwrap().len();
    assert_eq!([listed(0).await, listed(3).await, listed(4).await], [2, 2, 3]);
}

#[tokio::test]
async fn a_buyer_orders_as_the_token_s_sub_and_sees_no_other_order_and_no_hidden_count() {
    let (cluster, admin) = Cluster::start().await;
    admin.put_sale(json!({"show_stock": false, "per_buyer": 50, "items": [{"sku": "A", "stock": 39}]})).await;
    admin.buy("other").await.is("201");
    let buyer = cluster.buyer(&admin, "王 u");
    let units = |quantity| json!({"items": [{"sku": "A", "quantity": quantity}]});
    let order = buyer.order("key", &units(1)).await.is("201").body;
    assert_eq!(order["buyer"], "王 u");
    assert_eq!(buyer.orders("").await, [order]);

    assert_eq!(admin.order("2", &json!({"buyer": "v", "items": units(50)["items"]})).await.body["available"], 37);
    let refusal = buyer.order("2", &units(45)).await.is("409 not_enough").body;
    let (page, list) = (buyer.get("/v1/sales/s").await.body, buyer.get("/v1/sales").await.body);
    for item in [&refusal, &page["items"][0], &list["sales"][0]["items"][0]] {
        assert!(item["sku"] == "A" && item["available"] == Value::Null && !item.to_string().contains('3'), "{item}");
    }
}

#[tokio::test]
async fn only_listed_origins_may_call_from_a_browser() {
    let (mut cluster, closed) = Cluster::start().await;
    let open = cluster.router("--cors-origin https://Shop.example:443/,http://localhost:3000").await.with_key(None);
    open.with_key(closed.key.as_deref()).open_sale(1).await;
    for (api, origin, is_allowed) in [
        (&open, "https://shop.example", true),
        (&open, "http://localhost:3000", true),
        (&open, "https://shop.example.net", false),
        (&open, "null", false),
        (&closed, "https://shop.example", false),
    ] {
        let from = async |method, path| Answer::to(api.request(method, path).header("Origin", origin)).await;
        let (preflight, refusal, page) = (
            from("OPTIONS", "/v1/sales/s/orders").await,
            from("POST", "/v1/sales/s/pass").await,
            from("GET", "/v1/sales/s").await,
        );
        for answer in [&preflight, &refusal, &page] {
            assert_eq!(answer.header("access-control-allow-origin"), if is_allowed { origin } else { "" });
        }
        if is_allowed {
            assert!(
                preflight.status == 200 && preflight.header("access-control-allow-headers").contains("stockade-pass")
            );
            assert!(refusal.header("access-control-expose-headers").contains("retry-after"));
            assert_eq!(page.headers.get_all("vary").iter().collect::<Vec<_>>(), ["authorization", "origin"]);
        }
    }
    cluster.run(&closed, "dev --cors-origin *").fails_saying("one whole origin");
}
