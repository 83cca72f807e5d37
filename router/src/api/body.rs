//! Reading a request's body, within limits.

use std::convert::Infallible;
use std::future::ready;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::Version;
use hyper::body::{Frame, Incoming, SizeHint};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::problem::{Code, Problem};

#[derive(Clone, Copy)]
pub struct BodyLimit {
    pub bytes: usize,
    time: Duration,
}

impl BodyLimit {
    pub fn size(self) -> String {
        if self.bytes >= 1 << 20 { format!("{} MiB", self.bytes >> 20) } else { format!("{} KiB", self.bytes >> 10) }
    }
}

/// Its time counts towards the 5 s in which the call is answered.
pub const ORDER_BODY: BodyLimit = BodyLimit { bytes: 64 << 10, time: Duration::from_secs(3) };
pub const BATCH_BODY: BodyLimit = BodyLimit { bytes: 16 << 20, ..ORDER_BODY };
pub const SALE_BODY: BodyLimit = BodyLimit { bytes: 16 << 20, time: Duration::from_secs(60) };
pub const SHEET_BODY: BodyLimit = BodyLimit { bytes: crate::sheets::MAX_FILE_BYTES, ..SALE_BODY };
/// It has all of a backup's sales.
pub const RESTORE_BODY: BodyLimit = BodyLimit { bytes: 512 << 20, ..SALE_BODY };

pub async fn read_body(body: Body, limit: BodyLimit) -> Result<Bytes, Problem> {
    let too_large = || Problem::new(Code::TooLarge, format!("the body is over this call's limit of {}", limit.size()));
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

/// For a stream that lasts. It reads ahead of whoever takes the body, up to the limit, and throws away the rest. So a
/// client that reads no answers can't leave a whole window of HTTP/2 lying in memory.
pub fn read_ahead(body: Body, limit: BodyLimit) -> Body {
    let (outbox, chunks) = mpsc::unbounded_channel();
    tokio::spawn(
        Limited::new(body, limit.bytes)
            .into_data_stream()
            .take_while(move |chunk| {
                ready(chunk.as_ref().is_ok_and(|chunk| outbox.send(Bytes::copy_from_slice(chunk)).is_ok()))
            })
            .count(),
    );
    Body::from_stream(UnboundedReceiverStream::new(chunks).map(Ok::<_, Infallible>))
}

pub fn with_body(request: hyper::Request<Incoming>) -> hyper::Request<Body> {
    match request.version() {
        Version::HTTP_2 => request.map(|body| Body::new(HeardOut(Some(body)))),
        _ => request.map(Body::new),
    }
}

/// A body whose rest is read and thrown away for a while, when a request is refused early.
///
/// HTTP/2 would reset the stream, and some clients then report that in place of the answer.
struct HeardOut(Option<Incoming>);

impl HttpBody for HeardOut {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.0.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(context))
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Incoming::size_hint).unwrap_or_default()
    }
}

impl Drop for HeardOut {
    fn drop(&mut self) {
        if let Some(mut body) = self.0.take().filter(|body| !body.is_end_stream())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                timeout(ORDER_BODY.time, async { while let Some(Ok(_)) = body.frame().await {} }).await
            });
        }
    }
}
