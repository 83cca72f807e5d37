//! The public APIs. Each reads a request, makes one call on the [`Router`], and writes the answer.

mod address;
mod auth;
mod body;
mod calls;
mod cors;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod grpc;
mod http;
mod observe;
mod orders;
mod problem;
mod server;
mod session;
mod tokens;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

pub use address::AddressLimit;
use anyhow::Result;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
pub use cors::Origin;
use futures_util::future::{BoxFuture, ready};
pub use http::PRETEND_CHECKOUT;
pub(crate) use http::{Page, Time, event_message};
use ipnet::IpNet;
pub use server::{MAX_CONNECTIONS, TlsFiles, bind, serve_routes};
pub use tokens::{Issuer, sign_token};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::address::Addresses;
use self::auth::Doorman;
use self::http::Site;
use self::server::{Certificate, Server};
use crate::limit::Limiter;
use crate::{Rate, Router};

type Answering = BoxFuture<'static, Result<Response, Infallible>>;

/// How a router faces its callers.
pub struct Options {
    pub issuer: Option<Issuer>,
    pub origins: Vec<Origin>,
    pub tls: Option<TlsFiles>,
    /// For new orders, by buyer token.
    pub buyer_limit: Option<Rate>,
    pub address_limit: Option<AddressLimit>,
    pub proxies: Vec<IpNet>,
    pub max_connections: usize,
    pub has_accounts: bool,
    /// The shop's own, for the storefront to send buyers to.
    pub sign_in_url: Option<String>,
    pub shop_name: Option<String>,
    /// With the demo's pictures, and its pretend payment.
    pub is_demo: bool,
}

struct Api {
    router: Arc<Router>,
    doorman: Doorman,
    addresses: Addresses,
    buyer_limiter: Option<Limiter>,
    certificate: Option<Certificate>,
    sign_in_url: Option<String>,
    shop_name: Option<String>,
    site: Site,
}

/// The APIs, ready to be served.
pub struct Front {
    api: Arc<Api>,
    origins: Vec<Origin>,
    server: Server,
}

impl Front {
    /// It follows changes to the keys and the certificate for as long as `tasks` is kept.
    pub fn new(router: Arc<Router>, options: Options, tasks: &mut JoinSet<()>) -> Result<Self> {
        let Options {
            issuer,
            origins,
            tls,
            buyer_limit,
            address_limit,
            proxies,
            max_connections,
            has_accounts,
            sign_in_url,
            shop_name,
            is_demo,
        } = options;
        let certificate = tls.map(|files| files.follow(tasks)).transpose()?;
        let api = Api {
            certificate: certificate.clone(),
            doorman: Doorman::new(&router.cluster, issuer, has_accounts, tasks)?,
            addresses: Addresses::new(address_limit, proxies),
            buyer_limiter: buyer_limit.map(Limiter::for_each_caller),
            sign_in_url,
            shop_name,
            site: Site::new(is_demo),
            router,
        };
        Ok(Self { api: Arc::new(api), origins, server: Server { certificate, max_connections } })
    }

    /// Serves HTTP and gRPC on one port until `stop`, and then answers the requests that are under way.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let Self { api, origins, server } = self;
        let routes = http::routes(api.clone()).merge(grpc::routes(api.clone()));
        let answer = move |request, peer| api.answer(&routes, request, peer);
        server.serve(listener, observe::observed(cors::allowing(origins, answer)), stop).await;
    }
}

impl Api {
    fn answer(self: &Arc<Self>, routes: &axum::Router, request: Request, peer: IpAddr) -> Answering {
        // A CDN fetches them from few addresses, and they cost no more than a refusal.
        if let Some(file) = self.site.reply_to(&request) {
            return Box::pin(ready(Ok(file)));
        }
        match self.count_call(&request, peer) {
            Ok(()) => http::answer(self, routes, request),
            Err(problem) if grpc::is_call(&request) => Box::pin(ready(Ok(tonic::Status::from(problem).into_http()))),
            Err(problem) => Box::pin(ready(Ok(problem.into_response()))),
        }
    }
}
