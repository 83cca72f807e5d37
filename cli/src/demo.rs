//! The sales of `stockade dev`. They go past the API, whose certificate this process may have no reason to trust.

use std::sync::Arc;

use anyhow::{Result, bail};
use ledger::Millis;
use ledger::terms::{Challenge, Details, Draft, Edit, Entry, ItemDraft, Settings};
use router::api::PRETEND_CHECKOUT;
use router::{Change, Expected, Failure, Router};

const COUNTDOWN: Millis = 600_000;

fn item(sku: &str, name: &str, description: &str, [price, list_price]: [&str; 2], stock: u64) -> ItemDraft {
    let details = Details {
        name: Some(name.into()),
        price: price.parse().ok(),
        list_price: list_price.parse().ok(),
        per_buyer: None,
        description: Some(description.into()),
        image_url: Some(format!("/dev/{sku}.svg").into()),
    };
    ItemDraft { sku: sku.into(), stock: Some(stock), details }
}

fn settings(name: &str) -> Settings {
    let (name, currency, checkout_url) = (Some(name.into()), "USD".parse().ok(), Some(PRETEND_CHECKOUT.into()));
    Settings { name, currency, checkout_url, ..Settings::default() }
}

pub async fn open(router: &Arc<Router>) -> Result<()> {
    let open = vec![
        item("phone", "Phone", "A 6.4-inch screen, two days of battery, and 256 GB.", ["199", "499"], 1000),
        item(
            "headphones",
            "Headphones",
            "Over the ear, with noise cancelling and 40 hours of play.",
            ["59", "149"],
            200,
        ),
        item("watch", "Watch", "Counts steps and sleep, and goes a week between charges.", ["89", "229"], 12),
    ];
    let upcoming = vec![
        item("sneakers", "Sneakers", "A numbered run in canvas and suede.", ["75", "160"], 50),
        item("camera", "Camera", "24 megapixels and a fixed 35 mm lens.", ["349", "799"], 5),
    ];
    let now = proto::now();
    let countdown = Settings { starts_at: Some(now + COUNTDOWN), visible_at: Some(now), ..Settings::default() };
    let entry = Some(Entry { challenge: Some(Challenge::Work), queue: Some(true), ..Entry::default() });
    let queued =
        Settings { entry, starts_at: countdown.starts_at, visible_at: countdown.visible_at, ..settings("Next drop") };
    for (id, settings, items, edit, expected) in [
        ("demo", settings("Demo drop"), Some(open), Edit::Restate, Expected::Absent),
        ("demo-next", queued, Some(upcoming), Edit::Restate, Expected::Absent),
        // It counts down anew at each start, unless it has been given an end before that.
        ("demo-next", countdown, None, Edit::Patch, Expected::Existing),
    ] {
        match router.change_sale(id, Change::Terms(Draft { settings, items }.into(), edit), expected).await {
            Ok(_) | Err(Failure::Changed) => {}
            Err(Failure::Invalid(_)) if edit == Edit::Patch => {}
            Err(failure) => bail!("can't open the sale `{id}`: {failure:?}"),
        }
    }
    Ok(())
}
