//! A sale as callers see it.

use std::collections::BTreeMap;

use ledger::terms::{Callers, Challenge, Item};
use ledger::{Currency, GroupId, Phase, Sale};
use schemars::JsonSchema;
use serde::Serialize;

use super::json::Time;
use super::order_json::Money;
use super::schemas::SaleStatus;
use super::selection::Selected;
use super::terms_json::LimitJson;
use crate::views::Availability;

/// The terms in force, defaults included.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Sale")]
pub struct SaleJson<'a> {
    id: &'a str,
    version: u64,
    name: &'a str,
    #[schemars(with = "SaleStatus")]
    status: &'static str,
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    visible_at: Option<Time>,
    currency: Option<&'a str>,
    hold_seconds: u64,
    max_hold_seconds: u64,
    per_buyer: LimitJson,
    show_stock: bool,
    test: bool,
    callers: Callers,
    entry: Option<EntryJson>,
    orders_per_second: LimitJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    regions: Option<BTreeMap<&'a str, u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout_url: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    follows: Option<&'a str>,
    /// Of those that match, whether or not they are given.
    item_count: usize,
    items: Vec<ItemJson<'a>>,
    /// These get the change when they can be reached.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending_shards: Vec<GroupId>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
struct EntryJson {
    challenge: Challenge,
    queue: bool,
    pass_seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    work_bits: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Item")]
struct ItemJson<'a> {
    sku: &'a str,
    name: &'a str,
    price: Option<Money>,
    list_price: Option<Money>,
    per_buyer: LimitJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    stock: Option<u64>,
    /// Units taken over from the round before, less those handed on to the next. They add to `stock`.
    #[serde(skip_serializing_if = "Option::is_none")]
    carried: Option<i64>,
    /// At most 1 s old. Null while a shard can't be reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    available: Option<Option<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_stock: Option<Option<bool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image_url: Option<&'a str>,
}

impl<'a> SaleJson<'a> {
    /// `available` follows the items, and is empty for a sale that is only previewed.
    pub fn of(sale: &'a Sale, phase: Phase, available: &[Availability], is_public: bool, selected: Selected) -> Self {
        let (terms, settings) = (&sale.terms, &sale.terms.settings);
        let shows_counts = terms.show_stock() || !is_public;
        let item = |(at, item): (usize, &'a Item)| ItemJson {
            sku: &item.sku,
            name: item.name(),
            price: Money::of(settings.currency, item.details.price),
            list_price: Money::of(settings.currency, item.details.list_price),
            per_buyer: LimitJson(terms.per_buyer_of(item)),
            stock: shows_counts.then_some(item.stock),
            carried: available.get(at).map(|available| available.carried).filter(|units| shows_counts && *units != 0),
            available: available.get(at).map(|available| available.count).filter(|_| shows_counts),
            in_stock: available.get(at).map(|available| available.in_stock),
            description: item.details.description.as_deref(),
            image_url: item.details.image_url.as_deref(),
        };
        Self {
            id: &sale.id,
            version: sale.version,
            name: settings.name.as_ref().unwrap_or(&sale.id),
            status: match phase {
                Phase::Upcoming => "upcoming",
                Phase::Open => "open",
                Phase::Paused => "paused",
                Phase::Ended => "ended",
            },
            starts_at: settings.starts_at.map(Time),
            ends_at: settings.ends_at.map(Time),
            visible_at: terms.visible_at().map(Time),
            currency: settings.currency.as_ref().map(Currency::code),
            hold_seconds: terms.hold_seconds(),
            max_hold_seconds: terms.max_hold_seconds(),
            per_buyer: LimitJson(terms.per_buyer()),
            show_stock: terms.show_stock(),
            test: terms.is_test(),
            callers: terms.callers(),
            entry: settings.entry.as_ref().map(|entry| EntryJson {
                challenge: entry.challenge(),
                queue: entry.queue(),
                pass_seconds: entry.pass_seconds(),
                work_bits: (entry.challenge() == Challenge::Work).then(|| entry.work_bits()),
            }),
            orders_per_second: LimitJson(terms.orders_per_second()),
            regions: sale
                .has_regions()
                .then(|| sale.regions.iter().map(|region| (&*region.name, terms.weight_of(&region.name))).collect()),
            checkout_url: settings.checkout_url.as_deref(),
            follows: settings.follows.as_deref(),
            item_count: selected.count,
            items: selected.places.into_iter().map(|at| item((at, &terms.items[at]))).collect(),
            pending_shards: Vec::new(),
        }
    }
}
