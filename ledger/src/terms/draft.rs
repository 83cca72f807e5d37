//! How an operator's request becomes a sale's next terms.

use std::fmt::Display;

use foldhash::{HashMap, HashSet};

use super::{Details, Item, Settings, Terms};
use crate::Text;
use crate::input::{Invalid, MAX_STOCK, check_id, check_range};

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub settings: Settings,
    pub items: Option<Vec<ItemDraft>>,
}

#[derive(Clone, Debug)]
pub struct ItemDraft {
    pub sku: Text,
    pub stock: Option<u64>,
    pub details: Details,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// The draft is the whole of the terms, and must not leave out anything that was set.
    Restate,
    /// The draft is the whole of the terms.
    Replace,
    /// The draft changes only what it names.
    Patch,
}

impl Draft {
    pub fn into_terms(self, edit: Edit, current: Option<&Terms>) -> Result<Terms, Invalid> {
        self.check()?;
        // A round's file leaves out what it has from the round before.
        let is_round = current.is_some_and(|current| current.settings.follows.is_some());
        let edit = if is_round && edit == Edit::Restate { Edit::Patch } else { edit };
        let terms = match current {
            Some(current) if edit == Edit::Patch => self.over(current)?,
            _ => self.whole()?,
        };
        if let Some(current) = current {
            if edit == Edit::Restate {
                check_nothing_left_out(&terms, current)?;
            }
            if terms.is_test() != current.is_test() {
                return Err(Invalid::new("test", "is fixed when a sale is created, and is the same in all its rounds"));
            }
            if terms.settings.follows != current.settings.follows {
                return Err(Invalid::new("follows", "is fixed when a sale is created"));
            }
        }
        terms.check()?;
        Ok(terms)
    }

    /// What is wrong with it whatever the sale's terms are.
    pub fn check(&self) -> Result<(), Invalid> {
        self.settings.check()?;
        let mut seen = HashSet::default();
        for (at, item) in self.items.iter().flatten().enumerate() {
            check_id(format_args!("items[{at}].sku"), &item.sku)?;
            if !seen.insert(&item.sku) {
                return Err(Invalid::new(format_args!("items[{at}].sku"), format_args!("repeats {:?}", item.sku)));
            }
            check_range(format_args!("items[{at}].stock"), item.stock.unwrap_or(0), 0..=MAX_STOCK)?;
            item.details.check(at)?;
        }
        Ok(())
    }

    fn whole(self) -> Result<Terms, Invalid> {
        let items = self.items.ok_or_else(|| Invalid::required("items"))?;
        let items = items.into_iter().enumerate().map(|(at, item)| item.whole(at)).collect::<Result<_, _>>()?;
        Ok(Terms { settings: self.settings, items })
    }

    fn over(mut self, current: &Terms) -> Result<Terms, Invalid> {
        self.settings.entry = self.settings.entry.map(|entry| entry.over(&current.entry()));
        let weights = current.settings.regions.clone().unwrap_or_default();
        self.settings.regions = self.settings.regions.map(|named| weights.into_iter().chain(named).collect());
        let places = places(current);
        let (settings, mut items) = (self.settings.over(&current.settings), current.items.clone());
        for (at, draft) in self.items.into_iter().flatten().enumerate() {
            match places.get(&draft.sku).map(|place| &mut items[*place]) {
                Some(item) => {
                    item.stock = draft.stock.unwrap_or(item.stock);
                    item.details = draft.details.over(&item.details);
                    item.check_prices(at, settings.currency, "")?;
                }
                None => {
                    let item = draft.whole(at)?;
                    item.check_prices(at, settings.currency, ", which would be a new item")?;
                    items.push(item);
                }
            }
        }
        Ok(Terms { settings, items })
    }
}

impl ItemDraft {
    fn whole(self, at: usize) -> Result<Item, Invalid> {
        let stock = self.stock.ok_or_else(|| Invalid::required(format_args!("items[{at}].stock")))?;
        Ok(Item { sku: self.sku, stock, details: self.details })
    }
}

fn places(terms: &Terms) -> HashMap<&Text, usize> {
    terms.items.iter().enumerate().map(|(at, item)| (&item.sku, at)).collect()
}

/// A stale or partial file must not silently reset a limit or take an item off sale.
fn check_nothing_left_out(terms: &Terms, current: &Terms) -> Result<(), Invalid> {
    const REMEDY: &str = "Include it, or drop it with `?replace=true` (`--replace` on the command line)";
    let left_out = |field: &dyn Display| Invalid::new(field, format_args!("was set, and is left out. {REMEDY}"));
    if let Some(field) = terms.settings.first_left_out(&current.settings) {
        return Err(left_out(&field));
    }
    if let Some(field) = terms.entry().first_left_out(&current.entry()) {
        return Err(left_out(&format_args!("entry.{field}")));
    }
    let places = places(terms);
    for old in &current.items {
        let Some(&at) = places.get(&old.sku) else {
            return Err(Invalid::new("items", format_args!("leaves out {:?}, which is on sale. {REMEDY}", old.sku)));
        };
        if let Some(field) = terms.items[at].details.first_left_out(&old.details) {
            return Err(left_out(&format_args!("items[{at}].{field}")));
        }
    }
    Ok(())
}
