//! Erasing a buyer, and the end of a sale's retention.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::harness::{Answer, Api, Cluster, Postgres, in_seconds, order_of, until};

/// Nothing in them repeats, so each is there to be read in a packed value too.
const BUYER: &str = "Qz7Kx2Wv9Jm4Hb6T";
const STREET: &str = "Lp3Yc8Nd5Rf1Gs0U";
const OTHER: &str = "eiAoZBuCqDtEwFyM";

fn has(file: &Path, text: &str) -> bool {
    fs::read(file).unwrap_or_default().windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

/// The nodes that have this text in any file.
fn having(cluster: &Cluster, text: &str) -> String {
    let has_it = |node: &&str| {
        let mut files = fs::read_dir(cluster.path(&format!("data-{node}"))).unwrap().flatten();
        files.any(|file| has(&file.path(), text))
    };
    ["a", "b", "c"].into_iter().filter(has_it).collect()
}

async fn end_sale(api: &Api) {
    api.patch_sale(json!({"ends_at": in_seconds(-1)})).await.is("200");
}

#[tokio::test]
async fn an_erased_buyer_is_gone_from_postgres_and_every_disk_even_of_a_node_that_was_away() {
    let (mut postgres, mut cluster) = (Postgres::running().await, Cluster::running(3, 1));
    let api = cluster.router(&postgres.flag()).await;
    api.put_sale(json!({"hold_seconds": 0, "items": [{"sku": "A", "stock": 9}]})).await;
    let order =
        api.order("key", &json!({"buyer": BUYER, "items": [{"sku": "A"}], "metadata": {"street": STREET}})).await.id();
    api.buy(OTHER).await.is("201");
    until("the nodes with the buyer", "abc".into(), async || having(&cluster, STREET)).await;
    postgres.has("stockade", [2, 2, 2]).await;
    assert_eq!(
        cluster.operate(&api, &format!("buyer erase {BUYER}")).await,
        json!({"erased_in": [], "kept_in": ["s"]})
    );
    assert_eq!(postgres.query(&format!("SELECT buyer FROM stockade.orders WHERE id = '{order}'")).await, BUYER);

    end_sale(&api).await;
    cluster.stop("c").await;
    postgres.server.stop();
    cluster.run(&api, &format!("buyer erase {BUYER}")).fails_saying("Postgres may still have the buyer");
    cluster.operate(&api, "backup file").await;
    assert_eq!([BUYER, OTHER].map(|text| has(&cluster.path("file"), text)), [false, true]);
    until("the nodes with the buyer", "c".into(), async || having(&cluster, BUYER)).await;
    cluster.start_node("c");
    until("the nodes with the buyer", String::new(), async || having(&cluster, BUYER) + &having(&cluster, STREET))
        .await;
    assert_eq!(having(&cluster, OTHER), "abc");

    postgres.start().await;
    let (rows, erased) = ("SELECT buyer, metadata FROM stockade.orders ORDER BY id", format!("|{{}}\n{OTHER}|{{}}"));
    postgres.shows(rows, &erased).await;
    postgres.query("DROP SCHEMA stockade CASCADE").await;
    postgres.shows(rows, &erased).await;
    cluster.kill(&["a", "b", "c"]);
    cluster.start_nodes();
    assert_eq!((&api.read(&order).await["buyer"], api.counts().await), (&json!(""), [7, 0, 2]));
}

#[tokio::test]
async fn an_ended_sale_is_dropped_after_its_retention_but_not_before_postgres_has_it() {
    let (mut postgres, mut cluster) = (Postgres::init(), Cluster::running(3, 1));
    let api = cluster.router(&postgres.flag()).await;
    let terms = json!({"hold_seconds": 0, "items": [{"sku": "A", "stock": 9}]});
    api.put_sale(terms.clone()).await;
    api.call("PUT", "/v1/sales/open", terms).await.is("201");
    let order = api.buy(BUYER).await.is("201").id();
    let kept = Answer::to(api.request("POST", "/v1/sales/open/orders").json(&order_of(OTHER))).await.is("201").id();
    end_sale(&api).await;
    cluster.run(&api, "cluster retention 3m").fails_saying("such as 30d");
    cluster.run(&api, "cluster retention 1s").fails_saying("would drop these sales and their orders for good: s.");
    assert_eq!(cluster.operate(&api, "cluster retention 1s --yes").await["retention_seconds"], 1);
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    assert_eq!(api.read(&order).await["buyer"], BUYER);

    postgres.start().await;
    until("the nodes with the sale", String::new(), async || having(&cluster, BUYER)).await;
    api.get("/v1/sales/s").await.is("404 sale_not_found");
    postgres.has("stockade", [2, 2, 2]).await;
    cluster.operate(&api, &format!("buyer erase {BUYER}")).await;
    assert_eq!(postgres.query("SELECT buyer FROM stockade.orders ORDER BY id").await, format!("\n{OTHER}"));

    // A new node gets the scrubbed journal, and must come to the same state.
    cluster.stop("b").await;
    fs::remove_dir_all(cluster.path("data-b")).unwrap();
    cluster.operate(&api, "cluster replace b --wait 0").await;
    cluster.start_node("b");
    until("the leader", "b".into(), async || cluster.leader(1).await).await;
    assert_eq!(api.read(&kept).await["buyer"], OTHER);
    api.step(&kept, "refund", json!({})).await.is("200");
    postgres.has("stockade", [2, 2, 3]).await;
}
