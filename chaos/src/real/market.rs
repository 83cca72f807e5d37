//! The many short sales of a run: opening them, selling them off at the end, and judging each.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::client::Client;
use super::evidence;
use super::follower::Follower;
use super::sale::Sale;
use super::subscriber::Subscriber;
use crate::check::{Promise, Row, Violation, check, check_feed, check_without_commits};
use crate::dice::Dice;
use crate::history::{Audit, History, Order, Outcome, Request};
use crate::rig::{PATIENCE, Postgres, within};
use crate::workload::{RUSH_MILLIS, Workload, any_terms};

const OPENING_INTERVAL: Duration = Duration::from_millis(250);
/// Across regions, a sale takes so much longer to sell off. So fewer are opened, and more are closed at once.
const DISTANCE: u32 = 4;
const MOST_OPEN_SALES: usize = 64;
/// Lists pin down when things were committed, expiries above all.
const LIST_INTERVAL_MILLIS: u64 = 500;
const CLOSED_AT_ONCE: usize = 16;
const CLOSING_PAUSE: Duration = Duration::from_millis(500);

struct Stall<'a> {
    workload: Workload<Sale<'a>>,
    /// The last audit, and the last list of orders.
    closing: RefCell<Option<(Audit, Vec<Order>)>>,
}

pub struct Market<'a> {
    client: &'a Client<'a>,
    stalls: RefCell<Vec<Rc<Stall<'a>>>>,
    pub is_open: Cell<bool>,
}

pub struct Judged {
    pub sale: String,
    pub history: History,
    /// Not if the sale could not be closed, or Postgres does not have it as the cluster does.
    pub is_judged_whole: bool,
    pub violations: Vec<Violation>,
}

impl<'a> Market<'a> {
    pub fn new(client: &'a Client<'a>) -> Self {
        Self { client, stalls: RefCell::default(), is_open: true.into() }
    }

    fn slowness(&self) -> u32 {
        if self.client.has_regions() { DISTANCE } else { 1 }
    }

    /// Opens sales for as long as `is_open`, and returns when the rush for the last is over.
    pub async fn trade(&self, dice: Dice) {
        let openings = stream::iter(0..).then(async |nth| {
            sleep(OPENING_INTERVAL * self.slowness()).await;
            (nth, dice.fork())
        });
        let openings = openings.take_while(|_| std::future::ready(self.is_open.get()));
        openings.for_each_concurrent(MOST_OPEN_SALES, |(nth, dice)| self.hold_sale(nth, dice)).await;
    }

    async fn hold_sale(&self, nth: u64, dice: Dice) {
        // The large sales keep writes in flight for a fault to hit.
        let scale = dice.one_of([1, 1, 12]);
        let terms = any_terms(&dice, scale, self.client.now());
        let Some(sale) = Sale::open(self.client, format!("sale-{nth}"), &terms).await else { return };
        let stall = Rc::new(Stall { workload: Workload::new(sale, terms, scale), closing: RefCell::default() });
        self.stalls.borrow_mut().push(stall.clone());
        let list = async |at| {
            sleep(Duration::from_millis(at)).await;
            stall.workload.call(Request::List).await
        };
        let lists = (1..=RUSH_MILLIS / LIST_INTERVAL_MILLIS).map(|nth| list(nth * LIST_INTERVAL_MILLIS));
        join(stall.workload.rush(&dice), join_all(lists)).await;
    }

    /// Gives up at the first sale that can't be closed, since the others would each take as long to fail.
    pub async fn close(&self) {
        let stalls = self.stalls.borrow().clone();
        let closings = stream::iter(&stalls).map(|stall| timeout(PATIENCE, stall.close()));
        closings.buffer_unordered(CLOSED_AT_ONCE * self.slowness() as usize).all(async |closed| closed.is_ok()).await;
    }

    /// Waits for the feed. Also gives the reason if Postgres could not be read, or the follower or the subscriber saw something else.
    pub async fn judge(
        &self,
        postgres: &Postgres,
        follower: &Follower<'_>,
        subscriber: &Subscriber,
    ) -> (Vec<Judged>, Option<Violation>) {
        let (stalls, mut read) = (self.stalls.take(), Ok(BTreeMap::new()));
        let rows_of = |rows: &BTreeMap<String, Vec<Row>>, stall: &Stall| {
            rows.get(&stall.workload.front.id).cloned().unwrap_or_default()
        };
        within(PATIENCE / 2, async || {
            read = evidence::read_rows(postgres, self.client).await;
            let rows = read.as_ref().ok()?;
            stalls.iter().all(|stall| stall.feed_violations(&rows_of(rows, stall)).is_empty()).then_some(())
        })
        .await;
        let unread = read
            .as_ref()
            .err()
            .map(|error| Violation { promise: Promise::ReachesPostgres, evidence: format!("{error:#}") });
        let rows = read.unwrap_or_default();
        let unseen = follower.judge(rows.values().flatten()).await.or(subscriber.judge(rows.values().flatten()).await);
        (stalls.iter().map(|stall| stall.judge(&rows_of(&rows, stall))).collect(), unread.or(unseen))
    }
}

impl Stall<'_> {
    /// Sells what is left, and has every buyer ask once more, to see that all the faults since have lost nothing.
    async fn close(&self) {
        let workload = &self.workload;
        let mut orders: Vec<_> = workload.calls.borrow().iter().map(|call| call.request.clone()).collect();
        orders.retain(|request| matches!(request, Request::Place { .. }));
        orders.sort();
        orders.dedup();
        let is_last = |audit: &Audit| !audit.balanced || audit.held + audit.free.values().sum::<u64>() == 0;
        loop {
            if let Some(audit) = workload.sell_the_rest().await.filter(is_last) {
                join_all(orders.iter().map(|order| workload.call(order.clone()))).await;
                if let Outcome::Listed(listed) = workload.call(Request::List).await {
                    self.closing.replace(Some((audit, listed)));
                    return;
                }
            }
            sleep(CLOSING_PAUSE).await;
        }
    }

    fn feed_violations(&self, rows: &[Row]) -> Vec<Violation> {
        self.closing.borrow().as_ref().map_or_else(Vec::new, |(_, listed)| check_feed(rows, listed))
    }

    fn judge(&self, rows: &[Row]) -> Judged {
        let Workload { front, terms, calls, .. } = &self.workload;
        let mut violations = self.feed_violations(rows);
        let audit = self.closing.take().map(|(audit, _)| audit);
        if audit.is_none() {
            violations.push(Violation { promise: Promise::Progress, evidence: "the sale was not sold off".into() });
        }
        let (terms, calls, stocks) = (terms.clone(), calls.take(), front.stocks.take());
        let mut history = History { terms, calls, stocks, versions: Vec::new(), audit };
        let is_judged_whole = violations.is_empty();
        if is_judged_whole {
            history.versions = evidence::versions(rows, &history.calls);
            violations = check(&history);
        } else {
            // With the commits unknown, the other checks would cry wolf.
            violations.extend(check_without_commits(&history));
        }
        Judged { sale: front.id.clone(), history, is_judged_whole, violations }
    }
}
