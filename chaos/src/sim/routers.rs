//! The real routers, as the workload's way to the simulated sale.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use ledger::shard::{self, Conflict, Filter, Refusal};
use ledger::terms::{Details, Draft, Edit, ItemDraft, Limit, Settings};
use ledger::view::Shortage;
use ledger::{Ask, Millis, Phase, Purchase, RegionNo};
use router::{Claims, Connect, Expected, Failure, Lane, OrderRequest, Placed, Router};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::groups::seen;
use super::network::Link;
use super::{START, Shared};
use crate::dice::Dice;
use crate::history::{Audit, Outcome, Request, Step, Terms, Time};
use crate::workload::{Change, Front, MAX_HOLD_SECONDS};

const SALE: &str = "sale";
const CHANGE_PATIENCE: Duration = Duration::from_secs(15);
const DAY: Millis = 86_400_000;

pub struct Routers {
    world: Shared,
    dice: Dice,
    /// A dead router has no tasks.
    all: RefCell<Vec<(Arc<Router>, JoinSet<()>)>>,
}

impl Routers {
    pub fn start(world: Shared, dice: Dice) -> Self {
        let routers = Self { world, dice, all: RefCell::default() };
        (0..routers.dice.pick(1..=3)).for_each(|_| routers.add_one());
        routers
    }

    fn add_one(&self) {
        let (router, mut tasks) = (self.all.borrow().len(), JoinSet::new());
        let world = self.world.clone();
        let connect: Connect = Box::new(move |name, _| {
            Arc::new(Link { world: world.clone(), router, node: name.parse().expect("it is named by its id") })
        });
        let cluster = self.world.lock().groups.cluster.clone();
        // Routers' clocks may be far apart, and no count may depend on them.
        let clock = START + self.now() + self.dice.pick(0..=500) as Millis;
        let region = RegionNo::at(router % self.world.lock().groups.topology.regions.len());
        let started =
            Router::start_with(cluster, region, connect, Claims::new(clock, self.dice.pick(0..=u64::MAX)), &mut tasks);
        self.all.borrow_mut().push((started, tasks));
    }

    pub fn replace_one(&self) {
        let (dying, _) = self.any();
        self.add_one();
        self.world.lock().weather.dead_routers.insert(dying);
        self.all.borrow_mut()[dying].1.abort_all();
    }

    fn is_dead(&self, router: usize) -> bool {
        self.world.lock().weather.dead_routers.contains(&router)
    }

    fn any(&self) -> (usize, Arc<Router>) {
        let at = self.dice.one_of((0..self.all.borrow().len()).filter(|at| !self.is_dead(*at)));
        (at, self.all.borrow()[at].0.clone())
    }

    async fn commit(&self, change: router::Change) -> bool {
        // A router that dies never answers.
        matches!(timeout(CHANGE_PATIENCE, self.any().1.change_sale(SALE, change, Expected::Anything)).await, Ok(Ok(_)))
    }

    pub async fn open_sale(&self, terms: &Terms) {
        let item = |(sku, limit): (&String, &u64)| ItemDraft {
            sku: sku.into(),
            stock: Some(terms.stock[sku]),
            details: Details { per_buyer: Some(Limit::Units(*limit)), ..Details::default() },
        };
        let settings = Settings {
            per_buyer: Some(Limit::Units(terms.sale_limit)),
            hold_seconds: Some(terms.hold_seconds),
            max_hold_seconds: Some(MAX_HOLD_SECONDS),
            ends_at: terms.ends_at.map(|end| START + end),
            ..Settings::default()
        };
        let draft = Draft { settings, items: Some(terms.item_limits.iter().map(item).collect()) };
        assert!(self.commit(router::Change::Terms(Box::new(draft), Edit::Restate)).await, "nothing is broken yet");
    }
}

/// As one of a batch, beside a twin that is sent right after it.
async fn place_twice(router: &Arc<Router>, request: &OrderRequest, now: Instant) -> Result<Placed, Failure> {
    let outcomes = RefCell::new(Vec::new());
    router.place_all(SALE, [(0, request), (1, request)], now, |_, outcome| outcomes.borrow_mut().push(outcome)).await?;
    let telling = |outcome: &Result<Placed, Failure>| match outcome {
        Ok(Placed::New(_)) => 3,
        Ok(Placed::Replay(_)) => 2,
        Err(Failure::Unknown) => 1,
        Err(_) => 0,
    };
    outcomes.into_inner().into_iter().max_by_key(telling).expect("every purchase has an outcome")
}

async fn carry_out(router: &Arc<Router>, request: &Request, in_batch: bool) -> Result<Outcome, Failure> {
    let (id, now) = (|order: &str| order.parse().expect("a router gave it"), Instant::now());
    Ok(match request {
        Request::Place { buyer, key, lines, partial } => {
            let asks = lines.iter().map(|(sku, quantity)| Ask { sku: sku.into(), quantity: *quantity }).collect();
            let purchase = Purchase::new(buyer.into(), key.into(), asks, *partial)
                .and_then(|purchase| purchase.with_channel(Some(key.into())));
            let request = OrderRequest {
                purchase: Arc::new(purchase.expect("it is within the limits")),
                pass: None,
                region: None,
            };
            let placed = if in_batch {
                place_twice(router, &request, now).await
            } else {
                router.place(SALE, &request, now).await
            };
            match placed? {
                Placed::New(order) => Outcome::Created(seen(&order)),
                Placed::Replay(order) => Outcome::Found(seen(&order)),
            }
        }
        Request::Step { order, step } => {
            let step = match *step {
                Step::Confirm => shard::Step::Confirm { reference: None },
                Step::Cancel => shard::Step::Cancel,
                Step::Extend { until } => shard::Step::Extend { expires_at: START + until },
                Step::Refund { restock } => shard::Step::Refund { restock },
            };
            Outcome::Found(seen(&*router.step(id(order), step, now).await?))
        }
        Request::Read { order } => Outcome::Found(seen(&*router.read_order(id(order), Lane::First, now).await?)),
        Request::List => {
            let all = Filter { buyer: None, status: None, after: None, limit: usize::MAX };
            Outcome::Listed(router.list_orders(SALE, all, Lane::First).await?.orders.iter().map(seen).collect())
        }
    })
}

fn failed(failure: Failure) -> Outcome {
    match failure {
        Failure::Refused(refusal) => match *refusal {
            Refusal::Stock { sku, shortage: Shortage::SoldOut } => Outcome::SoldOut { sku: sku.into() },
            Refusal::Stock { sku, .. } => Outcome::TooFew { sku: sku.into() },
            Refusal::LimitReached { .. } => Outcome::LimitReached,
            Refusal::Step(Conflict::HoldExpired, _) => Outcome::HoldExpired,
            Refusal::NotOpen(Phase::Ended) => Outcome::Ended,
            Refusal::SaleNotFound | Refusal::ItemNotFound(_) | Refusal::OrderNotFound => Outcome::NotFound,
            _ => Outcome::Refused,
        },
        Failure::Unknown => Outcome::Unknown,
        _ => Outcome::Unavailable,
    }
}

impl Front for Routers {
    fn now(&self) -> Time {
        self.world.lock().now()
    }

    async fn answer(&self, request: &Request) -> Outcome {
        let (at, router) = self.any();
        let outcome = carry_out(&router, request, self.dice.one_in(4)).await.unwrap_or_else(failed);
        // Here a router gets every request at once, so even one that died is held to the time limit of a 504.
        if self.is_dead(at) { Outcome::Unknown } else { outcome }
    }

    async fn change(&self, change: Change) -> bool {
        let draft = match change {
            Change::Paused(paused) => return self.commit(router::Change::Paused(paused)).await,
            Change::Stock(sku, stock) => {
                let item = ItemDraft { sku: sku.into(), stock: Some(stock), details: Details::default() };
                Draft { items: Some(vec![item]), ..Draft::default() }
            }
            Change::SellOff => {
                let settings = Settings { hold_seconds: Some(0), ends_at: Some(START + DAY), ..Settings::default() };
                Draft { settings, items: None }
            }
        };
        self.commit(router::Change::Terms(Box::new(draft), Edit::Patch)).await
    }

    async fn audit(&self) -> Option<Audit> {
        let (audit, _) = self.any().1.audit(SALE).await.ok()?;
        let free = audit
            .items
            .iter()
            .map(|item| (item.sku.to_string(), item.available.saturating_add_signed(item.in_transit)))
            .collect();
        Some(Audit { balanced: audit.balanced, free, held: audit.items.iter().map(|item| item.held).sum() })
    }
}
