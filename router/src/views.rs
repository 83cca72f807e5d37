//! Taking views, and keeping one for the sale's page.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use ledger::view::View;
use ledger::{GroupId, ItemNo, Phase};
use parking_lot::Mutex;
use proto::query::ReadBuckets;
use tokio::time::Instant;

use crate::Router;
use crate::api::Page;
use crate::directory::Listing;

/// Half of the second that a page may be behind. The other half is for taking the view.
const SHELF_LIFE: Duration = Duration::from_millis(500);
/// With regions, it is still shown until then, while the next is on its way.
const OLDEST_SHOWN: Duration = Duration::from_millis(900);

/// What is kept for a sale's page.
#[derive(Default)]
pub struct Shelf {
    /// Each item's SKU and name, for searches.
    pub lowercase: OnceLock<Vec<[String; 2]>>,
    shown: Mutex<Option<Arc<Display>>>,
    is_renewing: AtomicBool,
    /// Held to take a view, so that one serves all who wait for it.
    turn: tokio::sync::Mutex<()>,
}

impl Listing {
    fn shown_since(&self, since: Instant) -> Option<Arc<Display>> {
        let phase = self.sale.phase(proto::now());
        self.shelf.shown.lock().clone().filter(|display| display.asked > since && display.phase == phase)
    }
}

/// With a shard out of reach the count is unknown, and so is whether there are any, unless another shard has some.
#[derive(Clone, Copy)]
pub struct Availability {
    pub count: Option<u64>,
    pub in_stock: Option<bool>,
    /// None is free or held.
    pub is_sold_out: bool,
    pub carried: i64,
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
        self.view_of(listing, &listing.sale.ring, items, deadline).await
    }

    pub(crate) async fn view_of(
        &self,
        listing: &Listing,
        shards: &[GroupId],
        items: Vec<ItemNo>,
        deadline: Instant,
    ) -> View {
        let (sale, asked) = (listing.sale.clone(), Instant::now());
        let read = |shard| self.shard(shard).ask(ReadBuckets { sale: sale.no, items: items.clone() }, deadline);
        let answers = join_all(shards.iter().copied().map(read)).await;
        let readings = shards.iter().zip(answers).filter_map(|(shard, answer)| Some((*shard, answer.ok()?))).collect();
        let view = View { sale, items, readings };
        listing.flags.note(&view, asked);
        view
    }

    pub(crate) async fn display(self: &Arc<Self>, listing: &Arc<Listing>) -> Arc<Display> {
        let now = Instant::now();
        let Some(display) =
            listing.shown_since(now - if listing.sale.has_regions() { OLDEST_SHOWN } else { SHELF_LIFE })
        else {
            return Box::pin(self.display_since(listing, now - SHELF_LIFE)).await;
        };
        if display.asked < now - SHELF_LIFE && !listing.shelf.is_renewing.swap(true, Relaxed) {
            let (router, listing) = (self.clone(), listing.clone());
            tokio::spawn(async move {
                router.display_since(&listing, now - SHELF_LIFE).await;
                listing.shelf.is_renewing.store(false, Relaxed);
            });
        }
        display
    }

    /// A display from a view that was asked for after `since`.
    pub(crate) async fn display_since(&self, listing: &Listing, since: Instant) -> Arc<Display> {
        let (sale, _turn) = (&listing.sale, listing.shelf.turn.lock().await);
        if let Some(display) = listing.shown_since(since) {
            return display;
        }
        let (asked, phase) = (Instant::now(), sale.phase(proto::now()));
        let view = self.view(listing, sale.item_numbers().collect(), asked + self.stretched(SHELF_LIFE)).await;
        let is_sold_out = |item| view.free(item).is_some_and(|free| free.count + free.held == 0);
        let availability = |item: ItemNo| Availability {
            count: view.free(item).map(|free| free.count),
            in_stock: Some(view.reachable(item) > 0).filter(|in_stock| *in_stock || view.is_complete()),
            is_sold_out: is_sold_out(item),
            carried: sale.slots[item.index()].carried(),
        };
        let available = sale.terms.items.iter().map(|item| availability(listing.items[&item.sku])).collect();
        let is_sold_out = sale.item_numbers().all(is_sold_out);
        listing
            .shelf
            .shown
            .lock()
            .insert(Arc::new(Display { asked, phase, available, is_sold_out, pages: Default::default() }))
            .clone()
    }
}
