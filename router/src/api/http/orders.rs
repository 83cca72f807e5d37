//! The routes for orders.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use ledger::input::Invalid;
use ledger::shard::Step;
use ledger::{Millis, Text};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::Answer;
use super::json::{self, Time};
use super::order_json::{OrderJson, PurchaseJson};
use super::request::{Named, Nothing, fields_of, parse_query};
use super::schemas::{Id, OrderStatus, PageSize};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::orders::{self, Asked, Headers, Ordered, answer_name, order_id};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"reference": "pay_123"}))]
pub struct Confirm {
    /// The payment's id, by which a second payment is told from the first.
    #[schemars(with = "Option<Id>")]
    reference: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"expires_at": "2027-03-01T10:30:00+08:00"}))]
pub struct Extend {
    #[schemars(required)]
    expires_at: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"restock": true}))]
pub struct Refund {
    /// Puts the units back on sale.
    restock: Option<bool>,
}

impl Extend {
    pub fn time(self) -> Result<Millis, Invalid> {
        self.expires_at.map(|Time(time)| time).ok_or_else(|| Invalid::required("expires_at"))
    }
}

pub async fn place(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let start = Instant::now();
    let placing = async {
        let caller = api.admit_order(request.headers()).await?;
        let asked = {
            let headers = Headers::of(request.headers())?;
            let mut purchase: PurchaseJson = fields_of(request).await?;
            Asked::new(headers, caller.choosing(purchase.region.take())?, |key| purchase.into_purchase(&caller, key))?
        };
        api.place(&caller, &name.0, &asked, start).await
    };
    let answer = placing.await;
    api.router.note_answers(&name.0, answer_name(&answer), 1, start.elapsed());
    let Ordered { order, replayed } = answer?;
    Ok(json::reply(if replayed { StatusCode::OK } else { StatusCode::CREATED }, &OrderJson::of(&order)))
}

pub async fn read(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let start = Instant::now();
    let caller = api.doorman.admit(request.headers(), Role::Buyer).await?;
    let order = api.read(&caller, order_id(&name.0)?, start).await?;
    Ok(json::reply(StatusCode::OK, &OrderJson::of(&order)))
}

async fn take_step<T: DeserializeOwned>(
    api: &Api,
    needed: Role,
    name: Named,
    request: Request,
    step: fn(T) -> Result<Step, Invalid>,
) -> Answer {
    let start = Instant::now();
    let caller = api.doorman.admit(request.headers(), needed).await?;
    let step = step(fields_of(request).await?)?;
    let order = api.step(&caller, order_id(&name.0)?, step, start).await?;
    Ok(json::reply(StatusCode::OK, &OrderJson::of(&order)))
}

pub async fn confirm(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    take_step(&api, Role::Server, name, request, |Confirm { reference }| orders::confirm(reference)).await
}

pub async fn cancel(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    take_step(&api, Role::Buyer, name, request, |Nothing {}| Ok(Step::Cancel)).await
}

pub async fn extend(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    take_step(&api, Role::Server, name, request, |extend: Extend| Ok(Step::Extend { expires_at: extend.time()? })).await
}

pub async fn refund(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    take_step(&api, Role::Server, name, request, |Refund { restock }| {
        Ok(Step::Refund { restock: restock.unwrap_or(false) })
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListQuery {
    #[schemars(with = "Option<Id>")]
    buyer: Option<Text>,
    #[schemars(with = "Option<OrderStatus>")]
    status: Option<Text>,
    #[schemars(with = "Option<PageSize>")]
    limit: Option<u64>,
    /// The `next` of the page before.
    after: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OrderPage")]
pub struct PageJson<'a> {
    orders: Vec<OrderJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

pub async fn list(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let caller = api.doorman.admit(request.headers(), Role::Buyer).await?;
    let ListQuery { buyer, status, limit, after } = parse_query(request.uri())?;
    let status = status.map(|status| status.parse().map_err(|problem| Invalid::new("status", problem))).transpose()?;
    let page = api.list(&caller, &name.0, orders::filter(buyer.clone(), status, limit, after.as_deref())?).await?;
    if let Some(buyer) = buyer.filter(|_| caller.role == Role::Admin && page.orders.is_empty()) {
        api.check_is_no_login(&buyer).await?;
    }
    let next = orders::cursor(&page);
    Ok(json::reply(StatusCode::OK, &PageJson { orders: page.orders.iter().map(OrderJson::of).collect(), next }))
}
