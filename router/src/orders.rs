//! The calls on orders.

use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use ledger::refill::Waiter;
use ledger::shard::{Command, Filter, OrderPage, Refusal, Reply, Step, Supply};
use ledger::topology::MAX_SHARDS;
use ledger::view::Shortage;
use ledger::{GroupId, Order, OrderId, Phase, Purchase, SaleNo, Text, Verdict};
use proto::query::{ListOrders, ReadOrder};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};

use crate::directory::Listing;
use crate::{Effort, Failure, Lane, Router};

/// How long an order call keeps trying, which sees it through an election.
const BUDGET: Duration = Duration::from_millis(3500);
/// How much longer it waits for an attempt that is under way. Together they stay within the promised 5 s.
const GRACE: Duration = Duration::from_millis(1200);

pub struct OrderRequest {
    pub purchase: Arc<Purchase>,
    pub pass: Option<Text>,
    /// Where to pin the buyer if they are new, if not at this router's region.
    pub region: Option<Text>,
}

pub enum Placed {
    New(Arc<Order>),
    Replay(Arc<Order>),
}

pub(crate) fn effort_from(start: Instant) -> Effort {
    Effort::until(start + BUDGET)
}

/// Gives up on an order call's attempts when its answer is due.
pub(crate) async fn in_time<T>(
    start: Instant,
    attempts: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout_at(start + BUDGET + GRACE, attempts).await.unwrap_or(Err(Failure::Overloaded))
}

fn into_order(reply: Reply) -> Result<Arc<Order>, Failure> {
    match reply {
        Reply::Order(order) => Ok(order),
        Reply::Refused(refusal) => Err(refusal.into()),
        other => unreachable!("an order's command was answered {other:?}"),
    }
}

impl Listing {
    pub(crate) fn supply_for(&self, purchase: &Purchase) -> Supply {
        let free = self.flags.covering(purchase.asks().iter().map(|ask| self.items.get(&ask.sku).copied()));
        Supply { free, ..Supply::default() }
    }

    pub(crate) fn place(&self, purchase: &Arc<Purchase>, verdict: Verdict) -> Command {
        let supply = self.supply_for(purchase);
        Command::Place { sale: self.sale.no, revision: self.sale.revision, purchase: purchase.clone(), verdict, supply }
    }
}

impl Router {
    pub async fn place(
        self: &Arc<Self>,
        sale: &str,
        request: &OrderRequest,
        start: Instant,
    ) -> Result<Placed, Failure> {
        self.place_with(effort_from(start).in_lane(Lane::NewOrders), sale, request, start, false).await
    }

    pub(crate) fn verdict(&self, listing: &Listing, OrderRequest { purchase, pass, .. }: &OrderRequest) -> Verdict {
        if self.directory.is_blocked(purchase.buyer()) {
            return Verdict::Blocked;
        }
        pass.as_ref().and_then(|pass| listing.seal.open(purchase.buyer(), pass)).map_or(Verdict::NoPass, Verdict::Pass)
    }

    /// Counts an order towards the sale's `orders_per_second`. Those who may not order don't use it up for those who may.
    pub(crate) fn screen(&self, listing: &Listing, request: &OrderRequest, verdict: &Verdict) -> Result<(), Failure> {
        listing.named_region(request.region.as_ref())?;
        let may_order = |_: &_| verdict.check(&listing.sale.terms, self.now()).is_ok();
        let limiter = listing.order_limiter.as_ref().filter(may_order);
        limiter.map_or(Ok(()), |limiter| limiter.count(()).map_err(|_| Failure::RateLimited))
    }

    pub(crate) async fn place_with(
        self: &Arc<Self>,
        mut effort: Effort,
        sale: &str,
        request: &OrderRequest,
        start: Instant,
        mut is_screened: bool,
    ) -> Result<Placed, Failure> {
        let purchase = &request.purchase;
        let outcome = {
            let attempts = pin!(async {
                loop {
                    let listing = self.find(|directory| directory.by_id(sale), effort.deadline).await?;
                    let (no, verdict) = (listing.sale.no, self.verdict(&listing, request));
                    if !std::mem::replace(&mut is_screened, true) {
                        self.screen(&listing, request, &verdict)?;
                    }
                    let home = match listing.known_home(purchase.buyer(), &verdict) {
                        Some(home) => home,
                        None => match Box::pin(self.pin_to_order(&listing, request, verdict, effort)).await {
                            Err(Failure::Refused(refusal)) if *refusal == Refusal::SaleNotFound => {
                                self.directory.remove(no);
                                continue;
                            }
                            pinned => pinned?,
                        },
                    };
                    let reply = self.pursue(no, home, || listing.place(purchase, verdict), start, &mut effort).await?;
                    match self.settle(&listing, home, reply) {
                        Break(outcome) => return outcome,
                        Continue(Reply::Behind) => Box::pin(self.adopt(&listing, home, effort.deadline)).await?,
                        // The sale was deleted, and there may be a new one by that id.
                        Continue(_) => self.directory.remove(no),
                    }
                }
            });
            in_time(start, attempts).await
        };
        effort.conclude(outcome)
    }

    /// The outcome of a purchase, if this reply to it is the last.
    pub(crate) fn settle(
        self: &Arc<Self>,
        listing: &Listing,
        home: GroupId,
        reply: Reply,
    ) -> ControlFlow<Result<Placed, Failure>, Reply> {
        match reply {
            Reply::Placed { order, running_low } => {
                if running_low {
                    self.top_up(listing, home, order.units().map(|units| units.item));
                }
                Break(Ok(Placed::New(order)))
            }
            Reply::Refused(Refusal::Stock { sku, shortage: Shortage::SoldOut }) if listing.awaits(Some(&sku)) => {
                Break(Err(Refusal::Stock { sku, shortage: Shortage::AllHeld }.into()))
            }
            Reply::Short(_) | Reply::Behind | Reply::Refused(Refusal::SaleNotFound) => Continue(reply),
            other => Break(into_order(other).map(Placed::Replay)),
        }
    }

    pub async fn step(self: &Arc<Self>, id: OrderId, step: Step, start: Instant) -> Result<Arc<Order>, Failure> {
        self.check_shard_of(id, start).await?;
        let command = || Command::Step { order: id, step: step.clone(), supply: Supply::default() };
        let mut effort = effort_from(start);
        let reply = in_time(start, pin!(self.pursue(id.sale, id.shard, command, start, &mut effort))).await;
        let order = effort.conclude(reply.and_then(into_order))?;
        match (self.directory.by_no(id.sale), step) {
            (Some(listing), Step::Confirm { .. }) => listing.flags.note_sold(order.units()),
            (Some(listing), Step::Cancel | Step::Refund { restock: true }) => listing.flags.note_freed(order.units()),
            _ => {}
        }
        Ok(order)
    }

    pub async fn read_order(&self, id: OrderId, lane: Lane, start: Instant) -> Result<Arc<Order>, Failure> {
        self.check_shard_of(id, start).await?;
        let has_ended = |listing: Arc<Listing>| listing.sale.phase(self.now()) == Phase::Ended;
        if self.directory.by_no(id.sale).is_some_and(has_ended) {
            let _turn = self.turn_to_ask(lane)?;
            let order = Box::pin(self.shard(id.shard).ask(ReadOrder { id }, start + BUDGET + GRACE)).await?;
            return order.map(Arc::new).ok_or_else(|| Refusal::OrderNotFound.into());
        }
        // A read changes nothing, so it is never in doubt.
        let mut effort = effort_from(start).in_lane(lane);
        let reply = timeout_at(start + BUDGET + GRACE, self.shard(id.shard).call(Command::Read(id), &mut effort)).await;
        into_order(reply.unwrap_or(Err(Failure::Unreachable(id.shard)))?)
    }

    /// The first of a sale's orders that pass the filter.
    pub async fn list_orders(&self, sale: &str, filter: Filter, lane: Lane) -> Result<OrderPage, Failure> {
        let _turn = self.turn_to_ask(lane)?;
        let deadline = Instant::now() + BUDGET + GRACE;
        let listing = self.find(|directory| directory.by_id(sale), deadline).await?;
        let shards = match &filter.buyer {
            Some(buyer) => {
                Vec::from_iter(self.find_home(&listing, buyer, Effort::until(deadline).in_lane(lane)).await?)
            }
            None => listing.sale.ring.clone(),
        };
        let ask = |shard| self.shard(shard).ask(ListOrders { sale: listing.sale.no, filter: filter.clone() }, deadline);
        Ok(OrderPage::merge(try_join_all(shards.into_iter().map(ask)).await?, filter.limit))
    }

    /// Queries are not batched and so have no lanes. Those of buyers are few at a time instead.
    fn turn_to_ask(&self, lane: Lane) -> Result<Option<SemaphorePermit<'_>>, Failure> {
        (lane != Lane::First).then(|| self.buyers_queries.try_acquire()).transpose().map_err(|_| Failure::Overloaded)
    }

    /// The shard may have just been added, through another router.
    async fn check_shard_of(&self, id: OrderId, start: Instant) -> Result<(), Failure> {
        if self.fleet.shard(id.shard).is_none() && (1..=MAX_SHARDS).contains(&id.shard.0) {
            Box::pin(self.refresh(start + BUDGET)).await?;
        }
        self.directory.check_restored()?;
        self.fleet.shard(id.shard).map(drop).ok_or_else(|| Refusal::OrderNotFound.into())
    }

    /// Sends a command that may take units, and if its shard is short of them, has them brought.
    async fn pursue(
        self: &Arc<Self>,
        sale: SaleNo,
        home: GroupId,
        command: impl Fn() -> Command,
        start: Instant,
        effort: &mut Effort,
    ) -> Result<Reply, Failure> {
        let needs = match self.shard(home).call(command(), effort).await? {
            Reply::Short(needs) => needs,
            reply => return Ok(reply),
        };
        let claim = self.claims.since(start);
        // Boxed, like every rare path here, to keep the future of a plain order small.
        Box::pin(async {
            let listing = self.find(|directory| directory.by_no(sale), effort.deadline).await?;
            self.gather(&listing, home, Waiter::new(command(), claim, needs), effort).await
        })
        .await
    }
}
