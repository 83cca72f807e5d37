//! Mutual TLS under a cluster's own certificate authority, and the HTTP/2 settings that go with it.

use std::time::Duration;

use anyhow::{Context, Result};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

use crate::cluster::{Cluster, Node};

const VALID_YEARS: i32 = 10;
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(1);
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(3);
/// HTTP/2's own 64 KiB would allow one large batch per round trip.
const WINDOW_BYTES: u32 = 16 << 20;
const FRAME_BYTES: u32 = 1 << 20;

/// The cryptography behind every TLS connection.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other provider is a long C build")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Whose certificate to show.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    Node(&'a Node),
    Router,
}

impl Holder<'_> {
    fn file_stem(self) -> String {
        match self {
            Self::Node(node) => format!("node-{}", node.name),
            Self::Router => "router".into(),
        }
    }

    /// Certificates name the node and not its address, so that the address can change.
    fn domain(self) -> String {
        match self {
            Self::Node(node) => format!("node-{}.stockade.internal", node.id),
            Self::Router => "router.stockade.internal".into(),
        }
    }

    fn identity(self, cluster: &Cluster) -> Result<Identity> {
        let read = |ending| cluster.read(&format!("{}.{ending}", self.file_stem()));
        Ok(Identity::from_pem(read("pem")?, read("key")?))
    }
}

/// The names and texts of a new cluster's certificates and private keys.
pub(crate) fn issue(cluster: &Cluster) -> Result<Vec<(String, String)>> {
    let params = |domains: Vec<String>, name: String| -> Result<CertificateParams> {
        let mut params = CertificateParams::new(domains)?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_after = rcgen::date_time_ymd(i32::from(jiff::ZonedDateTime::now().year()) + VALID_YEARS + 1, 1, 1);
        Ok(params)
    };
    let mut authority = params(Vec::new(), format!("Stockade cluster {}", cluster.id))?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let mut files = vec![("ca.pem".into(), authority.pem()), ("ca.key".into(), authority.key().serialize_pem())];
    for holder in cluster.nodes.iter().map(Holder::Node).chain([Holder::Router]) {
        let mut params = params(vec![holder.domain()], holder.file_stem())?;
        params.extended_key_usages = match holder {
            Holder::Node(_) => vec![ClientAuth, ServerAuth],
            Holder::Router => vec![ClientAuth],
        };
        let key = KeyPair::generate()?;
        files.push((format!("{}.pem", holder.file_stem()), params.signed_by(&key, &authority)?.pem()));
        files.push((format!("{}.key", holder.file_stem()), key.serialize_pem()));
    }
    Ok(files)
}

/// A server that lets in only holders of the cluster's certificates.
pub fn server(cluster: &Cluster, node: &Node) -> Result<Server> {
    let tls = ServerTlsConfig::new()
        .identity(Holder::Node(node).identity(cluster)?)
        .client_ca_root(Certificate::from_pem(cluster.read("ca.pem")?))
        .timeout(KEEP_ALIVE_TIMEOUT);
    Ok(Server::builder()
        .tls_config(tls)
        .with_context(|| format!("can't use the certificate of node {}", node.name))?
        .http2_keepalive_interval(Some(KEEP_ALIVE_INTERVAL))
        .http2_keepalive_timeout(Some(KEEP_ALIVE_TIMEOUT))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES))
}

/// A channel to a node, which connects on first use and again after a failure.
pub fn channel(cluster: &Cluster, from: Holder, to: &Node) -> Result<Channel> {
    let tls = ClientTlsConfig::new()
        .identity(from.identity(cluster)?)
        .ca_certificate(Certificate::from_pem(cluster.read("ca.pem")?))
        .domain_name(Holder::Node(to).domain())
        .timeout(KEEP_ALIVE_TIMEOUT);
    Ok(Endpoint::from_shared(format!("https://{}", to.address))?
        .tls_config(tls)
        .with_context(|| format!("can't use {}.pem and its key", from.file_stem()))?
        .connect_timeout(KEEP_ALIVE_TIMEOUT)
        .tcp_nodelay(true)
        .http2_keep_alive_interval(KEEP_ALIVE_INTERVAL)
        .keep_alive_timeout(KEEP_ALIVE_TIMEOUT)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .connect_lazy())
}
