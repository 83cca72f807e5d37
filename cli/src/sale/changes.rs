//! What differs between two answers for the same sale.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::output::{elements, plain};

/// Fields of an answer that are not terms.
const NOT_TERMS: [&str; 8] =
    ["version", "status", "item_count", "items", "carried", "available", "in_stock", "pending_shards"];

#[derive(Serialize)]
pub struct Change {
    #[serde(skip_serializing_if = "Option::is_none")]
    sku: Option<String>,
    field: String,
    from: Value,
    to: Value,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sku.iter().try_for_each(|sku| write!(f, "{sku}: "))?;
        match (self.field.as_str(), &self.from, &self.to) {
            ("stock", Value::Null, stock) => write!(f, "added, with stock {stock}"),
            ("stock", _, Value::Null) => f.write_str("removed"),
            (field, from, to) => write!(f, "{field} {} -> {}", plain(from), plain(to)),
        }
    }
}

pub fn between(before: &Value, after: &Value) -> Vec<Change> {
    let mut changes: Vec<_> = fields(None, before, after).collect();
    let mut old: BTreeMap<_, _> = elements(&before["items"]).iter().map(|item| (plain(&item["sku"]), item)).collect();
    let stock = |sku, from: &Value, to: &Value| Change {
        sku: Some(sku),
        field: "stock".into(),
        from: from.clone(),
        to: to.clone(),
    };
    for item in elements(&after["items"]) {
        let sku = plain(&item["sku"]);
        match old.remove(&sku) {
            Some(was) => changes.extend(fields(Some(sku), was, item)),
            None => changes.push(stock(sku, &Value::Null, &item["stock"])),
        }
    }
    changes.extend(old.into_iter().map(|(sku, was)| stock(sku, &was["stock"], &Value::Null)));
    changes
}

fn fields(sku: Option<String>, before: &Value, after: &Value) -> impl Iterator<Item = Change> {
    let terms = after.as_object().into_iter().flatten().filter(|(field, _)| !NOT_TERMS.contains(&field.as_str()));
    terms.filter(|(field, to)| before[field] != **to).map(move |(field, to)| Change {
        sku: sku.clone(),
        field: field.clone(),
        from: before[field].clone(),
        to: to.clone(),
    })
}
