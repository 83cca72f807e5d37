//! A cluster's own certificate authority.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ledger::Millis;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::cluster::Cluster;

pub const AUTHORITY_FILE: &str = "ca.pem";
const AUTHORITY_KEY_FILE: &str = "ca.key";

/// Names and texts.
pub type Files = Vec<(String, String)>;

/// Whose certificate it is.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    Node(&'a str),
    Router,
}

impl Holder<'_> {
    fn stem(self) -> String {
        match self {
            Self::Node(name) => format!("node-{name}"),
            Self::Router => "router".into(),
        }
    }

    /// Those of its certificate and of its key.
    pub fn files(self) -> [String; 2] {
        ["pem", "key"].map(|ending| format!("{}.{ending}", self.stem()))
    }

    /// Certificates name the node and not its address, so that the address can change.
    pub fn domain(self) -> String {
        match self {
            Self::Node(name) => format!("{name}.nodes.stockade.internal"),
            Self::Router => "router.stockade.internal".into(),
        }
    }
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

fn params(domains: Vec<String>, name: String) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(domains)?;
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}

impl Authority {
    pub const DEFAULT_DAYS: u16 = 3650;

    /// Its own certificate never expires, so that renewing the others is all that there is to do.
    fn with_key(cluster: &Cluster, key: KeyPair) -> Result<Self> {
        let mut params = params(Vec::new(), format!("Stockade cluster {}", cluster.id))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self(CertifiedIssuer::self_signed(params, key)?))
    }

    pub(crate) fn create(cluster: &Cluster) -> Result<(Self, Files)> {
        let new = Self::with_key(cluster, KeyPair::generate()?)?;
        let files =
            vec![(AUTHORITY_FILE.into(), new.0.pem()), (AUTHORITY_KEY_FILE.into(), new.0.key().serialize_pem())];
        Ok((new, files))
    }

    pub fn load(cluster: &Cluster) -> Result<Self> {
        let key = KeyPair::from_pem(&cluster.read(AUTHORITY_KEY_FILE)?).context("ca.key is not a private key")?;
        let certificate = CertificateDer::from_pem_slice(cluster.read(AUTHORITY_FILE)?.as_bytes())?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&certificate)?;
        ensure!(certificate.public_key().raw == key.subject_public_key_info(), "ca.key is not the key of ca.pem");
        Self::with_key(cluster, key)
    }

    /// A new key and its certificate.
    pub fn issue(&self, holder: Holder, days: u16) -> Result<Files> {
        let mut params = params(vec![holder.domain()], holder.stem())?;
        let since_1970 =
            Duration::from_millis(crate::now().unsigned_abs()) + Duration::from_hours(24 * u64::from(days));
        params.not_after = rcgen::date_time_ymd(1970, 1, 1) + since_1970;
        params.extended_key_usages = match holder {
            Holder::Node(_) => vec![ClientAuth, ServerAuth],
            Holder::Router => vec![ClientAuth],
        };
        let key = KeyPair::generate()?;
        Ok(holder.files().into_iter().zip([params.signed_by(&key, &self.0)?.pem(), key.serialize_pem()]).collect())
    }
}

pub fn expiry(certificate: &CertificateDer) -> Result<Millis> {
    Ok(1000 * x509_parser::parse_x509_certificate(certificate)?.1.validity().not_after.timestamp())
}
