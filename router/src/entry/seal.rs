//! Signing what a buyer carries from one router to another. Each thing opens only for its own kind, sale and buyer.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use constant_time_eq::constant_time_eq;
use ledger::queue::Rank;
use ledger::{Pass, RegionNo, Secret, append};
use ring::hmac;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const TAG_BYTES: usize = 16;
/// More than anything sealed takes, with its tag.
const MOST_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub enum Purpose {
    Pass,
    Ticket,
    Challenge,
    /// Never sent: it is what a sum is drawn from.
    Sum,
}

pub trait Sealed: Serialize + DeserializeOwned {
    const PURPOSE: Purpose;
}

impl Sealed for Pass {
    const PURPOSE: Purpose = Purpose::Pass;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub rank: Rank,
    /// These two are as in a [`Pass`].
    pub vetted: bool,
    pub region: RegionNo,
}

impl Sealed for Ticket {
    const PURPOSE: Purpose = Purpose::Ticket;
}

pub struct Seal {
    key: hmac::Key,
    epoch: u32,
}

impl Seal {
    pub fn new(secret: &Secret, epoch: u32) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, &secret.signing), epoch }
    }

    pub(super) fn tag(&self, purpose: Purpose, buyer: &str, body: &[u8]) -> hmac::Tag {
        let mut message = Vec::with_capacity(MOST_BYTES + buyer.len());
        append(&(purpose as u8, self.epoch, buyer), &mut message);
        message.extend(body);
        hmac::sign(&self.key, &message)
    }

    pub fn close<T: Sealed>(&self, buyer: &str, value: &T) -> String {
        let mut bytes = Vec::with_capacity(MOST_BYTES);
        append(value, &mut bytes);
        bytes.extend(&self.tag(T::PURPOSE, buyer, &bytes).as_ref()[..TAG_BYTES]);
        BASE64.encode(bytes)
    }

    pub fn open<T: Sealed>(&self, buyer: &str, text: &str) -> Option<T> {
        let mut bytes = [0; MOST_BYTES];
        let length = BASE64.decode_slice(text, &mut bytes).ok()?;
        let (body, tag) = bytes[..length].split_last_chunk::<TAG_BYTES>()?;
        let is_ours = constant_time_eq(tag, &self.tag(T::PURPOSE, buyer, body).as_ref()[..TAG_BYTES]);
        is_ours.then(|| postcard::from_bytes(body).ok())?
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn seal(sale: u8, epoch: u32) -> Seal {
        Seal::new(&Secret { shuffling: [0; 16], signing: [sale; 32] }, epoch)
    }

    #[test]
    fn a_pass_opens_only_as_itself_and_for_its_own_sale_and_buyer() {
        let pass = Pass { expires_at: i64::MAX, vetted: true, rank: Some(Rank::default()), region: RegionNo::FIRST };
        let text = seal(1, 1).close("u", &pass);
        assert_eq!(seal(1, 1).open("u", &text), Some(pass));
        for (seal, buyer) in [(seal(2, 1), "u"), (seal(1, 2), "u"), (seal(1, 1), "v")] {
            assert_eq!(seal.open::<Pass>(buyer, &text), None);
        }
        assert_eq!(seal(1, 1).open::<Ticket>("u", &text), None);

        let bytes = BASE64.decode(&text).unwrap();
        for bit in 0..8 * bytes.len() {
            let mut forged = bytes.clone();
            forged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(seal(1, 1).open::<Pass>("u", &BASE64.encode(forged)), None);
        }
        assert!((0..text.len()).all(|length| seal(1, 1).open::<Pass>("u", &text[..length]).is_none()));
        assert_eq!(seal(1, 1).open::<Pass>("u", &text.repeat(100)), None);
    }
}
