use serde_json::json;

use crate::harness::{Answer, Api, Cluster, order_of};

const BUYER: &str = "stockade:ann@example.com";

async fn enter(api: &Api, path: &str, password: &str) -> Answer {
    let login = json!({"login": "Ann@Example.com", "password": password});
    let request = api.with_key(None).request("POST", path).header("Stockade-Session", "1");
    Answer::to(request.header("Origin", "https://shop.example").json(&login)).await
}

#[tokio::test]
async fn a_session_works_on_every_router_with_accounts_and_only_from_the_shop_s_own_pages() {
    let mut cluster = Cluster::running(1, 1);
    let (one, two, without) =
        (cluster.router("--accounts").await, cluster.router("--accounts").await, cluster.router("").await);
    one.open_sale(5).await;
    enter(&without, "/v1/accounts", "long enough").await.is("403 forbidden");
    assert_eq!(enter(&one, "/v1/accounts", "short").await.body["field"], "password");
    one.call("POST", "/v1/accounts", json!({"login": "123456", "password": "long enough"}))
        .await
        .is("400 invalid_request");
    let registered = enter(&one, "/v1/accounts", "long enough").await.is("201");
    enter(&two, "/v1/accounts", "another one").await.is("409 account_exists");
    let (cookie, attributes) = registered.header("set-cookie").split_once("; ").unwrap();
    assert!(attributes.ends_with("HttpOnly; SameSite=Strict; Secure"), "{attributes}");

    let buy = async |api: &Api, cookie: &str, header: &str| {
        let request = api.with_key(None).order_request("key", &json!({"items": [{"sku": "A"}]}));
        Answer::to(request.header("Cookie", format!("other=1; {cookie}")).header(header, "1")).await
    };
    buy(&two, cookie, "X-Other").await.is("401 unauthenticated");
    buy(&two, &cookie.replacen('=', "=AAAA", 1), "Stockade-Session").await.is("401 unauthenticated");
    buy(&without, cookie, "Stockade-Session").await.is("401 unauthenticated");
    assert_eq!(buy(&two, cookie, "Stockade-Session").await.is("201").body["buyer"], BUYER);

    // The shop's own ids can't be an account's, but its keys can look one up.
    one.order("key", &order_of(BUYER)).await.is("400 invalid_request");
    cluster.buyer(&one, BUYER).get("/v1/sales/s/orders").await.is("401 unauthenticated");
    assert_eq!(one.orders(&format!("buyer={BUYER}")).await.len(), 1);

    for command in ["buyer block", "buyer erase", "sale cancel-holds s"] {
        cluster.run(&one, &format!("{command} ann@example.com")).fails_saying(BUYER);
    }
    one.get("/v1/sales/s/orders?buyer=ann@example.com").await.is("400 invalid_request");
    cluster.run(&one, "buyer block another@example.com").succeeds();

    cluster.operate(&one, "backup file").await;
    for api in [&one, &two].into_iter().cycle().take(5) {
        enter(api, "/v1/session", "a wrong one").await.is("401 unauthenticated");
    }
    enter(&two, "/v1/session", "long enough").await.is("429 rate_limited");
    cluster.run(&one, "buyer reset ann@example.com").succeeds();
    enter(&two, "/v1/accounts", "a newer one").await.is("201");
    cluster.run(&one, &format!("buyer erase {BUYER}")).succeeds();
    enter(&two, "/v1/session", "a newer one").await.is("401 unauthenticated");

    let mut new = Cluster::running(1, 1);
    let restored = new.router("--accounts").await;
    new.operate(&restored, &format!("restore {}", cluster.path("file").display())).await;
    enter(&restored, "/v1/session", "long enough").await.is("200");
}
