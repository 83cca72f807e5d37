//! A client of one router.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt, stream};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{PATIENCE, stockade};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub key: Option<String>,
    http: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    /// 0 if none came.
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let answer = async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
            reqwest::Result::Ok(Self { status, headers, body })
        };
        answer.await.unwrap_or_else(|error| Self {
            status: 0,
            headers: HeaderMap::new(),
            body: error.to_string().into(),
        })
    }

    /// Such as "201" or "409 sold_out".
    pub fn outcome(&self) -> String {
        format!("{} {}", self.status, self.body["code"].as_str().unwrap_or_default()).trim_end().into()
    }

    #[track_caller]
    pub fn is(self, outcome: &str) -> Self {
        assert_eq!(self.outcome(), outcome, "{}", self.body);
        self
    }

    pub fn is_order(&self) -> bool {
        matches!(self.status, 200 | 201)
    }

    pub fn id(&self) -> String {
        self.text("id")
    }

    pub fn text(&self, field: &str) -> String {
        self.body[field].as_str().unwrap_or_else(|| panic!("no {field} in {}", self.body)).into()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| str::from_utf8(value.as_bytes()).unwrap())
    }
}

/// One unit of the item `A`.
pub fn order_of(buyer: &str) -> Value {
    json!({"buyer": buyer, "items": [{"sku": "A"}]})
}

/// Makes `count` calls, this many at a time, and gives their results in order.
pub async fn crowd<T>(count: usize, at_once: usize, call: impl AsyncFn(usize) -> T) -> Vec<T> {
    let call = &call;
    let calls = stream::iter(0..count).map(|n| async move { (n, call(n).await) });
    calls.buffer_unordered(at_once).collect::<BTreeMap<_, _>>().await.into_values().collect()
}

/// Such as "1 x 201, 199 x 409 limit_reached".
pub fn tally(answers: &[Answer]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    answers.iter().for_each(|answer| *counts.entry(answer.outcome()).or_default() += 1);
    counts.iter().map(|(outcome, count)| format!("{count} x {outcome}")).collect::<Vec<_>>().join(", ")
}

impl Api {
    pub fn new(url: String, key: Option<String>) -> Self {
        let _ = proto::tls::provider().install_default();
        Self { url, key, http: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap() }
    }

    pub fn with_key(&self, key: Option<&str>) -> Self {
        Self { key: key.map(Into::into), ..self.clone() }
    }

    /// The binary, as a client of this router.
    pub fn command(&self, folder: &Path, arguments: &str) -> Command {
        let mut command = stockade(folder, arguments);
        command.env("STOCKADE_URL", &self.url).envs(self.key.iter().map(|key| ("STOCKADE_ADMIN_KEY", key)));
        command
    }

    /// Has new buyers order for as long as the work lasts, with one attempt each, and gives what they were told.
    pub async fn sell_during(&self, work: impl Future<Output = ()>) -> Vec<Answer> {
        let is_done = Cell::new(false);
        let queue = async |_| {
            let mut answers = Vec::new();
            while !is_done.get() {
                answers.push(self.buy(&format!("u-{:x}", rand::random::<u64>())).await);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            answers
        };
        let (answers, ()) = tokio::join!(crowd(4, 4, queue), work.map(|()| is_done.set(true)));
        answers.into_iter().flatten().collect()
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url));
        self.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path)).await
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> Answer {
        Answer::to(self.request(method, path).json(&body)).await
    }

    /// Repeats a call while its outcome is unknown or the cluster is unavailable, as a shop should.
    pub async fn insist(request: RequestBuilder) -> Answer {
        let start = Instant::now();
        loop {
            let answer = Answer::to(request.try_clone().unwrap()).await;
            if !matches!(answer.status, 0 | 503 | 504) {
                return answer;
            }
            assert!(start.elapsed() < PATIENCE, "a call never settled: {answer:?}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Creates or restates the sale `s`, and waits until every shard has it.
    pub async fn put_sale(&self, terms: Value) -> Answer {
        loop {
            let answer = Self::insist(self.request("PUT", "/v1/sales/s").json(&terms)).await;
            if answer.status != 202 {
                assert!(answer.is_order(), "{answer:?}");
                return answer;
            }
        }
    }

    /// The sale `s`, with the one item `A`.
    pub async fn open_sale(&self, stock: usize) {
        self.put_sale(json!({"items": [{"sku": "A", "stock": stock}]})).await;
    }

    pub async fn patch_sale(&self, change: Value) -> Answer {
        self.call("PATCH", "/v1/sales/s", change).await
    }

    pub fn order_request(&self, key: &str, order: &Value) -> RequestBuilder {
        self.request("POST", "/v1/sales/s/orders").header("Idempotency-Key", key.as_bytes()).json(order)
    }

    /// One attempt.
    pub async fn order(&self, key: &str, order: &Value) -> Answer {
        Answer::to(self.order_request(key, order)).await
    }

    /// One attempt, with the same key each time.
    pub async fn buy(&self, buyer: &str) -> Answer {
        self.order("key", &order_of(buyer)).await
    }

    pub async fn buy_until_known(&self, buyer: &str) -> Answer {
        Self::insist(self.order_request("key", &order_of(buyer))).await
    }

    pub async fn buy_with_pass(&self, buyer: &str, pass: &str) -> Answer {
        Answer::to(self.order_request("key", &order_of(buyer)).header("Stockade-Pass", pass)).await
    }

    pub async fn pass(&self, body: Value) -> Answer {
        self.call("POST", "/v1/sales/s/pass", body).await
    }

    pub async fn step(&self, id: &str, step: &str, body: Value) -> Answer {
        self.call("POST", &format!("/v1/orders/{id}/{step}"), body).await
    }

    pub async fn read(&self, id: &str) -> Value {
        Self::insist(self.request("GET", &format!("/v1/orders/{id}"))).await.is("200").body
    }

    /// It must balance.
    pub async fn audit(&self) -> Value {
        let audit = Self::insist(self.request("GET", "/v1/sales/s/audit")).await.is("200").body;
        assert_eq!(audit["balanced"], true, "{audit}");
        audit
    }

    /// The first item's free, held and sold units.
    pub async fn counts(&self) -> [u64; 3] {
        let audit = self.audit().await;
        let count = |field: &str| audit["items"][0][field].as_u64().unwrap();
        [count("available") + count("in_transit"), count("held"), count("sold")]
    }

    /// Every page of the sale's orders.
    pub async fn orders(&self, query: &str) -> Vec<Value> {
        let (mut orders, mut after) = (Vec::new(), String::new());
        loop {
            let page =
                Self::insist(self.request("GET", &format!("/v1/sales/s/orders?{query}{after}"))).await.is("200").body;
            orders.extend_from_slice(page["orders"].as_array().unwrap());
            match page["next"].as_str() {
                Some(next) => after = format!("&after={next}"),
                None => return orders,
            }
        }
    }
}
