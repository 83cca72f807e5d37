//! The limit for each client address, on calls without a key.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::extract::Request;
use axum::http::{HeaderMap, Method};
use ipnet::IpNet;

use super::Api;
use super::problem::Problem;
use crate::Rate;
use crate::limit::Limiter;

const PASSWORD_TRIES: Rate = Rate { calls: 60, seconds: 60 };

#[derive(Clone, Copy)]
pub struct AddressLimit {
    pub rate: Rate,
    /// A caller on a private network may well be a proxy that nobody listed, with the whole crowd behind it.
    pub spares_private: bool,
}

pub struct Addresses {
    /// For all calls, and for those that try a password.
    limiters: Option<[Limiter; 2]>,
    spares_private: bool,
    proxies: Vec<IpNet>,
}

fn is_private(address: IpAddr) -> bool {
    match address {
        // The last is 100.64.0.0/10, which cloud networks use as a private range.
        IpAddr::V4(v4) => v4.is_loopback() || v4.is_private() || v4.is_link_local() || v4.to_bits() >> 22 == 0x191,
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unique_local() || v6.is_unicast_link_local(),
    }
}

/// One subscriber has a whole /64 to pick from.
fn subscriber(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
    }
}

/// Some proxies add the port.
fn hop(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text).ok()?.trim();
    text.parse().or_else(|_| text.parse().map(|address: SocketAddr| address.ip())).ok()
}

impl Addresses {
    pub fn new(limit: Option<AddressLimit>, proxies: Vec<IpNet>) -> Self {
        let spares_private = limit.is_some_and(|limit| limit.spares_private);
        Self {
            limiters: limit.map(|limit| [limit.rate, PASSWORD_TRIES].map(Limiter::for_each_caller)),
            spares_private,
            proxies,
        }
    }

    /// Each listed proxy is believed about the hop before it. What lies further left, the client may have written.
    fn client(&self, headers: &HeaderMap, peer: IpAddr) -> IpAddr {
        let lists = headers.get_all("x-forwarded-for").into_iter();
        let mut hops = lists.flat_map(|list| list.as_bytes().split(|byte| *byte == b',')).rev().map_while(hop);
        let mut client = peer.to_canonical();
        while self.proxies.iter().any(|proxy| proxy.contains(&client))
            && let Some(earlier) = hops.next()
        {
            client = earlier.to_canonical();
        }
        client
    }
}

impl Api {
    /// It comes before a token is verified, which is the dearest thing that a stranger can ask for.
    pub fn count_call(&self, request: &Request, peer: IpAddr) -> Result<(), Problem> {
        let Some([calls, tries]) = &self.addresses.limiters else { return Ok(()) };
        let client = self.addresses.client(request.headers(), peer);
        if self.addresses.spares_private && is_private(client)
            || self.doorman.has_key(request.headers())
            || matches!(request.uri().path(), "/healthz" | "/readyz")
        {
            return Ok(());
        }
        let is_try = request.method() == Method::POST && matches!(request.uri().path(), "/v1/session" | "/v1/accounts");
        let (limiter, what) =
            if is_try { (tries, "sign-ins from one address") } else { (calls, "calls from one address") };
        limiter.count(subscriber(client)).map_err(|seconds| Problem::over_rate(what, limiter.rate, seconds))
    }
}
