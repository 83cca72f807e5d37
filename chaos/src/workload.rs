//! One short sale: a rush for a few units, and then, once nothing is broken, a buyer for each unit that is left.

use std::cell::{Cell, RefCell};

use futures_util::future::{join, join_all};

use crate::dice::Dice;
use crate::history::{Audit, Call, Lines, Order, Outcome, Request, Step, Terms, Time};

pub const RUSH_MILLIS: u64 = 5000;
pub const MAX_HOLD_SECONDS: u64 = 4;
const SKUS: [&str; 3] = ["A", "B", "C"];

/// The way to one sale, real or simulated.
#[expect(async_fn_in_trait, reason = "a workload stays on one thread")]
pub trait Front {
    fn now(&self) -> Time;

    async fn answer(&self, request: &Request) -> Outcome;

    /// Says whether the change is known to be in force.
    async fn change(&self, change: Change) -> bool;

    async fn audit(&self) -> Option<Audit>;
}

pub enum Change {
    Stock(String, u64),
    Paused(bool),
    /// The sale ends a day from now, and its orders are confirmed as they are made.
    SellOff,
}

/// `scale` multiplies the stock, and in a [`Workload`] the crowd.
pub fn any_terms(dice: &Dice, scale: u64, now: Time) -> Terms {
    let skus = &SKUS[..dice.pick(1..=3) as usize];
    let each = |least, most| skus.iter().map(|sku| (sku.to_string(), dice.pick(least..=most))).collect();
    Terms {
        stock: each(0, 12 * scale),
        sale_limit: dice.pick(2..=8),
        item_limits: each(1, 5),
        hold_seconds: dice.pick(0..=3),
        ends_at: dice.one_in(4).then(|| now + dice.pick(1000..=RUSH_MILLIS) as Time),
    }
}

pub struct Workload<F> {
    pub front: F,
    pub terms: Terms,
    pub calls: RefCell<Vec<Call>>,
    scale: u64,
    last_buyers: Cell<u64>,
}

impl<F: Front> Workload<F> {
    /// For a sale that is open on these terms.
    pub fn new(front: F, terms: Terms, scale: u64) -> Self {
        Self { front, terms, calls: RefCell::default(), scale, last_buyers: Cell::default() }
    }

    /// Makes a call, and writes it down.
    pub async fn call(&self, request: Request) -> Outcome {
        let start = self.front.now();
        let outcome = self.front.answer(&request).await;
        self.calls.borrow_mut().push(Call { start, end: self.front.now(), request, outcome: outcome.clone() });
        outcome
    }

    pub async fn rush(&self, dice: &Dice) {
        let spread = dice.one_of([0, 100, RUSH_MILLIS]);
        let buyers = join_all((0..dice.pick(4..=24) * self.scale).map(|nth| self.shop(dice.fork(), nth, spread)));
        join(buyers, self.operate(dice.fork())).await;
    }

    fn any_sku(&self, dice: &Dice) -> String {
        dice.one_of(self.terms.stock.keys()).clone()
    }

    /// One key's life: an order, perhaps with a twin, then retries, steps and reads.
    async fn shop(&self, dice: Dice, nth: u64, spread_millis: u64) {
        let (buyer, key, partial) =
            (format!("buyer-{}", dice.pick(1..=12 * self.scale)), format!("key-{nth}"), dice.one_in(4));
        let most = dice.one_of([1, 4]);
        let lines: Lines = (0..dice.pick(1..=most)).map(|_| (self.any_sku(&dice), dice.pick(1..=most))).collect();
        let request = Request::Place { buyer, key, lines, partial };
        let place = || self.call(request.clone());
        dice.dawdle(0..=spread_millis).await;
        let mut outcome = if dice.one_in(3) { join(place(), place()).await.0 } else { place().await };
        for _ in 0..dice.pick(0..=3) {
            dice.dawdle(0..=dice.one_of([20, 2000])).await;
            match outcome.orders() {
                [order] if !dice.one_in(3) => _ = self.call(self.any_follow_up(&dice, order)).await,
                _ => outcome = place().await,
            }
        }
    }

    fn any_follow_up(&self, dice: &Dice, order: &Order) -> Request {
        let step = match dice.pick(1..=10) {
            1..=4 => Step::Confirm,
            5 => Step::Extend { until: self.front.now() + dice.pick(0..=3000) as Time },
            6 => Step::Cancel,
            7..=8 => Step::Refund { restock: order.restocks() },
            9 => return Request::Read { order: order.id.clone() },
            _ => return Request::List,
        };
        Request::Step { order: order.id.clone(), step }
    }

    async fn operate(&self, dice: Dice) {
        for _ in 0..dice.pick(0..=3) {
            dice.dawdle(0..=RUSH_MILLIS / 3).await;
            if dice.one_in(4) {
                self.front.change(Change::Paused(true)).await;
                dice.dawdle(0..=300).await;
                self.front.change(Change::Paused(false)).await;
            } else {
                self.front.change(Change::Stock(self.any_sku(&dice), dice.pick(0..=16 * self.scale))).await;
            }
        }
    }

    /// Of N one-unit buyers for N units, all win. Gives the audit after that.
    pub async fn sell_the_rest(&self) -> Option<Audit> {
        if !(self.front.change(Change::SellOff).await && self.front.change(Change::Paused(false)).await) {
            return None;
        }
        let free = self.front.audit().await?.free;
        let buy = |sku: &String| {
            let buyer = format!("last-{}", self.last_buyers.replace(self.last_buyers.get() + 1));
            self.call(Request::Place { buyer, key: "key".into(), lines: [(sku.clone(), 1)].into(), partial: false })
        };
        join_all(free.iter().flat_map(|(sku, count)| (0..*count).map(move |_| buy(sku)))).await;
        self.front.audit().await
    }
}
