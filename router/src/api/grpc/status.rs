//! Errors, as gRPC statuses and as a batch's results.

use axum::http::StatusCode;
use prost::Message;
use proto::api;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

use super::messages;
use crate::api::problem::Problem;

/// A status travels in trailers, in base 64, and most clients take no more than 8 KiB of those.
const MAX_PROBLEM_BYTES: usize = 4096;
/// What an order in a problem takes beside its own bytes.
const FRAMING_BYTES: usize = 5;

impl From<Problem> for api::Problem {
    fn from(problem: Problem) -> Self {
        problem.count();
        let mut message = Self {
            code: problem.code.name().into(),
            detail: problem.detail.to_string(),
            status: problem.code.status().as_u16().into(),
            field: problem.field.clone(),
            sku: problem.sku.as_deref().map(Into::into),
            available: problem.available,
            retry_after_seconds: problem.retry_after_seconds,
            idempotency_key: problem.key.as_deref().map(Into::into),
            challenge: problem.challenge.as_deref().map(messages::challenge),
            ..Self::default()
        };
        let mut room = Some(MAX_PROBLEM_BYTES.saturating_sub(message.encoded_len()));
        let mut fitting = |order| {
            let order = messages::order(order);
            room = room?.checked_sub(order.encoded_len() + FRAMING_BYTES);
            room.map(|_| order)
        };
        message.order = problem.order.as_deref().and_then(&mut fitting);
        // The newest are those that the buyer may still have to pay for.
        message.orders = problem.orders.iter().flatten().rev().map_while(fitting).collect();
        message.orders.reverse();
        Self { shortened: room.is_none(), ..message }
    }
}

impl From<Problem> for Status {
    fn from(problem: Problem) -> Self {
        let (name, code) = (problem.code.name(), code_for(problem.code.status()));
        let (text, problem) = (format!("{name}: {}", problem.detail), api::Problem::from(problem));
        let detail = prost_types::Any {
            type_url: "type.googleapis.com/stockade.v1.Problem".into(),
            value: problem.encode_to_vec(),
        };
        let details = tonic_types::Status { code: code.into(), message: text.clone(), details: vec![detail] };
        let mut status = Self::with_details(code, text, details.encode_to_vec().into());
        status.metadata_mut().insert("stockade-code", MetadataValue::from_static(name));
        status
    }
}

fn code_for(status: StatusCode) -> Code {
    match status {
        StatusCode::UNAUTHORIZED => Code::Unauthenticated,
        StatusCode::FORBIDDEN => Code::PermissionDenied,
        StatusCode::NOT_FOUND => Code::NotFound,
        StatusCode::CONFLICT => Code::FailedPrecondition,
        StatusCode::TOO_MANY_REQUESTS => Code::ResourceExhausted,
        StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
        StatusCode::GATEWAY_TIMEOUT => Code::DeadlineExceeded,
        _ => Code::InvalidArgument,
    }
}
