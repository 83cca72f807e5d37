//! A sale's terms as an operator writes them.

use std::collections::BTreeMap;

use ledger::input::{Invalid, MAX_ITEMS, MAX_PASS_SECONDS, MAX_STOCK, MAX_WEIGHT, MAX_WORK_BITS};
use ledger::terms::{Callers, Challenge, Details, Draft, Entry, Item, ItemDraft, Limit, Settings, Terms};
use ledger::{Amount, Currency, Text};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::json::{AtMost, Count, Object, Time, Word};
use super::order_json::Money;
use super::schemas::{Between, CurrencyCode, Description, Id, Link, Name, Seconds, Slug};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Terms", example = json!({
    "name": "Spring drop", "currency": "CNY", "hold_seconds": 600, "per_buyer": 3,
    "items": [{"sku": "phone-black", "name": "Phone", "price": "1999.00", "stock": 1000, "per_buyer": 1}],
}))]
pub struct DraftJson {
    #[schemars(with = "Option<Name>")]
    name: Option<Text>,
    /// Default: at once.
    starts_at: Option<Time>,
    /// Default: never.
    ends_at: Option<Time>,
    /// Until then only the two keys see the sale. Default: `starts_at`.
    visible_at: Option<Time>,
    /// A sale has one and a `price` on every item, or neither.
    #[schemars(with = "Option<CurrencyCode>")]
    currency: Option<Text>,
    /// Default: 600. With 0, an order is confirmed as it is made.
    #[schemars(with = "Option<Seconds>")]
    hold_seconds: Option<Count>,
    /// How far a hold can be extended. Default: 3600, or `hold_seconds` if that is more.
    #[schemars(with = "Option<Seconds>")]
    max_hold_seconds: Option<Count>,
    /// Over all items. Default: unlimited.
    per_buyer: Option<LimitJson>,
    show_stock: Option<bool>,
    /// Fixed at creation. A test sale is unlisted, and has no events.
    test: Option<bool>,
    /// A new sale needs them, unless it `follows` another.
    items: Option<AtMost<ItemDraftJson, MAX_ITEMS>>,
    #[schemars(with = "Option<Callers>")]
    callers: Option<Word<Callers>>,
    /// With it, a new order needs a pass.
    #[schemars(with = "Option<EntryDraftJson>")]
    entry: Option<Object<EntryDraftJson>>,
    /// For each router. Default: unlimited.
    orders_per_second: Option<LimitJson>,
    /// Weights for the split of the stock.
    #[schemars(with = "Option<BTreeMap<Text, Option<Between<0, MAX_WEIGHT>>>>")]
    regions: Option<BTreeMap<Text, Option<Count>>>,
    /// Where the storefront sends a buyer to pay.
    #[schemars(with = "Option<Link>")]
    checkout_url: Option<Text>,
    /// The round before, whose terms this one starts from, and whose unsold units it takes over.
    #[schemars(with = "Option<Slug>")]
    follows: Option<Text>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ItemTerms")]
pub struct ItemDraftJson {
    #[schemars(with = "Id")]
    sku: Option<Text>,
    #[schemars(with = "Option<Name>")]
    name: Option<Text>,
    price: Option<PriceJson>,
    list_price: Option<PriceJson>,
    /// All the units ever put on sale, not those left. A new item needs it.
    #[schemars(with = "Option<Between<0, MAX_STOCK>>")]
    stock: Option<Count>,
    /// Default: the sale's `per_buyer` if that is given, else 1.
    per_buyer: Option<LimitJson>,
    #[schemars(with = "Option<Description>")]
    description: Option<Text>,
    #[schemars(with = "Option<Link>")]
    image_url: Option<Text>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "EntryTerms")]
struct EntryDraftJson {
    #[schemars(with = "Option<Challenge>")]
    challenge: Option<Word<Challenge>>,
    queue: Option<bool>,
    #[schemars(with = "Option<Between<1, MAX_PASS_SECONDS>>")]
    pass_seconds: Option<Count>,
    #[schemars(with = "Option<Between<1, MAX_WORK_BITS>>")]
    work_bits: Option<Count>,
}

pub fn currency_of(code: Option<Text>) -> Result<Option<Currency>, Invalid> {
    code.map(|code| code.parse().map_err(|problem| Invalid::new("currency", problem))).transpose()
}

impl DraftJson {
    pub fn into_draft(self) -> Result<Draft, Invalid> {
        let settings = Settings {
            name: self.name,
            starts_at: self.starts_at.map(|time| time.0),
            ends_at: self.ends_at.map(|time| time.0),
            visible_at: self.visible_at.map(|time| time.0),
            currency: currency_of(self.currency)?,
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
            checkout_url: self.checkout_url,
            follows: self.follows,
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
                    description: item.description,
                    image_url: item.image_url,
                },
            })
        };
        let items =
            self.items.map(|AtMost(items)| items.into_iter().enumerate().map(item).collect::<Result<_, Invalid>>());
        Ok(Draft { settings, items: items.transpose()? })
    }

    pub fn of(Terms { settings, items }: Terms) -> Self {
        let price = |amount: Option<Amount>| amount.map(|amount| PriceJson(amount, settings.currency));
        let item = |Item { sku, stock, details }| ItemDraftJson {
            sku: Some(sku),
            name: details.name,
            price: price(details.price),
            list_price: price(details.list_price),
            stock: Some(Count(stock)),
            per_buyer: details.per_buyer.map(LimitJson),
            description: details.description,
            image_url: details.image_url,
        };
        let entry = |entry: Entry| EntryDraftJson {
            challenge: entry.challenge.map(Word),
            queue: entry.queue,
            pass_seconds: entry.pass_seconds.map(Count),
            work_bits: entry.work_bits.map(Count),
        };
        Self {
            items: Some(AtMost(items.into_iter().map(item).collect())),
            name: settings.name,
            starts_at: settings.starts_at.map(Time),
            ends_at: settings.ends_at.map(Time),
            visible_at: settings.visible_at.map(Time),
            currency: settings.currency.map(|currency| currency.code().into()),
            hold_seconds: settings.hold_seconds.map(Count),
            max_hold_seconds: settings.max_hold_seconds.map(Count),
            per_buyer: settings.per_buyer.map(LimitJson),
            show_stock: settings.show_stock,
            test: settings.test,
            callers: settings.callers.map(Word),
            entry: settings.entry.map(entry).map(Object),
            orders_per_second: settings.orders_per_second.map(LimitJson),
            regions: settings
                .regions
                .map(|weights| weights.into_iter().map(|(name, weight)| (name, Some(Count(weight)))).collect()),
            checkout_url: settings.checkout_url,
            follows: settings.follows,
        }
    }
}

/// A string or a number, read from its digits so that no float ever rounds it. It is written in its currency.
pub struct PriceJson(Amount, Option<Currency>);

impl Serialize for PriceJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Money::of(self.1, Some(self.0)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PriceJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?.get();
        let digits = serde_json::from_str::<Text>(raw).unwrap_or_else(|_| raw.into());
        digits.parse().map(|amount| Self(amount, None)).map_err(Error::custom)
    }
}

pub struct LimitJson(pub Limit);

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
