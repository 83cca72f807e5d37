//! The session cookie of an account: its buyer id and an expiry, signed with the buyer secret, so any router can read it.
//!
//! It counts only beside a header that no other site's page can send, since CORS never allows it.

use axum::http::header::{COOKIE, ORIGIN};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ledger::{Millis, Text, append};
use proto::keys::Key;
use ring::hmac;

pub const SESSION: HeaderName = HeaderName::from_static("stockade-session");
pub const COOKIE_NAME: &str = "stockade_session";
const LIFE_SECONDS: Millis = 30 * 86_400;
/// No JWT begins so, and so no token that a shop signs with the same secret can pass for a session.
const PURPOSE: &str = "session";

fn key(secret: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())
}

pub fn seal(secret: &Key, buyer: &str, now: Millis) -> String {
    let mut bytes = Vec::new();
    append(&(PURPOSE, buyer, now + LIFE_SECONDS * 1000), &mut bytes);
    bytes.extend(hmac::sign(&key(&secret.current), &bytes).as_ref());
    BASE64.encode(bytes)
}

pub fn open(secret: &Key, text: &str, now: Millis) -> Option<Text> {
    let bytes = BASE64.decode(text).ok()?;
    let (body, tag) = bytes.split_last_chunk::<32>()?;
    secret.accepted().find(|secret| hmac::verify(&key(secret), body, tag).is_ok())?;
    let (purpose, buyer, expires_at): (&str, Text, Millis) = postcard::from_bytes(body).ok()?;
    (purpose == PURPOSE && now < expires_at).then_some(buyer)
}

pub fn cookie_in(request: &HeaderMap) -> Option<&str> {
    request.get(SESSION)?;
    let cookies = request.get_all(COOKIE).into_iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
    cookies
        .filter_map(|cookie| str::from_utf8(cookie).ok())
        .find_map(|cookie| cookie.trim().strip_prefix(COOKIE_NAME)?.strip_prefix('='))
}

/// `None` clears it. The page's origin says whether there is TLS, which may have ended at a proxy.
pub fn set_cookie(request: &HeaderMap, value: Option<&str>) -> HeaderValue {
    let is_secure = request.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let (value, seconds) = value.map_or(("", 0), |value| (value, LIFE_SECONDS));
    let secure = if is_secure { "; Secure" } else { "" };
    let cookie = format!("{COOKIE_NAME}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}");
    cookie.try_into().expect("it is all ASCII")
}
