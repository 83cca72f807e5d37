//! Orders and passes as protobuf messages, coming and going.

use bytes::Bytes;
use ledger::input::{Invalid, check_id};
use ledger::shard::Step;
use ledger::{Amount, Ask, Millis, Order, Purchase, Status, Text, few};
use prost::Message;
use proto::api::order_result::Outcome;
use proto::api::{self, OrderStatus, Timestamp};

use crate::api::auth::Caller;
use crate::api::body::ORDER_BODY;
use crate::api::orders::{Asked, Headers, Ordered};
use crate::api::problem::{Code, Problem};
use crate::entry::{Challenge, Entered, Task};

pub fn decode_asked(caller: &Caller, order: Bytes) -> Result<Asked, Problem> {
    if order.len() > ORDER_BODY.bytes {
        return Err(Problem::new(Code::TooLarge, format!("the order is over the limit of {}", ORDER_BODY.size())));
    }
    let order = api::NewOrder::decode(&*order);
    asked(caller, order.map_err(|error| Problem::new(Code::InvalidRequest, error.to_string()))?)
}

/// Protobuf has no absent string.
pub fn named(buyer: &str) -> Option<Text> {
    (!buyer.is_empty()).then(|| Text::new(buyer))
}

pub fn asked(caller: &Caller, order: api::NewOrder) -> Result<Asked, Problem> {
    let api::NewOrder { idempotency_key, buyer, items, allow_partial, channel, metadata, pass, region } = order;
    idempotency_key.iter().try_for_each(|key| check_id("idempotency_key", key))?;
    // A `Text` that is made from a `String` keeps its allocation, however short it is.
    let ask = |ask: &api::Ask| Ask { sku: Text::new(&ask.sku), quantity: ask.quantity.unwrap_or(1).into() };
    Asked::new(
        Headers { key: idempotency_key.map(Text::new), pass: pass.map(Text::from) },
        caller.choosing(region.map(Text::from))?,
        |key| {
            Ok(Purchase::new(caller.buying_for(named(&buyer))?, key, few(items.iter().map(ask)), allow_partial)?
                .with_channel(channel.map(Text::new))?
                .with_metadata(&metadata.into_iter().map(|(name, value)| (name.into(), value.into())).collect())?)
        },
    )
}

pub fn extend(expires_at: Option<Timestamp>) -> Result<Step, Invalid> {
    let Timestamp { seconds, nanos } = expires_at.ok_or_else(|| Invalid::required("expires_at"))?;
    match jiff::Timestamp::new(seconds, nanos) {
        Ok(time) if time >= jiff::Timestamp::UNIX_EPOCH => Ok(Step::Extend { expires_at: time.as_millisecond() }),
        _ => Err(Invalid::new("expires_at", "must be a time between the years 1970 and 9999")),
    }
}

pub fn status(number: i32) -> Result<Status, Invalid> {
    let known = Status::ALL.into_iter().find(|status| order_status(*status) as i32 == number);
    known.ok_or_else(|| Invalid::new("status", "must be held, expired, confirmed, cancelled or refunded"))
}

fn order_status(status: Status) -> OrderStatus {
    match status {
        Status::Held => OrderStatus::Held,
        Status::Expired => OrderStatus::Expired,
        Status::Confirmed => OrderStatus::Confirmed,
        Status::Cancelled => OrderStatus::Cancelled,
        Status::Refunded => OrderStatus::Refunded,
    }
}

fn timestamp(millis: Millis) -> Timestamp {
    Timestamp { seconds: millis.div_euclid(1000), nanos: millis.rem_euclid(1000) as i32 * 1_000_000 }
}

pub fn order(order: &Order) -> api::Order {
    let money = |amount: Option<Amount>| Some(order.currency?.show(amount?).to_string());
    let line = |ledger::Line { label, quantity }: &ledger::Line| api::Line {
        sku: label.sku.as_str().into(),
        name: label.name.as_str().into(),
        quantity: *quantity,
        price: money(label.price),
    };
    let metadata = order.metadata.as_ref().map(|json| serde_json::from_str(json).expect("it is an object of strings"));
    api::Order {
        id: order.id.text().as_str().into(),
        version: order.standing.version,
        sale: order.sale.as_str().into(),
        buyer: order.buyer.as_str().into(),
        status: order_status(order.standing.status).into(),
        items: order.lines.iter().map(line).collect(),
        total: money(Some(order.total())),
        currency: order.currency.map(|currency| currency.code().into()),
        channel: order.channel.as_deref().map(Into::into),
        reference: order.reference.as_deref().map(Into::into),
        metadata: metadata.unwrap_or_default(),
        created_at: Some(timestamp(order.created_at)),
        expires_at: order.standing.expires_at().map(timestamp),
        confirmed_at: order.standing.confirmed_at().map(timestamp),
    }
}

pub fn entered(entered: Entered) -> api::GetPassResponse {
    use api::get_pass_response::Outcome::{Pass, Place};
    let outcome = match entered {
        Entered::Admitted { pass, expires_at, region } => {
            Pass(api::Pass { pass, expires_at: Some(timestamp(expires_at)), region: region.map(Into::into) })
        }
        Entered::Waiting { ticket, position, retry_after_seconds } => {
            Place(api::Place { ticket, position, retry_after_seconds })
        }
    };
    api::GetPassResponse { outcome: Some(outcome) }
}

pub fn challenge(Challenge { id, expires_at, task }: &Challenge) -> api::Challenge {
    let task = match task {
        Task::Work { bits } => api::challenge::Task::Bits(*bits),
        Task::Sum { image } => api::challenge::Task::Image(image.clone()),
    };
    api::Challenge { id: id.clone(), expires_at: Some(timestamp(*expires_at)), task: Some(task) }
}

pub fn result(answer: Result<Ordered, Problem>) -> Bytes {
    let (outcome, replayed) = match answer {
        Ok(ordered) => (Outcome::Order(order(&ordered.order)), ordered.replayed),
        Err(problem) => (Outcome::Problem(problem.into()), false),
    };
    api::OrderResult { outcome: Some(outcome), replayed }.encode_to_vec().into()
}
