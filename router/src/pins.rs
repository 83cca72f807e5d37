//! Finding a buyer's shard in a sale with several regions. See [`ledger::shard::Trial`] and the rules beside it.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, select};
use ledger::shard::{Command, Reply, Trial};
use ledger::{GroupId, Region, RegionNo, Text, Verdict};

use crate::directory::Listing;
use crate::{Effort, Failure, OrderRequest, Ring, Router};

pub struct Rings {
    /// Where buyers' pins are.
    pub all: Ring,
    /// Where their orders are.
    regions: Vec<Ring>,
}

impl Rings {
    pub fn new(regions: &[Region]) -> Self {
        let all: Vec<_> = regions.iter().flat_map(|region| &region.shards).copied().collect();
        Self { all: Ring::new(&all), regions: regions.iter().map(|region| Ring::new(&region.shards)).collect() }
    }
}

impl Listing {
    pub fn home(&self, buyer: &str, region: RegionNo) -> GroupId {
        self.rings.regions[region.index()].home(buyer)
    }

    /// Whether a buyer's orders are on this shard, if they are pinned to its region.
    pub fn may_be_home(&self, buyer: &str, shard: GroupId) -> bool {
        self.sale.region_of(shard).is_some_and(|region| self.home(buyer, region) == shard)
    }

    /// The buyer's shard, if it takes no call to know it.
    pub fn known_home(&self, buyer: &str, verdict: &Verdict) -> Option<GroupId> {
        match verdict {
            _ if !self.sale.has_regions() => Some(self.home(buyer, RegionNo::FIRST)),
            Verdict::Pass(pass) => Some(self.home(buyer, pass.region)),
            _ => None,
        }
    }

    /// The region that a call names, if it does.
    pub fn named_region(&self, name: Option<&Text>) -> Result<Option<RegionNo>, Failure> {
        Ok(name.map(|name| Region::find(&self.sale.regions, "region", name)).transpose()?)
    }
}

impl Router {
    /// The shard of a buyer who has a pin.
    pub(crate) async fn find_home(
        &self,
        listing: &Listing,
        buyer: &str,
        effort: Effort,
    ) -> Result<Option<GroupId>, Failure> {
        let reading = self.ask_for_pin(listing, listing.rings.all.home(buyer), buyer, None, effort);
        Ok(self.pin_from(listing, buyer, reading, effort).await?.map(|region| listing.home(buyer, region)))
    }

    /// Gets or makes the pin for a pass. The buyer's own shard gets a copy, by which their region knows them when it is
    /// cut off.
    pub(crate) async fn pin(
        &self,
        listing: &Listing,
        buyer: &str,
        named: Option<RegionNo>,
        effort: Effort,
    ) -> Result<RegionNo, Failure> {
        let keeper = listing.rings.all.home(buyer);
        let pinning = self.ask_for_pin(listing, keeper, buyer, named.or(Some(self.region)), effort);
        let region = self.pin_from(listing, buyer, pinning, effort).await?.expect("a pin was made");
        let home = listing.home(buyer, region);
        if home != keeper {
            self.ask_for_pin(listing, home, buyer, Some(region), effort).await?;
        }
        Ok(region)
    }

    /// The shard for an order that has no pass. It fails with the order's refusal, if that makes a pin needless.
    ///
    /// A pin takes no unit, so one that is in doubt leaves the order's own effort as it is.
    pub(crate) async fn pin_to_order(
        self: &Arc<Self>,
        listing: &Arc<Listing>,
        request: &OrderRequest,
        verdict: Verdict,
        effort: Effort,
    ) -> Result<GroupId, Failure> {
        let (sale, purchase, buyer) = (&listing.sale, &request.purchase, request.purchase.buyer());
        let wanted = listing.named_region(request.region.as_ref())?.or(Some(self.region));
        let try_order = async |has_looked| {
            let (revision, supply) = (sale.revision, listing.supply_for(purchase));
            let trial = Some(Trial { revision, purchase: purchase.clone(), verdict, supply, has_looked }.into());
            let command = Command::Pin { sale: sale.no, buyer: buyer.into(), wanted, trial };
            self.tell(listing, listing.rings.all.home(buyer), command, &mut { effort }).await
        };
        let pinning = async {
            let mut reply = try_order(false).await?;
            if let Reply::Short(_) = reply {
                // Its view raises the flags.
                self.display(listing).await;
                reply = try_order(true).await?;
            }
            Ok(pin_in(reply))
        };
        Ok(listing.home(buyer, self.pin_from(listing, buyer, pinning, effort).await?.expect("a pin was made")))
    }

    /// The buyer's shard, if they are pinned to this router's region and it knows them.
    pub(crate) async fn near_home(&self, listing: &Listing, buyer: &str, effort: Effort) -> Option<GroupId> {
        let near = listing.home(buyer, self.region);
        let pin = self.ask_for_pin(listing, near, buyer, None, effort).await;
        pin.is_ok_and(|pin| pin == Some(self.region)).then_some(near)
    }

    async fn ask_for_pin(
        &self,
        listing: &Listing,
        shard: GroupId,
        buyer: &str,
        wanted: Option<RegionNo>,
        mut effort: Effort,
    ) -> Result<Option<RegionNo>, Failure> {
        let command = Command::Pin { sale: listing.sale.no, buyer: buyer.into(), wanted, trial: None };
        self.tell(listing, shard, command, &mut effort).await.map(pin_in)
    }

    /// What the shard that keeps the pin answers, unless this router's own region knows the buyer and says so first.
    async fn pin_from(
        &self,
        listing: &Listing,
        buyer: &str,
        keeper: impl Future<Output = Result<Option<RegionNo>, Failure>>,
        effort: Effort,
    ) -> Result<Option<RegionNo>, Failure> {
        if !listing.sale.has_regions() {
            return Ok(Some(RegionNo::FIRST));
        }
        if listing.home(buyer, self.region) == listing.rings.all.home(buyer) {
            return keeper.await;
        }
        let copy = async { self.near_home(listing, buyer, effort).await.map(|_| self.region) };
        match select(pin!(copy), pin!(keeper)).await {
            Either::Left((Some(region), _)) => Ok(Some(region)),
            Either::Left((None, keeper)) => keeper.await,
            Either::Right((Err(failure @ (Failure::Unreachable(_) | Failure::Overloaded)), copy)) => {
                copy.await.map(Some).ok_or(failure)
            }
            Either::Right((answer, _)) => answer,
        }
    }
}

fn pin_in(reply: Reply) -> Option<RegionNo> {
    let Reply::Pin(pin) = reply else { unreachable!("a pin was answered {reply:?}") };
    pin
}
