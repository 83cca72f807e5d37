//! The fuzz targets for the router's private parsers. Each panics if one does, or accepts what it should not.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ledger::terms::{Challenge, Edit, Entry};
use ledger::{Pass, Secret};
use proto::keys::Key;

use super::auth::{Caller, Role};
use super::http::order_json::PurchaseJson;
use super::http::request::parse_body;
use super::http::terms_json::DraftJson;
use super::{orders, session};
use crate::entry::{Seal, Ticket};
use crate::events::Cursor;

pub fn cursors(bytes: &[u8]) {
    // No fuzzer would guess its way past the checksum.
    let sealed = BASE64.encode([bytes, &crc32c::crc32c(bytes).to_le_bytes()].concat());
    for text in [&*String::from_utf8_lossy(bytes), &sealed] {
        if let Ok(cursor) = text.parse::<Cursor>() {
            assert_eq!(cursor.to_string().parse(), Ok(cursor));
        }
        if let Ok(Some((time, id))) = orders::filter(None, None, None, Some(text)).map(|filter| filter.after) {
            assert!(text.ends_with(id.text().as_str()) && time >= 0);
        }
    }
}

/// Passes, tickets, solutions and sessions.
pub fn seals(bytes: &[u8]) {
    let seal = Seal::new(&Secret { shuffling: [1; 16], signing: [2; 32] }, 3);
    let (secret, entry) = (Key::only("secret"), Entry { challenge: Some(Challenge::Sum), ..Entry::default() });
    let typed = String::from_utf8_lossy(bytes);
    for forged in [&*typed, &BASE64.encode(bytes)] {
        assert_eq!((seal.open::<Pass>("u", forged), seal.open::<Ticket>("u", forged)), (None, None));
        assert_eq!((seal.judge(&entry, "u", forged, 0), session::open(&secret, forged, 0)), (None, None));
    }
    if let Ok((pass, ticket)) = postcard::from_bytes::<(Pass, Ticket)>(bytes) {
        assert_eq!(seal.open(&typed, &seal.close(&typed, &pass)), Some(pass));
        assert_eq!(seal.open(&typed, &seal.close(&typed, &ticket)), Some(ticket));
        assert_eq!(seal.open::<Ticket>(&typed, &seal.close(&typed, &pass)), None);
    }
    assert_eq!(session::open(&secret, &session::seal(&secret, &typed, 0), 0).as_deref(), Some(&*typed));
}

/// The JSON of orders and of terms.
pub fn bodies(bytes: &[u8]) {
    if let Ok(purchase) = parse_body::<PurchaseJson>(bytes) {
        let _ = purchase.into_purchase(&Caller { role: Role::Server, buyer: None }, "key".into());
    }
    let terms_in =
        |body: &[u8]| parse_body::<DraftJson>(body).ok()?.into_draft().ok()?.into_terms(Edit::Restate, None).ok();
    if let Some(terms) = terms_in(bytes) {
        let written = serde_json::to_vec(&DraftJson::of(terms.clone())).expect("terms are JSON");
        assert_eq!(terms_in(&written), Some(terms));
    }
}
