use std::time::Duration;

use ledger::shard::{Claim, Command, Reply};
use ledger::{GroupId, ItemNo, SaleNo, Units};
use router::{Effort, Router};
use serde_json::json;
use tokio::task::JoinSet;

use crate::harness::{Api, Cluster, Signal, crowd, tally, until};

/// Does what a router does up to the moment that it is killed: a `Give`, with no `Receive` after it.
async fn give_and_die(cluster: &Cluster, from: u16, to: u16, count: u64) {
    let mut tasks = JoinSet::new();
    let router = Router::start(cluster.config.clone(), ledger::RegionNo::FIRST, &mut tasks).unwrap();
    let units = vec![Units { item: ItemNo(0), count }];
    let give = Command::Give { sale: SaleNo(1), to: GroupId(to), claim: Claim::LAST, units };
    let reply = router.shard(GroupId(from)).call(give, &mut Effort::lasting(Duration::from_secs(60))).await;
    assert!(matches!(reply, Ok(Reply::Gave(_))), "{reply:?}");
    tasks.shutdown().await;
}

#[tokio::test]
async fn one_unit_goes_to_one_of_a_thousand_buyers_while_its_leader_is_killed() {
    let (mut cluster, api) = Cluster::start().await;
    for (millis, freezes_followers) in [(0, false), (30, false), (300, true)] {
        api.put_sale(json!({"test": true, "items": [{"sku": "A", "stock": 1}]})).await;
        // The one unit starts on the first shard.
        let leader = cluster.leader(1).await;
        let followers: Vec<_> = ["a", "b", "c"].into_iter().filter(|node| *node != leader).collect();
        let signal = |nodes: &[&str], signal| nodes.iter().for_each(|node| cluster.processes[*node].signal(signal));
        if freezes_followers {
            // So the winning entry is sent and not committed when the leader dies, and the next leader may have it.
            signal(&followers, Signal::STOP);
        }
        let killing = async {
            tokio::time::sleep(Duration::from_millis(millis)).await;
            signal(&[&leader], Signal::KILL);
            signal(&followers, Signal::CONT);
        };
        let (answers, ()) =
            tokio::join!(crowd(1000, 1000, async |n| api.buy_until_known(&format!("u-{n}")).await), killing);
        let (won, lost): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.is_order());
        assert_eq!((won.len(), tally(&lost).as_str()), (1, "999 x 409 all_held"));
        assert_eq!(api.orders("").await, [won[0].body.clone()]);
        cluster.kill(&[&leader]);
        cluster.start_nodes();
        Api::insist(api.request("DELETE", "/v1/sales/s")).await;
    }
}

#[tokio::test]
async fn a_thousand_buyers_on_one_shard_all_win() {
    let (cluster, api) = Cluster::start().await;
    api.open_sale(1000).await;
    let buyers = cluster.buyers_on(2, 1000);
    assert_eq!(tally(&crowd(1000, 200, async |n| api.buy(&buyers[n]).await).await), "1000 x 201");
    assert_eq!(api.audit().await["items"][0]["shards"][1]["held"], 1000);
}

#[tokio::test]
async fn two_buyers_win_two_units_among_eight_shards() {
    let mut cluster = Cluster::running(3, 8);
    let api = cluster.router("").await;
    api.open_sale(2).await;
    let buyers = [cluster.buyers_on(7, 1), cluster.buyers_on(8, 1)].concat();
    assert_eq!(tally(&crowd(2, 2, async |n| api.buy(&buyers[n]).await).await), "2 x 201");
    let refusal = api.buy("third").await.is("409 all_held");
    assert_eq!((refusal.header("retry-after"), &refusal.body["sku"]), ("2", &json!("A")));
}

#[tokio::test]
async fn lines_with_the_same_sku_add_up() {
    let (_cluster, api) = Cluster::start().await;
    api.put_sale(json!({"items": [{"sku": "A", "stock": 3, "per_buyer": 10}]})).await;
    let mut order = json!({"buyer": "u", "items": [{"sku": "A", "quantity": 2}, {"sku": "A", "quantity": 2}]});
    assert_eq!(api.order("k", &order).await.is("409 not_enough").body["available"], 3);
    order["allow_partial"] = true.into();
    assert_eq!(
        api.order("k", &order).await.is("201").body["items"],
        json!([{"sku": "A", "name": "A", "quantity": 3, "price": null}])
    );
}

#[tokio::test]
async fn large_orders_of_several_lines_share_out_the_last_units() {
    let (mut cluster, first) = Cluster::start().await;
    let apis = [first, cluster.router("").await];
    apis[0].put_sale(json!({"per_buyer": 20, "items": [{"sku": "A", "stock": 100}, {"sku": "B", "stock": 100}]})).await;
    let order =
        |n| json!({"buyer": format!("u-{n}"), "items": [{"sku": "A", "quantity": 7}, {"sku": "B", "quantity": 9}]});
    let answers = crowd(60, 60, async |n| apis[n % 2].order("k", &order(n)).await).await;
    assert_eq!(tally(&answers), "11 x 201, 49 x 409 not_enough");
    assert_eq!(apis[1].counts().await, [23, 77, 0]);
}

#[tokio::test]
async fn units_on_a_shard_with_no_majority_are_unavailable_and_sell_once_it_is_back() {
    // Shard 3 is on d, e and a. The catalog and the other shards keep a majority without the last two.
    let mut cluster = Cluster::running(5, 3);
    let api = cluster.router("").await;
    api.open_sale(3).await;
    let (buyers, stranded) = (cluster.buyers_on(1, 4), &cluster.buyers_on(3, 1)[0]);
    cluster.kill(&["e", "a"]);
    for buyer in &buyers[..2] {
        assert!(api.buy_until_known(buyer).await.is_order());
    }
    assert_eq!(api.buy(&buyers[2]).await.is("503 unavailable").header("retry-after"), "1");
    api.buy(stranded).await.is("503 unavailable");
    api.get("/readyz").await.is("200");
    let item = &api.get("/v1/sales/s").await.body["items"][0];
    assert_eq!([item.get("available"), item.get("in_stock")], [Some(&json!(null)); 2]);
    assert_eq!(api.call("POST", "/v1/sales/s/pause", json!({})).await.is("202").body["pending_shards"], json!([3]));

    cluster.start_nodes();
    api.buy_until_known(stranded).await.is("409 paused");
    api.call("POST", "/v1/sales/s/resume", json!({})).await.is("200");
    assert!(api.buy_until_known(&buyers[2]).await.is_order());
    api.buy_until_known(&buyers[3]).await.is("409 all_held");
}

#[tokio::test]
async fn units_that_a_dead_router_left_in_transit_sell_through_another() {
    let (mut cluster, api) = Cluster::start().await;
    api.open_sale(9).await;
    cluster.kill(&["router-1"]);
    give_and_die(&cluster, 1, 2, 3).await;
    give_and_die(&cluster, 2, 0, 3).await;

    let (api, buyers) = (cluster.router("").await, cluster.buyers_on(3, 10));
    let answers = crowd(10, 10, async |n| api.buy_until_known(&buyers[n]).await).await;
    assert_eq!(tally(&answers), "9 x 201, 1 x 409 all_held");
    until("the units in transit", json!(0), async || api.audit().await["items"][0]["in_transit"].clone()).await;
}
