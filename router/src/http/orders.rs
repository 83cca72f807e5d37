//! The routes for orders.

use std::sync::{Arc, LazyLock};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::IntoResponse;
use ledger::input::{Invalid, check_id};
use ledger::shard::{Filter, OrderPage, Refusal, Step};
use ledger::{Millis, OrderId, Text};
use metrics::Counter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::auth::Caller;
use super::json::{self, Time};
use super::order_json::{OrderJson, PurchaseJson};
use super::problem::{Code, Problem};
use super::request::{Named, Nothing, ORDER_BODY, check_no_query, page_size, parse_body, parse_query, read_body};
use super::{Answer, Api};
use crate::orders::Placed;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const PASS: HeaderName = HeaderName::from_static("stockade-pass");

static CREATED: LazyLock<Counter> = LazyLock::new(|| metrics::counter!("stockade_orders_created_total"));

fn given_key(headers: &HeaderMap) -> Result<Option<Text>, Invalid> {
    let mut keys = headers.get_all(IDEMPOTENCY_KEY).into_iter();
    match (keys.next(), keys.next()) {
        (None, _) => Ok(None),
        (Some(key), None) => {
            Text::from_utf8(key).map(Some).map_err(|_| Invalid::new("Idempotency-Key", "is not UTF-8"))
        }
        (Some(_), Some(_)) => Err(Invalid::new("Idempotency-Key", "is given twice")),
    }
}

pub async fn place(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let start = Instant::now();
    api.admit(request.headers(), Caller::Server)?;
    check_no_query(request.uri())?;
    if request.headers().contains_key(PASS) {
        return Err(Invalid::new("Stockade-Pass", "is not supported yet: leave it out").into());
    }
    let given = given_key(request.headers())?;
    let is_own_key = given.is_none();
    // With a key of its own, the router can retry safely.
    let key = given.unwrap_or_else(|| format!("{:024x}", rand::random::<u128>() >> 32).into());
    let purchase =
        parse_body::<PurchaseJson>(&read_body(request.into_body(), ORDER_BODY).await?)?.into_purchase(key)?;
    let (status, order) = match api.router.place(name.sale()?, &purchase, start).await.map_err(Problem::from) {
        Ok(Placed::Replay(order)) if !is_own_key => (StatusCode::OK, order),
        Ok(Placed::New(order) | Placed::Replay(order)) => {
            CREATED.increment(1);
            (StatusCode::CREATED, order)
        }
        Err(problem) if problem.code() == Code::OutcomeUnknown => {
            let key = HeaderValue::from_bytes(purchase.key().as_bytes()).expect("a key has no control characters");
            return Ok(([(IDEMPOTENCY_KEY, key)], problem).into_response());
        }
        Err(problem) => return Err(problem),
    };
    Ok(json::reply(status, &OrderJson::of(&order)))
}

fn order_id(Named(id): &Named) -> Result<OrderId, Problem> {
    check_id("id", id)?;
    id.parse().map_err(|_| Refusal::OrderNotFound.into())
}

pub async fn read(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    api.admit(request.headers(), Caller::Server)?;
    let order = api.router.read_order(order_id(&name)?, Instant::now()).await?;
    Ok(json::reply(StatusCode::OK, &OrderJson::of(&order)))
}

async fn take_step<T: DeserializeOwned>(
    api: &Api,
    name: Named,
    request: Request,
    step: fn(T) -> Result<Step, Invalid>,
) -> Answer {
    let start = Instant::now();
    api.admit(request.headers(), Caller::Server)?;
    check_no_query(request.uri())?;
    let body = read_body(request.into_body(), ORDER_BODY).await?;
    let step = step(parse_body(&body)?)?;
    let order = api.router.step(order_id(&name)?, step, start).await?;
    Ok(json::reply(StatusCode::OK, &OrderJson::of(&order)))
}

pub async fn confirm(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Confirm {
        reference: Option<Text>,
    }
    take_step(&api, name, request, |Confirm { reference }| {
        reference.iter().try_for_each(|reference| check_id("reference", reference))?;
        Ok(Step::Confirm { reference })
    })
    .await
}

pub async fn cancel(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    take_step(&api, name, request, |Nothing {}| Ok(Step::Cancel)).await
}

pub async fn extend(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Extend {
        expires_at: Option<Time>,
    }
    take_step(&api, name, request, |Extend { expires_at }| {
        expires_at.map(|Time(expires_at)| Step::Extend { expires_at }).ok_or_else(|| Invalid::required("expires_at"))
    })
    .await
}

pub async fn refund(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Refund {
        restock: Option<bool>,
    }
    take_step(&api, name, request, |Refund { restock }| Ok(Step::Refund { restock: restock.unwrap_or(false) })).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListQuery {
    buyer: Option<Text>,
    status: Option<Text>,
    limit: Option<u64>,
    after: Option<Text>,
}

#[derive(Serialize)]
struct PageJson<'a> {
    orders: Vec<OrderJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

fn parse_cursor(cursor: &str) -> Result<(Millis, OrderId), Invalid> {
    let parts = cursor.split_once('-').and_then(|(time, id)| Some((time.parse().ok()?, id.parse().ok()?)));
    parts.ok_or_else(|| Invalid::new("after", "must be the `next` of an earlier page"))
}

pub async fn list(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    api.admit(request.headers(), Caller::Server)?;
    let ListQuery { buyer, status, limit, after } = parse_query(request.uri())?;
    buyer.iter().try_for_each(|buyer| check_id("buyer", buyer))?;
    let filter = Filter {
        buyer,
        status: status.map(|status| status.parse().map_err(|problem| Invalid::new("status", problem))).transpose()?,
        after: after.as_deref().map(parse_cursor).transpose()?,
        limit: page_size(limit)?,
    };
    let OrderPage { orders, has_more } = api.router.list_orders(name.sale()?, filter).await?;
    let next = orders.last().filter(|_| has_more).map(|last| format!("{}-{}", last.created_at, last.id));
    Ok(json::reply(StatusCode::OK, &PageJson { orders: orders.iter().map(OrderJson::of).collect(), next }))
}
