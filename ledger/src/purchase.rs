use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::input::{Invalid, MAX_LINES, MAX_METADATA_BYTES, MAX_QUANTITY, check_id, check_range};
use crate::{Few, Text, append, few};

/// One line of a purchase.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ask {
    pub sku: Text,
    pub quantity: u64,
}

/// A request for a new order, within the limits on input and with one line per SKU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Purchase {
    pub(crate) buyer: Text,
    pub(crate) key: Text,
    pub(crate) asks: Few<Ask>,
    pub(crate) allow_partial: bool,
    pub(crate) channel: Option<Text>,
    pub(crate) metadata: Option<Text>,
}

impl Purchase {
    pub fn new(buyer: Text, key: Text, lines: Few<Ask>, allow_partial: bool) -> Result<Self, Invalid> {
        check_id("buyer", &buyer)?;
        check_id("Idempotency-Key", &key)?;
        if !(1..=MAX_LINES).contains(&lines.len()) {
            return Err(Invalid::new("items", format_args!("must have 1 to {MAX_LINES} lines, not {}", lines.len())));
        }
        let mut asks = Few::<Ask>::new();
        for (at, line) in lines.into_iter().enumerate() {
            check_id(format_args!("items[{at}].sku"), &line.sku)?;
            check_range(format_args!("items[{at}].quantity"), line.quantity, 1..=MAX_QUANTITY)?;
            let Some(same) = asks.iter_mut().find(|ask| ask.sku == line.sku) else {
                asks.push(line);
                continue;
            };
            same.quantity += line.quantity;
            if same.quantity > MAX_QUANTITY {
                let problem = format_args!("brings this SKU's lines to more than {MAX_QUANTITY} units");
                return Err(Invalid::new(format_args!("items[{at}].quantity"), problem));
            }
        }
        Ok(Self { buyer, key, asks, allow_partial, channel: None, metadata: None })
    }

    pub fn with_channel(self, channel: Option<Text>) -> Result<Self, Invalid> {
        channel.iter().try_for_each(|channel| check_id("channel", channel))?;
        Ok(Self { channel, ..self })
    }

    pub fn with_metadata(self, metadata: &BTreeMap<Text, Text>) -> Result<Self, Invalid> {
        if metadata.is_empty() {
            return Ok(self);
        }
        if metadata.iter().any(|(name, value)| name.contains('\0') || value.contains('\0')) {
            return Err(Invalid::new("metadata", "contains a NUL character, which Postgres can't store"));
        }
        let json = serde_json::to_string(metadata).expect("a map of strings is JSON");
        if json.len() > MAX_METADATA_BYTES {
            let problem = format_args!("is {} bytes of JSON, and the limit is {MAX_METADATA_BYTES}", json.len());
            return Err(Invalid::new("metadata", problem));
        }
        Ok(Self { metadata: Some(json.into()), ..self })
    }

    pub fn buyer(&self) -> &str {
        &self.buyer
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn asks(&self) -> &[Ask] {
        &self.asks
    }

    /// Tells a retry from another request under the same key. It is stored, so its bytes may never change.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut asks: Few<&Ask> = few(self.asks.iter());
        asks.sort_unstable();
        let request = (asks, self.allow_partial, &self.channel, &self.metadata);
        let mut bytes = Vec::with_capacity(128);
        append(&request, &mut bytes);
        SipHasher13::new().hash(&bytes)
    }
}
