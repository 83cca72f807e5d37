//! Accepting connections, with the limits and the draining that `axum::serve` leaves out.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures_util::future::{Either, select};
use hyper::Request;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::task::TaskTracker;

const BACKLOG: u32 = 8192;
const MAX_CONNECTIONS: usize = 65_536;
/// A connection is closed after a whole stretch of this with no new request. Proxies commonly keep theirs for a minute.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For each connection of HTTP/2.
const MAX_STREAMS: u32 = 1024;
/// Lets a full batch arrive in time over a long link.
const WINDOW_BYTES: u32 = 4 << 20;
const FRAME_BYTES: u32 = 256 << 10;
/// Longer than any order call takes.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection's right to stay open. When it is dropped, the connection answers what is under way and closes.
///
/// A timer and a signal for each connection would do the same, and be polled at every request.
struct Lease {
    end: oneshot::Sender<Infallible>,
    was_used: Arc<AtomicBool>,
}

/// Listens on `HOST:PORT`, with room for a crowd that connects all at once.
pub async fn bind(address: &str) -> io::Result<TcpListener> {
    let address = lookup_host(address).await?.min_by_key(|address| address.is_ipv6()).ok_or(io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn route(routes: axum::Router, request: Request<Body>) -> Result<Response, Infallible> {
    TowerToHyperService::new(routes).call(request).await
}

/// Serves these routes until `stop`.
pub async fn serve_routes(listener: TcpListener, routes: axum::Router, stop: impl Future<Output = ()>) {
    serve(listener, move |request| route(routes.clone(), request.map(Body::new)), stop).await;
}

/// Serves until `stop`, then takes no new connection and answers the requests that are under way.
pub async fn serve<F: Future<Output = Result<Response, Infallible>> + Send + 'static>(
    listener: TcpListener,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
    stop: impl Future<Output = ()>,
) {
    let mut http = auto::Builder::new(TokioExecutor::new());
    // Most answers are small, and one `send` of a copy is cheaper than a `writev`.
    http.http1().header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES).writev(false);
    http.http2().max_concurrent_streams(MAX_STREAMS).max_frame_size(FRAME_BYTES);
    http.http2().initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(WINDOW_BYTES);
    let (tasks, room, mut stop) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)), pin!(stop));
    let (mut leases, mut review) = (Vec::<Lease>::new(), interval(IDLE_TIMEOUT));
    review.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let accept = async { (room.clone().acquire_owned().await, listener.accept().await) };
        let (place, accepted) = tokio::select! {
            () = &mut stop => break,
            accepted = accept => accepted,
            _ = review.tick() => {
                leases.retain(|lease| lease.was_used.swap(false, Relaxed));
                continue;
            }
        };
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!("can't accept a connection: {error}")) else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        if leases.len() > 2 * tasks.len() {
            leases.retain(|lease| !lease.end.is_closed());
        }
        let ((end, ended), was_used, answer) = (oneshot::channel(), Arc::new(AtomicBool::new(true)), answer.clone());
        leases.push(Lease { end, was_used: was_used.clone() });
        let service = service_fn(move |request| {
            was_used.store(true, Relaxed);
            answer(request)
        });
        let _ = stream.set_nodelay(true);
        let connection = http.serve_connection(TokioIo::new(stream), service).into_owned();
        tasks.spawn(async move {
            let (mut connection, _place) = (pin!(connection), place);
            // A client that hangs up or speaks nonsense is its own business.
            if let Either::Right(_) = select(connection.as_mut(), ended).await {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(DRAIN_TIMEOUT, connection).await;
            }
        });
    }
    drop((listener, leases));
    tasks.close();
    if timeout(DRAIN_TIMEOUT, tasks.wait()).await.is_err() {
        tracing::warn!("some connections were still busy after {DRAIN_TIMEOUT:?}, and are cut off");
    }
}
