//! TLS for callers, with a certificate that can be replaced while the router runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ledger::Millis;
use proto::certificates::expiry;
use proto::watch::{Watched, watch};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

const GAUGE_INTERVAL: Duration = Duration::from_secs(1);

/// With when it expires.
#[derive(Clone)]
pub struct Certificate(Watched<(TlsAcceptor, Millis)>);

impl Certificate {
    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.read().0.clone()
    }

    pub fn seconds_left(&self) -> i64 {
        (self.0.read().1 - proto::now()) / 1000
    }

    async fn publish(self) {
        loop {
            metrics::gauge!("stockade_certificate_seconds_left", "holder" => "api").set(self.seconds_left() as f64);
            tokio::time::sleep(GAUGE_INTERVAL).await;
        }
    }
}

/// Both in PEM.
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl TlsFiles {
    pub(crate) fn follow(self, tasks: &mut JoinSet<()>) -> Result<Certificate> {
        let files = vec![self.certificate.clone(), self.key.clone()];
        let certificate = Certificate(watch("the TLS certificate", files, move || self.load())?);
        tasks.spawn(certificate.clone().publish());
        Ok(certificate)
    }

    fn load(&self) -> Result<(TlsAcceptor, Millis)> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain: Vec<_> = chain.with_context(|| format!("can't read the certificate {certificate}"))?;
        // The reason could quote the key.
        let private = PrivateKeyDer::from_pem_file(&self.key).ok();
        let private =
            private.with_context(|| format!("can't read a private key in PEM, with no passphrase, from {key}"))?;
        let config = ServerConfig::builder_with_provider(proto::tls::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain.clone(), private);
        let mut config =
            config.with_context(|| format!("{certificate} and {key} are not a certificate and its key"))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok((Arc::new(config).into(), expiry(&chain[0])?))
    }
}
