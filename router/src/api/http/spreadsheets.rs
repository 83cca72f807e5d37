//! Spreadsheets: a sale's items coming in, and its orders going out.

use std::borrow::Cow;
use std::future::ready;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use ledger::shard::{Filter, OrderPage};
use ledger::{Currency, Order, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::Answer;
use super::json::{self, Time};
use super::order_json::Money;
use super::request::{Named, check_no_query, parse_query};
use super::schemas::CurrencyCode;
use super::terms_json::{ItemDraftJson, currency_of};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::body::{SHEET_BODY, read_body};
use crate::api::problem::{Code, Problem};
use crate::api::server::Lasting;
use crate::{Failure, Lane, sheets};

/// It begins with a byte order mark, without which Excel reads the file in the system's old code page.
const HEADER: &str = "\u{feff}id,sale,buyer,status,version,total,currency,channel,reference,metadata,\
                      created_at,expires_at,confirmed_at,sku,name,quantity,price\n";
const ORDERS_AT_ONCE: usize = 2000;
/// Enough to see an election through.
const RETRIES: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SheetQuery {
    /// The sale's, unless it is free.
    #[schemars(with = "Option<CurrencyCode>")]
    currency: Option<Text>,
}

#[derive(Serialize, JsonSchema)]
pub struct Sheet {
    #[schemars(with = "Vec<ItemDraftJson>")]
    items: Value,
    /// On the rows and columns that were left out.
    notes: Vec<String>,
}

pub async fn read_sheet(State(api): State<Arc<Api>>, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let currency = currency_of(parse_query::<SheetQuery>(request.uri())?.currency)?;
    let file = read_body(request.into_body(), SHEET_BODY).await?;
    let read = block_in_place(|| sheets::read(&file, currency));
    let (items, notes) = read.map_err(|error| Problem::new(Code::InvalidRequest, format!("{error:#}")))?;
    Ok(json::reply(StatusCode::OK, &Sheet { items, notes }))
}

/// A failure after the first page cuts the answer off, so that no client takes a part for the whole.
pub async fn export(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Server).await?;
    check_no_query(request.uri())?;
    let first = page_after(&api, name.sale()?, None).await?;
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{}.csv\"", name.0)),
        (CACHE_CONTROL, "no-store".into()),
    ];
    let rows = stream::try_unfold((Some(first), api, name), async |(page, api, name)| {
        let Some(OrderPage { orders, has_more }) = page else { return Ok(None) };
        let next = async {
            match has_more {
                true => page_after(&api, &name.0, orders.last()).await.map(Some),
                false => Ok(None),
            }
        };
        // The shards read the next page meanwhile.
        let (next, rows) = tokio::join!(biased; next, async { tokio::task::yield_now().await; rows_of(&orders) });
        let next = next.map_err(|failure| io::Error::other(format!("{failure:?}")))?;
        io::Result::Ok(Some((rows?, (next, api, name))))
    });
    let body = Body::from_stream(stream::once(ready(Ok(Vec::from(HEADER)))).chain(rows));
    Ok((Extension(Lasting), headers, body).into_response())
}

async fn page_after(api: &Api, sale: &str, last: Option<&Order>) -> Result<OrderPage, Failure> {
    let filter =
        Filter { buyer: None, status: None, after: last.map(|last| (last.created_at, last.id)), limit: ORDERS_AT_ONCE };
    let list = || api.router.list_orders(sale, filter.clone(), Lane::First);
    for _ in 0..RETRIES {
        match list().await {
            Err(Failure::Unreachable(_)) if last.is_some() => sleep(RETRY_PAUSE).await,
            page => return page,
        }
    }
    list().await
}

fn rows_of(orders: &[Order]) -> io::Result<Vec<u8>> {
    let mut rows = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    for order in orders {
        let (standing, money) = (order.standing, |amount| Money::of(order.currency, amount));
        let (channel, reference) = (order.channel.as_deref().map(inert), order.reference.as_deref().map(inert));
        let who = (order.id.text(), inert(&order.sale), inert(&order.buyer), standing.status.name(), standing.version);
        let (currency, metadata) =
            (order.currency.as_ref().map(Currency::code), order.metadata.as_deref().unwrap_or("{}"));
        let what = (money(Some(order.total())), currency, channel, reference, metadata);
        let when = (Time(order.created_at), standing.expires_at().map(Time), standing.confirmed_at().map(Time));
        for ledger::Line { label, quantity } in &order.lines {
            rows.serialize((&who, &what, when, inert(&label.sku), inert(&label.name), quantity, money(label.price)))?;
        }
    }
    rows.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
fn inert(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text.into() }
}
