//! The routes for the storefront's sessions and accounts.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use ledger::Text;
use ledger::account::{PREFIX, buyer_of};
use ledger::input::Invalid;
use ledger::shard::Step;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::operator::buyer_in;
use super::order_json::OrderJson;
use super::request::{Named, fields_of};
use super::schemas::{Id, Password};
use super::{Answer, json};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::orders::order_id;
use crate::api::problem::{Code, Problem};
use crate::api::session::{SESSION, set_cookie};

/// The `checkout_url` of the demo's sales.
pub const PRETEND_CHECKOUT: &str = "/dev/pay";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"login": "ann@example.com", "password": "correct horse"}))]
pub struct Login {
    /// An email address or a phone number.
    #[schemars(with = "Id")]
    login: Option<String>,
    #[schemars(with = "Password")]
    password: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Session<'a> {
    buyer: Option<&'a str>,
    /// Whether buyers can register here.
    accounts: bool,
    /// The shop's own sign-in.
    sign_in_url: Option<&'a str>,
    shop_name: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub struct Reset {
    buyer: Text,
    /// Whether there was such an account.
    reset: bool,
}

impl Api {
    fn session<'a>(&'a self, buyer: Option<&'a str>) -> Session<'a> {
        let (sign_in_url, shop_name) = (self.sign_in_url.as_deref(), self.shop_name.as_deref());
        Session { buyer, accounts: self.doorman.has_accounts, sign_in_url, shop_name }
    }

    /// A buyer knows only their login. An operator who goes by that would block or erase nobody, and not be told.
    pub(super) async fn check_is_no_login(&self, named: &str) -> Result<(), Problem> {
        match buyer_of(named).ok().filter(|_| self.doorman.has_accounts) {
            Some(id) if self.router.has_account(&id).await? => {
                Err(Invalid::new("buyer", format_args!("is an account's login. Give its id, {id}")).into())
            }
            _ => Ok(()),
        }
    }

    /// Without the header, another site could sign a buyer in as someone else, or out.
    fn check_may_set_cookie(&self, headers: &HeaderMap) -> Result<(), Problem> {
        if !self.doorman.has_accounts {
            return Err(Problem::new(Code::Forbidden, "this router has no accounts. Start it with --accounts"));
        }
        headers.get(SESSION).map(drop).ok_or_else(|| Invalid::required("Stockade-Session").into())
    }
}

pub async fn show(State(api): State<Arc<Api>>, headers: HeaderMap) -> Answer {
    let caller = api.doorman.admit(&headers, Role::Anyone).await?;
    Ok(json::reply(StatusCode::OK, &api.session(caller.buyer.as_deref())))
}

pub async fn register(State(api): State<Arc<Api>>, request: Request) -> Answer {
    enter(&api, request, true).await
}

pub async fn sign_in(State(api): State<Arc<Api>>, request: Request) -> Answer {
    enter(&api, request, false).await
}

async fn enter(api: &Api, request: Request, is_new: bool) -> Answer {
    let headers = request.headers().clone();
    api.check_may_set_cookie(&headers)?;
    let Login { login, password } = fields_of(request).await?;
    let buyer = buyer_of(&login.ok_or_else(|| Invalid::required("login"))?)?;
    let password = password.ok_or_else(|| Invalid::required("password"))?;
    let status = match is_new {
        true => api.router.register(&buyer, password).await.map(|()| StatusCode::CREATED),
        false => api.router.sign_in(&buyer, password).await.map(|()| StatusCode::OK),
    }?;
    let cookie = set_cookie(&headers, Some(&api.doorman.begin_session(&buyer)));
    Ok(([(SET_COOKIE, cookie)], json::reply(status, &api.session(Some(&buyer)))).into_response())
}

pub async fn sign_out(State(api): State<Arc<Api>>, headers: HeaderMap) -> Answer {
    api.check_may_set_cookie(&headers)?;
    Ok((StatusCode::NO_CONTENT, [(SET_COOKIE, set_cookie(&headers, None))]).into_response())
}

pub async fn reset(State(api): State<Arc<Api>>, request: Request) -> Answer {
    let named = buyer_in(&api, request).await?;
    let buyer = buyer_of(named.strip_prefix(PREFIX).unwrap_or(&named)).unwrap_or(named);
    Ok(json::reply(StatusCode::OK, &Reset { reset: api.router.drop_account(&buyer).await?, buyer }))
}

/// A buyer confirms their own order, so it is only for the sales that ask for it.
pub async fn pretend_to_pay(State(api): State<Arc<Api>>, name: Named, headers: HeaderMap) -> Answer {
    let (caller, start) = (api.doorman.admit(&headers, Role::Buyer).await?, Instant::now());
    let order = api.read(&caller, order_id(&name.0)?, start).await?;
    let listing = api.visible_sale(&caller, &order.sale, start).await?;
    if listing.sale.terms.settings.checkout_url.as_deref() != Some(PRETEND_CHECKOUT) {
        return Err(Problem::new(Code::Forbidden, format!("the sale's `checkout_url` is not {PRETEND_CHECKOUT}")));
    }
    let order = api.router.step(order.id, Step::Confirm { reference: Some("pretend".into()) }, start).await?;
    Ok(json::reply(StatusCode::OK, &OrderJson::of(&order)))
}
