//! Which of a sale's items to give. A crowd polls for one item or one page, so that must not cost a pass over them all.

use ledger::Text;
use ledger::terms::Item;
use schemars::JsonSchema;
use serde::Deserialize;

use super::schemas::ItemCount;
use crate::directory::Listing;

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
pub struct Selection {
    /// Only this item.
    sku: Option<Text>,
    /// Only those whose SKU or name has this text, in any letter case.
    search: Option<String>,
    /// Leaves out this many of them.
    #[schemars(with = "Option<ItemCount>")]
    offset: Option<u32>,
    /// Default: all.
    #[schemars(with = "Option<ItemCount>")]
    limit: Option<u32>,
}

pub struct Selected {
    /// Of those that match, whether or not they are given.
    pub count: usize,
    /// Among the terms' items.
    pub places: Vec<usize>,
}

impl Selected {
    pub fn all(items: &[Item]) -> Self {
        Self { count: items.len(), places: (0..items.len()).collect() }
    }
}

impl Selection {
    pub fn first(limit: Option<u32>) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn of(&self, listing: &Listing) -> Selected {
        let items = &listing.sale.terms.items;
        let place = |sku| Some(listing.sale.slots[listing.items.get(sku)?.index()].listed? as usize);
        let candidates = match &self.sku {
            Some(sku) => place(sku).map_or(0..0, |at| at..at + 1),
            None => 0..items.len(),
        };
        let Some(search) = self.search.as_deref().map(str::to_lowercase) else { return self.page(candidates) };
        let lowercase = |item: &Item| [&item.sku, item.name()].map(|text| text.to_lowercase().into());
        let texts = listing.shelf.lowercase.get_or_init(|| items.iter().map(lowercase).collect());
        let matches: Vec<_> = candidates.filter(|&at| texts[at].iter().any(|text| text.contains(&search))).collect();
        self.page(matches.into_iter())
    }

    fn page(&self, matches: impl ExactSizeIterator<Item = usize>) -> Selected {
        let (offset, limit) = (self.offset.unwrap_or(0) as usize, self.limit.unwrap_or(u32::MAX) as usize);
        Selected { count: matches.len(), places: matches.skip(offset).take(limit).collect() }
    }
}
