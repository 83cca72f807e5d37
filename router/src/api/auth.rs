//! Who is calling.

use std::sync::Arc;

use anyhow::Result;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use constant_time_eq::constant_time_eq;
use ledger::Text;
use ledger::account::check_not_reserved;
use ledger::input::{Invalid, check_id};
use proto::cluster::Cluster;
use proto::keys::Keys;
use proto::watch::{Watched, watch};
use tokio::task::JoinSet;

use super::problem::{Code, Problem};
use super::session;
use super::tokens::{Issuer, Jwks, SharedSecrets, Token};

/// Each may do all that those before it may.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Anyone,
    Buyer,
    Server,
    Admin,
}

#[derive(Clone)]
pub struct Caller {
    pub(super) role: Role,
    /// The `sub` of a buyer token, or the account of a session.
    pub buyer: Option<Text>,
}

impl Caller {
    pub fn has_key(&self) -> bool {
        self.role >= Role::Server
    }

    pub fn require(&self, needed: Role) -> Result<(), Problem> {
        let wanted = match needed {
            _ if self.role >= needed => return Ok(()),
            Role::Admin => "the admin key",
            Role::Server => "the server key",
            _ => "a buyer token or a key",
        };
        Err(match self.role {
            Role::Anyone => Problem::new(
                Code::Unauthenticated,
                format!("this call needs the header `Authorization: Bearer`, with {wanted}"),
            ),
            Role::Buyer => {
                Problem::new(Code::Forbidden, format!("this call needs {wanted}, and this is a buyer token"))
            }
            _ => Problem::new(Code::Forbidden, format!("this call needs {wanted}, and this is the server key")),
        })
    }

    /// The buyer that a call is about: with a token its own, and with a key whoever it names.
    pub fn acting_for(&self, named: Option<Text>) -> Result<Option<Text>, Problem> {
        named.iter().try_for_each(|buyer| check_id("buyer", buyer))?;
        match (&self.buyer, named) {
            (Some(own), Some(other)) if *own != other => {
                Err(Problem::new(Code::Forbidden, "`buyer` is not the token's `sub`. Leave it out"))
            }
            (own, named) => Ok(named.or_else(|| own.clone())),
        }
    }

    pub fn choosing(&self, region: Option<Text>) -> Result<Option<Text>, Problem> {
        match region {
            Some(_) if !self.has_key() => {
                Err(Problem::new(Code::Forbidden, "only a key may name a `region`. Leave it out"))
            }
            region => Ok(region),
        }
    }

    pub fn naming(&self, named: Option<Text>) -> Result<Text, Problem> {
        self.acting_for(named)?.ok_or_else(|| Invalid::required("buyer").into())
    }

    /// A shop's own ids may be what its users choose, and must never be an account's.
    pub fn buying_for(&self, named: Option<Text>) -> Result<Text, Problem> {
        let buyer = self.naming(named)?;
        if self.has_key() {
            check_not_reserved("buyer", &buyer)?;
        }
        Ok(buyer)
    }
}

pub struct Doorman {
    keys: Watched<(Keys, SharedSecrets)>,
    jwks: Option<Arc<Jwks>>,
    pub has_accounts: bool,
}

fn bearer(headers: &HeaderMap) -> Result<Option<&[u8]>, Problem> {
    let Some(header) = headers.get(AUTHORIZATION) else { return Ok(None) };
    match header.as_bytes().split_at_checked(7) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"bearer ") => Ok(Some(token.trim_ascii())),
        _ => Err(Problem::new(
            Code::Unauthenticated,
            "`Authorization` must be `Bearer`, a space, and a key or a buyer token",
        )),
    }
}

impl Doorman {
    pub fn new(cluster: &Cluster, issuer: Option<Issuer>, has_accounts: bool, tasks: &mut JoinSet<()>) -> Result<Self> {
        let (file, cluster) = (cluster.folder.join(Keys::FILE), cluster.clone());
        let load = move || {
            let keys = Keys::load(&cluster)?;
            SharedSecrets::new(&keys.buyer_secret).map(|secrets| (keys, secrets))
        };
        let jwks = issuer.map(|issuer| Jwks::follow(issuer, tasks)).transpose()?;
        Ok(Self { keys: watch("the keys", vec![file], load)?, jwks, has_accounts })
    }

    fn role_of_key(&self, bearer: &[u8]) -> Option<Role> {
        let (keys, _) = &*self.keys.read();
        let mut roles = [(&keys.server, Role::Server), (&keys.admin, Role::Admin)].into_iter();
        roles.find(|(key, _)| key.accepted().any(|key| constant_time_eq(key.as_bytes(), bearer))).map(|(_, role)| role)
    }

    pub fn has_key(&self, headers: &HeaderMap) -> bool {
        matches!(bearer(headers), Ok(Some(bearer)) if self.role_of_key(bearer).is_some())
    }

    /// Fails unless the caller is at least `needed`.
    pub async fn admit(&self, headers: &HeaderMap, needed: Role) -> Result<Caller, Problem> {
        let caller = match bearer(headers)?.map(|bearer| self.role_of_key(bearer).ok_or(bearer)) {
            None => match self.account_of(headers) {
                None => Caller { role: Role::Anyone, buyer: None },
                buyer => Caller { role: Role::Buyer, buyer },
            },
            Some(Ok(role)) => Caller { role, buyer: None },
            Some(Err(token)) => Caller { role: Role::Buyer, buyer: Some(self.buyer_of(token).await?) },
        };
        caller.require(needed).map(|()| caller)
    }

    pub fn begin_session(&self, buyer: &str) -> String {
        session::seal(&self.keys.read().0.buyer_secret, buyer, proto::now())
    }

    fn account_of(&self, headers: &HeaderMap) -> Option<Text> {
        let cookie = session::cookie_in(headers).filter(|_| self.has_accounts)?;
        session::open(&self.keys.read().0.buyer_secret, cookie, proto::now())
    }

    async fn buyer_of(&self, token: &[u8]) -> Result<Text, Problem> {
        if let Some(claims) = self.keys.read().1.accept(token) {
            return claims.buyer(proto::now());
        }
        let token = Token::read(token)?;
        match &self.jwks {
            Some(jwks) if !token.is_shared() => Box::pin(jwks.verify(&token)).await?.buyer(proto::now()),
            _ => Err(self.keys.read().1.why_not(&token)),
        }
    }
}
