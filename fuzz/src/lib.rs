//! Fuzz targets for Stockade's own parsers. None may panic, and what one reads must read back the same.

mod stored;

use ledger::account::{PREFIX, buyer_of};
use ledger::input::check_id;
use ledger::{Amount, Currency, OrderId};
use router::api::fuzz::{bodies, cursors, seals};

const ORDER_ID: &str = "0000001000000G00C000004";

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target {
        name: "ids",
        run: ids,
        seeds: || texts(&[ORDER_ID, "1999.50", "cny", "Ann@example.com", "+86 138-0013-8000", "5/5s"]),
    },
    Target {
        name: "cursors",
        run: cursors,
        seeds: || texts(&["\x01\x07\x01\x02\x09\x00\x00\x01\x01\x02\x03\x04\x02", &format!("17-{ORDER_ID}")]),
    },
    Target { name: "seals", run: seals, seeds: || vec![vec![1; 48]] },
    Target { name: "bodies", run: bodies, seeds: || texts(&[PURCHASE, TERMS]) },
    Target { name: "stored", run: stored::run, seeds: stored::seeds },
    Target {
        name: "sheets",
        run: |bytes| drop(router::sheets::read(bytes, "CNY".parse().ok())),
        seeds: || {
            vec![
                include_bytes!("../../examples/catalog.csv").into(),
                include_bytes!("../../examples/catalog.xlsx").into(),
            ]
        },
    },
];

const PURCHASE: &str =
    r#"{"buyer":"u","items":[{"sku":"A","quantity":2}],"allow_partial":true,"channel":"web","metadata":{"a":"b"}}"#;
const TERMS: &str = r#"{"starts_at":"2027-03-01T10:00[Asia/Shanghai]","ends_at":"2027-03-01T12:00:00+08:00","currency":"CNY",
    "per_buyer":"unlimited","entry":{"challenge":"work","work_bits":9},"checkout_url":"/pay","regions":{"eu":2},
    "items":[{"sku":"A","stock":5,"price":19.9,"list_price":"30","description":"a\nb","image_url":"https://shop.example/a"}]}"#;

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

/// Order ids, prices, currencies, logins and rates.
fn ids(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(id) = text.parse::<OrderId>() {
        assert_eq!(id.to_string(), text);
    }
    let finest: Currency = "CLF".parse().expect("it has four decimals");
    if let Ok(amount) = text.parse::<Amount>() {
        assert_eq!(finest.show(amount).to_string().parse(), Ok(amount));
    }
    if let Ok(currency) = text.parse::<Currency>() {
        assert!(currency.code().eq_ignore_ascii_case(&text) && currency.decimals() <= finest.decimals());
    }
    if let Ok(buyer) = buyer_of(&text) {
        assert_eq!((check_id("buyer", &buyer), buyer_of(&buyer[PREFIX.len()..])), (Ok(()), Ok(buyer.clone())));
    }
    assert!(text.parse::<router::Rate>().iter().all(|rate| rate.calls > 0 && rate.seconds > 0));
}

#[test]
fn every_target_survives_its_seeds_cut_short_and_with_a_byte_changed() {
    for Target { run, seeds, .. } in TARGETS {
        for seed in seeds() {
            for at in (0..seed.len()).step_by(seed.len().div_ceil(200)) {
                run(&seed[..=at]);
                run(&[&seed[..at], &[!seed[at]], &seed[at + 1..]].concat());
            }
        }
    }
}
