use std::fs;

use proto::backup::RestoreStep;
use proto::codec::encode;
use serde_json::{Value, json};

use crate::harness::{Answer, Api, Cluster, Output, Postgres, crowd, in_seconds, order_of, stockade, until};

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

#[tokio::test]
async fn backups_taken_while_stock_moves_balance_and_restore() {
    let mut old = Cluster::running(3, 6);
    let api = old.router("").await;
    old.operate(&api, "cluster add-shards --to 7").await;
    api.put_sale(json!({"items": [{"sku": "A", "stock": 70, "per_buyer": 10}]})).await;
    // No shard has enough for the next buyer unless the last was there too.
    let is_done = std::cell::Cell::new(false);
    let churn = async |_| {
        while !is_done.get() {
            let order = json!({"buyer": rand::random::<u64>().to_string(), "items": [{"sku": "A", "quantity": 8}]});
            let answer = api.order("key", &order).await;
            if answer.is_order() {
                api.step(&answer.id(), "cancel", json!({})).await;
            }
        }
    };
    let back_up = async {
        for nth in 0..12 {
            old.operate(&api, &format!("backup {nth}")).await;
            assert_eq!(old.operate(&api, &format!("restore --dry-run {nth}")).await["sales"][0]["stock"], 70);
        }
        is_done.set(true);
    };
    tokio::join!(crowd(8, 8, churn), back_up);
    old.run(&api, "backup 11").fails_saying("it exists");
    old.run(&api, "restore 11").fails_saying("Restore it into a new one");

    let begin =
        RestoreStep::Begin(serde_json::from_value(api.call("POST", "/v1/backups", json!({})).await.body).unwrap());
    let (unfinished, stuck) = Cluster::start().await;
    Api::insist(stuck.request("POST", "/v1/backups/restore").body(encode(&begin))).await.is("200");
    stuck.buy("u").await.is("503 unavailable");
    stuck.step(api.orders("").await[0]["id"].as_str().unwrap(), "confirm", json!({})).await.is("503 unavailable");
    assert!(unfinished.run(&stuck, "doctor").stdout.contains("a restore has begun"));
    unfinished
        .run(&stuck, &format!("restore {}", old.path("0").display()))
        .fails_saying("another backup is being restored");

    let (new, restored) = Cluster::start().await;
    let held = new.operate(&restored, &format!("restore {}", old.path("11").display())).await["sales"][0]["held"]
        .as_u64()
        .unwrap();
    assert_eq!(restored.counts().await, [70 - held, held, 0]);
    assert!(!restored.orders("").await.is_empty());
    new.run(&restored, &format!("restore {}", old.path("10").display())).fails_saying("has been restored already");

    let whole = fs::read(old.path("11")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let longer = [&whole[..], b"\n"].concat();
    for (bytes, why) in [
        (&flipped[..], "it is"),
        (&whole[..whole.len() - 1], "cut short"),
        (&longer, "after its end"),
        (b"id,sku", "not a file"),
    ] {
        fs::write(old.path("bad"), bytes).unwrap();
        Output::of(&mut stockade(old.folder.path(), "restore --dry-run bad")).fails_saying(why);
    }
}

#[tokio::test]
async fn a_restore_says_what_it_lacks_pauses_the_sale_and_takes_nothing_from_postgres() {
    let (postgres, mut old) = (Postgres::running().await, Cluster::running(3, 1));
    let api = old.router(&postgres.flag()).await;
    api.open_sale(10).await;
    old.run(&api, "buyer block bot").succeeds();
    old.operate(&api, "cluster retention forever").await;
    let (kept, paid) = (api.buy_until_known("kept").await.id(), api.buy_until_known("paid").await.id());
    let pass = api.pass(json!({"buyer": "next"})).await.text("pass");
    old.operate(&api, "backup file").await;
    api.step(&paid, "confirm", json!({"reference": "pay-1"})).await.is("200");
    for seconds in [700, 800] {
        api.step(&kept, "extend", json!({"expires_at": in_seconds(seconds)})).await.is("200");
    }
    let lost = api.buy_until_known("lost").await.id();
    postgres.has("stockade", [3, 3, 6]).await;
    old.kill(&["router-1", "a", "b", "c"]);

    let mut new = Cluster::running(3, 1);
    let api = new.router(&postgres.flag()).await;
    let restore = format!("restore {} {}", old.path("file").display(), postgres.flag());
    assert!(new.run(&api, &format!("{restore} --dry-run")).succeeds().contains(&lost));
    let lacking = new.operate(&api, &restore).await["lacking"].take();
    assert_eq!(lacking["units"], json!([{"sale": "s", "sku": "A", "units": 1}]));
    assert_eq!((length(&lacking["missing_orders"]), length(&lacking["changed_orders"])), (1, 2));
    assert_eq!(lacking["changed_orders"][1]["reference"], "pay-1");
    assert_eq!(new.operate(&api, "cluster status").await["retention_seconds"], Value::Null);

    api.buy("next").await.is("409 paused");
    assert_eq!(api.buy("kept").await.is("200").id(), kept);
    api.call("POST", "/v1/sales/s/resume", json!({})).await.is("200");
    api.buy("bot").await.is("403 buyer_blocked");
    assert_ne!(api.buy("other").await.is("201").id(), lost);
    api.get(&format!("/v1/orders/{lost}")).await.is("404 order_not_found");
    api.step(&kept, "confirm", json!({})).await.is("200");
    api.step(&paid, "extend", json!({"expires_at": in_seconds(900)})).await.is("200");
    api.step(&paid, "cancel", json!({})).await.is("200");
    until("the feed's backlog", json!(0), async || api.audit().await["feed_pending"].take()).await;
    postgres
        .shows(
            "SELECT buyer, status FROM stockade.orders ORDER BY 1",
            "kept|confirmed\nlost|held\nother|held\npaid|confirmed",
        )
        .await;
    // A second restore of the same file would lack what this cluster has sold, too.
    assert_eq!(new.operate(&api, &format!("{restore} --dry-run")).await["lacking"]["units"][0]["units"], 2);

    api.patch_sale(json!({"entry": {}})).await.is("200");
    Answer::to(api.order_request("key", &order_of("next")).header("Stockade-Pass", pass)).await.is("403 pass_required");
}
