//! The parts of order calls that HTTP and gRPC read alike.

use std::sync::{Arc, LazyLock};

use axum::http::{HeaderMap, HeaderName};
use compact_str::format_compact;
use ledger::input::{Invalid, check_id, check_range};
use ledger::shard::{Filter, OrderPage, Refusal, Step};
use ledger::{Millis, Order, OrderId, Purchase, Status, Text};
use metrics::Counter;

use super::problem::{Code, Problem};
use crate::{Failure, OrderRequest, Placed};

pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
pub const PASS: HeaderName = HeaderName::from_static("stockade-pass");

const DEFAULT_PAGE: u64 = 100;
pub const MAX_PAGE: u64 = 1000;

static CREATED: LazyLock<Counter> = LazyLock::new(|| metrics::counter!("stockade_orders_created_total"));

/// The headers of a call for a new order.
pub struct Headers {
    pub key: Option<Text>,
    pub pass: Option<Text>,
}

impl Headers {
    pub fn of(headers: &HeaderMap) -> Result<Self, Invalid> {
        let only = |name, title| {
            let mut values = headers.get_all(name).into_iter();
            match (values.next(), values.next()) {
                (None, _) => Ok(None),
                (Some(value), None) => {
                    Text::from_utf8(value).map(Some).map_err(|_| Invalid::new(title, "is not UTF-8"))
                }
                (Some(_), Some(_)) => Err(Invalid::new(title, "is given twice")),
            }
        };
        Ok(Self { key: only(IDEMPOTENCY_KEY, "Idempotency-Key")?, pass: only(PASS, "Stockade-Pass")? })
    }
}

/// A purchase as a caller asked for it.
pub struct Asked {
    pub request: OrderRequest,
    has_own_key: bool,
}

pub struct Ordered {
    pub order: Arc<Order>,
    pub replayed: bool,
}

/// For the live view.
pub fn answer_name(answer: &Result<Ordered, Problem>) -> &'static str {
    match answer {
        Ok(Ordered { replayed: false, .. }) => "created",
        Ok(_) => "replayed",
        Err(problem) => problem.code.name(),
    }
}

impl Asked {
    /// A request without a key gets one, so that the router can retry it safely.
    pub fn new(
        Headers { key, pass }: Headers,
        region: Option<Text>,
        with_key: impl FnOnce(Text) -> Result<Purchase, Problem>,
    ) -> Result<Self, Problem> {
        let has_own_key = key.is_none();
        let key = key.unwrap_or_else(|| format_compact!("{:024x}", rand::random::<u128>() >> 32));
        Ok(Self { request: OrderRequest { purchase: Arc::new(with_key(key)?), pass, region }, has_own_key })
    }

    pub fn answer(&self, outcome: Result<Placed, Failure>) -> Result<Ordered, Problem> {
        match outcome.map_err(Problem::from) {
            Ok(Placed::Replay(order)) if !self.has_own_key => Ok(Ordered { order, replayed: true }),
            Ok(Placed::New(order) | Placed::Replay(order)) => {
                CREATED.increment(1);
                Ok(Ordered { order, replayed: false })
            }
            Err(problem) if problem.code == Code::OutcomeUnknown => {
                Err(problem.with(|parts| parts.key = Some(self.request.purchase.key().into())))
            }
            Err(problem) => Err(problem),
        }
    }
}

pub fn order_id(id: &str) -> Result<OrderId, Problem> {
    check_id("id", id)?;
    id.parse().map_err(|_| Refusal::OrderNotFound.into())
}

pub fn confirm(reference: Option<Text>) -> Result<Step, Invalid> {
    reference.iter().try_for_each(|reference| check_id("reference", reference))?;
    Ok(Step::Confirm { reference })
}

pub fn page_size(limit: Option<u64>) -> Result<usize, Invalid> {
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    check_range("limit", limit, 1..=MAX_PAGE).map(|()| limit as usize)
}

pub fn filter(
    buyer: Option<Text>,
    status: Option<Status>,
    limit: Option<u64>,
    after: Option<&str>,
) -> Result<Filter, Invalid> {
    Ok(Filter { buyer, status, after: after.map(parse_cursor).transpose()?, limit: page_size(limit)? })
}

/// Where the next page begins, if there is one.
pub fn cursor(page: &OrderPage) -> Option<String> {
    page.orders.last().filter(|_| page.has_more).map(|last| format!("{}-{}", last.created_at, last.id))
}

fn parse_cursor(cursor: &str) -> Result<(Millis, OrderId), Invalid> {
    let parts = cursor.split_once('-').and_then(|(time, id)| Some((time.parse().ok()?, id.parse().ok()?)));
    parts.ok_or_else(|| Invalid::new("after", "must be the `next` of an earlier page"))
}
