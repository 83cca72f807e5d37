//! Who is calling.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use constant_time_eq::constant_time_eq;

use super::Api;
use super::problem::{Code, Problem};

/// Each may do all that those before it may.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caller {
    Anyone,
    Server,
    Admin,
}

impl Api {
    /// Fails unless the caller is at least `needed`.
    pub fn admit(&self, headers: &HeaderMap, needed: Caller) -> Result<Caller, Problem> {
        match self.identify(headers)? {
            caller if caller >= needed => Ok(caller),
            Caller::Anyone => {
                Err(Problem::new(Code::Unauthenticated, "this call needs the header `Authorization: Bearer KEY`"))
            }
            _ => Err(Problem::new(Code::Forbidden, "this call needs the admin key, and this is the server key")),
        }
    }

    fn identify(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        let Some(header) = headers.get(AUTHORIZATION) else {
            return Ok(Caller::Anyone);
        };
        let bearer =
            header.as_bytes().split_at_checked(7).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "));
        let Some(token) = bearer.map(|(_, token)| token.trim_ascii()) else {
            return Err(Problem::new(Code::Unauthenticated, "`Authorization` must be `Bearer`, a space and a key"));
        };
        let keys = [(&self.keys.server, Caller::Server), (&self.keys.admin, Caller::Admin)];
        let found = keys.into_iter().find(|(key, _)| constant_time_eq(key.as_bytes(), token));
        found.map(|(_, caller)| caller).ok_or_else(|| {
            let detail = "`Authorization` has neither this cluster's admin key nor its server key. \
                          Buyer tokens are not supported yet";
            Problem::new(Code::Unauthenticated, detail)
        })
    }
}
