//! Rate limits. Their windows here are long, so that a slow machine gets the same counts.

use serde_json::json;

use crate::harness::{Answer, Api, Cluster, crowd, order_of, tally};

async fn from(api: &Api, forwarded: &str, calls: usize) -> String {
    tally(
        &crowd(calls, 20, async |_| {
            Answer::to(api.request("GET", "/v1/time").header("X-Forwarded-For", forwarded)).await
        })
        .await,
    )
}

#[tokio::test]
async fn a_buyer_gets_five_order_calls_however_many_tokens_and_a_key_gets_any_number() {
    let (mut cluster, by_default) = Cluster::start().await;
    let api = cluster.router("--buyer-limit 5/3600s").await;
    api.open_sale(10).await;
    let order = async |api: &Api, buyer| api.order("key", &order_of(buyer)).await;
    let tokens = [0, 1].map(|n| {
        let claims = json!({"sub": "u", "exp": 4_000_000_000u64 + n});
        api.with_key(Some(&crate::harness::hs256(&cluster.keys.buyer_secret.current, &claims)))
    });
    let answers = crowd(20, 20, async |n| order(&tokens[n % 2], "u").await).await;
    assert_eq!(tally(&answers), "4 x 200, 1 x 201, 15 x 429 rate_limited");
    assert!(
        answers.iter().all(|answer| answer.is_order() || answer.header("retry-after").parse::<u32>().unwrap() > 3000)
    );
    assert_eq!(tokens[0].orders("").await.len(), 1);
    order(&cluster.buyer(&api, "v"), "v").await.is("201");
    assert_eq!(tally(&crowd(20, 20, async |_| order(&api, "u").await).await), "20 x 200");

    let buyer = cluster.buyer(&by_default, "u");
    let refusal =
        crowd(100, 100, async |_| order(&buyer, "u").await).await.into_iter().find(|answer| answer.status == 429);
    assert_eq!(refusal.unwrap().text("detail"), "a router takes 5 order calls from one buyer in 5 s");
}

#[tokio::test]
async fn an_address_is_limited_and_only_listed_proxies_can_name_another() {
    let mut cluster = Cluster::running(1, 1);
    let direct = cluster.router("--address-limit 3/3600s").await;
    let stranger = direct.with_key(None);
    assert_eq!(from(&stranger, "203.0.113.1", 2).await, "2 x 200");
    assert_eq!(from(&cluster.buyer(&direct, "u"), "203.0.113.2", 2).await, "1 x 200, 1 x 429 rate_limited");
    assert_eq!(from(&direct.with_key(Some("a guess at a key")), "203.0.113.3", 1).await, "1 x 429 rate_limited");
    assert_eq!(from(&direct, "203.0.113.1", 9).await, "9 x 200");
    stranger.get("/healthz").await.is("200");

    let proxied = cluster.router("--address-limit 3/3600s --trusted-proxy 127.0.0.0/8,10.0.0.7").await.with_key(None);
    for same in [["203.0.113.1", "198.51.100.1, 203.0.113.1:5000, 10.0.0.7"], ["2001:db8::1", "junk, 2001:db8::2"]] {
        assert_eq!(
            [from(&proxied, same[0], 2).await, from(&proxied, same[1], 2).await],
            ["2 x 200", "1 x 200, 1 x 429 rate_limited"]
        );
    }
    assert_eq!(from(&proxied, "203.0.113.1, 10.0.0.8", 1).await, "1 x 200");
}

#[tokio::test]
async fn by_default_a_proxy_on_a_private_network_is_not_taken_for_one_client() {
    let mut cluster = Cluster::running(1, 1);
    let api = cluster.router("--trusted-proxy 127.0.0.0/8").await.with_key(None);
    assert_eq!(from(&api, "10.1.2.3", 3000).await, "3000 x 200");
    let is_limited = async || from(&api, "203.0.113.1", 1500).await.contains("429");
    crate::harness::until("the limit", true, is_limited).await;
}

#[tokio::test]
async fn a_sale_s_own_rate_holds_for_keys_too_and_is_kept_for_those_with_a_pass() {
    let (_cluster, api) = Cluster::start().await;
    api.put_sale(json!({"orders_per_second": 2, "entry": {}, "items": [{"sku": "A", "stock": 1000}]})).await;
    assert_eq!(tally(&crowd(50, 50, async |_| api.buy("bot").await).await), "50 x 403 pass_required");
    let passes = crowd(100, 10, async |n| api.pass(json!({"buyer": n.to_string()})).await.text("pass")).await;
    let rush = async || crowd(100, 100, async |n| api.buy_with_pass(&n.to_string(), &passes[n]).await).await;
    let start = std::time::Instant::now();
    let (won, lost): (Vec<_>, Vec<_>) = rush().await.into_iter().partition(Answer::is_order);
    assert!((2..=2 + 2 * start.elapsed().as_secs() as usize).contains(&won.len()), "{}", won.len());
    assert_eq!(tally(&lost), format!("{} x 429 rate_limited", lost.len()));
    assert_eq!(api.counts().await[1], won.len() as u64);

    api.patch_sale(json!({"orders_per_second": "unlimited"})).await.is("200");
    assert!(rush().await.iter().all(Answer::is_order));
}
