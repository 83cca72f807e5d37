use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// An ISO 4217 currency. It carries its decimals, so that a later edition of the standard changes no stored order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Currency {
    code: [u8; 3],
    decimals: u8,
}

impl Currency {
    pub fn code(&self) -> &str {
        str::from_utf8(&self.code).expect("currency codes are ASCII")
    }

    pub fn decimals(self) -> u8 {
        self.decimals
    }

    pub fn can_express(self, amount: Amount) -> bool {
        amount.0.is_multiple_of(self.step())
    }

    /// The amount in the currency's smallest unit.
    pub fn minor_units(self, amount: Amount) -> u128 {
        amount.0 / self.step()
    }

    /// The amount with exactly the currency's decimals.
    pub fn show(self, amount: Amount) -> impl fmt::Display {
        let (whole, decimals) = (amount.0 / Amount::ONE, usize::from(self.decimals));
        let fraction = amount.0 % Amount::ONE / self.step();
        fmt::from_fn(
            move |f| if decimals == 0 { write!(f, "{whole}") } else { write!(f, "{whole}.{fraction:0decimals$}") },
        )
    }

    fn step(self) -> u128 {
        10u128.pow(Amount::DECIMALS - u32::from(self.decimals))
    }
}

impl FromStr for Currency {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = iso_currency::Currency::from_code(&text.to_ascii_uppercase());
        known
            .and_then(|known| {
                Some(Self { code: known.code().as_bytes().try_into().ok()?, decimals: known.exponent()? as u8 })
            })
            .ok_or("must be an ISO 4217 currency code, such as \"USD\"")
    }
}

/// An exact amount of money, in ten-thousandths of the main unit: no currency divides finer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount(u128);

impl Amount {
    const DECIMALS: u32 = 4;
    const ONE: u128 = 10u128.pow(Self::DECIMALS);
    /// With this many, the largest order's total still fits a 96-bit decimal.
    const MAX_WHOLE_DIGITS: usize = 15;

    pub fn total(lines: impl Iterator<Item = (Amount, u32)>) -> Self {
        Self(lines.map(|(price, quantity)| price.0 * u128::from(quantity)).sum())
    }
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        if ![whole, fraction].iter().all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())) {
            return Err("must be a decimal such as \"19.90\", with no sign, exponent, symbol or thousands separator");
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        if whole.len() > Self::MAX_WHOLE_DIGITS {
            return Err("must have at most 15 digits before the point");
        }
        if fraction.len() > Self::DECIMALS as usize {
            return Err("has more decimals than any currency");
        }
        let digits =
            whole.bytes().chain(fraction.bytes()).fold(0, |value, digit| value * 10 + u128::from(digit - b'0'));
        Ok(Self(digits * 10u128.pow(Self::DECIMALS - fraction.len() as u32)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(currency: &str, amount: &str) -> Option<String> {
        let (currency, amount): (Currency, Amount) = (currency.parse().ok()?, amount.parse().ok()?);
        currency.can_express(amount).then(|| currency.show(amount).to_string())
    }

    #[test]
    fn amounts_take_the_decimals_of_their_currency() {
        assert_eq!(shown("CNY", "19.9").as_deref(), Some("19.90"));
        assert_eq!(shown("usd", "0.050000").as_deref(), Some("0.05"));
        assert_eq!(shown("JPY", "500").as_deref(), Some("500"));
        assert_eq!(shown("KWD", "1.234").as_deref(), Some("1.234"));
        assert_eq!(shown("EUR", "999999999999999.99").as_deref(), Some("999999999999999.99"));
    }

    #[test]
    fn nothing_is_rounded_or_guessed() {
        for amount in ["19.999", "19.99001", "-1", "1e3", "1,99", "", ".", "1.", " 1", "1000000000000000"] {
            assert_eq!(shown("CNY", amount), None, "{amount}");
        }
        assert_eq!(shown("JPY", "0.5"), None);
        assert_eq!(shown("XAU", "1"), None);
    }
}
