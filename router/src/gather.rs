//! Refills. Each sale and shard has a desk where requests wait that the shard could not fill, and one task at most that
//! works on it, in the rounds that [`ledger::refill`] plans.
//!
//! With regions there are two desks, so that a refill from next door never waits for a round that crosses an ocean.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter::from_fn;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ledger::refill::{self, Plan, Waiter};
use ledger::shard::{Command, Refusal, Reply};
use ledger::{Few, GroupId, ItemNo, LINES_PER_ENTRY, Receipt, Sale, SaleNo, until_lines};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout_at};

use crate::directory::Listing;
use crate::{Effort, Failure, Router};

const MAX_WAITING: usize = 32_768;
/// A round has at least this long, however little time its oldest request has left.
const SHORTEST_ROUND: Duration = Duration::from_millis(300);
const LONGEST_ROUND: Duration = Duration::from_secs(3);
/// Rounds that settle nobody are spaced out, up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// The shards that a desk reads and takes units from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Region,
    Cluster,
}

/// Nearest first.
fn scopes(sale: &Sale) -> &'static [Scope] {
    if sale.has_regions() { &[Scope::Region, Scope::Cluster] } else { &[Scope::Cluster] }
}

pub struct Desks(BTreeMap<(GroupId, Scope), Mutex<Inbox>>);

impl Desks {
    pub fn new(sale: &Sale) -> Self {
        let of_shard = |shard| scopes(sale).iter().map(move |scope| ((shard, *scope), Mutex::default()));
        Self(sale.ring.iter().copied().flat_map(of_shard).collect())
    }
}

#[derive(Default)]
struct Inbox {
    slips: VecDeque<Slip>,
    running_low: BTreeSet<ItemNo>,
    staffed: bool,
}

/// A request at a desk.
struct Slip {
    waiter: Waiter,
    effort: Effort,
    done: oneshot::Sender<(Effort, Result<Reply, Failure>)>,
}

impl Slip {
    fn finish(self, outcome: Result<Reply, Failure>) {
        let _ = self.done.send((self.effort, outcome));
    }
}

impl Router {
    /// Waits until the home shard has another reply than `Short`.
    pub(crate) async fn gather(
        self: &Arc<Self>,
        listing: &Listing,
        home: GroupId,
        waiter: Waiter,
        effort: &mut Effort,
    ) -> Result<Reply, Failure> {
        let (done, finished) = oneshot::channel();
        self.seat(listing, home, scopes(&listing.sale)[0], Slip { waiter, effort: *effort, done });
        // A caller that stops waiting stays in doubt.
        effort.doubtful = true;
        let outcome;
        (*effort, outcome) = finished.await.map_err(|_| Failure::Unknown)?;
        outcome
    }

    /// Starts a refill before these buckets run dry.
    pub(crate) fn top_up(self: &Arc<Self>, listing: &Listing, home: GroupId, items: impl Iterator<Item = ItemNo>) {
        let items = Vec::from_iter(items);
        for scope in scopes(&listing.sale) {
            self.at_desk(listing, home, *scope, |inbox| inbox.running_low.extend(&items));
        }
    }

    fn seat(self: &Arc<Self>, listing: &Listing, home: GroupId, scope: Scope, slip: Slip) {
        self.at_desk(listing, home, scope, |inbox| {
            if inbox.slips.len() < MAX_WAITING {
                inbox.slips.push_back(slip)
            } else {
                slip.finish(Err(Failure::Overloaded))
            }
        });
    }

    fn at_desk(self: &Arc<Self>, listing: &Listing, home: GroupId, scope: Scope, leave: impl FnOnce(&mut Inbox)) {
        let mut inbox = listing.desks.0[&(home, scope)].lock();
        if !mem::replace(&mut inbox.staffed, true) {
            tokio::spawn(self.clone().staff(listing.sale.no, home, scope, listing.desks.clone()));
        }
        leave(&mut inbox)
    }

    async fn staff(self: Arc<Self>, sale: SaleNo, home: GroupId, scope: Scope, desks: Arc<Desks>) {
        let (mut slips, mut pause) = (Vec::<Slip>::new(), Duration::ZERO);
        loop {
            slips
                .extract_if(.., |slip| slip.effort.is_spent())
                .for_each(|spent| spent.finish(Err(Failure::StockUnreachable)));
            let running_low = {
                let mut inbox = desks.0[&(home, scope)].lock();
                let lines = |slip: &Slip| slip.waiter.needs.len();
                let room = LINES_PER_ENTRY.saturating_sub(slips.iter().map(lines).sum());
                slips.extend(until_lines(room, from_fn(|| inbox.slips.pop_front()), lines));
                inbox.staffed = !(slips.is_empty() && inbox.running_low.is_empty());
                if !inbox.staffed {
                    return;
                }
                mem::take(&mut inbox.running_low)
            };
            let Some(listing) = self.directory.by_no(sale) else {
                slips.drain(..).for_each(|slip| slip.finish(Err(Refusal::SaleNotFound.into())));
                continue;
            };
            let waiting = slips.len();
            slips = self.round(&listing, home, scope, slips, running_low, pause == LONGEST_PAUSE).await;
            if waiting > 0 && slips.len() == waiting {
                sleep(pause).await;
                pause = (2 * pause).clamp(Duration::from_millis(2), LONGEST_PAUSE);
            } else {
                pause = Duration::ZERO;
            }
        }
    }

    /// Gives back the slips that have to go on waiting.
    async fn round(
        self: &Arc<Self>,
        listing: &Listing,
        home: GroupId,
        scope: Scope,
        mut slips: Vec<Slip>,
        running_low: BTreeSet<ItemNo>,
        is_stuck: bool,
    ) -> Vec<Slip> {
        metrics::counter!("stockade_refill_rounds_total").increment(1);
        let (start, shortest) = (Instant::now(), self.stretched(SHORTEST_ROUND));
        let deadline = slips.iter().map(|slip| slip.effort.deadline).fold(start + LONGEST_ROUND, Ord::min);
        let deadline = deadline.max(start + shortest);
        slips.sort_by_key(|slip| slip.waiter.claim());
        let items = refill::items(slips.iter().map(|slip| &slip.waiter), running_low);
        let shards = if scope == Scope::Region { listing.sale.near(home) } else { &listing.sale.ring };
        let view = self.view_of(listing, shards, items, deadline).await;
        if is_stuck {
            // A sweep goes by totals over all items, in which one item's stranded units can hide behind another's refills.
            self.deliver_to_shards(&view, deadline).await;
        }
        let Plan { transfers, attempts, served } =
            refill::plan(&view, home, slips.iter_mut().map(|slip| &mut slip.waiter));
        let mut receipts = transfers.receipts;
        receipts.extend(self.have_given(transfers.gives, deadline).await);

        let (mut going, mut staying) = (Vec::new(), Vec::new());
        for ((slip, goes), is_served) in slips.into_iter().zip(attempts).zip(served) {
            if scope == Scope::Region && !is_served {
                self.seat(listing, home, Scope::Cluster, slip);
            } else {
                if goes && !slip.effort.is_spent() { &mut going } else { &mut staying }.push(slip);
            }
        }
        if going.is_empty() && receipts.is_empty() {
            return staying;
        }
        let mut commands = Few::from_buf([Command::Receive { sale: listing.sale.no, receipts }]);
        commands.extend(going.iter().map(|slip| slip.waiter.command().clone()));
        let mut effort = Effort::until(deadline.max(Instant::now() + shortest));
        let mut replies = self.shard(home).call_together(commands, &mut effort).await.into_iter().flatten().skip(1);
        for mut slip in going {
            slip.effort.doubtful |= effort.doubtful;
            match replies.next() {
                Some(Reply::Short(needs)) => {
                    slip.waiter.needs = needs;
                    staying.push(slip);
                }
                Some(reply) => {
                    if scope == Scope::Cluster && listing.sale.has_regions() && matches!(reply, Reply::Placed { .. }) {
                        metrics::counter!("stockade_orders_waited_far_total").increment(1);
                    }
                    slip.finish(Ok(reply));
                }
                None => staying.push(slip),
            }
        }
        staying
    }

    /// Gives the receipts of the donors that answer in time. What the others sent shows in the next view.
    pub(crate) async fn have_given(&self, gives: Vec<(GroupId, Command)>, deadline: Instant) -> Vec<Receipt> {
        metrics::counter!("stockade_gives_total").increment(gives.len() as u64);
        let give = |(donor, give)| async move {
            match timeout_at(deadline, self.shard(donor).call(give, &mut Effort::until(deadline))).await {
                Ok(Ok(Reply::Gave(receipts))) => receipts,
                _ => Vec::new(),
            }
        };
        join_all(gives.into_iter().map(give)).await.concat()
    }
}
