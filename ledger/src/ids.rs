use std::fmt;
use std::num::NonZeroU8;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Text;

/// A Raft group: the catalog or a shard. Both are peers when stock moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct GroupId(pub u16);

impl GroupId {
    pub const CATALOG: Self = Self(0);
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::CATALOG => f.write_str("the catalog"),
            Self(number) => write!(f, "shard {number}"),
        }
    }
}

/// A sale's number. It is never used again, unlike the id of a deleted sale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SaleNo(pub u32);

/// An item's place among its sale's [`Slot`](crate::Slot)s. It means the same SKU for the life of the sale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ItemNo(pub u32);

impl ItemNo {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A region's place among its sale's [`Region`](crate::Region)s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionNo(NonZeroU8);

impl RegionNo {
    pub const FIRST: Self = Self(NonZeroU8::MIN);

    pub fn at(index: usize) -> Self {
        Self(u8::try_from(index + 1).ok().and_then(NonZeroU8::new).expect("a cluster has few regions"))
    }

    pub fn index(self) -> usize {
        usize::from(self.0.get() - 1)
    }
}

/// An order's id says where the order lives, so that any router finds it without a lookup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OrderId {
    /// Random for each cluster, so that a payment provider never sees an id twice.
    pub epoch: u32,
    pub sale: SaleNo,
    pub shard: GroupId,
    /// Counts the sale's orders on this shard, from zero.
    pub number: u32,
}

/// Crockford's base 32, which sorts as the number does and has no letters that look like digits.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const ID_LENGTH: usize = 23;

impl OrderId {
    pub fn text(&self) -> Text {
        let bits = u128::from(self.epoch) << 80
            | u128::from(self.sale.0) << 48
            | u128::from(self.shard.0) << 32
            | u128::from(self.number);
        let digits: [u8; ID_LENGTH] =
            std::array::from_fn(|at| DIGITS[(bits >> (5 * (ID_LENGTH - 1 - at))) as usize % 32]);
        Text::from_utf8(digits).expect("the digits are ASCII")
    }
}

impl fmt::Display for OrderId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not an order id")]
pub struct NotAnOrderId;

impl FromStr for OrderId {
    type Err = NotAnOrderId;

    fn from_str(text: &str) -> Result<Self, NotAnOrderId> {
        if text.len() != ID_LENGTH {
            return Err(NotAnOrderId);
        }
        let bits = text.bytes().try_fold(0u128, |bits, digit| {
            let value = DIGITS.iter().position(|known| *known == digit).ok_or(NotAnOrderId)?;
            Ok(bits << 5 | value as u128)
        })?;
        Ok(Self {
            epoch: u32::try_from(bits >> 80).map_err(|_| NotAnOrderId)?,
            sale: SaleNo((bits >> 48) as u32),
            shard: GroupId((bits >> 32) as u16),
            number: bits as u32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_id_reads_back() {
        let small = OrderId { epoch: 1, sale: SaleNo(2), shard: GroupId(3), number: 4 };
        let large = OrderId { epoch: u32::MAX, sale: SaleNo(u32::MAX), shard: GroupId(u16::MAX), number: u32::MAX };
        assert_eq!(small.to_string(), "0000001000000G00C000004");
        for id in [small, large] {
            assert_eq!(id.to_string().parse(), Ok(id));
        }
    }

    #[test]
    fn other_text_is_no_order_id() {
        for text in ["", "0", "ZZZZZZZZZZZZZZZZZZZZZZZ", "000000100000G000C00000U", "000000100000G000C0000é"] {
            assert_eq!(text.parse::<OrderId>(), Err(NotAnOrderId), "{text}");
        }
    }
}
