//! One schedule: a rush for scarce stock under faults, and then, once all has settled, a buyer for each unit left.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use ledger::shard::{Conflict, Refusal, Step};
use ledger::terms::{Details, Draft, Edit, ItemDraft, Limit, Settings};
use ledger::view::Shortage;
use ledger::{Ask, GroupId, OrderId, Purchase};
use rand::RngExt;
use router::{Change, Claims, Expected, Failure, Node, Placed, Router};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::Shared;
use super::groups::{NODES, restocks, seen};
use super::network::{Link, hold_election};
use crate::history::{Call, Lines, Outcome, Request, Status};

const SALE: &str = "sale";
const SKUS: [&str; 3] = ["A", "B", "C"];
const RUSH_MILLIS: u64 = 5000;
/// Longer than a stray message lives, and then a sweep takes.
const SETTLING: Duration = Duration::from_secs(16);
const CHANGE_PATIENCE: Duration = Duration::from_secs(15);
const MAX_HOLD_SECONDS: u64 = 4;

pub struct Workload {
    pub world: Shared,
    /// A dead router has no tasks.
    pub routers: RefCell<Vec<(Arc<Router>, JoinSet<()>)>>,
}

fn failed(failure: Failure) -> Outcome {
    match failure {
        Failure::Refused(refusal) => match *refusal {
            Refusal::Stock { sku, shortage: Shortage::SoldOut } => Outcome::SoldOut { sku: sku.into() },
            Refusal::Stock { sku, .. } => Outcome::TooFew { sku: sku.into() },
            Refusal::Step(Conflict::HoldExpired, _) => Outcome::HoldExpired,
            _ => Outcome::Refused,
        },
        Failure::Unknown => Outcome::Unknown,
        _ => Outcome::Unavailable,
    }
}

impl Workload {
    fn pick(&self, range: RangeInclusive<u64>) -> u64 {
        self.world.lock().random.random_range(range)
    }

    fn one_in(&self, chances: u64) -> bool {
        self.pick(1..=chances) == 1
    }

    async fn dawdle(&self, longest_millis: u64) {
        sleep(Duration::from_millis(self.pick(0..=longest_millis))).await;
    }

    pub async fn run(self) {
        (0..self.pick(1..=3)).for_each(|_| self.start_router());
        self.open_sale().await;
        let (is_stormy, spread) = (!self.one_in(4), [0, 100, RUSH_MILLIS][self.pick(0..=2) as usize]);
        let buyers = join_all((0..self.pick(4..=24)).map(|nth| self.shop(nth, spread)));
        join(join(buyers, self.operate()), async {
            if is_stormy {
                self.storm().await
            }
        })
        .await;

        let calm_from = self.world.lock().now() + SETTLING.as_millis() as i64;
        self.world.lock().history.calm_from = if is_stormy { calm_from } else { 0 };
        sleep(if is_stormy { SETTLING } else { Duration::from_secs(MAX_HOLD_SECONDS + 2) }).await;
        self.sell_the_rest().await;
    }

    fn start_router(&self) {
        let (router, mut tasks) = (self.routers.borrow().len(), JoinSet::new());
        let link = |node| (node, Arc::new(Link { world: self.world.clone(), router, node }) as Arc<dyn Node>);
        let nodes: BTreeMap<_, _> = (1..=NODES).map(link).collect();
        // Routers' clocks may be far apart, and no count may depend on them.
        let (cluster, stamp) = {
            let world = self.world.lock();
            (world.groups.cluster.clone(), world.stamp())
        };
        let claims = Claims::new(stamp + self.pick(0..=500) as i64, self.pick(0..=u64::MAX));
        let started = Router::start_with(cluster, &nodes, claims, &mut tasks);
        self.routers.borrow_mut().push((started, tasks));
    }

    fn any_router(&self) -> (usize, Arc<Router>) {
        loop {
            let at = self.pick(0..=self.routers.borrow().len() as u64 - 1) as usize;
            if !self.world.lock().weather.dead_routers.contains(&at) {
                return (at, self.routers.borrow()[at].0.clone());
            }
        }
    }

    async fn change(&self, change: Change) -> bool {
        // A router that dies never answers.
        let (_, router) = self.any_router();
        matches!(timeout(CHANGE_PATIENCE, router.change_sale(SALE, change, Expected::Anything)).await, Ok(Ok(_)))
    }

    async fn open_sale(&self) {
        let sale_limit = self.pick(2..=8);
        let item_limits: Lines =
            SKUS[..self.pick(1..=3) as usize].iter().map(|sku| (sku.to_string(), self.pick(1..=5))).collect();
        let item = |(sku, limit): (&String, &u64)| ItemDraft {
            sku: sku.into(),
            stock: Some(self.pick(0..=12)),
            details: Details { per_buyer: Some(Limit::Units(*limit)), ..Details::default() },
        };
        let settings = Settings {
            per_buyer: Some(Limit::Units(sale_limit)),
            hold_seconds: Some(self.pick(0..=3)),
            max_hold_seconds: Some(MAX_HOLD_SECONDS),
            ..Settings::default()
        };
        let draft = Draft { settings, items: Some(item_limits.iter().map(item).collect()) };
        assert!(self.change(Change::Terms(Box::new(draft), Edit::Restate)).await, "nothing is broken yet");
        let history = &mut self.world.lock().history;
        (history.sale_limit, history.item_limits) = (sale_limit, item_limits);
    }

    fn any_sku(&self) -> String {
        let count = self.world.lock().history.item_limits.len() as u64;
        SKUS[self.pick(0..=count - 1) as usize].into()
    }

    /// Makes a call through any router, and writes it down. One whose router died has no answer.
    async fn call(&self, request: Request, make: impl AsyncFnOnce(Arc<Router>) -> Outcome) -> Outcome {
        let ((at, router), start) = (self.any_router(), self.world.lock().now());
        let outcome = make(router).await;
        let mut world = self.world.lock();
        let outcome = if world.weather.dead_routers.contains(&at) { Outcome::Unknown } else { outcome };
        let end = world.now();
        world.history.calls.push(Call { start, end, request, outcome: outcome.clone() });
        outcome
    }

    async fn place(&self, buyer: &str, key: &str, lines: &Lines, partial: bool) -> Outcome {
        let asks = lines.iter().map(|(sku, quantity)| Ask { sku: sku.into(), quantity: *quantity }).collect();
        let purchase = Purchase::new(buyer.into(), key.into(), asks, partial)
            .and_then(|purchase| purchase.with_channel(Some(key.into())));
        let purchase = purchase.expect("it is within the limits");
        let request = Request::Place { buyer: buyer.into(), key: key.into(), lines: lines.clone(), partial };
        self.call(request, async |router| match router.place(SALE, &purchase, Instant::now()).await {
            Ok(Placed::New(order)) => Outcome::Created(seen(&order)),
            Ok(Placed::Replay(order)) => Outcome::Found(seen(&order)),
            Err(failure) => failed(failure),
        })
        .await
    }

    async fn take_any_step(&self, order: &str) {
        let id: OrderId = order.parse().expect("a router gave it");
        let (step, to) = match self.pick(1..=8) {
            1..=4 => (Step::Confirm { reference: None }, Status::Confirmed),
            5 => (Step::Extend { expires_at: self.pick(0..=3000) as i64 + self.world.lock().stamp() }, Status::Held),
            6 => (Step::Cancel, Status::Cancelled),
            _ => (Step::Refund { restock: restocks(id) }, Status::Refunded),
        };
        let step = async |router: Arc<Router>| {
            router.step(id, step, Instant::now()).await.map_or_else(failed, |order| Outcome::Found(seen(&order)))
        };
        self.call(Request::Step { order: order.into(), to }, step).await;
    }

    /// One key's life: an order, perhaps with a twin, then retries and steps.
    async fn shop(&self, nth: u64, spread_millis: u64) {
        let (buyer, key, partial) = (format!("buyer-{}", self.pick(0..=11)), format!("key-{nth}"), self.one_in(4));
        let most = if self.one_in(2) { 1 } else { 4 };
        let lines: Lines = (0..self.pick(1..=most)).map(|_| (self.any_sku(), self.pick(1..=most))).collect();
        let place = || self.place(&buyer, &key, &lines, partial);
        self.dawdle(spread_millis).await;
        let mut outcome = if self.one_in(3) { join(place(), place()).await.0 } else { place().await };
        for _ in 0..self.pick(0..=3) {
            self.dawdle([20, 2000][self.pick(0..=1) as usize]).await;
            match outcome.order() {
                Some(order) if !self.one_in(3) => self.take_any_step(&order.id).await,
                _ => outcome = place().await,
            }
        }
    }

    async fn operate(&self) {
        for _ in 0..self.pick(0..=3) {
            self.dawdle(RUSH_MILLIS / 3).await;
            if self.one_in(4) {
                self.change(Change::Paused(true)).await;
                self.dawdle(300).await;
                self.change(Change::Paused(false)).await;
            } else {
                let item = ItemDraft {
                    sku: self.any_sku().into(),
                    stock: Some(self.pick(0..=16)),
                    details: Details::default(),
                };
                self.change(Change::Terms(
                    Box::new(Draft { items: Some(vec![item]), ..Draft::default() }),
                    Edit::Patch,
                ))
                .await;
            }
        }
    }

    async fn storm(&self) {
        let loss = [0.0, 0.02, 0.1, 0.25][self.pick(0..=3) as usize];
        self.world.lock().weather.loss = loss;
        let mishap = async |_| {
            self.dawdle([100, RUSH_MILLIS][self.pick(0..=1) as usize]).await;
            if self.one_in(3) {
                let (dying, _) = self.any_router();
                self.start_router();
                self.world.lock().weather.dead_routers.insert(dying);
                self.routers.borrow_mut()[dying].1.abort_all();
            } else {
                let shards = self.world.lock().groups.cluster.shards;
                let (group, lasting) = (GroupId(self.pick(0..=shards.into()) as u16), self.pick(0..=5000));
                hold_election(self.world.clone(), group, Duration::from_millis(lasting)).await;
            }
        };
        join(join_all((0..self.pick(0..=4)).map(mishap)), sleep(Duration::from_millis(RUSH_MILLIS))).await;
        self.world.lock().weather.loss = 0.0;
    }

    async fn available(&self) -> Option<Lines> {
        let (audit, _) = self.any_router().1.audit(SALE).await.ok().filter(|(audit, _)| audit.balanced)?;
        Some(audit.items.iter().map(|item| (item.sku.to_string(), item.available)).collect())
    }

    /// Of N one-unit buyers for N units, all win.
    async fn sell_the_rest(&self) {
        let settings = Settings { hold_seconds: Some(0), ..Settings::default() };
        self.change(Change::Terms(Box::new(Draft { settings, items: None }), Edit::Patch)).await;
        self.change(Change::Paused(false)).await;
        let units = self
            .available()
            .await
            .into_iter()
            .flatten()
            .flat_map(|(sku, count)| (0..count).map(move |nth| (sku.clone(), nth)));
        let buy =
            async |(sku, nth)| self.place(&format!("last-{sku}-{nth}"), "key", &Lines::from([(sku, 1)]), false).await;
        join_all(units.map(buy)).await;
        let left_over = self.available().await;
        self.world.lock().history.left_over = left_over;
    }
}
