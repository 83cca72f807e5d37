//! Secrets and signatures, as Standard Webhooks has them.

use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ledger::input::Invalid;
use ring::hmac;

const PREFIX: &str = "whsec_";

pub struct Secret(hmac::Key);

impl FromStr for Secret {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let key = text
            .strip_prefix(PREFIX)
            .and_then(|key| BASE64.decode(key).ok())
            .filter(|key| (24..=64).contains(&key.len()));
        key.map(|key| Self(hmac::Key::new(hmac::HMAC_SHA256, &key))).ok_or_else(|| {
            Invalid::new("secret", "must be `whsec_` and 24 to 64 bytes in base64. Leave it out to have one made")
        })
    }
}

impl Secret {
    pub fn generate() -> String {
        format!("{PREFIX}{}", BASE64.encode(rand::random::<[u8; 32]>()))
    }

    pub fn sign(&self, id: &str, seconds: i64, body: &[u8]) -> String {
        let message = [format!("{id}.{seconds}.").as_bytes(), body].concat();
        format!("v1,{}", BASE64.encode(hmac::sign(&self.0, &message)))
    }
}
