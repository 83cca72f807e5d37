//! Who may place a new order.

use std::fmt;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;

use crate::queue::Rank;
use crate::shard::Refusal;
use crate::terms::{Challenge, Entry, Terms};
use crate::{Millis, RegionNo};

/// Random for each sale, and fixed when it is created. Routers get it with the sale, so each accepts what any issues.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub shuffling: [u8; 16],
    /// For passes, tickets and challenges.
    pub signing: [u8; 32],
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

impl Secret {
    pub fn lot(&self, buyer: &str) -> Lot {
        Lot(SipHasher24::new_with_key(&self.shuffling).hash(buyer.as_bytes()))
    }
}

/// A buyer's number in a sale's lottery. Without the secret, nobody can pick an id that draws a good one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lot(#[serde(with = "postcard::fixint::le")] pub(crate) u64);

/// It says what its holder went through, so that one from before a challenge or a queue was added does not skip it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub expires_at: Millis,
    /// The buyer solved a challenge, or the shop vouched for them.
    pub vetted: bool,
    /// The place in the queue that was admitted.
    pub rank: Option<Rank>,
    /// The buyer's pin, which still holds when the pass has expired.
    pub region: RegionNo,
}

impl Pass {
    fn meets(&self, entry: &Entry, now: Millis) -> bool {
        now < self.expires_at
            && (self.vetted || entry.challenge() == Challenge::None)
            && (self.rank.is_some() || !entry.queue())
    }
}

/// What a router found out about an order's buyer. Only the shard acts on it, after it has looked up the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    NoPass,
    /// It was signed for this sale and buyer.
    Pass(Pass),
    Blocked,
}

impl Verdict {
    pub fn check(&self, terms: &Terms, now: Millis) -> Result<(), Refusal> {
        match (self, &terms.settings.entry) {
            (Self::Blocked, _) => Err(Refusal::BuyerBlocked),
            (_, None) => Ok(()),
            (Self::Pass(pass), Some(entry)) if pass.meets(entry, now) => Ok(()),
            _ => Err(Refusal::PassRequired),
        }
    }
}
