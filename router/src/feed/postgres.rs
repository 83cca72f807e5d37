//! Connecting to Postgres, with `sslmode` and `sslrootcert` meaning what they mean to `psql`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// It has no `Debug`, so that the password can't reach a log.
#[derive(Clone)]
pub struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Postgres {
    pub fn from_url(url: &str) -> Result<Self> {
        ensure!(
            url.starts_with("postgres://") || url.starts_with("postgresql://"),
            "it must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE"
        );
        // tokio-postgres knows neither the verifying modes nor a root certificate, so those two are taken out for it.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut root_file, mut others) = ("prefer", None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", value)) => root_file = Some(percent_decode_str(value).decode_utf8()?),
                _ => others.push(parameter),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&")).parse()?;
        let root_file = root_file.as_deref();
        let (ssl_mode, checks_issuer, checks_name) = match (mode, root_file) {
            ("disable", _) => (SslMode::Disable, false, false),
            ("verify-full", _) | (_, Some("system")) => (SslMode::Require, true, true),
            ("allow" | "prefer", _) => (SslMode::Prefer, root_file.is_some(), false),
            ("require", _) => (SslMode::Require, root_file.is_some(), false),
            ("verify-ca", Some(_)) => (SslMode::Require, true, false),
            ("verify-ca", None) => bail!("sslmode=verify-ca needs sslrootcert=FILE"),
            _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full, not {mode:?}"),
        };
        config.ssl_mode(ssl_mode);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("stockade");
        }
        let provider = proto::tls::provider();
        let algorithms = provider.signature_verification_algorithms;
        let roots = checks_issuer.then(|| read_roots(root_file)).transpose()?;
        let verifier = Verifier { roots, checks_name, algorithms };
        let tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    pub async fn connect(&self) -> Result<Client> {
        let (client, connection) = self.config.connect(self.tls.clone()).await.context("can't connect to Postgres")?;
        let encoding = connection.parameter("server_encoding").unwrap_or("UTF8");
        ensure!(
            matches!(encoding, "UTF8" | "SQL_ASCII"),
            "the database's encoding is {encoding}, which can't hold every buyer's id. Use one created with ENCODING 'UTF8'"
        );
        // The client reports a connection that has failed.
        tokio::spawn(connection);
        Ok(client)
    }
}

fn read_roots(file: Option<&str>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match file {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .with_context(|| format!("can't read the sslrootcert {file}"))?,
    });
    ensure!(!roots.is_empty(), "{} has no certificates", file.unwrap_or("the system's trust store"));
    Ok(roots)
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted and the server is taken at its word.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
