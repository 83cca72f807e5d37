//! Passes and challenges.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use ledger::Sale;
use ledger::catalog::Changes;
use proto::codec::{decode, encode};
use proto::query::{ChangesSince, Query};
use proto::wire::Inquiry;
use proto::wire::groups_client::GroupsClient;
use proto::wire::reply::Outcome;
use ring::digest::{SHA256, digest};
use router::entry::Seal;
use serde_json::{Value, json};

use crate::harness::{Answer, Api, Cluster, crowd, in_seconds, tally, until};

fn terms(entry: Value) -> Value {
    json!({"entry": entry, "items": [{"sku": "A", "stock": 9}]})
}

#[tokio::test]
async fn a_pass_is_for_one_sale_and_buyer_on_any_router_and_expires() {
    let (mut cluster, api) = Cluster::start().await;
    let other = cluster.router("").await;
    api.put_sale(terms(json!({}))).await;
    api.call("PUT", "/v1/sales/t", json!({"items": [{"sku": "A", "stock": 1}]})).await.is("201");
    let pass = api.pass(json!({"buyer": "u"})).await.is("200").text("pass");
    let of_other_sale = api.call("POST", "/v1/sales/t/pass", json!({"buyer": "u"})).await.is("200").text("pass");
    let forged = format!("{}{}", if pass.starts_with('A') { 'B' } else { 'A' }, &pass[1..]);
    other.buy("u").await.is("403 pass_required");
    for (buyer, pass) in [("v", &*pass), ("u", &of_other_sale), ("u", &forged), ("u", "")] {
        other.buy_with_pass(buyer, pass).await.is("403 pass_required");
    }
    let id = other.buy_with_pass("u", &pass).await.is("201").id();
    assert_eq!(api.buy("u").await.is("200").id(), id);

    api.patch_sale(json!({"entry": {"pass_seconds": 1}})).await.is("200");
    let brief = api.pass(json!({"buyer": "u"})).await.is("200").text("pass");
    let again = || api.order_request("second", &crate::harness::order_of("u")).header("Stockade-Pass", &brief);
    until("the pass's end", "403 pass_required".to_string(), async || Answer::to(again()).await.outcome()).await;
    assert_eq!(other.buy_with_pass("u", &brief).await.is("200").id(), id);
}

#[tokio::test]
async fn a_pass_s_time_starts_with_the_sale_and_none_is_given_once_it_is_over() {
    let (_cluster, api) = Cluster::start().await;
    let sale =
        api.put_sale(json!({"starts_at": in_seconds(3600), "entry": {}, "items": [{"sku": "A", "stock": 1}]})).await;
    let (ask, time) =
        (async || api.pass(json!({"buyer": "u"})).await, |text: String| text.parse::<Timestamp>().unwrap());
    let early = ask().await.is("200");
    assert_eq!(time(early.text("expires_at")).duration_since(time(sale.text("starts_at"))).as_millis(), 120_000);
    api.buy_with_pass("u", &early.text("pass")).await.is("409 not_started");

    api.patch_sale(json!({"starts_at": in_seconds(-60)})).await.is("200");
    let id = api.buy_with_pass("u", &early.text("pass")).await.is("201").id();
    ask().await.is("200");
    api.step(&id, "confirm", json!({})).await.is("200");
    until("the answer", "409 sold_out".to_string(), async || ask().await.outcome()).await;
    api.patch_sale(json!({"ends_at": in_seconds(-30)})).await.is("200");
    ask().await.is("409 ended");
}

async fn challenge_for(buyer: &Api) -> Value {
    buyer.pass(json!({})).await.is("403 challenge_required").body["challenge"].clone()
}

fn solutions(challenge: &Value) -> impl Iterator<Item = String> {
    (0..).map(|answer| format!("{}.{answer}", challenge["id"].as_str().unwrap()))
}

#[tokio::test]
async fn work_is_asked_of_buyers_and_serves_only_the_one_who_did_it() {
    let (mut cluster, api) = Cluster::start().await;
    let second = cluster.router("").await;
    api.put_sale(terms(json!({"challenge": "work", "work_bits": 8, "queue": true}))).await;
    let (buyer, elsewhere) = (cluster.buyer(&api, "u"), cluster.buyer(&second, "u"));
    let challenge = challenge_for(&buyer).await;
    assert_eq!((&challenge["kind"], &challenge["bits"]), (&json!("work"), &json!(8)));
    let with_start =
        |byte| solutions(&challenge).find(|solution| digest(&SHA256, solution.as_bytes()).as_ref()[0] == byte);
    let (right, one_bit_short) = (json!({"solution": with_start(0)}), json!({"solution": with_start(1)}));
    buyer.pass(one_bit_short).await.is("403 challenge_required");
    cluster.buyer(&api, "v").pass(right.clone()).await.is("403 challenge_required");
    assert_eq!(api.get("/v1/sales/s/queue").await.body, json!({"waiting": 0, "admitted": 0}));

    until("a pass for the solution", 200, async || elsewhere.pass(right.clone()).await.status).await;
    buyer.buy_with_pass("u", &elsewhere.pass(right).await.text("pass")).await.is("201");
    until("a pass for the shop", 200, async || api.pass(json!({"buyer": "v"})).await.status).await;
}

/// With its secret, which takes the cluster's certificates.
async fn stored_sale(cluster: &Cluster) -> Sale {
    let query = encode(&Query::from(ChangesSince { revision: 0 })).into();
    let mut client = GroupsClient::new(cluster.channel(&cluster.leader(0).await));
    let reply = client.ask(Inquiry { group: 0, query, allow_stale: true }).await.unwrap().into_inner();
    let Some(Outcome::Answer(answer)) = reply.outcome else { panic!("no answer") };
    Sale::clone(&decode::<Changes>(&answer.body).unwrap().stored[0])
}

#[tokio::test]
async fn a_sum_can_t_be_guessed_through_many_routers_at_once() {
    let (mut cluster, first) = Cluster::start().await;
    let apis = [first, cluster.router("").await];
    apis[0].put_sale(terms(json!({"challenge": "sum"}))).await;
    let sale = stored_sale(&cluster).await;
    let is_right = |buyer, solution: &String| {
        Seal::new(&sale.secret, sale.epoch).judge(&sale.terms.entry(), buyer, solution, proto::now()).unwrap()
    };
    let answer = async |router: usize, buyer, solution: &String| {
        cluster.buyer(&apis[router % 2], buyer).pass(json!({"solution": solution})).await
    };

    let challenge = challenge_for(&cluster.buyer(&apis[0], "bot")).await;
    let image = challenge["image"].as_str().unwrap().strip_prefix("data:image/png;base64,").unwrap();
    assert!(BASE64_STANDARD.decode(image).unwrap().starts_with(b"\x89PNG"));
    let (right, wrong): (Vec<_>, Vec<_>) =
        solutions(&challenge).take(1000).partition(|solution| is_right("bot", solution));
    let guesses = crowd(20, 20, async |n| answer(n, "bot", &wrong[n]).await).await;
    assert_eq!(tally(&guesses), "3 x 403 challenge_required, 17 x 429 rate_limited");
    assert_ne!(answer(0, "bot", &right[0]).await.is("429 rate_limited").header("retry-after"), "");

    answer(0, "u", &right[0]).await.is("403 challenge_required");
    let challenge = challenge_for(&cluster.buyer(&apis[0], "u")).await;
    let pass = answer(1, "u", &solutions(&challenge).find(|solution| is_right("u", solution)).unwrap()).await.is("200");
    apis[0].buy_with_pass("u", &pass.text("pass")).await.is("201");
}
