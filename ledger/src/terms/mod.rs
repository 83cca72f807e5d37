//! A sale's terms, as the operator gave them. What was left out stays `None`, and the methods supply the defaults.

mod check;
mod draft;
mod round;

use std::collections::BTreeMap;

pub use draft::{Draft, Edit, ItemDraft};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Amount, Currency, Millis, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Unlimited,
    Units(u64),
}

impl Limit {
    /// How many more units a buyer who has `used` may take.
    pub(crate) fn room(self, used: u64) -> u64 {
        match self {
            Self::Unlimited => u64::MAX,
            Self::Units(limit) => limit.saturating_sub(used),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Callers {
    Any,
    /// Buyer tokens are refused.
    Server,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Challenge {
    None,
    /// A proof of work.
    Work,
    /// An arithmetic picture.
    Sum,
}

/// Declares a struct of optional fields, with the two operations that updates need on all of them.
macro_rules! optional_fields {
    ($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name {
            $(pub $field: Option<$kind>,)*
        }

        impl $name {
            fn over(self, old: &Self) -> Self {
                Self { $($field: self.$field.or_else(|| old.$field.clone()),)* }
            }

            fn first_left_out(&self, old: &Self) -> Option<&'static str> {
                None$(.or((old.$field.is_some() && self.$field.is_none()).then_some(stringify!($field))))*
            }
        }
    };
}

optional_fields! {
    /// What holds for a whole sale.
    Settings {
        name: Text,
        starts_at: Millis,
        ends_at: Millis,
        visible_at: Millis,
        currency: Currency,
        hold_seconds: u64,
        max_hold_seconds: u64,
        per_buyer: Limit,
        show_stock: bool,
        test: bool,
        callers: Callers,
        entry: Entry,
        orders_per_second: Limit,
        regions: BTreeMap<Text, u64>,
        checkout_url: Text,
        follows: Text,
    }
}

optional_fields! {
    /// What a buyer goes through for a pass. A sale that has it takes no new order without one.
    Entry {
        challenge: Challenge,
        queue: bool,
        pass_seconds: u64,
        work_bits: u64,
    }
}

impl Entry {
    pub fn challenge(&self) -> Challenge {
        self.challenge.unwrap_or(Challenge::None)
    }

    pub fn queue(&self) -> bool {
        self.queue.unwrap_or(false)
    }

    pub fn pass_seconds(&self) -> u64 {
        self.pass_seconds.unwrap_or(120)
    }

    pub fn pass_time(&self) -> Millis {
        self.pass_seconds() as Millis * 1000
    }

    pub fn work_bits(&self) -> u64 {
        self.work_bits.unwrap_or(18)
    }
}

optional_fields! {
    /// What an item has besides its SKU and stock.
    Details {
        name: Text,
        price: Amount,
        list_price: Amount,
        per_buyer: Limit,
        description: Text,
        image_url: Text,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub sku: Text,
    /// All the units ever put on sale, not those left.
    pub stock: u64,
    pub details: Details,
}

impl Item {
    pub fn name(&self) -> &Text {
        self.details.name.as_ref().unwrap_or(&self.sku)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub settings: Settings,
    pub items: Vec<Item>,
}

impl Terms {
    pub fn hold_seconds(&self) -> u64 {
        self.settings.hold_seconds.unwrap_or(600)
    }

    pub fn max_hold_seconds(&self) -> u64 {
        self.settings.max_hold_seconds.unwrap_or(self.hold_seconds().max(3600))
    }

    pub fn per_buyer(&self) -> Limit {
        self.settings.per_buyer.unwrap_or(Limit::Unlimited)
    }

    pub fn per_buyer_of(&self, item: &Item) -> Limit {
        item.details.per_buyer.or(self.settings.per_buyer).unwrap_or(Limit::Units(1))
    }

    pub fn visible_at(&self) -> Option<Millis> {
        self.settings.visible_at.or(self.settings.starts_at)
    }

    pub fn show_stock(&self) -> bool {
        self.settings.show_stock.unwrap_or(true)
    }

    pub fn callers(&self) -> Callers {
        self.settings.callers.unwrap_or(Callers::Any)
    }

    /// How passes are given, whether or not orders need one.
    pub fn entry(&self) -> Entry {
        self.settings.entry.clone().unwrap_or_default()
    }

    /// For each router.
    pub fn orders_per_second(&self) -> Limit {
        self.settings.orders_per_second.unwrap_or(Limit::Unlimited)
    }

    /// A region's part in the split of new stock.
    pub fn weight_of(&self, region: &str) -> u64 {
        self.settings.regions.as_ref().map_or(1, |weights| weights.get(region).copied().unwrap_or(0))
    }

    pub fn is_test(&self) -> bool {
        self.settings.test.unwrap_or(false)
    }
}
