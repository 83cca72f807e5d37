//! Taking views, and keeping one for the sale's page.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use ledger::view::View;
use ledger::{ItemNo, Phase};
use proto::query::ReadBuckets;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Router;
use crate::api::Page;
use crate::directory::Listing;

/// Half of the second that a page may be behind. The other half is for taking the view.
const SHELF_LIFE: Duration = Duration::from_millis(500);

/// The last [`Display`] of a sale.
#[derive(Default)]
pub struct Shelf(Mutex<Option<Arc<Display>>>);

/// With a shard out of reach the count is unknown, and so is whether there are any, unless another shard has some.
#[derive(Clone, Copy)]
pub struct Availability {
    pub count: Option<u64>,
    pub in_stock: Option<bool>,
}

/// What a sale's page shows beside the terms.
pub struct Display {
    asked: Instant,
    pub phase: Phase,
    /// In the order of the terms' items.
    pub available: Vec<Availability>,
    pub is_sold_out: bool,
    /// The page, made once: for the public, and for holders of a key.
    pub pages: [OnceLock<Page>; 2],
}

impl Router {
    /// Reads these items, which are sorted, on every shard that answers in time.
    pub(crate) async fn view(&self, listing: &Listing, items: Vec<ItemNo>, deadline: Instant) -> View {
        let (sale, asked) = (listing.sale.clone(), Instant::now());
        let read = |shard| self.shard(shard).ask(ReadBuckets { sale: sale.no, items: items.clone() }, deadline);
        let answers = join_all(sale.ring.iter().copied().map(read)).await;
        let readings =
            sale.ring.iter().zip(answers).filter_map(|(shard, answer)| Some((*shard, answer.ok()?))).collect();
        let view = View { sale, items, readings };
        listing.flags.note(&view, asked);
        view
    }

    pub(crate) async fn display(&self, listing: &Listing) -> Arc<Display> {
        let since = Instant::now().checked_sub(SHELF_LIFE).unwrap_or_else(Instant::now);
        self.display_since(listing, since).await
    }

    /// A display from a view that was asked for after `since`.
    pub(crate) async fn display_since(&self, listing: &Listing, since: Instant) -> Arc<Display> {
        let (sale, mut shelf) = (&listing.sale, listing.shelf.0.lock().await);
        let phase = sale.phase(proto::now());
        if let Some(display) = shelf.as_ref().filter(|display| display.asked > since && display.phase == phase) {
            return display.clone();
        }
        let asked = Instant::now();
        let view = Box::pin(self.view(listing, sale.item_numbers().collect(), asked + SHELF_LIFE)).await;
        let availability = |item| Availability {
            count: view.free(item).map(|free| free.count),
            in_stock: Some(view.reachable(item) > 0).filter(|in_stock| *in_stock || view.is_complete()),
        };
        let available = sale.terms.items.iter().map(|item| availability(listing.items[&item.sku])).collect();
        let is_sold_out =
            sale.item_numbers().all(|item| view.free(item).is_some_and(|free| free.count + free.held == 0));
        shelf.insert(Arc::new(Display { asked, phase, available, is_sold_out, pages: Default::default() })).clone()
    }
}
