//! What every request leaves behind: an id in its answer, its time in a histogram, and perhaps a line in the log.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{LazyLock, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, Uri};
use axum::response::Response;
use metrics::Histogram;
use tracing::Level;

use super::Answering;
use crate::Rate;
use crate::limit::Limiter;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_ID_BYTES: usize = 128;
const STATUSES: usize = 600;

/// An outage fails a whole crowd's requests, and must not fill the disk as well.
static FAILURES_LOGGED: LazyLock<Limiter> = LazyLock::new(|| Limiter::for_one_caller(Rate { calls: 10, seconds: 1 }));
static SECONDS: [[OnceLock<Histogram>; STATUSES]; Call::NAMES.len()] =
    [const { [const { OnceLock::new() }; STATUSES] }; Call::NAMES.len()];

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Order,
    Step,
    Pass,
    Read,
    Grpc,
    Account,
    Operator,
    Other,
}

impl Call {
    const NAMES: [&str; 8] = ["order", "step", "pass", "read", "grpc", "account", "operator", "other"];

    fn of(request: &Request) -> Self {
        let Some(path) = request.uri().path().strip_prefix("/v1/") else {
            return if super::grpc::is_call(request) { Self::Grpc } else { Self::Other };
        };
        match *request.method() {
            Method::POST if path.ends_with("/orders") => Self::Order,
            Method::POST if path.ends_with("/pass") => Self::Pass,
            Method::POST if path.starts_with("orders/") => Self::Step,
            _ if matches!(path, "session" | "accounts") => Self::Account,
            Method::POST | Method::PUT | Method::PATCH | Method::DELETE => Self::Operator,
            Method::GET => Self::Read,
            _ => Self::Other,
        }
    }
}

pub struct Observed {
    answering: Answering,
    call: Call,
    start: Instant,
    id: HeaderValue,
    /// Only of a request that is likely to be logged. The query is left out of the log, since it may name a buyer.
    line: Option<Box<(Method, Uri)>>,
}

pub fn observed(
    answer: impl Fn(Request, IpAddr) -> Answering + Clone + Send + Sync + 'static,
) -> impl Fn(Request, IpAddr) -> Observed + Clone + Send + Sync + 'static {
    move |request, peer| {
        let given = request.headers().get(REQUEST_ID).filter(|id| id.len() <= MAX_ID_BYTES && id.to_str().is_ok());
        let (id, call) = (given.cloned().unwrap_or_else(|| rand::random::<u64>().into()), Call::of(&request));
        let is_logged = call == Call::Operator || tracing::enabled!(target: "access", Level::INFO);
        let line = is_logged.then(|| Box::new((request.method().clone(), request.uri().clone())));
        Observed { call, start: Instant::now(), id, line, answering: answer(request, peer) }
    }
}

impl Future for Observed {
    type Output = Result<Response, Infallible>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Ok(mut response) = ready!(self.answering.as_mut().poll(context));
        let (took, status, call) = (self.start.elapsed(), response.status(), Call::NAMES[self.call as usize]);
        let register =
            || metrics::histogram!("stockade_answer_seconds", "call" => call, "status" => status.as_str().to_owned());
        SECONDS[self.call as usize][usize::from(status.as_u16()) % STATUSES].get_or_init(register).record(took);

        macro_rules! log {
            ($level:ident, $target:expr, $message:literal) => {
                tracing::$level!(
                    target: $target,
                    request_id = self.id.to_str().unwrap_or_default(),
                    call,
                    method = self.line.as_ref().map(|line| line.0.as_str()),
                    path = self.line.as_ref().map(|line| line.1.path()),
                    status = status.as_u16(),
                    ms = took.as_millis() as u64,
                    $message
                )
            };
        }
        if status.is_server_error() && self.call != Call::Other && FAILURES_LOGGED.count(()).is_ok() {
            log!(warn, module_path!(), "a request failed");
        } else if status.is_success() && self.call == Call::Operator {
            log!(info, module_path!(), "the operator made a call");
        } else if self.line.is_some() {
            log!(info, "access", "answered");
        }
        response.headers_mut().insert(REQUEST_ID, std::mem::replace(&mut self.id, HeaderValue::from_static("")));
        Poll::Ready(Ok(response))
    }
}
