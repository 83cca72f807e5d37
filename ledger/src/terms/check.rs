//! What makes terms valid, whichever call produced them.

use std::fmt::Display;

use super::{Details, Entry, Item, Limit, Settings, Terms};
use crate::input::{
    Invalid, MAX_HOLD_SECONDS, MAX_ITEMS, MAX_NAME_BYTES, MAX_PASS_SECONDS, MAX_STOCK, MAX_WEIGHT, MAX_WORK_BITS,
    check_description, check_link, check_range, check_slug, check_text,
};
use crate::{Currency, Region};

impl Terms {
    pub fn check_regions(&self, regions: &[Region]) -> Result<(), Invalid> {
        let Some(weights) = &self.settings.regions else { return Ok(()) };
        for (name, weight) in weights {
            Region::find(regions, "regions", name)?;
            check_range(format_args!("regions.{name}"), *weight, 0..=MAX_WEIGHT)?;
        }
        let has_weight = weights.values().any(|weight| *weight > 0);
        has_weight
            .then_some(())
            .ok_or_else(|| Invalid::new("regions", "must give at least one region a weight above 0"))
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        let Settings { starts_at, ends_at, currency, .. } = self.settings;
        if !(1..=MAX_ITEMS).contains(&self.items.len()) {
            return Err(Invalid::new(
                "items",
                format_args!("must list 1 to {MAX_ITEMS} items, not {}", self.items.len()),
            ));
        }
        if starts_at.zip(ends_at).is_some_and(|(start, end)| end <= start) {
            return Err(Invalid::new("ends_at", "must be later than `starts_at`"));
        }
        if self.max_hold_seconds() < self.hold_seconds() {
            let problem = format!("must be at least `hold_seconds`, which is {}", self.hold_seconds());
            return Err(Invalid::new("max_hold_seconds", problem));
        }
        if matches!(self.settings.entry, Some(Entry { challenge: None, work_bits: Some(_), .. })) {
            return Err(Invalid::new("entry.work_bits", "does nothing unless `entry.challenge` is \"work\""));
        }
        self.items.iter().enumerate().try_for_each(|(at, item)| item.check_prices(at, currency, ""))
    }
}

impl Item {
    /// `note` goes into the error, after the SKU.
    pub(super) fn check_prices(&self, at: usize, currency: Option<Currency>, note: &str) -> Result<(), Invalid> {
        self.details.check_prices(currency).map_err(|(field, problem)| {
            Invalid::new(format_args!("items[{at}].{field}"), format_args!("(SKU {:?}{note}) {problem}", self.sku))
        })
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        self.name.iter().try_for_each(|name| check_text("name", name, MAX_NAME_BYTES))?;
        self.checkout_url.iter().try_for_each(|url| check_link("checkout_url", url, &["https://", "http://"]))?;
        self.follows.iter().try_for_each(|id| check_slug("follows", id))?;
        check_range("hold_seconds", self.hold_seconds.unwrap_or(0), 0..=MAX_HOLD_SECONDS)?;
        check_range("max_hold_seconds", self.max_hold_seconds.unwrap_or(0), 0..=MAX_HOLD_SECONDS)?;
        if let Some(entry) = &self.entry {
            check_range("entry.pass_seconds", entry.pass_seconds(), 1..=MAX_PASS_SECONDS)?;
            check_range("entry.work_bits", entry.work_bits(), 1..=MAX_WORK_BITS)?;
        }
        check_limit("orders_per_second", self.orders_per_second)?;
        check_limit("per_buyer", self.per_buyer)
    }
}

impl Details {
    pub(super) fn check(&self, at: usize) -> Result<(), Invalid> {
        self.name.iter().try_for_each(|name| check_text(format_args!("items[{at}].name"), name, MAX_NAME_BYTES))?;
        self.description
            .iter()
            .try_for_each(|text| check_description(format_args!("items[{at}].description"), text))?;
        self.image_url
            .iter()
            .try_for_each(|url| check_link(format_args!("items[{at}].image_url"), url, &["https://"]))?;
        check_limit(format_args!("items[{at}].per_buyer"), self.per_buyer)
    }

    fn check_prices(&self, currency: Option<Currency>) -> Result<(), (&'static str, String)> {
        if currency.is_some() && self.price.is_none() {
            return Err(("price", "is required, because the sale has a `currency`".into()));
        }
        for (field, amount) in [("price", self.price), ("list_price", self.list_price)] {
            match (amount, currency) {
                (Some(_), None) => return Err((field, "needs a `currency` on the sale".into())),
                (Some(amount), Some(currency)) if !currency.can_express(amount) => {
                    let (code, decimals) = (currency.code(), currency.decimals());
                    return Err((field, format!("has too many decimals: {code} has {decimals}")));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn check_limit(field: impl Display, limit: Option<Limit>) -> Result<(), Invalid> {
    match limit {
        Some(Limit::Units(units)) => check_range(field, units, 1..=MAX_STOCK),
        _ => Ok(()),
    }
}
