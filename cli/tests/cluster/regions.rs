//! One stock in three regions, with an ocean between each two.

use std::path::Path;

use chaos::real::tour::Tour;
use chaos::rig::{Layout, REGIONS, Rig, Server};
use indicatif::ProgressBar;
use ledger::topology::Survive;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Api, Output, claims, crowd, hs256, order_of, stockade, tally, until};

const STOCKADE: &str = env!("CARGO_BIN_EXE_stockade");

/// With a client of each region's router.
async fn start(layout: Layout) -> (Rig, Vec<Api>, TempDir) {
    let logs = TempDir::new().unwrap();
    let rig = Rig::start(Path::new(STOCKADE), layout, 2, None, logs.path()).await.unwrap();
    let apis = rig.routers.clone().map(|router| Api::new(rig.url(router), Some(rig.admin_key.clone()))).collect();
    (rig, apis, logs)
}

async fn pass(api: &Api, body: Value) -> Answer {
    Api::insist(api.request("POST", "/v1/sales/s/pass").json(&body)).await.is("200")
}

async fn buy(api: &Api, buyer: &str, key: &str, pass: Option<&str>) -> Answer {
    Api::insist(
        pass.into_iter()
            .fold(api.order_request(key, &order_of(buyer)), |order, pass| order.header("Stockade-Pass", pass)),
    )
    .await
}

fn winners(answers: &[Answer]) -> usize {
    answers.iter().filter(|answer| answer.is_order()).count()
}

#[test]
fn init_refuses_a_layout_that_can_t_keep_what_was_asked_for() {
    let folder = TempDir::new().unwrap();
    let run = |arguments: &str| Output::of(&mut stockade(folder.path(), arguments));
    let init = |regions: &str, flags: &str| {
        let node = |(port, region): (u16, &str)| format!(" --node n{port}=127.0.0.1:{port}@{region}").replace("@-", "");
        run(&format!("init new {flags}{}", (1..).zip(regions.split(' ')).map(node).collect::<String>()))
    };
    init("eu us asia", "").fails_saying("with several regions, give --survive");
    init("eu eu eu us us", "--survive zone")
        .fails_saying("three nodes in every region, so that two are left when one is lost, and us has 2");
    init("eu eu eu us us us", "--survive region").fails_saying("needs three regions");
    init("eu us -", "--survive region").fails_saying("node n3 has no region");
    init("eu us EU", "--survive region").fails_saying("letter case");
    init("eu us a/b", "--survive region").fails_saying("region name");
    init("eu us asia", "--survive region --shards 100").fails_saying("at most 256 shards");
    init("eu us asia", "--survive planet").fails_saying("zone or region");
    assert!(!folder.path().join("new").exists());

    assert!(init("eu us asia", "--survive region").succeeds().contains("--listen 127.0.0.1:8082 --region asia"));
    run("router --cluster new --listen 127.0.0.1:0").fails_saying("give --region");
    run("router --cluster new --listen 127.0.0.1:0 --region EU").fails_saying("has only eu, us, asia");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn buyers_who_race_through_every_region_keep_their_limit_and_one_region_can_buy_all() {
    let (_rig, apis, _logs) = start(Layout::Regions(Survive::Zone)).await;
    let terms = json!({"regions": {"us": 2, "asia": 1}, "per_buyer": 2, "items": [{"sku": "A", "stock": 120}]});
    assert_eq!(apis[0].put_sale(terms).await.body["regions"], json!({"asia": 1, "eu": 0, "us": 2}));
    let audit = apis[1].audit().await;
    let split: Vec<_> =
        audit["items"][0]["shards"].as_array().unwrap().iter().map(|shard| &shard["available"]).collect();
    assert_eq!(split, [0, 0, 40, 40, 20, 20]);
    assert_eq!(audit["regions"], json!({"eu": [1, 2], "us": [3, 4], "asia": [5, 6]}));
    assert_eq!(
        apis[0].patch_sale(json!({"regions": {"eu": 5}})).await.body["regions"],
        json!({"asia": 1, "eu": 5, "us": 2})
    );

    let race = async |nth: usize| {
        let (buyer, api, key) = (format!("racer-{}", nth / 12), &apis[nth % 3], nth.to_string());
        let pass =
            if nth.is_multiple_of(2) { Some(pass(api, json!({"buyer": buyer})).await.text("pass")) } else { None };
        buy(api, &buyer, &key, pass.as_deref()).await
    };
    let answers = crowd(240, 240, race).await;
    assert!(answers.chunks(12).all(|own| winners(own) == 2), "{}", tally(&answers));
    assert_eq!(apis[2].orders("buyer=racer-7").await.len(), 2);
    assert_eq!(apis[2].orders("buyer=nobody").await.len(), 0);

    assert_eq!(winners(&crowd(80, 80, async |nth| buy(&apis[0], &format!("u-{nth}"), "key", None).await).await), 80);
    assert_eq!(apis[1].counts().await, [0, 120, 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_buyer_is_pinned_where_they_are_first_seen_or_where_the_shop_says_and_a_loser_nowhere() {
    let (rig, apis, _logs) = start(Layout::RegionsSideBySide(Survive::Region)).await;
    apis[0].put_sale(json!({"hold_seconds": 0, "items": [{"sku": "A", "stock": 2}]})).await;
    let region_of = async |buyer: &str| pass(&apis[0], json!({"buyer": buyer, "region": "eu"})).await.text("region");
    assert_eq!(pass(&apis[1], json!({"buyer": "seen"})).await.text("region"), "us");
    assert_eq!(pass(&apis[1], json!({"buyer": "named", "region": "asia"})).await.text("region"), "asia");
    assert!(buy(&apis[2], "ordered", "key", None).await.is_order());
    assert_eq!([region_of("seen").await, region_of("named").await, region_of("ordered").await], ["us", "asia", "asia"]);

    let naming = |region: &str| json!({"buyer": "u", "region": region, "items": [{"sku": "A"}]});
    assert_eq!(apis[0].order("key", &naming("mars")).await.is("400 invalid_request").body["field"], "region");
    let buyer = apis[0].with_key(Some(&hs256(&rig.buyer_secret, &claims("u"))));
    buyer.order("key", &naming("us")).await.is("403 forbidden");
    buyer.pass(json!({"region": "us"})).await.is("403 forbidden");
    let id = Api::insist(apis[0].order_request("key", &naming("us"))).await.id();
    buyer.get(&format!("/v1/orders/{id}")).await.is("200");

    until("the end of the stock", json!(0), async || {
        apis[2].get("/v1/sales/s").await.body["items"][0]["available"].clone()
    })
    .await;
    assert_eq!(
        tally(&crowd(30, 30, async |nth| buy(&apis[2], &format!("loser-{nth}"), "key", None).await).await),
        "30 x 409 sold_out"
    );
    apis[0].patch_sale(json!({"items": [{"sku": "A", "stock": 3}]})).await.is("200");
    assert_eq!(crowd(30, 30, async |nth| region_of(&format!("loser-{nth}")).await).await, ["eu"; 30]);
    assert_eq!(region_of("u").await, "us");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_zone_region_that_is_cut_off_sells_its_own_stock_to_its_own_buyers() {
    let (rig, apis, _logs) = start(Layout::Regions(Survive::Zone)).await;
    let (asia, router) = (&apis[2], &rig.servers[rig.routers.start + 2]);
    apis[0].open_sale(30).await;
    let name = |nth: usize| format!("u-{nth}");
    let passes = crowd(30, 30, async |nth| pass(asia, json!({"buyer": name(nth)})).await.text("pass")).await;
    let order = async |nth: usize| buy(asia, &name(nth), "key", nth.is_multiple_of(2).then(|| &*passes[nth])).await;

    let cut = rig.cut_off(2);
    assert_eq!(winners(&crowd(4, 4, order).await), 4);
    Server::kill_all(&[router]);
    router.start().unwrap();
    until("the router's readiness", 200, async || asia.get("/readyz").await.status).await;
    assert_eq!(winners(&crowd(10, 10, order).await), 10);
    pass(asia, json!({"buyer": name(10)})).await;
    asia.buy_with_pass(&name(10), &passes[10]).await.is("503 unavailable");

    drop(cut);
    assert_eq!(winners(&crowd(30, 30, order).await), 30);
    assert_eq!(apis[0].counts().await, [0, 30, 0]);
}

/// The tour fails if a buyer gets no unit, an order is lost with a region, or a leader does not go home.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn each_region_can_be_lost_in_turn_and_gets_its_leaders_back() {
    let logs = TempDir::new().unwrap();
    let (stockade, logs, progress) = (Path::new(STOCKADE), logs.path(), &ProgressBar::hidden());
    let tour = Tour { stockade, survive: Survive::Region, units: 400, orders_per_second: 200, logs, progress };
    let report = tour.run().await.unwrap();
    assert!(
        REGIONS.iter().all(|name| report.contains(&format!("| {name} |")) && report.contains(&format!("s for {name}"))),
        "{report}"
    );
}
