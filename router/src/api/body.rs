//! Reading a request's body, within limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use super::problem::{Code, Problem};

#[derive(Clone, Copy)]
pub struct BodyLimit {
    pub bytes: usize,
    time: Duration,
}

/// Its time counts towards the 5 s in which the call is answered.
pub const ORDER_BODY: BodyLimit = BodyLimit { bytes: 64 << 10, time: Duration::from_secs(3) };
pub const BATCH_BODY: BodyLimit = BodyLimit { bytes: 16 << 20, ..ORDER_BODY };
pub const SALE_BODY: BodyLimit = BodyLimit { bytes: 16 << 20, time: Duration::from_secs(60) };

pub async fn read_body(body: Body, limit: BodyLimit) -> Result<Bytes, Problem> {
    let too_large =
        || Problem::new(Code::TooLarge, format!("the body is over this call's limit of {} KiB", limit.bytes >> 10));
    if body.size_hint().lower() > limit.bytes as u64 {
        return Err(too_large());
    }
    match timeout(limit.time, Limited::new(body, limit.bytes).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Problem::new(Code::InvalidRequest, format!("the body can't be read: {error}"))),
        Err(_) => Err(Problem::new(Code::InvalidRequest, format!("the body did not arrive within {:?}", limit.time))),
    }
}
