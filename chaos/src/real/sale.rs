//! One sale, through the public HTTP API.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::client::{Client, Reply, send};
use crate::history::{Audit, Lines, Order, Outcome, Request, Span, Status, Step, Terms, Time};
use crate::workload::{Change, Front, MAX_HOLD_SECONDS};

const RETRY_PAUSE: Duration = Duration::from_millis(100);
const DAY: Time = 86_400_000;

pub struct Sale<'a> {
    pub id: String,
    client: &'a Client<'a>,
    /// Of the terms, as last heard.
    version: Cell<u64>,
    stock: RefCell<Lines>,
    pub stocks: RefCell<Vec<(Span, Lines)>>,
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("the API gave {value} for a number"))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("the API gave {value} for a string")).into()
}

fn each<'a>(body: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    body[list].as_array().unwrap_or_else(|| panic!("the API gave no {list} in {body}")).iter()
}

fn by_sku(body: &Value, count: impl Fn(&Value) -> u64) -> Lines {
    each(body, "items").map(|item| (text(&item["sku"]), count(item))).collect()
}

fn order(body: &Value) -> Order {
    Order {
        id: text(&body["id"]),
        version: number(&body["version"]) as u32,
        status: Status::deserialize(&body["status"]).expect("the API has five statuses"),
        buyer: text(&body["buyer"]),
        key: text(&body["channel"]),
        lines: by_sku(body, |line| number(&line["quantity"])),
    }
}

fn outcome(request: &Request, reply: Reply) -> Outcome {
    let (status, body) = match reply {
        Reply::Answer(status, body) => (status, body),
        Reply::NotSent => return Outcome::Unavailable,
        Reply::Lost => return Outcome::Silence,
    };
    match (status, body["code"].as_str().unwrap_or_default()) {
        (200, _) if *request == Request::List => Outcome::Listed(each(&body, "orders").map(order).collect()),
        (200, _) => Outcome::Found(order(&body)),
        (201, _) => Outcome::Created(order(&body)),
        (404, _) => Outcome::NotFound,
        (409, "sold_out") => Outcome::SoldOut { sku: text(&body["sku"]) },
        (409, "all_held" | "not_enough") => Outcome::TooFew { sku: text(&body["sku"]) },
        (409, "limit_reached") => Outcome::LimitReached,
        (409, "hold_expired") => Outcome::HoldExpired,
        (409, "ended") => Outcome::Ended,
        (400..500, _) => Outcome::Refused,
        (504, _) => Outcome::Unknown,
        // Only a 504 may have had an effect.
        _ => Outcome::Unavailable,
    }
}

impl<'a> Sale<'a> {
    /// One attempt. A second could overtake the first, which would then put the stock back.
    pub async fn open(client: &'a Client<'a>, id: String, terms: &Terms) -> Option<Self> {
        let item = |(sku, stock)| json!({"sku": sku, "stock": stock, "per_buyer": terms.item_limits[sku]});
        let body = json!({
            "per_buyer": terms.sale_limit,
            "hold_seconds": terms.hold_seconds,
            "max_hold_seconds": MAX_HOLD_SECONDS,
            "ends_at": terms.ends_at.map(|end| client.written(end)),
            "items": terms.stock.iter().map(item).collect::<Value>(),
        });
        let request = client.request(Method::PUT, &format!("sales/{id}")).json(&body);
        let Reply::Answer(200..=202, body) = send(request).await else { return None };
        let (version, stock) = (number(&body["version"]).into(), terms.stock.clone().into());
        Some(Self { id, client, version, stock, stocks: RefCell::default() })
    }

    /// With regions, half of the orders bring a pass, which may be from another router.
    async fn any_pass(&self, buyer: &str) -> Option<String> {
        if !self.client.has_regions() || self.client.toss() {
            return None;
        }
        let request =
            self.client.request(Method::POST, &format!("sales/{}/pass", self.id)).json(&json!({"buyer": buyer}));
        let Reply::Answer(200, body) = send(request).await else { return None };
        Some(text(&body["pass"]))
    }

    fn patch(&self, body: Value) -> reqwest::RequestBuilder {
        self.client.request(Method::PATCH, &format!("sales/{}", self.id)).json(&body)
    }

    /// Moves the version on, after which no change in doubt can apply. The answer shows whether one did.
    async fn fence(&self) -> (u16, Value) {
        loop {
            let renaming = self.patch(json!({"name": format!("Renamed at {}", self.now())}));
            if let Reply::Answer(status @ (200 | 202), body) = send(renaming).await {
                return (status, body);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Takes in the terms in force. Only a 200 says that every shard has them.
    fn learn(&self, changed_from: Time, status: u16, terms: &Value) {
        self.version.set(number(&terms["version"]));
        let (stock, mut stocks) = (by_sku(terms, |item| number(&item["stock"])), self.stocks.borrow_mut());
        if self.stock.replace(stock.clone()) != stock {
            stocks.push((Span { from: changed_from, by: Time::MAX }, stock));
        }
        if status == 200 {
            stocks.iter_mut().for_each(|(span, _)| span.by = span.by.min(self.now()));
        }
    }
}

impl Front for Sale<'_> {
    fn now(&self) -> Time {
        self.client.now()
    }

    async fn answer(&self, request: &Request) -> Outcome {
        let client = self.client;
        let call = match request {
            Request::Place { buyer, key, lines, partial } => {
                let items: Value = lines.iter().map(|(sku, count)| json!({"sku": sku, "quantity": count})).collect();
                let body = json!({"buyer": buyer, "items": items, "allow_partial": partial, "channel": key});
                self.any_pass(buyer)
                    .await
                    .into_iter()
                    .fold(client.order(&self.id, key, &body), |order, pass| order.header("Stockade-Pass", pass))
            }
            Request::Step { order, step } => {
                let (name, body) = match *step {
                    Step::Confirm => ("confirm", json!({})),
                    Step::Cancel => ("cancel", json!({})),
                    Step::Extend { until } => ("extend", json!({"expires_at": client.written(until)})),
                    Step::Refund { restock } => ("refund", json!({"restock": restock})),
                };
                client.request(Method::POST, &format!("orders/{order}/{name}")).json(&body)
            }
            Request::Read { order } => client.request(Method::GET, &format!("orders/{order}")),
            Request::List => client.request(Method::GET, &format!("sales/{}/orders?limit=1000", self.id)),
        };
        let (start, outcome) = (client.now(), outcome(request, send(call).await));
        if matches!(outcome, Outcome::Unavailable | Outcome::Unknown | Outcome::Silence) {
            let failure = (start, format!("{request:?} in {} got {outcome:?}", self.id));
            client.last_failure.replace_with(|last| last.take().max(Some(failure)));
        }
        client.orders_created.update(|count| count + u64::from(matches!(outcome, Outcome::Created(_))));
        outcome
    }

    async fn change(&self, change: Change) -> bool {
        let (start, id) = (self.now(), &self.id);
        let request = match change {
            Change::Stock(sku, stock) => self.patch(json!({"items": [{"sku": sku, "stock": stock}]})),
            Change::Paused(true) => self.client.request(Method::POST, &format!("sales/{id}/pause")),
            Change::Paused(false) => self.client.request(Method::POST, &format!("sales/{id}/resume")),
            Change::SellOff => self.patch(json!({"hold_seconds": 0, "ends_at": self.client.written(DAY)})),
        };
        let (is_applied, (status, terms)) = match send(request.header("If-Match", self.version.get())).await {
            Reply::Answer(status @ (200 | 202), terms) => (status == 200, (status, terms)),
            Reply::Answer(409 | 503, _) | Reply::NotSent => return false,
            _ => (false, self.fence().await),
        };
        self.learn(start, status, &terms);
        is_applied
    }

    async fn audit(&self) -> Option<Audit> {
        let request = self.client.request(Method::GET, &format!("sales/{}/audit", self.id));
        let Reply::Answer(200, body) = send(request).await else { return None };
        Some(Audit {
            balanced: body["balanced"] == true,
            free: by_sku(&body, |item| {
                number(&item["available"]).saturating_add_signed(item["in_transit"].as_i64().unwrap_or(0))
            }),
            held: each(&body, "items").map(|item| number(&item["held"])).sum(),
        })
    }
}
