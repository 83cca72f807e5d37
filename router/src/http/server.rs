//! Accepting connections, with the limits and the draining that `axum::serve` leaves out.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

const BACKLOG: u32 = 8192;
const MAX_CONNECTIONS: usize = 65_536;
/// It also closes idle connections, so it is longer than the minute for which proxies commonly keep them.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Longer than any order call takes.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Listens on `HOST:PORT`, with room for a crowd that connects all at once.
pub async fn bind(address: &str) -> io::Result<TcpListener> {
    let address = lookup_host(address).await?.min_by_key(|address| address.is_ipv6()).ok_or(io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop`, then takes no new connection and answers the requests that are under way.
pub async fn serve(listener: TcpListener, app: axum::Router, stop: impl Future<Output = ()>) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    let (connections, room, mut stop) =
        (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)), pin!(stop));
    loop {
        let accept = async { (room.clone().acquire_owned().await, listener.accept().await) };
        let (place, accepted) = tokio::select! {
            () = &mut stop => break,
            accepted = accept => accepted,
        };
        match accepted {
            Ok((stream, _)) => {
                let _ = stream.set_nodelay(true);
                let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(app.clone()));
                let connection = connections.watch(connection);
                tokio::spawn(async move {
                    // A client that hangs up or speaks nonsense is its own business.
                    let _ = connection.await;
                    drop(place);
                });
            }
            Err(error) => {
                tracing::warn!("can't accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    if timeout(DRAIN_TIMEOUT, connections.shutdown()).await.is_err() {
        tracing::warn!("some connections were still busy after {DRAIN_TIMEOUT:?}, and are cut off");
    }
}
