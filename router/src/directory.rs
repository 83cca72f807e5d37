//! The router's copy of the catalog. With it, open sales go on while the catalog has no leader.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use ledger::catalog::Changes;
use ledger::shard::{Command, Refusal, Reply};
use ledger::terms::Limit;
use ledger::{GroupId, ItemNo, Region, Sale, SaleNo, Text};
use parking_lot::RwLock;
use proto::query::ChangesSince;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep, timeout_at};

use crate::entry::{Seal, Usher};
use crate::flag::Flags;
use crate::gather::Desks;
use crate::limit::Limiter;
use crate::pins::Rings;
use crate::rounds::Awaited;
use crate::views::Shelf;
use crate::{Effort, Failure, Rate, Router};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);
/// Enough for a first read of a large catalog.
const FOLLOW_PATIENCE: Duration = Duration::from_secs(30);

/// One revision of a sale, with what the router keeps beside it.
pub struct Listing {
    pub sale: Arc<Sale>,
    pub items: HashMap<Text, ItemNo>,
    pub rings: Arc<Rings>,
    pub flags: Flags,
    pub shelf: Shelf,
    pub awaited: Awaited,
    /// When this router got it.
    pub since: Instant,
    pub seal: Seal,
    pub order_limiter: Option<Limiter>,
    /// These two are shared by all the sale's revisions.
    pub usher: Arc<Usher>,
    pub desks: Arc<Desks>,
    /// Set for each shard that is known to have this revision.
    adopted: BTreeMap<GroupId, OnceCell<()>>,
}

#[derive(Default)]
pub struct Directory {
    index: RwLock<Index>,
    /// When the last linearizable read was asked for. It is held for the next, so that one read serves many callers.
    fresh_as_of: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Index {
    revision: Option<u64>,
    is_restoring: bool,
    by_id: BTreeMap<Text, Arc<Listing>>,
    by_no: BTreeMap<SaleNo, Arc<Listing>>,
    deleted: BTreeSet<SaleNo>,
    blocked: BTreeSet<Text>,
    rings: HashMap<Vec<Region>, Arc<Rings>>,
}

fn onwards(after: Option<&str>) -> (Bound<&str>, Bound<&str>) {
    (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)
}

impl Directory {
    pub fn is_loaded(&self) -> bool {
        self.index.read().revision.is_some()
    }

    /// Until a restore is done, nothing may be said not to exist.
    pub fn check_restored(&self) -> Result<(), Failure> {
        if self.index.read().is_restoring { Err(Refusal::Restoring.into()) } else { Ok(()) }
    }

    pub fn by_id(&self, id: &str) -> Option<Arc<Listing>> {
        self.index.read().by_id.get(id).cloned()
    }

    pub fn by_no(&self, no: SaleNo) -> Option<Arc<Listing>> {
        self.index.read().by_no.get(&no).cloned()
    }

    pub fn is_deleted(&self, no: SaleNo) -> bool {
        self.index.read().deleted.contains(&no)
    }

    pub fn is_blocked(&self, buyer: &str) -> bool {
        self.index.read().blocked.contains(buyer)
    }

    pub fn blocked(&self, after: Option<&str>, limit: usize) -> Vec<Text> {
        self.index.read().blocked.range::<str, _>(onwards(after)).take(limit).cloned().collect()
    }

    /// In the order of their ids.
    pub fn page(&self, after: Option<&str>, limit: usize, wanted: impl Fn(&Sale) -> bool) -> Vec<Arc<Listing>> {
        let index = self.index.read();
        let listings = index.by_id.range::<str, _>(onwards(after)).map(|(_, listing)| listing);
        listings.filter(|listing| wanted(&listing.sale)).take(limit).cloned().collect()
    }

    /// Takes a record that the catalog has committed, and gives the newest listing of that sale.
    pub fn store(&self, sale: Arc<Sale>) -> Option<Arc<Listing>> {
        let (no, mut index) = (sale.no, self.index.write());
        index.store(sale);
        index.by_no.get(&no).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Listing>> {
        self.page(None, usize::MAX, |_| true)
    }

    pub fn remove(&self, no: SaleNo) {
        self.index.write().remove(no);
    }

    fn since(&self) -> ChangesSince {
        ChangesSince { revision: self.index.read().revision.unwrap_or(0) }
    }

    fn take(&self, changes: Changes) {
        let mut index = self.index.write();
        changes.deleted.into_iter().for_each(|no| index.remove(no));
        changes.stored.into_iter().for_each(|sale| index.store(sale));
        if index.revision < Some(changes.revision) {
            (index.revision, index.is_restoring) = (Some(changes.revision), changes.is_restoring);
            for (buyer, is_blocked) in changes.blocks {
                _ = if is_blocked { index.blocked.insert(buyer) } else { index.blocked.remove(&buyer) };
            }
        }
    }
}

impl Index {
    /// Records may come in any order.
    fn store(&mut self, sale: Arc<Sale>) {
        let known = self.by_id.get(&sale.id);
        if self.deleted.contains(&sale.no) || known.is_some_and(|known| known.sale.revision >= sale.revision) {
            return;
        }
        let (usher, desks) = match self.by_no.get(&sale.no) {
            Some(known) => (known.usher.clone(), known.desks.clone()),
            None => (Arc::default(), Arc::new(Desks::new(&sale))),
        };
        let order_limiter = match sale.terms.orders_per_second() {
            Limit::Units(calls) => {
                Some(Limiter::for_one_caller(Rate { calls: calls.try_into().unwrap_or(u32::MAX), seconds: 1 }))
            }
            Limit::Unlimited => None,
        };
        let listing = Arc::new(Listing {
            items: sale.numbers_by_sku(),
            rings: self
                .rings
                .entry(sale.regions.clone())
                .or_insert_with(|| Arc::new(Rings::new(&sale.regions)))
                .clone(),
            flags: Flags::default(),
            shelf: Shelf::default(),
            awaited: Awaited::default(),
            since: Instant::now(),
            seal: Seal::new(&sale.secret, sale.epoch),
            order_limiter,
            usher,
            desks,
            adopted: sale.ring.iter().map(|shard| (*shard, OnceCell::new())).collect(),
            sale,
        });
        self.by_id.insert(listing.sale.id.clone(), listing.clone());
        self.by_no.insert(listing.sale.no, listing);
    }

    fn remove(&mut self, no: SaleNo) {
        self.deleted.insert(no);
        if let Some(gone) = self.by_no.remove(&no)
            && self.by_id.get(&gone.sale.id).is_some_and(|listed| listed.sale.no == no)
        {
            self.by_id.remove(&gone.sale.id);
        }
    }
}

impl Router {
    pub(crate) async fn follow_catalog(self: Arc<Self>) {
        loop {
            if self.refresh(Instant::now() + FOLLOW_PATIENCE).await.is_err() {
                let answers = self.catalog.ask_all(self.directory.since(), Instant::now() + 5 * FOLLOW_INTERVAL).await;
                // A replica that has nothing may never have been part of a majority.
                answers.into_iter().filter(|changes| changes.revision > 0).for_each(|changes| self.take(changes));
            }
            sleep(FOLLOW_INTERVAL).await;
        }
    }

    fn take(&self, changes: Changes) {
        changes.topology.iter().for_each(|topology| self.fleet.adopt(topology));
        self.directory.take(changes);
    }

    /// Brings in every change that the catalog committed before this call.
    pub(crate) async fn refresh(&self, deadline: Instant) -> Result<(), Failure> {
        let called = Instant::now();
        let turn = timeout_at(deadline, self.directory.fresh_as_of.lock()).await;
        let mut fresh_as_of = turn.map_err(|_| Failure::Unreachable(GroupId::CATALOG))?;
        if fresh_as_of.is_none_or(|asked| asked <= called) {
            let asked = Instant::now();
            self.take(self.catalog.ask(self.directory.since(), deadline).await?);
            *fresh_as_of = Some(asked);
        }
        Ok(())
    }

    /// A sale that the copy lacks may have just been created through another router, so only the catalog can deny it.
    pub(crate) async fn find(
        &self,
        look: impl Fn(&Directory) -> Option<Arc<Listing>>,
        deadline: Instant,
    ) -> Result<Arc<Listing>, Failure> {
        if let Some(listing) = look(&self.directory) {
            return Ok(listing);
        }
        Box::pin(self.refresh(deadline)).await?;
        self.directory.check_restored()?;
        look(&self.directory).ok_or_else(|| Refusal::SaleNotFound.into())
    }

    /// Sends a shard a command that takes no units, and the sale first if the shard lacks it. A refusal is a failure.
    pub(crate) async fn tell(
        &self,
        listing: &Listing,
        shard: GroupId,
        command: Command,
        effort: &mut Effort,
    ) -> Result<Reply, Failure> {
        loop {
            match self.shard(shard).call(command.clone(), effort).await? {
                Reply::Behind => self.adopt(listing, shard, effort.deadline).await?,
                Reply::Refused(refusal) => return Err(refusal.into()),
                reply => return Ok(reply),
            }
        }
    }

    /// Makes sure that a shard has this revision. A crowd of callers shares one command.
    pub(crate) async fn adopt(&self, listing: &Listing, shard: GroupId, deadline: Instant) -> Result<(), Failure> {
        let adopting = listing.adopted[&shard].get_or_try_init(|| async {
            self.shard(shard).call(Command::Adopt(listing.sale.clone()), &mut Effort::until(deadline)).await.map(drop)
        });
        timeout_at(deadline, adopting).await.unwrap_or(Err(Failure::Unreachable(shard))).copied()
    }
}
