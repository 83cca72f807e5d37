//! The errors of both APIs.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::LazyLock;

use axum::http::StatusCode;
use ledger::input::Invalid;
use ledger::shard::{Conflict, Refusal};
use ledger::view::Shortage;
use ledger::{Order, Phase, Text};
use metrics::Counter;

use super::http::Time;
use crate::entry::Challenge;
use crate::{Failure, Rate};

macro_rules! codes {
    ($($code:ident $name:literal $status:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];
        }

        const CODES: &[(&str, StatusCode)] = &[$(($name, StatusCode::$status),)*];
    };
}

codes! {
    InvalidRequest "invalid_request" BAD_REQUEST,
    Unauthenticated "unauthenticated" UNAUTHORIZED,
    Forbidden "forbidden" FORBIDDEN,
    PassRequired "pass_required" FORBIDDEN,
    ChallengeRequired "challenge_required" FORBIDDEN,
    BuyerBlocked "buyer_blocked" FORBIDDEN,
    NotFound "not_found" NOT_FOUND,
    SaleNotFound "sale_not_found" NOT_FOUND,
    ItemNotFound "item_not_found" NOT_FOUND,
    OrderNotFound "order_not_found" NOT_FOUND,
    WebhookNotFound "webhook_not_found" NOT_FOUND,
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
    AccountExists "account_exists" CONFLICT,
    PreconditionFailed "precondition_failed" PRECONDITION_FAILED,
    TooLarge "too_large" PAYLOAD_TOO_LARGE,
    KeyReused "key_reused" UNPROCESSABLE_ENTITY,
    RateLimited "rate_limited" TOO_MANY_REQUESTS,
    Unavailable "unavailable" SERVICE_UNAVAILABLE,
    Overloaded "overloaded" SERVICE_UNAVAILABLE,
    OutcomeUnknown "outcome_unknown" GATEWAY_TIMEOUT,
}

impl Code {
    pub fn name(self) -> &'static str {
        CODES[self as usize].0
    }

    pub fn status(self) -> StatusCode {
        CODES[self as usize].1
    }

    pub fn retry_after_seconds(self) -> Option<u32> {
        match self {
            Self::Unavailable | Self::Overloaded | Self::RateLimited => Some(1),
            Self::AllHeld => Some(2),
            _ => None,
        }
    }
}

static ANSWERED: LazyLock<Vec<Counter>> = LazyLock::new(|| {
    CODES.iter().map(|(code, _)| metrics::counter!("stockade_errors_total", "code" => *code)).collect()
});

/// Boxed, so that a result which may be one stays small.
#[derive(Debug)]
pub struct Problem(Box<Parts>);

#[derive(Debug)]
pub struct Parts {
    pub code: Code,
    pub detail: Cow<'static, str>,
    pub field: Option<String>,
    pub sku: Option<Text>,
    pub available: Option<u64>,
    pub order: Option<Box<Order>>,
    pub orders: Option<Vec<Order>>,
    /// The idempotency key to repeat the request with.
    pub key: Option<Text>,
    pub challenge: Option<Box<Challenge>>,
    pub retry_after_seconds: Option<u32>,
}

impl Deref for Problem {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<Cow<'static, str>>) -> Self {
        let (field, sku, available, order, orders, key, challenge) = Default::default();
        let (detail, retry_after_seconds) = (detail.into(), code.retry_after_seconds());
        Self(Box::new(Parts {
            code,
            detail,
            field,
            sku,
            available,
            order,
            orders,
            key,
            challenge,
            retry_after_seconds,
        }))
    }

    pub fn over_rate(what: &str, Rate { calls, seconds }: Rate, wait: u32) -> Self {
        Self::new(Code::RateLimited, format!("a router takes {calls} {what} in {seconds} s")).for_seconds(wait)
    }

    fn for_seconds(self, seconds: u32) -> Self {
        self.with(|parts| parts.retry_after_seconds = Some(seconds))
    }

    /// For a buyer in a sale that does not show its stock.
    pub fn without_counts(self) -> Self {
        match self.sku.clone().filter(|_| self.code == Code::NotEnough) {
            Some(sku) => Self::new(self.code, format!("fewer of {sku:?} can be had than were asked for")).about(sku),
            None => self,
        }
    }

    /// For whoever sends it.
    pub fn count(&self) {
        ANSWERED[self.code as usize].increment(1);
    }

    pub fn with(mut self, add: impl FnOnce(&mut Parts)) -> Self {
        add(&mut self.0);
        self
    }

    fn about(self, sku: Text) -> Self {
        self.with(|parts| parts.sku = Some(sku))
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
                let detail = match in_use {
                    Some(units) => format!(
                        "{units} units of {sku:?} are held or sold, so it can't be removed, and its `stock` can't go below that"
                    ),
                    None => {
                        format!("too many units of {sku:?} are held or sold for that, in this sale or its later rounds")
                    }
                };
                Self::new(Code::StockInUse, detail).about(sku)
            }
            Failure::HasOrders => Self::new(
                Code::InvalidState,
                "the sale has had orders, so it can't be deleted. Pause it, or set its `ends_at`",
            ),
            Failure::Objection(objection) => Self::new(Code::InvalidState, objection.0),
            Failure::Changed => Self::new(
                Code::PreconditionFailed,
                "the sale is not at the version that this change is for (`If-Match`), or exists already (`If-None-Match`). Read it again",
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
            Failure::Challenged { challenge, is_again } => {
                let detail = match is_again {
                    true => {
                        "the `solution` is not the `id` of this buyer's challenge, a dot and the right answer, or has expired"
                    }
                    false => {
                        "solve the `challenge`, and repeat the call with `solution`: its `id`, a dot and the answer"
                    }
                };
                Self::new(Code::ChallengeRequired, detail).with(|parts| parts.challenge = Some(challenge))
            }
            Failure::ForeignTicket => Self::new(
                Code::Forbidden,
                "the `ticket` was not given to this buyer in this sale. Leave it out to get their own place",
            )
            .with(|parts| parts.field = Some("ticket".into())),
            Failure::SoldOut => Self::new(Code::SoldOut, "every unit of the sale is sold"),
            Failure::RateLimited => Self::new(Code::RateLimited, "the sale is at its `orders_per_second`"),
            Failure::Overloaded => {
                Self::new(Code::Overloaded, "too many requests are waiting. Nothing was changed, so try again")
            }
            Failure::WebhookNotFound => Self::new(Code::WebhookNotFound, "there is no webhook with this id"),
            Failure::AccountExists => Self::new(Code::AccountExists, "this `login` has an account. Sign in to it"),
            Failure::WrongPassword => Self::new(Code::Unauthenticated, "the `login` or the `password` is wrong"),
            Failure::Unknown => Self::new(
                Code::OutcomeUnknown,
                "the request may have taken effect. Repeat it to find out, for a new order with the same idempotency key",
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
                "this buyer has used this idempotency key for another request. Use a new key",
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
            Refusal::PassRequired => Self::new(
                Code::PassRequired,
                "the sale needs a `Stockade-Pass` that is for this buyer and has not expired. Get one from its `/pass`",
            ),
            Refusal::BuyerBlocked => Self::new(Code::BuyerBlocked, "the shop has blocked this buyer"),
            Refusal::Barred { seconds } => {
                Self::new(Code::RateLimited, "this buyer has given too many wrong answers. Wait for `Retry-After`")
                    .for_seconds(seconds)
            }
            Refusal::NotEnded => Self::new(Code::InvalidState, "the sale has not ended"),
            Refusal::Restoring => Self::new(
                Code::Unavailable,
                "the cluster is being restored from a backup. If that was cut short, run it again with the same file",
            ),
            Refusal::PastMaximum(latest) => Invalid::new(
                "expires_at",
                format_args!("is past {}, the latest that `max_hold_seconds` allows", Time(latest)),
            )
            .into(),
        }
    }
}
