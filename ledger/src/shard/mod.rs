//! A shard: for every sale, a share of the stock and all that concerns the buyers who hash to it.

mod backup;
mod book;
mod branch;
mod checkpoint;
mod command;
mod dedup;
mod earmark;
mod enter;
mod entrants;
mod holds;
mod index;
mod inspect;
mod orders;
mod pin;
mod place;
mod removal;
mod step;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use backup::Progress;
use backup::Suspension;
pub use book::{Book, Page};
pub use branch::Head;
use branch::{Branch, refuse};
pub use checkpoint::{BranchCheckpoint, Checkpoint};
pub use command::{Claim, Command, Conflict, Event, Extension, Refusal, Reply, Step, Supply};
pub use inspect::{Extract, Filter, OrderPage};
pub use pin::Trial;
use removal::Removal;
pub use removal::Scrubber;
use serde::{Deserialize, Serialize};

use crate::order::Counted;
use crate::{
    Decision, GroupId, LINES_PER_ENTRY, Millis, Moment, Order, OrderId, Rules, Sale, SaleNo, Status, until_lines,
};

/// By a command that works through many holds: few enough that orders get their turn in between.
const LINES_CHANGED_AT_ONCE: usize = LINES_PER_ENTRY / 2;

pub struct Shard {
    id: GroupId,
    branches: BTreeMap<SaleNo, Branch>,
    common: Common,
}

/// What a shard keeps beside its branches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Common {
    /// Deleted sales, so that a late `Adopt` does not bring one back.
    forgotten: BTreeMap<SaleNo, Removal>,
    /// For real sales, and for test sales.
    feeds: [Backlog; 2],
    expects_feed: bool,
    suspension: Option<Suspension>,
    restore: Option<Progress>,
}

/// The journal records that Postgres may still lack: those after `fed`, up to `last`. A replica that was built from a
/// scrubbed journal may have a lower `last` than the others, so no decision may rest on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backlog {
    pub fed: u64,
    pub last: u64,
}

impl Shard {
    pub fn new(id: GroupId) -> Self {
        Self { id, branches: BTreeMap::new(), common: Common::default() }
    }

    pub fn backlog(&self, test: bool) -> Backlog {
        self.common.feeds[usize::from(test)]
    }

    pub fn has_holds_due(&self, now: Millis) -> bool {
        self.holds_due(now).next().is_some()
    }

    /// A book with holds never leaves memory.
    fn holds_due(&self, now: Millis) -> impl Iterator<Item = (&Branch, u32)> {
        let books = self
            .branches
            .values()
            .filter(|_| !self.is_restoring())
            .filter_map(|branch| Some((branch, branch.book.as_ref()?)));
        books.flat_map(move |(branch, book)| book.holds.due(now).map(move |number| (branch, number)))
    }

    fn in_sale(&self, sale: SaleNo, decide: impl FnOnce(&Branch) -> Decision<Self>) -> Decision<Self> {
        match self.branches.get(&sale) {
            Some(branch) => decide(branch),
            None if self.common.forgotten.contains_key(&sale) => refuse(Refusal::SaleNotFound),
            None => Decision::only(Reply::Behind),
        }
    }

    fn on_order(&self, id: OrderId, decide: impl FnOnce(&Branch, Order) -> Decision<Self>) -> Decision<Self> {
        match self.branches.get(&id.sale).and_then(|branch| Some((branch, branch.find(id)?))) {
            Some((branch, order)) => decide(branch, order),
            None => refuse(Refusal::OrderNotFound),
        }
    }

    fn lacks(&self, sale: &Sale) -> bool {
        let known = self.branches.get(&sale.no).map_or(0, |branch| branch.head.sale.revision);
        known < sale.revision && !self.common.forgotten.contains_key(&sale.no)
    }

    fn branch_mut(&mut self, sale: SaleNo, moment: Moment) -> &mut Branch {
        let branch = self.branches.get_mut(&sale).expect("an event is about a sale that the shard has");
        branch.head.touched = moment.position;
        branch
    }

    /// For a change that Postgres needs.
    fn branch_to_feed(&mut self, sale: SaleNo, test: bool, moment: Moment) -> &mut Branch {
        self.common.feeds[usize::from(test)].last = moment.position;
        let branch = self.branch_mut(sale, moment);
        branch.head.last_order = moment.position;
        branch
    }

    fn adopted(&mut self, sale: &Arc<Sale>, moment: Moment) {
        self.branches.entry(sale.no).or_insert_with(|| Branch::new(self.id, sale.clone(), moment.position));
        self.branch_mut(sale.no, moment).adopted(sale);
    }
}

impl Rules for Shard {
    type Command = Command;
    type Reply = Reply;
    type Event = Event;

    fn decide(&self, command: &Command, now: Millis) -> Decision<Self> {
        let done = |event: Option<Event>| Decision { reply: Reply::Done, events: event.into_iter().collect() };
        match command {
            Command::Import { after, progress, events } => self.import(*after, *progress, events),
            _ if self.is_restoring() => refuse(Refusal::Restoring),
            Command::Place { sale, revision, purchase, verdict, supply } => self.in_sale(*sale, |branch| {
                branch.mind_earmark(branch.place(*revision, purchase, verdict, supply, now), supply, now)
            }),
            Command::Step { order, step, supply } => self.on_order(*order, |branch, order| {
                branch.mind_earmark(branch.step(order, step, supply, now), supply, now)
            }),
            Command::Read(order) => self.on_order(*order, |_, order| Decision::only(Reply::Order(order.into()))),
            Command::Give { .. } if self.is_suspended(now) => Decision::only(Reply::Gave(Vec::new())),
            Command::Give { sale, to, claim, units } => {
                self.in_sale(*sale, |branch| branch.give(*to, *claim, units, now))
            }
            Command::Receive { sale, receipts } => self.in_sale(*sale, |branch| branch.receive(receipts)),
            Command::Adopt(sale) => done(self.lacks(sale).then(|| Event::Adopted(sale.clone()))),
            Command::Forget(sale) => self.forget(*sale),
            Command::Expire => {
                let expire = |(branch, number): (&Branch, u32)| {
                    Event::Changed(branch.order(number).moved_to(Status::Expired, now).into())
                };
                let expired = until_lines(LINES_CHANGED_AT_ONCE, self.holds_due(now).map(expire), Event::lines);
                Decision { reply: Reply::Done, events: expired.collect() }
            }
            &Command::Fed { test, position } => {
                done((self.backlog(test).fed != position).then_some(Event::Fed { test, position }))
            }
            Command::Join { sale, revision, lot, reach } => self.in_sale(*sale, |branch| {
                if branch.head.sale.revision < *revision {
                    Decision::only(Reply::Behind)
                } else {
                    branch.join(*lot, *reach, now)
                }
            }),
            &Command::SetAside { sale, lot, is_blocked } => {
                self.in_sale(sale, |branch| branch.set_aside(lot, is_blocked))
            }
            Command::Pin { sale, buyer, wanted, trial } => {
                let decision = self.in_sale(*sale, |branch| branch.pin(buyer, *wanted, trial.as_deref(), now));
                // The router asks again.
                if !decision.events.is_empty() && self.is_suspended(now) {
                    Decision::only(Reply::Behind)
                } else {
                    decision
                }
            }
            Command::Guess { sale, lot, is_right } => self.in_sale(*sale, |branch| branch.guess(*lot, *is_right, now)),
            &Command::ReadQueue { sale, reach } => {
                self.in_sale(sale, |branch| Decision::only(Reply::Ladder(branch.ladder(reach, now).into())))
            }
            &Command::ExtendHolds { sale, expires_at, after } => {
                self.in_sale(sale, |branch| branch.extend_holds(expires_at, after, now))
            }
            Command::ExpectFeed => done((!self.common.expects_feed).then_some(Event::FeedExpected)),
            Command::Erase { sale, buyer } => self.in_sale(*sale, |branch| branch.erase(buyer, now)),
            Command::Suspend(backup) => Self::suspend(*backup, now),
            Command::Resume(backup) => self.resume(*backup, now),
        }
    }

    fn evolve(&mut self, event: &Event, moment: Moment) {
        match event {
            Event::Placed { order, key, fingerprint } => {
                let branch = self.branch_to_feed(order.id.sale, order.test, moment);
                branch.head.note_epoch(order.id);
                branch.book_mut().add(order, key, *fingerprint, moment.position);
                branch.versioned(order, Counted::Available);
            }
            Event::Changed(order) => {
                let branch = self.branch_to_feed(order.id.sale, order.test, moment);
                let before = branch.book_mut().change(order, moment.position);
                branch.versioned(order, before.counted());
            }
            Event::Lapsed(order) => self.branch_mut(order.sale, moment).book_mut().lapse(order.number, moment.position),
            Event::Gave { sale, to, units } => {
                let branch = self.branch_mut(*sale, moment);
                units.iter().for_each(|units| branch.gave(*to, *units));
            }
            Event::Received { sale, receipts } => {
                let branch = self.branch_mut(*sale, moment);
                receipts.iter().for_each(|receipt| branch.received(receipt));
            }
            Event::Earmarked { sale, earmark } => {
                self.branch_mut(*sale, moment).head.earmarks.set(earmark.clone(), moment.time);
            }
            Event::Released { sale, claim } => {
                self.branch_mut(*sale, moment).head.earmarks.release(*claim, moment.time)
            }
            Event::Adopted(sale) => self.adopted(sale, moment),
            Event::Forgot(sale) => {
                let since = self.branches.remove(sale).map_or(moment.position, |branch| branch.head.since);
                self.common.forgotten.insert(*sale, Removal { since, at: moment.position });
            }
            Event::Fed { test, position } => self.common.feeds[usize::from(*test)].fed = *position,
            Event::Entered { sale, entrant } => {
                self.branch_mut(*sale, moment).book_mut().entrants.set(*entrant, moment.position)
            }
            Event::FeedExpected => self.common.expects_feed = true,
            Event::Erased { test, orders } => {
                let branch = self.branch_to_feed(orders[0].sale, *test, moment);
                branch.head.last_erasure = moment.position;
                branch.book_mut().erase(&Vec::from_iter(orders.iter().map(|order| order.number)), moment.position);
            }
            Event::Suspended(suspension) => self.common.suspension = *suspension,
            Event::Imported(progress) => self.common.restore = Some(*progress),
        }
    }

    fn lines_of(command: &Command) -> usize {
        match command {
            Command::Place { purchase, .. } => purchase.asks.len(),
            Command::Pin { trial: Some(trial), .. } => trial.purchase.asks.len(),
            Command::Adopt(sale) => sale.slots.len(),
            Command::Import { .. } => LINES_PER_ENTRY,
            Command::Expire | Command::ExtendHolds { .. } => LINES_CHANGED_AT_ONCE,
            _ => 1,
        }
    }

    fn lines_in(decision: &Decision<Self>) -> usize {
        let replied = match &decision.reply {
            Reply::Placed { order, .. } | Reply::Order(order) => order.lines.len(),
            Reply::Refused(Refusal::Step(_, order)) => order.lines.len(),
            Reply::Refused(Refusal::LimitReached { orders, .. }) => orders.iter().map(|order| order.lines.len()).sum(),
            _ => 0,
        };
        replied.max(decision.events.iter().map(Event::lines).sum())
    }

    fn expect(&self, commands: &[Command]) {
        let buyer = |command| match command {
            &Command::Place { sale, ref purchase, .. } => {
                Some((&self.branches.get(&sale)?.book.as_ref()?.dedup, purchase.buyer()))
            }
            _ => None,
        };
        dedup::fetch(commands.iter().filter_map(buyer));
    }

    fn turns_between(&self, command: &Command, from: Millis, to: Millis) -> bool {
        let (Command::Place { sale, .. }
        | Command::Join { sale, .. }
        | Command::Pin { sale, .. }
        | Command::ReadQueue { sale, .. }) = command
        else {
            return false;
        };
        self.branches.get(sale).is_some_and(|branch| branch.head.sale.phase(from) != branch.head.sale.phase(to))
    }
}
