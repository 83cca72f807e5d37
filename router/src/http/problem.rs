//! Errors, as RFC 9457 problem details.

use std::borrow::Cow;
use std::sync::LazyLock;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use ledger::input::Invalid;
use ledger::shard::{Conflict, Refusal};
use ledger::view::Shortage;
use ledger::{Order, Phase, Text};
use metrics::Counter;
use serde::Serialize;

use super::json::{self, Time};
use super::order_json::OrderJson;
use crate::Failure;

macro_rules! codes {
    ($($code:ident $name:literal $status:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($code,)*
        }

        const CODES: &[(&str, StatusCode)] = &[$(($name, StatusCode::$status),)*];
    };
}

codes! {
    InvalidRequest "invalid_request" BAD_REQUEST,
    Unauthenticated "unauthenticated" UNAUTHORIZED,
    Forbidden "forbidden" FORBIDDEN,
    NotFound "not_found" NOT_FOUND,
    SaleNotFound "sale_not_found" NOT_FOUND,
    ItemNotFound "item_not_found" NOT_FOUND,
    OrderNotFound "order_not_found" NOT_FOUND,
    MethodNotAllowed "method_not_allowed" METHOD_NOT_ALLOWED,
    NotStarted "not_started" CONFLICT,
    Paused "paused" CONFLICT,
    Ended "ended" CONFLICT,
    LimitReached "limit_reached" CONFLICT,
    SoldOut "sold_out" CONFLICT,
    AllHeld "all_held" CONFLICT,
    NotEnough "not_enough" CONFLICT,
    HoldExpired "hold_expired" CONFLICT,
    AlreadyConfirmed "already_confirmed" CONFLICT,
    InvalidState "invalid_state" CONFLICT,
    StockInUse "stock_in_use" CONFLICT,
    PreconditionFailed "precondition_failed" PRECONDITION_FAILED,
    TooLarge "too_large" PAYLOAD_TOO_LARGE,
    KeyReused "key_reused" UNPROCESSABLE_ENTITY,
    Unavailable "unavailable" SERVICE_UNAVAILABLE,
    Overloaded "overloaded" SERVICE_UNAVAILABLE,
    OutcomeUnknown "outcome_unknown" GATEWAY_TIMEOUT,
}

static ANSWERED: LazyLock<Vec<Counter>> = LazyLock::new(|| {
    CODES.iter().map(|(code, _)| metrics::counter!("stockade_errors_total", "code" => *code)).collect()
});

/// Boxed, so that a result which may be one stays small.
#[derive(Debug)]
pub struct Problem(Box<Parts>);

#[derive(Debug)]
struct Parts {
    code: Code,
    detail: Cow<'static, str>,
    field: Option<String>,
    sku: Option<Text>,
    available: Option<u64>,
    order: Option<Box<Order>>,
    orders: Option<Vec<Order>>,
}

#[derive(Serialize)]
struct ProblemJson<'a> {
    title: Option<&'static str>,
    status: u16,
    code: &'static str,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sku: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    available: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<OrderJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    orders: Option<Vec<OrderJson<'a>>>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<Cow<'static, str>>) -> Self {
        let detail = detail.into();
        Self(Box::new(Parts { code, detail, field: None, sku: None, available: None, order: None, orders: None }))
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    fn with(mut self, add: impl FnOnce(&mut Parts)) -> Self {
        add(&mut self.0);
        self
    }

    fn about(self, sku: Text) -> Self {
        self.with(|parts| parts.sku = Some(sku))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let parts = &*self.0;
        let (code, status) = CODES[parts.code as usize];
        ANSWERED[parts.code as usize].increment(1);
        let body = ProblemJson {
            title: status.canonical_reason(),
            status: status.as_u16(),
            code,
            detail: &parts.detail,
            field: parts.field.as_deref(),
            sku: parts.sku.as_deref(),
            available: parts.available,
            order: parts.order.as_deref().map(OrderJson::of),
            orders: parts.orders.as_ref().map(|orders| orders.iter().map(OrderJson::of).collect()),
        };
        let mut response = json::reply(status, &body);
        let mut set = |name, value| response.headers_mut().insert(name, HeaderValue::from_static(value));
        set(CONTENT_TYPE, "application/problem+json");
        match parts.code {
            Code::Unauthenticated => set(WWW_AUTHENTICATE, "Bearer"),
            Code::Unavailable | Code::Overloaded => set(RETRY_AFTER, "1"),
            Code::AllHeld => set(RETRY_AFTER, "2"),
            _ => None,
        };
        response
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Self::new(Code::InvalidRequest, invalid.to_string()).with(|parts| parts.field = Some(invalid.field))
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Invalid(invalid) => invalid.into(),
            Failure::Refused(refusal) => (*refusal).into(),
            Failure::StockInUse { sku, in_use } => {
                let detail = format!(
                    "{in_use} units of {sku:?} are held or sold, so it can't be removed, and its `stock` can't go below that"
                );
                Self::new(Code::StockInUse, detail).about(sku)
            }
            Failure::HasOrders => Self::new(
                Code::InvalidState,
                "the sale has had orders, so it can't be deleted. Pause it, or set its `ends_at`",
            ),
            Failure::Changed => Self::new(
                Code::PreconditionFailed,
                "the sale is not at the version that this change is for (`If-Match`). Read it again",
            ),
            Failure::Unreachable(group) => {
                Self::new(Code::Unavailable, format!("{group} can't be reached. Nothing was changed, so try again"))
            }
            Failure::Damaged(group, why) => {
                Self::new(Code::Unavailable, format!("the leader of {group} can't read its data: {why}"))
            }
            Failure::StockUnreachable => Self::new(
                Code::Unavailable,
                "units may be free, but they can't be reached now. Nothing was changed, so try again",
            ),
            Failure::Overloaded => {
                Self::new(Code::Overloaded, "too many requests are waiting. Nothing was changed, so try again")
            }
            Failure::Unknown => Self::new(
                Code::OutcomeUnknown,
                "the request may have taken effect. Repeat it to find out, for a new order with the same `Idempotency-Key`",
            ),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::SaleNotFound => Self::new(Code::SaleNotFound, "there is no sale with this id"),
            Refusal::ItemNotFound(sku) => {
                Self::new(Code::ItemNotFound, format!("the sale has no item with `sku` {sku:?}")).about(sku)
            }
            Refusal::OrderNotFound => Self::new(Code::OrderNotFound, "there is no order with this id"),
            Refusal::KeyReused => Self::new(
                Code::KeyReused,
                "this buyer has used this `Idempotency-Key` for another request. Use a new key",
            ),
            Refusal::NotOpen(Phase::Upcoming) => {
                Self::new(Code::NotStarted, "the sale has not reached its `starts_at`")
            }
            Refusal::NotOpen(Phase::Paused) => Self::new(Code::Paused, "the sale is paused"),
            Refusal::NotOpen(Phase::Ended) => Self::new(Code::Ended, "the sale is past its `ends_at`"),
            Refusal::NotOpen(Phase::Open) => unreachable!("an open sale is not refused as closed"),
            Refusal::LimitReached { sku, room, orders } => {
                let whose = sku.as_ref().map_or("the sale".into(), |sku| format!("{sku:?}"));
                Self::new(
                    Code::LimitReached,
                    format!("the order would take the buyer past the `per_buyer` limit of {whose}: they may take {room} more"),
                )
                .with(|parts| (parts.sku, parts.orders) = (sku, Some(orders)))
            }
            Refusal::Stock { sku, shortage } => match shortage {
                Shortage::SoldOut => Self::new(Code::SoldOut, format!("{sku:?} is sold out")),
                Shortage::AllHeld => {
                    Self::new(Code::AllHeld, format!("no unit of {sku:?} is free, but held ones may come back"))
                }
                Shortage::NotEnough { available } => {
                    Self::new(Code::NotEnough, format!("only {available} of {sku:?} can be had"))
                        .with(|parts| parts.available = Some(available))
                }
            }
            .about(sku),
            Refusal::Step(conflict, order) => match conflict {
                Conflict::HoldExpired => Self::new(Code::HoldExpired, "the order's hold has expired"),
                Conflict::AlreadyConfirmed => Self::new(
                    Code::AlreadyConfirmed,
                    "the order is already confirmed. Its `reference` says by which payment",
                ),
                Conflict::InvalidState => Self::new(
                    Code::InvalidState,
                    format!("this step can't be taken while the order's `status` is {}", order.standing.status.name()),
                ),
            }
            .with(|parts| parts.order = Some(order)),
            Refusal::PastMaximum(latest) => Invalid::new(
                "expires_at",
                format_args!("is past {}, the latest that `max_hold_seconds` allows", Time(latest)),
            )
            .into(),
        }
    }
}
