//! Accounts, for shops with no sign-in of their own. The catalog keeps them by a hash of their buyer id.

use serde::{Deserialize, Serialize};

use crate::input::{Invalid, check_text};
use crate::{Millis, Text};

/// Only an account's own session can buy under an id that begins so.
pub const PREFIX: &str = "stockade:";
/// A restore takes them all in one entry.
pub const MAX_ACCOUNTS: usize = 200_000;
const MAX_LOGIN_BYTES: usize = 200;
const FREE_TRIES: u8 = 5;
const FIRST_BAR: Millis = 15_000;
/// Anyone can get an account barred, so its owner must not wait long.
const LONGEST_BAR: Millis = 900_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AccountKey(pub [u8; 16]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub salt: [u8; 16],
    pub hash: [u8; 32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub credential: Credential,
    wrong_tries: u8,
    barred_until: Millis,
}

impl Account {
    pub(crate) fn new(credential: Credential) -> Self {
        Self { credential, wrong_tries: 0, barred_until: 0 }
    }

    pub(crate) fn seconds_barred(&self, now: Millis) -> Option<u32> {
        (now < self.barred_until).then(|| (self.barred_until - now).cast_unsigned().div_ceil(1000) as u32)
    }

    pub(crate) fn after_wrong_try(self, now: Millis) -> Self {
        let wrong_tries = self.wrong_tries.saturating_add(1);
        let bar = wrong_tries.checked_sub(FREE_TRIES).map(|doublings| LONGEST_BAR.min(FIRST_BAR << doublings.min(8)));
        Self { wrong_tries, barred_until: bar.map_or(0, |bar| now + bar), ..self }
    }
}

/// Chinese and Japanese keyboards type full-width signs.
pub fn narrow(sign: char) -> char {
    match sign {
        '！'..='～' => char::from((u32::from(sign) - u32::from('！')) as u8 + b'!'),
        _ => sign,
    }
}

/// The buyer id for an email address or a phone number, however that is typed.
pub fn buyer_of(login: &str) -> Result<Text, Invalid> {
    let login = login.trim().chars().map(narrow).collect::<String>().to_lowercase();
    check_text("login", &login, MAX_LOGIN_BYTES)?;
    let is_domain = |domain: &str| {
        domain.contains('.')
            && domain
                .split('.')
                .all(|part| !part.is_empty() && part.chars().all(|sign| sign.is_alphanumeric() || sign == '-'))
    };
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|sign| sign.is_ascii_graphic() || sign.is_alphanumeric());
    let phone = login.replace([' ', '-', '.', '(', ')'], "");
    let digits = phone.strip_prefix('+').unwrap_or(&phone);
    if login.split_once('@').is_some_and(|(name, domain)| is_name(name) && is_domain(domain)) {
        Ok([PREFIX, &login].concat().into())
    } else if (6..=15).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_digit()) {
        Ok([PREFIX, &phone].concat().into())
    } else {
        Err(Invalid::new("login", "must be an email address, or a phone number of 6 to 15 digits"))
    }
}

/// For an id that a shop gives.
pub fn check_not_reserved(field: &str, buyer: &str) -> Result<(), Invalid> {
    let reserved = || Invalid::new(field, format_args!("must not begin with {PREFIX:?}, which is kept for accounts"));
    (!buyer.starts_with(PREFIX)).then_some(()).ok_or_else(reserved)
}
