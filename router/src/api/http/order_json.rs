//! Orders as JSON, coming and going.

use std::collections::BTreeMap;

use ledger::input::{Invalid, MAX_LINES, MAX_QUANTITY};
use ledger::{Amount, Ask, Currency, Few, Order, Purchase, Text, few};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::json::{AtMost, Count, Time};
use super::schemas::{Between, Id, OrderStatus};
use crate::api::auth::Caller;
use crate::api::problem::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Purchase", example = json!({"buyer": "u-1042", "items": [{"sku": "phone-black", "quantity": 1}]}))]
pub struct PurchaseJson {
    /// A key needs it. A buyer token stands for it.
    #[schemars(with = "Option<Id>")]
    buyer: Option<Text>,
    #[schemars(required, length(min = 1))]
    items: Option<AtMost<AskJson, MAX_LINES>>,
    /// Takes what the stock and the limits allow, in place of all lines or none.
    allow_partial: Option<bool>,
    #[schemars(with = "Option<Id>")]
    channel: Option<Text>,
    /// Up to 1 KiB.
    metadata: Option<BTreeMap<Text, Option<Text>>>,
    /// With a key: where to pin a new buyer.
    pub region: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PurchaseLine")]
struct AskJson {
    #[schemars(with = "Id")]
    sku: Option<Text>,
    /// Default: 1.
    #[schemars(with = "Option<Between<1, MAX_QUANTITY>>")]
    quantity: Option<Count>,
}

impl PurchaseJson {
    pub fn into_purchase(self, caller: &Caller, key: Text) -> Result<Purchase, Problem> {
        let buyer = caller.buying_for(self.buyer)?;
        let AtMost(lines) = self.items.ok_or_else(|| Invalid::required("items"))?;
        let mut asks = Few::new();
        for (at, line) in lines.into_iter().enumerate() {
            let sku = line.sku.ok_or_else(|| Invalid::required(format_args!("items[{at}].sku")))?;
            asks.push(Ask { sku, quantity: line.quantity.map_or(1, |Count(quantity)| quantity) });
        }
        let metadata = self.metadata.into_iter().flatten().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(Purchase::new(buyer, key, asks, self.allow_partial.unwrap_or(false))?
            .with_channel(self.channel)?
            .with_metadata(&metadata)?)
    }
}

/// Written as a string with its currency's decimals.
pub struct Money(Currency, Amount);

impl Money {
    pub fn of(currency: Option<Currency>, amount: Option<Amount>) -> Option<Self> {
        Some(Self(currency?, amount?))
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0.show(self.1))
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Order", example = json!({
    "id": "209RG8M000000800C000000", "version": 1, "sale": "spring", "buyer": "u-1042", "status": "held",
    "items": [{"sku": "phone-black", "name": "Phone", "quantity": 1, "price": "1999.00"}],
    "total": "1999.00", "currency": "CNY", "channel": null, "reference": null, "metadata": {},
    "created_at": "2027-03-01T02:00:00.012Z", "expires_at": "2027-03-01T02:10:00.012Z", "confirmed_at": null,
}))]
pub struct OrderJson<'a> {
    id: Text,
    version: u32,
    sale: &'a str,
    buyer: &'a str,
    #[schemars(with = "OrderStatus")]
    status: &'static str,
    #[schemars(with = "Vec<LineJson>")]
    items: Few<LineJson<'a>>,
    total: Option<Money>,
    currency: Option<&'a str>,
    channel: Option<&'a str>,
    reference: Option<&'a str>,
    #[serde(serialize_with = "as_object")]
    #[schemars(with = "BTreeMap<Text, Text>")]
    metadata: Option<&'a str>,
    created_at: Time,
    expires_at: Option<Time>,
    confirmed_at: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "OrderLine")]
struct LineJson<'a> {
    sku: &'a str,
    name: &'a str,
    quantity: u32,
    price: Option<Money>,
}

fn as_object<S: Serializer>(json: &Option<&str>, serializer: S) -> Result<S::Ok, S::Error> {
    match json {
        Some(json) => serde_json::from_str::<&RawValue>(json).map_err(serde::ser::Error::custom)?.serialize(serializer),
        None => BTreeMap::<(), ()>::new().serialize(serializer),
    }
}

impl<'a> OrderJson<'a> {
    pub fn of(order: &'a Order) -> Self {
        let line = |ledger::Line { label, quantity }: &'a ledger::Line| LineJson {
            sku: &label.sku,
            name: &label.name,
            quantity: *quantity,
            price: Money::of(order.currency, label.price),
        };
        Self {
            id: order.id.text(),
            version: order.standing.version,
            sale: &order.sale,
            buyer: &order.buyer,
            status: order.standing.status.name(),
            items: few(order.lines.iter().map(line)),
            total: Money::of(order.currency, Some(order.total())),
            currency: order.currency.as_ref().map(Currency::code),
            channel: order.channel.as_deref(),
            reference: order.reference.as_deref(),
            metadata: order.metadata.as_deref(),
            created_at: Time(order.created_at),
            expires_at: order.standing.expires_at().map(Time),
            confirmed_at: order.standing.confirmed_at().map(Time),
        }
    }
}
