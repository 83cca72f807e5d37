//! TLS for callers, with a certificate that can be replaced while the router runs.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::api::watch::{Watched, watch};

/// Both in PEM.
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl TlsFiles {
    pub(super) fn follow(self, tasks: &mut JoinSet<()>) -> Result<Watched<TlsAcceptor>> {
        watch("the TLS certificate", vec![self.certificate.clone(), self.key.clone()], move || self.load(), tasks)
    }

    fn load(&self) -> Result<TlsAcceptor> {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain = chain.with_context(|| format!("can't read the certificate {certificate}"))?;
        // The reason could quote the key.
        let private = PrivateKeyDer::from_pem_file(&self.key).ok();
        let private =
            private.with_context(|| format!("can't read a private key in PEM, with no passphrase, from {key}"))?;
        let config = ServerConfig::builder_with_provider(proto::tls::provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, private);
        let mut config =
            config.with_context(|| format!("{certificate} and {key} are not a certificate and its key"))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }
}
