//! The routes for sales.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{ETAG, IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use ledger::audit::ItemAudit;
use ledger::input::Invalid;
use ledger::terms::Edit;
use ledger::{GroupId, Sale, SaleNo, Text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::page::{Page, tags};
use super::request::{Named, Nothing, check_no_query, fields_of, parse_body, parse_query};
use super::sale_json::SaleJson;
use super::schemas::{ItemCount, PageSize};
use super::selection::{Selected, Selection};
use super::terms_json::DraftJson;
use super::{Answer, json};
use crate::api::Api;
use crate::api::auth::Role;
use crate::api::body::{SALE_BODY, read_body};
use crate::api::calls::LOOKUP_PATIENCE;
use crate::api::orders::page_size;
use crate::sales::{Change, Changed, Expected};

const SALES_READ_AT_ONCE: usize = 32;

/// Its tag changes with the page, for caches. `If-Match` looks only at the version, or an edit would fail during any sale.
fn page_of(sale: &Sale, json: &impl Serialize) -> Page {
    Page::new(json::to_bytes(json), &format!("{}.{}.", sale.version, sale.no.0))
}

fn expected(headers: &HeaderMap) -> Result<Expected, Invalid> {
    let version = |tag: &[u8]| {
        let mut parts = str::from_utf8(tag).ok()?.trim_matches('"').split('.');
        let version = parts.next()?.parse().ok()?;
        Some((parts.next().map(str::parse).transpose().ok()?.map(SaleNo), version))
    };
    if let Some(tag) = headers.get(IF_NONE_MATCH) {
        let is_creation = tag == "*" && !headers.contains_key(IF_MATCH);
        is_creation
            .then_some(Expected::Absent)
            .ok_or_else(|| Invalid::new("If-None-Match", "must be `*` on a change, with no `If-Match`"))
    } else if !headers.contains_key(IF_MATCH) {
        Ok(Expected::Anything)
    } else if tags(headers, IF_MATCH).any(|tag| tag == b"*") {
        Ok(Expected::Existing)
    } else {
        Ok(Expected::Versions(tags(headers, IF_MATCH).filter_map(version).collect()))
    }
}

pub async fn show(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    let caller = api.doorman.admit(request.headers(), Role::Anyone).await?;
    let listing = api.visible_sale(&caller, &name.0, Instant::now()).await?;
    let (display, is_public) = (api.router.display(&listing).await, !caller.has_key());
    let page = |selection: &Selection| {
        let selected = selection.of(&listing);
        page_of(&listing.sale, &SaleJson::of(&listing.sale, display.phase, &display.available, is_public, selected))
    };
    let selection = request.uri().query().map(|_| parse_query(request.uri())).transpose()?.unwrap_or_default();
    Ok(match selection == Selection::default() {
        true => display.pages[usize::from(!is_public)]
            .get_or_init(|| page(&selection))
            .reply_to(request.headers(), is_public),
        false => page(&selection).reply_to(request.headers(), is_public),
    })
}

pub async fn terms(State(api): State<Arc<Api>>, name: Named, headers: HeaderMap) -> Answer {
    let caller = api.doorman.admit(&headers, Role::Admin).await?;
    // An edit that began from this router's copy might be refused as stale at once.
    api.router.refresh(Instant::now() + LOOKUP_PATIENCE).await?;
    let sale = &api.visible_sale(&caller, &name.0, Instant::now()).await?.sale;
    Ok(page_of(sale, &DraftJson::of(sale.terms.clone())).reply_to(&headers, false))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SalesQuery {
    #[schemars(with = "Option<PageSize>")]
    limit: Option<u64>,
    /// The `next` of the page before.
    after: Option<Text>,
    /// Gives only the first so many items of each sale.
    #[schemars(with = "Option<ItemCount>")]
    items: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct SalePage<'a> {
    sales: Vec<SaleJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<&'a str>,
}

pub async fn list(State(api): State<Arc<Api>>, request: Request) -> Answer {
    let (request, _) = request.into_parts();
    let caller = api.doorman.admit(&request.headers, Role::Anyone).await?;
    let SalesQuery { limit, after, items } = parse_query(&request.uri)?;
    let (limit, router, selection) = (page_size(limit)?, &api.router, Selection::first(items));
    if !router.directory.is_loaded() {
        router.refresh(Instant::now() + LOOKUP_PATIENCE).await?;
    }
    let mut listings =
        router.directory.page(after.as_deref(), limit + 1, |sale| !sale.terms.is_test() && caller.sees(sale));
    let has_more = listings.len() > limit;
    listings.truncate(limit);
    let reading: Vec<_> = listings.iter().map(|listing| router.display(listing)).collect();
    let displays: Vec<_> = stream::iter(reading).buffered(SALES_READ_AT_ONCE).collect().await;
    let sales = listings.iter().zip(displays).map(|(listing, display)| {
        SaleJson::of(&listing.sale, display.phase, &display.available, !caller.has_key(), selection.of(listing))
    });
    let next = listings.last().filter(|_| has_more).map(|last| last.sale.id.as_str());
    let page = Page::new(json::to_bytes(&SalePage { sales: sales.collect(), next }), "");
    Ok(page.reply_to(&request.headers, !caller.has_key()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditQuery {
    /// Drops the fields and items that are left out.
    #[serde(default)]
    replace: bool,
    /// Answers with the terms that would be in force, and changes nothing.
    #[serde(default)]
    dry_run: bool,
}

pub async fn put(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    edit(&api, name, request, Edit::Restate).await
}

pub async fn patch(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    edit(&api, name, request, Edit::Patch).await
}

async fn edit(api: &Api, name: Named, request: Request, edit: Edit) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let (id, expected) = (name.sale()?, expected(request.headers())?);
    let EditQuery { replace, dry_run } = parse_query(request.uri())?;
    if replace && edit == Edit::Patch {
        return Err(Invalid::new("replace", "is only for PUT").into());
    }
    let body = read_body(request.into_body(), SALE_BODY).await?;
    let draft = block_in_place(|| parse_body::<DraftJson>(&body))?.into_draft()?;
    // A bad request is said to be one even if it is stale too.
    draft.check()?;
    let change = Change::Terms(Box::new(draft), if replace { Edit::Replace } else { edit });
    if dry_run {
        let sale = api.router.preview(id, &change, &expected).await?;
        return Ok(json::reply(
            StatusCode::OK,
            &SaleJson::of(&sale, sale.phase(proto::now()), &[], false, Selected::all(&sale.terms.items)),
        ));
    }
    commit(api, id, change, expected).await
}

async fn commit(api: &Api, id: &str, change: Change, expected: Expected) -> Answer {
    let Changed { listing, created, pending } = api.router.change_sale(id, change, expected).await?;
    let display = api.router.display_since(&listing, Instant::now()).await;
    let status = match (pending.is_empty(), created) {
        (false, _) => StatusCode::ACCEPTED,
        (true, true) => StatusCode::CREATED,
        (true, false) => StatusCode::OK,
    };
    let all = Selected::all(&listing.sale.terms.items);
    let mut sale = SaleJson::of(&listing.sale, display.phase, &display.available, false, all);
    sale.pending_shards = pending;
    let Page { body, etag, .. } = page_of(&listing.sale, &sale);
    Ok(([(ETAG, etag)], json::reply_with(status, body.into())).into_response())
}

pub async fn pause(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    set_paused(&api, name, request, true).await
}

pub async fn resume(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    set_paused(&api, name, request, false).await
}

async fn set_paused(api: &Api, name: Named, request: Request, paused: bool) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    let expected = expected(request.headers())?;
    let Nothing {} = fields_of(request).await?;
    commit(api, name.sale()?, Change::Paused(paused), expected).await
}

pub async fn delete(State(api): State<Arc<Api>>, name: Named, request: Request) -> Answer {
    api.doorman.admit(request.headers(), Role::Admin).await?;
    check_no_query(request.uri())?;
    let expected = expected(request.headers())?;
    api.router.delete_sale(name.sale()?, expected).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Audit")]
pub struct AuditJson {
    balanced: bool,
    /// The events that Postgres does not have yet.
    feed_pending: u64,
    items: Vec<ItemAudit>,
    /// Each one's shards, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    regions: Option<BTreeMap<Text, Vec<GroupId>>>,
}

pub async fn audit(State(api): State<Arc<Api>>, name: Named, headers: HeaderMap) -> Answer {
    api.doorman.admit(&headers, Role::Admin).await?;
    let ((audit, feed_pending), topology) = (api.router.audit(name.sale()?).await?, api.router.topology());
    let regions = topology.regions.iter().map(|region| (region.name.clone(), region.shards.clone()));
    let regions = (regions.len() > 1).then(|| regions.collect());
    Ok(json::reply(StatusCode::OK, &AuditJson { balanced: audit.balanced, feed_pending, items: audit.items, regions }))
}

pub async fn live(State(api): State<Arc<Api>>, name: Named, headers: HeaderMap) -> Answer {
    let caller = api.doorman.admit(&headers, Role::Admin).await?;
    let listing = api.visible_sale(&caller, &name.0, Instant::now()).await?;
    Ok(json::reply(StatusCode::OK, &api.router.live(&listing).await?))
}
