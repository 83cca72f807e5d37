//! The queue, through real routers.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use crate::harness::{Answer, Api, Cluster, crowd, in_seconds, tally, until};

fn name(nth: usize) -> String {
    format!("u-{nth}")
}

fn queued(stock: usize, pass_seconds: u64) -> Value {
    json!({"entry": {"queue": true, "pass_seconds": pass_seconds}, "items": [{"sku": "A", "stock": stock}]})
}

async fn ask(api: &Api, nth: usize, ticket: Option<&str>) -> Answer {
    Api::insist(api.request("POST", "/v1/sales/s/pass").json(&json!({"buyer": name(nth), "ticket": ticket}))).await
}

async fn poll(api: &Api, nth: usize, ticket: &str) -> Answer {
    ask(api, nth, Some(ticket)).await
}

async fn until_admitted(api: &Api, nth: usize) -> String {
    until("an admission", 200, async || ask(api, nth, None).await.status).await;
    ask(api, nth, None).await.text("pass")
}

/// The sale `s`, with its one unit held by the buyer `u-9999`. Gives that order.
async fn all_held(api: &Api) -> String {
    api.put_sale(queued(1, 3600)).await;
    api.buy_with_pass(&name(9999), &until_admitted(api, 9999).await).await.is("201").id()
}

/// One after the other, each in a millisecond of their own. Gives their tickets.
async fn line_up(apis: &[Api], count: usize) -> Vec<String> {
    let arrive = async |nth: usize| {
        sleep(Duration::from_millis(5)).await;
        let place = ask(&apis[nth % apis.len()], nth, None).await.is("202");
        assert_eq!(place.header("retry-after"), "1");
        place.text("ticket")
    };
    crowd(count, 1, arrive).await
}

async fn until_length(api: &Api, waiting: usize, admitted: usize) {
    until("the queue", json!({"waiting": waiting, "admitted": admitted}), async || {
        api.get("/v1/sales/s/queue").await.body
    })
    .await;
}

#[tokio::test]
async fn when_the_first_hundred_never_order_the_next_are_admitted_and_all_stock_sells() {
    let (_cluster, api) = Cluster::start().await;
    let mut terms = queued(100, 3);
    (terms["starts_at"], terms["hold_seconds"]) = (in_seconds(3600).into(), 0.into());
    api.put_sale(terms).await;
    let tickets = crowd(250, 50, async |nth| ask(&api, nth, None).await.is("202").text("ticket")).await;
    until_length(&api, 250, 0).await;
    let positions =
        crowd(250, 50, async |nth| poll(&api, nth, &tickets[nth]).await.body["position"].as_u64().unwrap()).await;
    assert_eq!(positions.iter().copied().collect::<BTreeSet<_>>(), (1..=250).collect());
    assert!((1..100).contains(&positions[..100].iter().filter(|position| **position <= 100).count()), "no shuffle");

    api.patch_sale(json!({"starts_at": in_seconds(0)})).await.is("200");
    let is_first = |nth: &usize| positions[*nth] <= 100;
    let shop = async |nth: usize| {
        let mut ticket = tickets[nth].clone();
        loop {
            let answer = poll(&api, nth, &ticket).await;
            match answer.status {
                200 if api.buy_with_pass(&name(nth), &answer.text("pass")).await.is_order() => return true,
                202 => ticket = answer.text("ticket"),
                200 => {}
                _ => return answer.is("409 sold_out").is_order(),
            }
            sleep(Duration::from_millis(200)).await;
        }
    };
    let won = crowd(250, 250, async |nth| !is_first(&nth) && shop(nth).await).await;
    assert_eq!(won.iter().filter(|won| **won).count(), 100);
    assert_eq!(api.counts().await, [0, 0, 100]);
}

#[tokio::test]
async fn a_restock_and_a_cancel_go_to_the_first_in_line_while_newcomers_arrive() {
    let (mut cluster, first) = Cluster::start().await;
    let apis = [first, cluster.router("").await];
    let held = all_held(&apis[0]).await;
    let tickets = line_up(&apis, 50).await;
    let newcomers = crowd(100, 10, async |nth| ask(&apis[nth % 2], 100 + nth, None).await);
    let (newcomers, restock) =
        tokio::join!(newcomers, apis[0].patch_sale(json!({"items": [{"sku": "A", "stock": 6}]})));
    assert_eq!((tally(&newcomers), restock.status), ("100 x 202".into(), 200));
    until_length(&apis[1], 145, 5).await;
    for (nth, ticket) in tickets.iter().enumerate() {
        let answer = poll(&apis[1], nth, ticket).await;
        match nth {
            ..5 => _ = apis[0].buy_with_pass(&name(nth), &answer.is("200").text("pass")).await.is("201"),
            _ => assert_eq!(answer.is("202").body, json!({"ticket": ticket, "position": nth - 4})),
        }
    }

    apis[0].step(&held, "cancel", json!({})).await.is("200");
    until_length(&apis[1], 144, 1).await;
    assert_eq!([poll(&apis[1], 5, &tickets[5]).await.status, poll(&apis[1], 6, &tickets[6]).await.status], [200, 202]);
    assert_eq!(cluster.run(&apis[0], "sale queue s").succeeds(), "Waiting: 144. Admitted, and yet to order: 1.\n");
}

#[tokio::test]
async fn a_ticket_is_one_buyer_s_and_a_lapsed_one_goes_to_the_back() {
    let (_cluster, api) = Cluster::start().await;
    let held = all_held(&api).await;
    let tickets = line_up(std::slice::from_ref(&api), 3).await;
    let twins = crowd(20, 20, async |_| ask(&api, 3, None).await.is("202").body).await;
    assert!(twins.iter().all(|twin| *twin == twins[0] && twin["position"] == 4), "{twins:?}");
    api.call("PUT", "/v1/sales/t", queued(1, 1)).await.is("201");
    api.call("POST", "/v1/sales/t/pass", json!({"buyer": name(0), "ticket": tickets[0]})).await.is("403 forbidden");
    for (nth, ticket) in [(2, &*tickets[0]), (0, &tickets[0][1..]), (0, "1")] {
        poll(&api, nth, ticket).await.is("403 forbidden");
    }
    api.buy_with_pass(&name(0), &tickets[0]).await.is("403 pass_required");

    api.patch_sale(json!({"entry": {"pass_seconds": 1}})).await.is("200");
    api.step(&held, "cancel", json!({})).await.is("200");
    let is_new = async || poll(&api, 0, &tickets[0]).await.body["ticket"].as_str().is_some_and(|new| new != tickets[0]);
    until("a new ticket", true, is_new).await;
    api.patch_sale(json!({"entry": {"pass_seconds": 3600}})).await.is("200");
    let is_last = async || {
        let (queue, own) = (api.get("/v1/sales/s/queue").await.body, ask(&api, 0, None).await);
        own.body["position"].as_u64().unwrap_or(0) == queue["waiting"]
    };
    until("a place at the back", true, is_last).await;
}

#[tokio::test]
async fn the_queue_does_not_wait_for_a_blocked_buyer_who_keeps_their_place_for_an_unblock() {
    let (cluster, api) = Cluster::start().await;
    let held = all_held(&api).await;
    let tickets = line_up(std::slice::from_ref(&api), 4).await;
    cluster.run(&api, "buyer block u-0 u-2").succeeds();
    api.step(&held, "cancel", json!({})).await.is("200");
    until_admitted(&api, 1).await;
    poll(&api, 0, &tickets[0]).await.is("403 buyer_blocked");
    until_length(&api, 1, 1).await;
    cluster.run(&api, "buyer unblock u-2").succeeds();
    until_length(&api, 2, 1).await;
    assert_eq!(poll(&api, 2, &tickets[2]).await.body["position"], 1);
}

#[tokio::test]
async fn a_challenge_that_is_added_is_put_to_those_in_line_who_keep_their_places() {
    let (cluster, api) = Cluster::start().await;
    let held = all_held(&api).await;
    let buyer = cluster.buyer(&api, "u");
    let ticket = buyer.pass(json!({})).await.is("202").text("ticket");
    line_up(std::slice::from_ref(&api), 1).await;
    api.patch_sale(json!({"entry": {"challenge": "work", "work_bits": 1}})).await.is("200");
    let id = buyer.pass(json!({"ticket": ticket})).await.is("403 challenge_required").body["challenge"]["id"].clone();
    let solve =
        async |n| buyer.pass(json!({"ticket": ticket, "solution": format!("{}.{n}", id.as_str().unwrap())})).await;
    let place = crowd(40, 1, solve).await.into_iter().find(|answer| answer.status == 202).unwrap();
    assert_eq!(place.body["position"], 1);

    api.step(&held, "cancel", json!({})).await.is("200");
    let poll = async || buyer.pass(json!({"ticket": place.text("ticket")})).await;
    until("an admission", 200, async || poll().await.status).await;
    buyer.buy_with_pass("u", &poll().await.text("pass")).await.is("201");
}

#[tokio::test]
async fn no_place_is_lost_with_a_leader_or_with_every_node() {
    let (mut cluster, api) = Cluster::start().await;
    let held = all_held(&api).await;
    let leader = cluster.leader(1).await;
    let joining = crowd(2000, 50, async |nth| {
        if nth == 1000 {
            cluster.processes[&leader].signal(crate::harness::Signal::KILL);
        }
        ask(&api, nth, None).await.is("202").text("ticket")
    });
    let tickets = joining.await;

    cluster.kill(&["a", "b", "c"]);
    assert_eq!(api.pass(json!({"buyer": name(7), "ticket": tickets[7]})).await.is("202").text("ticket"), tickets[7]);
    cluster.kill(&["router-1"]);
    cluster.start_nodes();
    let api = cluster.router("").await;
    assert!(crowd(2000, 50, async |nth| ask(&api, nth, None).await.is("202").text("ticket")).await == tickets);
    until_length(&api, 2000, 0).await;

    api.step(&held, "confirm", json!({})).await.is("200");
    until("the end of waiting", "409 sold_out".to_string(), async || poll(&api, 0, &tickets[0]).await.outcome()).await;
}
