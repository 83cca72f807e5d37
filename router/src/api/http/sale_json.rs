//! Sales as JSON, coming and going.

use std::collections::BTreeMap;

use ledger::input::{Invalid, MAX_ITEMS};
use ledger::terms::{Callers, Challenge, Details, Draft, Entry, Item, ItemDraft, Limit, Settings};
use ledger::{Amount, Currency, GroupId, Phase, Sale, Text};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::json::{AtMost, Count, Object, Time, Unsupported, Word};
use super::order_json::Money;
use crate::views::Availability;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DraftJson {
    name: Option<Text>,
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    visible_at: Option<Time>,
    currency: Option<Text>,
    hold_seconds: Option<Count>,
    max_hold_seconds: Option<Count>,
    per_buyer: Option<LimitJson>,
    show_stock: Option<bool>,
    test: Option<bool>,
    items: Option<AtMost<ItemDraftJson, MAX_ITEMS>>,
    callers: Option<Word<Callers>>,
    entry: Option<Object<EntryDraftJson>>,
    orders_per_second: Option<LimitJson>,
    regions: Option<BTreeMap<Text, Option<Count>>>,
    #[serde(rename = "checkout_url")]
    _checkout_url: Option<Unsupported>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ItemDraftJson {
    sku: Option<Text>,
    name: Option<Text>,
    price: Option<PriceJson>,
    list_price: Option<PriceJson>,
    stock: Option<Count>,
    per_buyer: Option<LimitJson>,
    #[serde(rename = "description")]
    _description: Option<Unsupported>,
    #[serde(rename = "image_url")]
    _image_url: Option<Unsupported>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EntryDraftJson {
    challenge: Option<Word<Challenge>>,
    queue: Option<bool>,
    pass_seconds: Option<Count>,
    work_bits: Option<Count>,
}

impl DraftJson {
    pub fn into_draft(self) -> Result<Draft, Invalid> {
        let settings = Settings {
            name: self.name,
            starts_at: self.starts_at.map(|time| time.0),
            ends_at: self.ends_at.map(|time| time.0),
            visible_at: self.visible_at.map(|time| time.0),
            currency: self
                .currency
                .map(|code| code.parse().map_err(|problem| Invalid::new("currency", problem)))
                .transpose()?,
            hold_seconds: self.hold_seconds.map(|count| count.0),
            max_hold_seconds: self.max_hold_seconds.map(|count| count.0),
            per_buyer: self.per_buyer.map(|limit| limit.0),
            show_stock: self.show_stock,
            test: self.test,
            callers: self.callers.map(|word| word.0),
            entry: self.entry.map(|Object(entry)| Entry {
                challenge: entry.challenge.map(|word| word.0),
                queue: entry.queue,
                pass_seconds: entry.pass_seconds.map(|count| count.0),
                work_bits: entry.work_bits.map(|count| count.0),
            }),
            orders_per_second: self.orders_per_second.map(|limit| limit.0),
            regions: self
                .regions
                .map(|weights| weights.into_iter().filter_map(|(name, weight)| Some((name, weight?.0))).collect()),
        };
        let item = |(at, item): (usize, ItemDraftJson)| {
            Ok(ItemDraft {
                sku: item.sku.ok_or_else(|| Invalid::required(format_args!("items[{at}].sku")))?,
                stock: item.stock.map(|count| count.0),
                details: Details {
                    name: item.name,
                    price: item.price.map(|price| price.0),
                    list_price: item.list_price.map(|price| price.0),
                    per_buyer: item.per_buyer.map(|limit| limit.0),
                },
            })
        };
        let items =
            self.items.map(|AtMost(items)| items.into_iter().enumerate().map(item).collect::<Result<_, Invalid>>());
        Ok(Draft { settings, items: items.transpose()? })
    }
}

/// A string or a number, read from its digits so that no float ever rounds it.
struct PriceJson(Amount);

impl<'de> Deserialize<'de> for PriceJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?.get();
        let digits = serde_json::from_str::<Text>(raw).unwrap_or_else(|_| raw.into());
        digits.parse().map(Self).map_err(Error::custom)
    }
}

struct LimitJson(Limit);

impl<'de> Deserialize<'de> for LimitJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&RawValue>::deserialize(deserializer)?.get() {
            "\"unlimited\"" => Ok(Self(Limit::Unlimited)),
            raw => serde_json::from_str(raw)
                .map(|Count(units)| Self(Limit::Units(units)))
                .map_err(|_| Error::custom("must be a whole number or \"unlimited\"")),
        }
    }
}

impl Serialize for LimitJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Limit::Unlimited => serializer.serialize_str("unlimited"),
            Limit::Units(units) => serializer.serialize_u64(units),
        }
    }
}

/// The terms in force, defaults included.
#[derive(Serialize)]
pub struct SaleJson<'a> {
    id: &'a str,
    version: u64,
    name: &'a str,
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
    items: Vec<ItemJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pending_shards: Vec<GroupId>,
}

#[derive(Serialize)]
struct EntryJson {
    challenge: Challenge,
    queue: bool,
    pass_seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    work_bits: Option<u64>,
}

#[derive(Serialize)]
struct ItemJson<'a> {
    sku: &'a str,
    name: &'a str,
    price: Option<Money>,
    list_price: Option<Money>,
    per_buyer: LimitJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    stock: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    available: Option<Option<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_stock: Option<Option<bool>>,
}

impl<'a> SaleJson<'a> {
    /// `available` follows the items, and is empty for a sale that is only previewed.
    pub fn of(sale: &'a Sale, phase: Phase, available: &[Availability], is_public: bool) -> Self {
        let (terms, settings) = (&sale.terms, &sale.terms.settings);
        let shows_counts = terms.show_stock() || !is_public;
        let item = |(at, item): (usize, &'a Item)| ItemJson {
            sku: &item.sku,
            name: item.name(),
            price: Money::of(settings.currency, item.details.price),
            list_price: Money::of(settings.currency, item.details.list_price),
            per_buyer: LimitJson(terms.per_buyer_of(item)),
            stock: shows_counts.then_some(item.stock),
            available: available.get(at).map(|available| available.count).filter(|_| shows_counts),
            in_stock: available.get(at).map(|available| available.in_stock),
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
            items: terms.items.iter().enumerate().map(item).collect(),
            pending_shards: Vec::new(),
        }
    }
}
