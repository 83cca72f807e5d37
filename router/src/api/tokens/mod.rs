//! Buyer tokens: JWTs that the shop signs, with the buyer secret or with a key of its JWKS.

mod jwks;
mod provider;

use anyhow::Result;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
pub use jwks::{Issuer, Jwks};
use ledger::account::check_not_reserved;
use ledger::input::check_id;
use ledger::{Millis, Text};
use proto::keys::Key;
use serde::Deserialize;

use super::problem::{Code, Problem};

/// A token is used the moment it is made, and the shop's clock may be ahead.
const NBF_LEEWAY_SECONDS: f64 = 30.0;
/// Over a thousand years away. Taken as seconds, a time in milliseconds would never come.
const LATEST_EXP: f64 = 1e11;

fn refusal(cause: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Unauthenticated, format!("the buyer token {cause}"))
}

/// It leaves the times to [`Claims::buyer`], which checks them on tokens from a cache too.
fn validation(algorithm: Algorithm) -> Validation {
    let mut validation = Validation::new(algorithm);
    (validation.validate_exp, validation.validate_aud) = (false, false);
    validation.required_spec_claims.clear();
    validation
}

#[derive(Clone, Deserialize)]
pub struct Claims {
    sub: Text,
    exp: f64,
    nbf: Option<f64>,
}

impl Claims {
    pub fn buyer(self, now: Millis) -> Result<Text, Problem> {
        let now = now as f64 / 1000.0;
        if self.exp <= now {
            return Err(refusal("has expired"));
        }
        if self.exp > LATEST_EXP {
            return Err(refusal("has its `exp` in milliseconds, and it must be in seconds"));
        }
        if self.nbf.is_some_and(|nbf| now + NBF_LEEWAY_SECONDS < nbf) {
            return Err(refusal("has not reached its `nbf`"));
        }
        check_id("sub", &self.sub)
            .and_then(|()| check_not_reserved("sub", &self.sub))
            .map_err(|invalid| refusal(format_args!("names no buyer: {invalid}")))?;
        Ok(self.sub)
    }
}

pub struct Token<'a> {
    text: &'a [u8],
    algorithm: Algorithm,
    key_id: Option<String>,
}

impl<'a> Token<'a> {
    pub fn read(text: &'a [u8]) -> Result<Self, Problem> {
        let Header { alg, kid, .. } = jsonwebtoken::decode_header(text).map_err(|_| {
            Problem::new(
                Code::Unauthenticated,
                "`Authorization` has neither one of this cluster's keys nor a signed JWT",
            )
        })?;
        Ok(Self { text, algorithm: alg, key_id: kid })
    }

    pub fn is_shared(&self) -> bool {
        self.algorithm == Algorithm::HS256
    }

    /// `None` if none of these keys has signed it.
    fn verify<'k>(
        &self,
        mut keys: impl Iterator<Item = (&'k DecodingKey, &'k Validation)>,
    ) -> Option<Result<Claims, Problem>> {
        keys.find_map(|(key, validation)| match jsonwebtoken::decode(self.text, key, validation) {
            Ok(token) => Some(Ok(token.claims)),
            Err(error) => Some(Err(match error.kind() {
                ErrorKind::InvalidSignature => return None,
                ErrorKind::InvalidIssuer => refusal("has another `iss` than the router's --jwt-issuer"),
                ErrorKind::InvalidAudience => refusal("has another `aud` than the router's --jwt-audience"),
                ErrorKind::MissingRequiredClaim(claim) => refusal(format_args!("needs `{claim}`")),
                ErrorKind::Json(cause) => refusal(format_args!("needs a string `sub` and a number `exp`: {cause}")),
                _ => refusal("is not a well-formed JWT"),
            })),
        })
    }
}

/// The buyer secret, and the one before it.
pub struct SharedSecrets {
    keys: Vec<DecodingKey>,
    validation: Validation,
}

impl SharedSecrets {
    pub fn new(secret: &Key) -> Result<Self> {
        provider::install();
        let keys =
            secret.accepted().map(|secret| DecodingKey::from_secret(secret.as_bytes())).collect::<Result<_, _>>()?;
        Ok(Self { keys, validation: validation(Algorithm::HS256) })
    }

    /// Most tokens are good, and are spared a second reading of their header.
    pub fn accept(&self, token: &[u8]) -> Option<Claims> {
        self.keys.iter().find_map(|key| Some(jsonwebtoken::decode(token, key, &self.validation).ok()?.claims))
    }

    pub fn why_not(&self, token: &Token) -> Problem {
        if !token.is_shared() {
            return refusal(format_args!(
                "is signed with {:?}, and a router without --jwks-url takes only HS256",
                token.algorithm
            ));
        }
        let verified = token.verify(self.keys.iter().map(|key| (key, &self.validation)));
        verified.and_then(Result::err).unwrap_or_else(|| refusal("is not signed with this cluster's buyer secret"))
    }
}

/// A token as a shop would sign it with the buyer secret.
pub fn sign_token(secret: &str, buyer: &str, expires_at: Millis) -> Result<String> {
    provider::install();
    let claims = serde_json::json!({"sub": buyer, "exp": expires_at / 1000});
    Ok(jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes())?)?)
}
