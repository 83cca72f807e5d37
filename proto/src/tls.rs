//! Mutual TLS between a cluster's processes, and the HTTP/2 settings that go with it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{Stream, StreamExt};
use hyper_util::rt::TokioIo;
use ledger::Millis;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_stream::wrappers::TcpListenerStream;
use tonic::transport::{Channel, Endpoint, Server};

use crate::certificates::{AUTHORITY_FILE, Holder, expiry};
use crate::cluster::Cluster;
use crate::version;
use crate::watch::{Watched, watch};

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(1);
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(3);
/// HTTP/2's own 64 KiB would allow one large batch per round trip.
const WINDOW_BYTES: u32 = 16 << 20;
const FRAME_BYTES: u32 = 1 << 20;
const HANDSHAKES_AT_ONCE: usize = 1024;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The cryptography behind every TLS connection.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other provider is a long C build")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A process's certificate and key. When their files change, new connections use the new ones, and open ones go on.
#[derive(Clone)]
pub struct Credentials(Watched<Loaded>);

struct Loaded {
    connector: TlsConnector,
    acceptor: TlsAcceptor,
    expires_at: Millis,
}

fn load(cluster: &Cluster, [authority, certificate, key]: &[String; 3]) -> Result<Loaded> {
    let read = |file: &String| {
        CertificateDer::from_pem_slice(cluster.read(file)?.as_bytes())
            .with_context(|| format!("{file} is not a certificate"))
    };
    let mut roots = RootCertStore::empty();
    roots.add(read(authority)?)?;
    let (roots, provider, chain) = (Arc::new(roots), Arc::new(provider()), vec![read(certificate)?]);
    // The reason could quote the key.
    let private = PrivateKeyDer::from_pem_slice(cluster.read(key)?.as_bytes()).ok();
    let private = private.with_context(|| format!("{key} is not a private key"))?;
    let mut client = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots.clone())
        .with_client_auth_cert(chain.clone(), private.clone_key())
        .with_context(|| format!("{key} is not the key of {certificate}"))?;
    let expires_at = expiry(&chain[0])?;
    let mut server = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots, provider).build()?)
        .with_single_cert(chain, private)?;
    (client.alpn_protocols, server.alpn_protocols) = (vec![b"h2".into()], vec![b"h2".into()]);
    Ok(Loaded { connector: Arc::new(client).into(), acceptor: Arc::new(server).into(), expires_at })
}

impl Credentials {
    pub fn follow(cluster: &Cluster, holder: Holder) -> Result<Self> {
        let ([certificate, key], cluster) = (holder.files(), cluster.clone());
        let files = [AUTHORITY_FILE.into(), certificate, key];
        let paths = files.iter().map(|file| cluster.folder.join(file)).collect();
        watch("its certificate for the cluster", paths, move || load(&cluster, &files)).map(Self)
    }

    pub fn seconds_left(&self) -> i64 {
        (self.0.read().expires_at - crate::now()) / 1000
    }

    /// The connections of those who hold one of the cluster's certificates.
    pub fn accept(&self, listener: TcpListener) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> + use<> {
        let loaded = self.0.clone();
        let handshakes = TcpListenerStream::new(listener).map(move |accepted| {
            let acceptor = loaded.read().acceptor.clone();
            async move {
                let stream = accepted.inspect_err(|error| tracing::warn!("can't accept a connection: {error}"))?;
                stream.set_nodelay(true)?;
                Ok(timeout(KEEP_ALIVE_TIMEOUT, acceptor.accept(stream)).await.ok().and_then(Result::ok))
            }
        });
        handshakes.buffer_unordered(HANDSHAKES_AT_ONCE).filter_map(async |shaken: io::Result<_>| match shaken {
            Ok(stream) => stream.map(Ok),
            Err(_) => {
                sleep(ACCEPT_PAUSE).await;
                None
            }
        })
    }

    /// A channel to a node, which connects on first use and again after a failure, and looks up the address each time.
    pub fn channel(&self, node: &str, address: &str) -> Channel {
        const CHECKED: &str = "names and addresses are checked when they are given";
        let (loaded, domain) = (self.0.clone(), ServerName::try_from(Holder::Node(node).domain()).expect(CHECKED));
        let (endpoint, address) =
            (Endpoint::from_shared(format!("http://{address}")).expect(CHECKED), address.to_owned());
        let connect = tower::service_fn(move |_| {
            let (connector, domain, address) = (loaded.read().connector.clone(), domain.clone(), address.clone());
            async move {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                connector.connect(domain, stream).await.map(TokioIo::new)
            }
        });
        endpoint
            .user_agent(version::user_agent())
            .expect("it is ASCII")
            .connect_timeout(KEEP_ALIVE_TIMEOUT)
            .http2_keep_alive_interval(KEEP_ALIVE_INTERVAL)
            .keep_alive_timeout(KEEP_ALIVE_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .connect_with_connector_lazy(connect)
    }
}

/// For the connections from [`Credentials::accept`].
pub fn server() -> Server {
    Server::builder()
        .http2_keepalive_interval(Some(KEEP_ALIVE_INTERVAL))
        .http2_keepalive_timeout(Some(KEEP_ALIVE_TIMEOUT))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
}
