use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ring::hmac;
use serde_json::{Value, json};

use crate::harness::{Api, Cluster, Process, crowd, in_seconds, order_of, stockade, until};

const KEY: &[u8] = b"twenty-four bytes of key";

#[derive(Default)]
struct Shop {
    /// It redirects this buyer's events.
    refused_buyer: &'static str,
    /// Each event that it took, with its path.
    taken: Vec<(String, Value)>,
}

#[derive(Clone)]
struct Endpoint {
    url: String,
    shop: Arc<Mutex<Shop>>,
}

impl Endpoint {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = Self { url: format!("http://{}", listener.local_addr().unwrap()), shop: Arc::default() };
        let shop = endpoint.shop.clone();
        let receive = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            if uri.path() == "/dead" {
                std::future::pending::<()>().await;
            }
            let [id, time, signature] =
                ["id", "timestamp", "signature"].map(|name| headers[format!("webhook-{name}")].to_str().unwrap());
            let tag = hmac::sign(
                &hmac::Key::new(hmac::HMAC_SHA256, KEY),
                &[format!("{id}.{time}.").as_bytes(), &body].concat(),
            );
            let (event, mut shop) = (serde_json::from_slice::<Value>(&body).unwrap(), shop.lock().unwrap());
            assert_eq!((signature, &event["id"]), (&*format!("v1,{}", BASE64.encode(tag)), &json!(id)));
            if event["order"]["buyer"] == shop.refused_buyer && uri.path() != "/moved" {
                return (StatusCode::TEMPORARY_REDIRECT, [("location", "/moved")]);
            }
            shop.taken.push((uri.path().into(), event));
            (StatusCode::OK, [("location", "")])
        };
        tokio::spawn(router::api::serve_routes(
            listener,
            axum::Router::new().fallback(receive),
            std::future::pending(),
        ));
        endpoint
    }

    async fn subscribe(&self, api: &Api, id: &str, types: Value) {
        let webhook = json!({"url": format!("{}/{id}", self.url), "secret": format!("whsec_{}", BASE64.encode(KEY)), "types": types});
        api.call("PUT", &format!("/v1/webhooks/{id}"), webhook).await.is("201");
    }

    fn events(&self, path: &str) -> Vec<Value> {
        self.shop.lock().unwrap().taken.iter().filter(|(at, _)| at == path).map(|(_, event)| event.clone()).collect()
    }

    async fn gets(&self, path: &str, count: usize) {
        until(path, count, async || {
            BTreeSet::from_iter(self.events(path).iter().map(|event| event["id"].to_string())).len()
        })
        .await;
    }
}

async fn has_backlog(api: &Api, id: &str, count: usize) {
    until("the backlog", json!(count), async || api.get(&format!("/v1/webhooks/{id}")).await.body["backlog"].take())
        .await;
}

#[tokio::test]
async fn a_dead_endpoint_and_a_failing_event_hold_up_nothing_else_and_another_router_goes_on() {
    let ((mut cluster, api), endpoint) = (Cluster::start().await, Endpoint::start().await);
    api.open_sale(500).await;
    api.buy_until_known("too early").await;
    for (id, types) in [("dead", Value::Null), ("all", Value::Null), ("paid", json!(["order.confirmed"]))] {
        endpoint.subscribe(&api, id, types).await;
    }
    endpoint.shop.lock().unwrap().refused_buyer = "0";
    let pay = async |n: usize| {
        let order = api.buy_until_known(&n.to_string()).await.id();
        Api::insist(api.request("POST", &format!("/v1/orders/{order}/confirm"))).await.is("200")
    };
    let first = crowd(100, 20, pay).await.remove(0);
    endpoint.gets("/all", 198).await;
    endpoint.gets("/paid", 99).await;
    has_backlog(&api, "dead", 200).await;

    let other = cluster.router("").await;
    let failure = json!(format!("event {}-1: the endpoint answered 307 Temporary Redirect", first.id()));
    until("the failure", failure, async || other.get("/v1/webhooks/all").await.body["failure"].take()).await;
    assert!(cluster.run(&other, "doctor").stdout.contains("all fails at event"));
    cluster.kill(&["router-1"]);
    endpoint.shop.lock().unwrap().refused_buyer = "";
    endpoint.gets("/all", 200).await;
    has_backlog(&other, "all", 0).await;
    let its: Vec<_> = endpoint.events("/all").into_iter().filter(|event| event["order"]["buyer"] == "0").collect();
    assert_eq!((&its[0]["type"], &its[1]["order"]), (&json!("order.held"), &first.body));
    assert!(endpoint.events("/moved").is_empty());
}

#[tokio::test]
async fn a_replay_begins_where_it_is_told_and_a_restored_webhook_waits_for_one() {
    let (mut cluster, endpoint) = (Cluster::running(1, 2), Endpoint::start().await);
    let api = cluster.router("").await;
    api.open_sale(9).await;
    api.buy("old").await.is("201");
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    let since = api.buy("new").await.text("created_at");
    endpoint.subscribe(&api, "shop", Value::Null).await;
    api.call("PUT", "/v1/sales/t", json!({"test": true, "items": [{"sku": "A", "stock": 1}]})).await.is("201");
    api.call("POST", "/v1/sales/t/orders", order_of("test")).await.is("201");
    cluster.run(&api, &format!("webhook replay shop --since {}", in_seconds(600))).fails_saying("in the future");
    cluster.run(&api, &format!("webhook replay shop --since {since}")).succeeds();
    endpoint.gets("/shop", 1).await;
    has_backlog(&api, "shop", 0).await;
    assert!(endpoint.events("/shop").iter().all(|event| event["order"]["buyer"] == "new"));

    cluster.operate(&api, "backup file").await;
    let moved = cluster.run(&api, &format!("webhook set shop {}/elsewhere", endpoint.url)).succeeds();
    assert!(moved.contains(&BASE64.encode(KEY)), "it keeps its secret");
    for (body, field) in [
        (json!({"url": "shop.example"}), "url"),
        (json!({"url": endpoint.url, "secret": "whsec_c2hvcnQ="}), "secret"),
        (json!({"url": endpoint.url, "types": ["confirmed"]}), "types"),
    ] {
        assert_eq!(api.call("PUT", "/v1/webhooks/shop", body).await.is("400 invalid_request").body["field"], field);
    }
    cluster.run(&api, "webhook remove shop").succeeds();
    cluster.run(&api, &format!("webhook replay shop --since {}", in_seconds(0))).fails_saying("no webhook");

    let mut new = Cluster::running(1, 2);
    let restored = new.router("").await;
    new.operate(&restored, &format!("restore {}", cluster.path("file").display())).await;
    assert_eq!(new.operate(&restored, "webhook list").await["webhooks"][0]["stopped"], true);
    new.run(&restored, "webhook replay shop --all").succeeds();
    endpoint.gets("/shop", 2).await;
}

#[tokio::test]
async fn a_router_sells_on_a_machine_without_certificates_and_its_webhook_says_what_it_lacks() {
    let (cluster, endpoint) = (Cluster::running(1, 1), Endpoint::start().await);
    let address = format!("{}:17301", cluster.host);
    let mut router = stockade(cluster.folder.path(), &format!("router --cluster cluster --listen {address}"));
    let _router = Process::start(router.env("SSL_CERT_FILE", "/dev/null"), cluster.path("router.log"));
    let api = Api::new(format!("http://{address}"), Some(cluster.keys.admin.current.clone()));
    until("the router's readiness", 200, async || api.get("/readyz").await.status).await;
    api.open_sale(1).await;
    endpoint.subscribe(&api, "shop", Value::Null).await;
    api.buy("u").await.is("201");
    let says_why = async || api.get("/v1/webhooks/shop").await.body["failure"].to_string().contains("certificates");
    until("the failure", true, says_why).await;
}
