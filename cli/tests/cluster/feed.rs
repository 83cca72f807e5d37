use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Api, Cluster, Postgres, crowd, order_of, until};

#[tokio::test]
async fn an_order_arrives_as_it_was_sent_with_each_of_its_versions() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 3));
    let api = cluster.router(&postgres.flag()).await;
    let items =
        json!([{"sku": "A", "stock": 9, "price": "0.10"}, {"sku": "B'\\.", "name": "手机", "stock": 9, "price": 19.9}]);
    api.put_sale(json!({"currency": "EUR", "per_buyer": 9, "items": items})).await;
    api.order("k", &order_of("a\u{0}b")).await.is("400 invalid_request");

    let text = "'\"; DROP TABLE x; --\\N 🛒";
    let lines = json!([{"sku": "A", "quantity": 3}, {"sku": "B'\\."}]);
    let id = api
        .order(text, &json!({"buyer": text, "items": lines, "channel": text, "metadata": {text: "a\tb\n"}}))
        .await
        .is("201")
        .id();
    postgres.has("stockade", [1, 2, 1]).await;
    api.step(&id, "confirm", json!({"reference": text})).await.is("200");
    let order = api.step(&id, "refund", json!({})).await.is("200").body;
    postgres
        .shows("SELECT version, status FROM stockade.order_events ORDER BY 1", "1|held\n2|confirmed\n3|refunded")
        .await;

    let columns = "id, sale, buyer, status, total, currency, channel, reference, version, expires_at";
    assert_eq!(
        postgres.query(&format!("SELECT {columns} FROM stockade.orders")).await,
        format!("{id}|s|{text}|refunded|20.20|EUR|{text}|{text}|3|")
    );
    let metadata = postgres.query("SELECT metadata FROM stockade.orders").await;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&metadata).unwrap(), order["metadata"]);
    let [created, confirmed] = ["created_at", "confirmed_at"].map(|field| order[field].as_str().unwrap());
    let times = format!(
        "SELECT created_at = '{created}', confirmed_at = '{confirmed}', updated_at >= confirmed_at FROM stockade.orders"
    );
    assert_eq!(postgres.query(&times).await, "t|t|t");
    let lines = postgres.query("SELECT sku, name, quantity, price FROM stockade.order_items ORDER BY 1").await;
    assert_eq!(lines, "A|A|3|0.10\nB'\\.|手机|1|19.90");
}

#[tokio::test]
async fn every_order_arrives_once_after_a_minute_without_postgres_and_after_its_schema_is_dropped() {
    let (mut postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 3));
    let apis = [cluster.router(&postgres.flag()).await, cluster.router(&postgres.flag()).await];
    apis[0].open_sale(1_000_000).await;
    apis[0].call("PUT", "/v1/sales/t", json!({"test": true, "items": [{"sku": "A", "stock": 1}]})).await.is("201");
    apis[0].call("POST", "/v1/sales/t/orders", order_of("tester")).await.is("201");
    let sold = Cell::new(0);
    let sell = async |count| {
        let first = sold.replace(sold.get() + count);
        crowd(count, 20, async |n| {
            let id = apis[n % 2].buy_until_known(&format!("u-{}", first + n)).await.id();
            apis[n % 2].step(&id, "confirm", json!({})).await.is("200");
        })
        .await;
    };
    let pending = async || apis[0].audit().await["feed_pending"].as_u64().unwrap() as usize;
    sell(1000).await;
    until("the feed's backlog", 0, pending).await;

    postgres.server.stop();
    let stopped = Instant::now();
    while stopped.elapsed() < Duration::from_secs(60) {
        sell(50).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    assert_eq!(pending().await, 2 * (sold.get() - 1000));
    postgres.start().await;
    sell(500).await;
    postgres.has("stockade", [sold.get(), sold.get(), 2 * sold.get()]).await;

    postgres.shows("DROP SCHEMA stockade CASCADE", "").await;
    sell(500).await;
    postgres.has("stockade", [sold.get(), sold.get(), 2 * sold.get()]).await;
    assert_eq!(postgres.query("SELECT DISTINCT sale, status, version FROM stockade.orders").await, "s|confirmed|2");
    assert_eq!(postgres.query("SELECT sale, buyer FROM stockade_test.orders").await, "t|tester");
    until("the feed's backlog", 0, pending).await;
}

#[tokio::test]
async fn the_feed_stops_at_a_postgres_that_is_ahead_of_the_journal() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(1, 1));
    cluster.router(&postgres.flag()).await;
    postgres.shows("UPDATE stockade.feed_cursors SET position = 99 RETURNING shard", "1").await;
    cluster.processes["router-1"].logs("Postgres has shard 1 up to record 99").await;
}

#[tokio::test]
async fn the_feed_uses_and_checks_tls_as_the_url_asks() {
    let (mut postgres, mut cluster) = (Postgres::init(), Cluster::running(1, 1));
    let certify = |name: &str| rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let (right, misnamed) = (certify(&postgres.server.host), certify("db.example"));
    fs::write(cluster.path("right.pem"), right.cert.pem()).unwrap();
    fs::write(cluster.path("misnamed.pem"), misnamed.cert.pem()).unwrap();
    postgres.configure("pg_hba.conf", "local all all trust\nhostssl all all all trust\n");
    let servers = [
        (None, vec![("sslmode=require", "server does not support TLS")]),
        (
            Some(misnamed),
            vec![
                ("sslmode=verify-full&sslrootcert=misnamed.pem", "not valid for name"),
                ("sslmode=verify-ca&sslrootcert=misnamed.pem", "feeding schema"),
            ],
        ),
        (
            Some(right),
            vec![
                ("sslmode=disable", "no encryption"),
                ("sslmode=verify-full", "invalid peer certificate"),
                ("sslmode=require&sslrootcert=misnamed.pem", "invalid peer certificate"),
                ("sslmode=verify-full&sslrootcert=right.pem", "feeding schema"),
                ("sslmode=require", "feeding schema"),
                ("application_name=shop", "feeding schema"),
            ],
        ),
    ];
    for (identity, cases) in servers {
        if let Some(identity) = identity {
            postgres.configure("server.crt", &identity.cert.pem());
            postgres.configure("server.key", &identity.signing_key.serialize_pem());
            postgres.configure("postgresql.auto.conf", "ssl = on\n");
        }
        postgres.start().await;
        for (query, logged) in cases {
            let _ = fs::remove_file(cluster.path("router.log"));
            cluster
                .spawn("router", &format!("router --cluster cluster --listen 127.0.0.1:0 {}?{query}", postgres.flag()));
            cluster.processes["router"].logs(logged).await;
            cluster.kill(&["router"]);
        }
        postgres.server.stop();
    }
}

#[tokio::test]
async fn the_feed_waits_for_a_restore_to_end_and_mends_rows_that_are_ahead_of_their_cursor() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(1, 1));
    let api = cluster.router(&postgres.flag()).await;
    api.open_sale(9).await;
    let id = api.buy("first").await.is("201").id();
    api.step(&id, "confirm", json!({})).await.is("200");
    postgres.has("stockade", [1, 1, 2]).await;

    // As in mid-restore: the cursors are back, but not the orders or their key.
    let begin = "ALTER TABLE stockade.orders DROP CONSTRAINT orders_pkey; CREATE TABLE dump AS TABLE stockade.orders; TRUNCATE stockade.orders";
    postgres.shows(begin, "").await;
    cluster.processes["router-1"].logs("Unless it is being restored").await;
    api.step(&id, "refund", json!({})).await.is("200");
    postgres
        .shows("INSERT INTO stockade.orders TABLE dump; ALTER TABLE stockade.orders ADD PRIMARY KEY (id)", "")
        .await;
    postgres.shows("SELECT status FROM stockade.orders", "refunded").await;

    postgres.shows("UPDATE stockade.feed_cursors SET position = 0", "").await;
    api.buy("second").await.is("201");
    postgres.has("stockade", [2, 2, 4]).await;
    assert_eq!(postgres.query("SELECT status FROM stockade.orders ORDER BY buyer").await, "refunded\nheld");
}

#[tokio::test]
async fn a_router_that_stalls_in_mid_copy_does_not_stop_the_others() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(1, 1));
    let api = cluster.router(&postgres.flag()).await;
    api.open_sale(1).await;
    postgres.has("stockade", [0; 3]).await;
    let stalled = postgres.server.connect().await.unwrap();
    stalled.batch_execute("BEGIN; UPDATE stockade.feed_cursors SET position = position + 1").await.unwrap();
    let _copy = stalled.copy_in::<_, std::io::Cursor<Vec<u8>>>("COPY stockade.order_events FROM STDIN").await.unwrap();
    api.buy("u").await.is("201");
    postgres.has("stockade", [1; 3]).await;
}

#[tokio::test]
async fn the_feed_says_so_when_it_can_not_reach_a_shard() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(1, 1));
    cluster.router(&postgres.flag()).await;
    cluster.processes["router-1"].logs("feeding schema").await;
    cluster.kill(&["a"]);
    cluster.processes["router-1"].logs("is held up, and will keep trying: shard 1 can't be reached").await;
}

#[tokio::test]
async fn the_largest_orders_are_placed_listed_expired_and_fed_in_parts() {
    let (postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 2));
    let api = cluster.router(&postgres.flag()).await;
    let sku = |n: usize| format!("{n:0>255}");
    let items: Vec<_> = (0..100).map(|n| json!({"sku": sku(n), "stock": 300})).collect();
    api.put_sale(json!({"hold_seconds": 10, "items": items})).await;
    let lines: Vec<_> = (0..100).map(|n| json!({"sku": sku(n)})).collect();
    let order = |n| api.order_request("key", &json!({"buyer": format!("u-{n}"), "items": lines}));
    let ids: BTreeSet<_> = crowd(300, 300, async |n| Api::insist(order(n)).await.id()).await.into_iter().collect();
    let listed = api.orders("limit=1000").await;
    assert!(listed.len() == 300 && listed.iter().all(|order| ids.contains(order["id"].as_str().unwrap())));
    postgres.has("stockade", [300, 30_000, 600]).await;
    assert_eq!(api.counts().await, [300, 0, 0]);
}
