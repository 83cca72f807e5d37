//! Accepting connections, with the limits and the draining that `axum::serve` leaves out.

mod leases;
mod tls;

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Version};
use axum::response::Response;
use futures_util::future::{Either, select};
use futures_util::{StreamExt, TryFutureExt};
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use leases::Leases;
pub use tls::{Certificate, TlsFiles};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use tokio_util::either::Either as Stream;
use tokio_util::task::TaskTracker;

use super::body::with_body;

/// Marks an answer that takes long to send, whose connection is not idle meanwhile.
#[derive(Clone)]
pub struct Lasting;

const BACKLOG: u32 = 8192;
pub const MAX_CONNECTIONS: usize = 65_536;
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For each connection of HTTP/2.
const MAX_STREAMS: u32 = 1024;
/// Lets a full batch arrive in time over a long link.
const WINDOW_BYTES: u32 = 4 << 20;
const FRAME_BYTES: u32 = 256 << 10;
/// A connection that is closed as a request arrives fails it. So each first has this long to end after an answer.
const NOTICE: Duration = Duration::from_secs(1);
/// Longer than any order call takes.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(9);

pub struct Server {
    pub certificate: Option<Certificate>,
    pub max_connections: usize,
}

/// Listens on `HOST:PORT`, with room for a crowd that connects all at once.
pub async fn bind(address: &str) -> io::Result<TcpListener> {
    let address = lookup_host(address).await?.min_by_key(|address| address.is_ipv6()).ok_or(io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn route(routes: axum::Router, request: Request) -> Result<Response, Infallible> {
    TowerToHyperService::new(routes).call(request).await
}

/// Serves these routes until `stop`.
pub async fn serve_routes(listener: TcpListener, routes: axum::Router, stop: impl Future<Output = ()>) {
    let server = Server { certificate: None, max_connections: MAX_CONNECTIONS };
    server.serve(listener, move |request, _| route(routes.clone(), request), stop).await;
}

fn protocols() -> auto::Builder<TokioExecutor> {
    let mut http = auto::Builder::new(TokioExecutor::new());
    // Most answers are small, and one `send` of a copy is cheaper than a `writev`.
    http.http1().header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES).writev(false);
    http.http2().max_concurrent_streams(MAX_STREAMS).max_frame_size(FRAME_BYTES);
    http.http2().initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
    http
}

impl Server {
    /// Serves until `stop`, then takes no new connection and answers the requests that are under way.
    pub async fn serve<F: Future<Output = Result<Response, Infallible>> + Send + 'static>(
        self,
        listener: TcpListener,
        answer: impl Fn(Request, IpAddr) -> F + Clone + Send + Sync + 'static,
        stop: impl Future<Output = ()>,
    ) {
        let (mut leases, mut review) = (Leases::new(self.max_connections), interval(REVIEW_INTERVAL));
        review.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (http, room) = (Arc::new(protocols()), Arc::new(Semaphore::new(leases.most_sockets())));
        let (tasks, mut stop) = (TaskTracker::new(), pin!(stop));
        loop {
            let accept = async { (room.clone().acquire_owned().await, listener.accept().await) };
            let (place, accepted) = tokio::select! {
                biased;
                _ = review.tick() => {
                    leases.review(Instant::now());
                    continue;
                }
                // Ahead of the stop, since closing the listener resets the connections that it has yet to hand over.
                accepted = accept => accepted,
                () = &mut stop => break,
            };
            let Ok((stream, peer)) = accepted.inspect_err(|error| tracing::warn!("can't accept a connection: {error}"))
            else {
                if timeout(Duration::from_millis(100), &mut stop).await.is_ok() {
                    break;
                }
                continue;
            };
            let _ = stream.set_nodelay(true);
            let ((activity, mut ended), answer) = (leases.grant(), answer.clone());
            let service = service_fn(move |request: Request<_>| {
                let (under_way, can_close) = (activity.begin_request(), request.version() < Version::HTTP_2);
                answer(with_body(request), peer.ip()).map_ok(move |mut response| {
                    if can_close && under_way.is_ending() {
                        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                    }
                    match response.extensions().get::<Lasting>() {
                        Some(Lasting) => response
                            .map(|body| Body::from_stream(body.into_data_stream().inspect(move |_| _ = &under_way))),
                        None => response,
                    }
                })
            });
            let (http, tls) = (http.clone(), self.certificate.as_ref().map(Certificate::acceptor));
            // A client that hangs up or speaks nonsense is its own business.
            tasks.spawn(async move {
                let _place = place;
                let stream = match tls {
                    None => Stream::Left(stream),
                    Some(tls) => match select(Box::pin(tls.accept(stream)), &mut ended).await {
                        Either::Left((Ok(stream), _)) => Stream::Right(Box::new(stream)),
                        _ => return,
                    },
                };
                let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
                if let Either::Right((Err(_), _)) = select(connection.as_mut(), ended).await {
                    connection.as_mut().graceful_shutdown();
                    let _ = timeout(DRAIN_TIMEOUT, connection).await;
                }
            });
        }
        drop(listener);
        tasks.close();
        leases.give_notice();
        let _ = timeout(NOTICE, tasks.wait()).await;
        drop(leases);
        if timeout(DRAIN_TIMEOUT, tasks.wait()).await.is_err() {
            tracing::warn!("some connections were still busy after {DRAIN_TIMEOUT:?}, and are cut off");
        }
    }
}
