//! The shop's public keys: fetched ahead, again when a token names a new one, and kept while the shop is away.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::RwLock;
use quick_cache::sync::Cache;
use reqwest::Url;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::{Claims, Token, refusal, validation};
use crate::api::problem::{Code, Problem};

/// How long a key that the shop has withdrawn may still be accepted.
const REFRESH_INTERVAL: Duration = Duration::from_secs(60);
/// Tokens cause no more than one fetch in this time, however many are bad.
const COOL_DOWN: Duration = Duration::from_secs(5);
/// It counts towards the 5 s in which an order is answered.
const PATIENCE: Duration = Duration::from_secs(2);
const LEAST_RSA_BITS: usize = 2048;
const MAX_BYTES: usize = 1 << 20;
/// A buyer who polls sends the same token again and again, and its signature costs more than all the rest.
const REMEMBERED_TOKENS: usize = 250_000;

/// Whose tokens to accept.
pub struct Issuer {
    pub jwks_url: Url,
    pub name: String,
    pub audience: String,
}

pub struct Jwks {
    issuer: Issuer,
    http: reqwest::Client,
    known: RwLock<Option<Arc<KeySet>>>,
    /// When a token last caused a fetch. It is held for the next, so that one fetch serves many callers.
    missed_at: Mutex<Option<Instant>>,
}

struct KeySet {
    published: Vec<Value>,
    keys: Vec<PublicKey>,
    /// By the token's SHA-256. They are forgotten with the set.
    verified: Cache<[u8; 32], Claims>,
}

struct PublicKey {
    id: Option<String>,
    key: DecodingKey,
    validation: Validation,
}

impl Issuer {
    /// `None` for a key of another kind or use.
    fn public_key(&self, published: &Value) -> Option<PublicKey> {
        let jwk = Jwk::deserialize(published)
            .ok()
            .filter(|jwk| matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature)))?;
        let algorithm = match &jwk.algorithm {
            AlgorithmParameters::RSA(key) if key.n.len() * 6 >= LEAST_RSA_BITS => Algorithm::RS256,
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => Algorithm::ES256,
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => Algorithm::EdDSA,
            _ => return None,
        };
        let mut validation = validation(algorithm);
        validation.validate_aud = true;
        validation.set_required_spec_claims(&["iss", "aud"]);
        validation.set_issuer(&[&self.name]);
        validation.set_audience(&[&self.audience]);
        Some(PublicKey { key: DecodingKey::from_jwk(&jwk).ok()?, id: jwk.common.key_id, validation })
    }
}

impl KeySet {
    /// `None` if none of its keys has signed the token.
    fn verify(&self, token: &Token) -> Option<Result<Claims, Problem>> {
        let hash = *digest(&SHA256, token.text).as_ref().first_chunk()?;
        if let Some(claims) = self.verified.get(&hash) {
            return Some(Ok(claims));
        }
        let fits = |key: &&PublicKey| {
            key.validation.algorithms == [token.algorithm]
                && (key.id == token.key_id || key.id.is_none() || token.key_id.is_none())
        };
        let verified = token.verify(self.keys.iter().filter(fits).map(|key| (&key.key, &key.validation)))?;
        Some(verified.inspect(|claims| self.verified.insert(hash, claims.clone())))
    }
}

impl Jwks {
    pub fn follow(issuer: Issuer, tasks: &mut JoinSet<()>) -> Result<Arc<Self>> {
        let url = &issuer.jwks_url;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback());
        ensure!(
            url.scheme() == "https" || url.scheme() == "http" && is_local,
            "--jwks-url must begin with https://, unless it is on this machine: whoever can change its answer can be any buyer"
        );
        let http = reqwest::Client::builder().timeout(PATIENCE).redirect(reqwest::redirect::Policy::none()).build()?;
        let jwks = Arc::new(Self { issuer, http, known: RwLock::default(), missed_at: Mutex::default() });
        let following = jwks.clone();
        tasks.spawn(async move {
            loop {
                sleep(if following.refresh().await { REFRESH_INTERVAL } else { COOL_DOWN }).await;
            }
        });
        Ok(jwks)
    }

    async fn fetch(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Published {
            keys: Vec<Value>,
        }
        // The URL may have a secret in it.
        let response = self.http.get(self.issuer.jwks_url.clone()).send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let body =
            Limited::new(reqwest::Body::from(response), MAX_BYTES).collect().await.map_err(|error| anyhow!(error))?;
        let Published { keys: published } = serde_json::from_slice(&body.to_bytes()).context("it is no JWKS")?;
        if self.known.read().as_ref().is_none_or(|known| known.published != published) {
            let keys: Vec<_> = published.iter().filter_map(|key| self.issuer.public_key(key)).collect();
            tracing::info!(
                "{} of the {} keys in the JWKS are for ES256, EdDSA, or RS256 with {LEAST_RSA_BITS} bits or more",
                keys.len(),
                published.len()
            );
            *self.known.write() = Some(Arc::new(KeySet { published, keys, verified: Cache::new(REMEMBERED_TOKENS) }));
        }
        Ok(())
    }

    async fn refresh(&self) -> bool {
        self.fetch().await.inspect_err(|error| tracing::warn!("can't fetch --jwks-url: {error:#}")).is_ok()
    }

    pub async fn verify(&self, token: &Token<'_>) -> Result<Claims, Problem> {
        if !matches!(token.algorithm, Algorithm::RS256 | Algorithm::ES256 | Algorithm::EdDSA) {
            return Err(refusal(format_args!(
                "is signed with {:?}, and not HS256, RS256, ES256 or EdDSA",
                token.algorithm
            )));
        }
        let tried = self.known.read().clone();
        if let Some(verified) = tried.as_ref().and_then(|known| known.verify(token)) {
            return verified;
        }
        {
            let mut missed_at = self.missed_at.lock().await;
            if missed_at.is_none_or(|last| last.elapsed() >= COOL_DOWN) {
                *missed_at = Some(Instant::now());
                self.refresh().await;
            }
        }
        let known = self.known.read().clone();
        let known = known.ok_or_else(|| {
            Problem::new(Code::Unavailable, "this router has not been able to fetch the shop's JWKS yet")
        })?;
        let is_new = tried.is_none_or(|tried| !Arc::ptr_eq(&tried, &known));
        is_new
            .then(|| known.verify(token))
            .flatten()
            .unwrap_or_else(|| Err(refusal("is not signed with a key of the shop's JWKS")))
    }
}
