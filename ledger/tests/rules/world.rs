//! A catalog and some shards in memory, with the least of a router that drives them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use stockade_ledger::audit::{Audit, audit};
use stockade_ledger::catalog::{self, Catalog};
use stockade_ledger::queue::{Cursor, Lineup, Rank};
use stockade_ledger::refill::{self, Recall, Waiter};
use stockade_ledger::shard::{Book, Claim, Command, Event, Refusal, Reply, Shard, Step, Supply};
use stockade_ledger::terms::{Details, Item, Limit, Settings, Terms};
use stockade_ledger::view::{Shortage, View};
use stockade_ledger::{
    Ask, Batch, GroupId, ItemNo, Ledger, Millis, Order, OrderId, Purchase, Receipt, Record, Region, Sale, Secret,
    Verdict,
};

pub const START: Millis = 1_800_000_000_000;
pub const HOLD: Millis = 600_000;

/// Items by SKU, stock and limit per buyer.
pub fn terms(items: &[(&str, u64, u64)]) -> Terms {
    let item = |&(sku, stock, limit): &(&str, u64, u64)| Item {
        sku: sku.into(),
        stock,
        details: Details { per_buyer: Some(Limit::Units(limit)), ..Details::default() },
    };
    Terms { settings: Settings::default(), items: items.iter().map(item).collect() }
}

/// A buyer's name ends in the number of their home shard.
pub fn purchase(buyer: &str, key: &str, lines: &[(&str, u64)], allow_partial: bool) -> Purchase {
    let asks = lines.iter().map(|&(sku, quantity)| Ask { sku: sku.into(), quantity }).collect();
    Purchase::new(buyer.into(), key.into(), asks, allow_partial).unwrap()
}

pub fn home(buyer: &str) -> GroupId {
    GroupId(buyer[buyer.len() - 1..].parse().unwrap())
}

pub fn placed(reply: Reply) -> Order {
    let Reply::Placed { order, .. } = reply else { panic!("no new order: {reply:?}") };
    Order::clone(&order)
}

pub fn shortage(sku: &str, shortage: Shortage) -> Reply {
    Reply::Refused(Refusal::Stock { sku: sku.into(), shortage })
}

pub fn lines(order: &Order) -> Vec<(&str, u32)> {
    order.lines.iter().map(|line| (line.label.sku.as_str(), line.quantity)).collect()
}

pub struct World {
    pub now: Millis,
    pub catalog: Ledger<Catalog>,
    pub shards: BTreeMap<GroupId, Ledger<Shard>>,
    pub journals: BTreeMap<GroupId, Vec<Record<Event>>>,
    /// The catalog's current record.
    pub sale: Arc<Sale>,
    /// The shards that views can't read.
    pub cut_off: BTreeSet<GroupId>,
    requests: u64,
}

impl World {
    pub fn new(shards: u16, terms: Terms) -> Self {
        Self::with_secret(shards, terms, 1)
    }

    pub fn with_secret(shards: u16, terms: Terms, seed: u128) -> Self {
        Self::in_regions(&[""], shards, terms, seed)
    }

    /// With this many shards in each.
    pub fn in_regions(names: &[&str], shards: u16, terms: Terms, seed: u128) -> Self {
        let secret = Secret { shuffling: seed.to_le_bytes(), signing: [2; 32] };
        let ring: Vec<_> = (1..=shards * names.len() as u16).map(GroupId).collect();
        let region = |(name, shards): (&&str, &[GroupId])| Region { name: (*name).into(), shards: shards.into() };
        let regions = names.iter().zip(ring.chunks(shards.into())).map(region).collect();
        let mut catalog = Ledger::new(Catalog::default());
        let create = catalog::Command::Create { id: "s".into(), epoch: 7, regions, secret, terms };
        let mut replies = catalog.apply(START, &Batch { deadline: START, commands: vec![create] }).replies;
        let Some(catalog::Reply::Stored(sale)) = replies.pop() else { panic!("the sale was not created") };
        let shards = ring.iter().map(|shard| (*shard, Ledger::new(Shard::new(*shard)))).collect();
        let (journals, cut_off) = Default::default();
        let mut world = Self { now: START, catalog, shards, journals, sale, cut_off, requests: 0 };
        world.push();
        world
    }

    /// Goes the way that a leader does: with no log entry if none is needed.
    pub fn send_all(&mut self, shard: GroupId, commands: Vec<Command>) -> Vec<Reply> {
        let ledger = self.shards.get_mut(&shard).unwrap();
        if let Some(replies) = ledger.answer(self.now, &commands) {
            return replies;
        }
        let applied = ledger.apply(self.now, &Batch { deadline: self.now, commands });
        self.journals.entry(shard).or_default().extend(applied.record);
        applied.replies
    }

    pub fn send(&mut self, shard: GroupId, command: Command) -> Reply {
        self.send_all(shard, vec![command]).remove(0)
    }

    /// Says whether the catalog took it. The shards are not told.
    pub fn tell_catalog(&mut self, command: catalog::Command) -> bool {
        let mut applied = self.catalog.apply(self.now, &Batch { deadline: self.now, commands: vec![command] });
        let Some(catalog::Reply::Stored(sale)) = applied.replies.pop() else { return false };
        self.sale = sale;
        true
    }

    pub fn push(&mut self) {
        for shard in self.sale.ring.clone() {
            self.send(shard, Command::Adopt(self.sale.clone()));
        }
    }

    pub fn claim(&mut self) -> Claim {
        self.requests += 1;
        Claim { since: self.now, nonce: self.requests }
    }

    pub fn view(&self) -> View {
        self.view_of(self.sale.item_numbers().collect())
    }

    fn view_of(&self, items: Vec<ItemNo>) -> View {
        let reachable = self.shards.iter().filter(|(shard, _)| !self.cut_off.contains(shard));
        let readings = reachable.map(|(shard, ledger)| (*shard, ledger.state.read(self.sale.no, &items))).collect();
        View { sale: self.sale.clone(), items, readings }
    }

    pub fn have_given(&mut self, gives: Vec<(GroupId, Command)>) -> Vec<Receipt> {
        let receipts = |(donor, give)| match self.send(donor, give) {
            Reply::Gave(receipts) => receipts,
            other => panic!("a donor answered {other:?}"),
        };
        gives.into_iter().flat_map(receipts).collect()
    }

    /// The first half of a round for one waiter: what it would then send its home shard.
    pub fn begin_round(&mut self, home: GroupId, waiter: &mut Waiter) -> Vec<Command> {
        let view = self.view_of(refill::items([&*waiter].into_iter(), BTreeSet::new()));
        let refill::Transfers { gives, mut receipts } = refill::plan(&view, home, [&mut *waiter].into_iter()).transfers;
        receipts.extend(self.have_given(gives));
        vec![Command::Receive { sale: self.sale.no, receipts }, waiter.command().clone()]
    }

    /// Gives `Short` only if a few rounds don't settle it.
    pub fn pursue(&mut self, home: GroupId, command: Command) -> Reply {
        let mut reply = self.send(home, command.clone());
        if reply == Reply::Behind {
            self.send(home, Command::Adopt(self.sale.clone()));
            reply = self.send(home, command.clone());
        }
        let mut waiter = Waiter::new(command, self.claim(), Default::default());
        for _ in 0..5 {
            let Reply::Short(needs) = reply else { break };
            waiter.needs = needs;
            let batch = self.begin_round(home, &mut waiter);
            reply = self.send_all(home, batch).remove(1);
        }
        reply
    }

    pub fn command_for(&self, purchase: Purchase) -> Command {
        self.command_with(purchase, Verdict::NoPass)
    }

    fn command_with(&self, purchase: Purchase, verdict: Verdict) -> Command {
        Command::Place {
            sale: self.sale.no,
            revision: self.sale.revision,
            purchase: purchase.into(),
            verdict,
            supply: Supply::default(),
        }
    }

    pub fn place(&mut self, purchase: Purchase) -> Reply {
        self.pursue(home(purchase.buyer()), self.command_for(purchase))
    }

    /// One unit of `A`.
    pub fn buy_with(&mut self, buyer: &str, key: &str, verdict: Verdict) -> Reply {
        self.pursue(home(buyer), self.command_with(purchase(buyer, key, &[("A", 1)], false), verdict))
    }

    pub fn cursor(&mut self) -> Cursor {
        let read = [catalog::Command::ReadCursor(self.sale.no)];
        let Some(catalog::Reply::Cursor(cursor)) = self.catalog.answer(self.now, &read).unwrap().pop() else {
            panic!("no cursor")
        };
        cursor
    }

    pub fn join(&mut self, buyer: &str) -> Rank {
        let (Sale { no: sale, revision, .. }, reach) = (Sale::clone(&self.sale), self.cursor().reach());
        let Reply::Rank(rank) =
            self.send(home(buyer), Command::Join { sale, revision, lot: self.sale.secret.lot(buyer), reach })
        else {
            panic!("no place")
        };
        rank
    }

    pub fn lineup(&mut self) -> Lineup {
        let (sale, reach, mut lineup) = (self.sale.no, self.cursor().reach(), Lineup::default());
        let ring = self.sale.ring.clone();
        lineup.update(ring.into_iter().map(|shard| match self.send(shard, Command::ReadQueue { sale, reach }) {
            Reply::Ladder(ladder) if !self.cut_off.contains(&shard) => (shard, Some(*ladder)),
            _ => (shard, None),
        }));
        lineup
    }

    /// Does rounds on the queue until they change nothing.
    pub fn tend(&mut self) {
        while let Some(through) = self.lineup().next() {
            let before = self.cursor();
            self.tell_catalog(catalog::Command::Advance { sale: self.sale.no, through });
            if self.cursor() == before {
                break;
            }
        }
    }

    /// With a new key.
    pub fn buy(&mut self, buyer: &str, lines: &[(&str, u64)]) -> Reply {
        let key = self.claim().nonce.to_string();
        self.place(purchase(buyer, &key, lines, false))
    }

    pub fn step(&mut self, order: OrderId, step: Step) -> Reply {
        self.pursue(order.shard, Command::Step { order, step, supply: Supply::default() })
    }

    pub fn read(&mut self, order: OrderId) -> Order {
        let Reply::Order(order) = self.send(order.shard, Command::Read(order)) else { panic!("no such order") };
        Order::clone(&order)
    }

    pub fn wait(&mut self, time: Millis) {
        self.now += time;
        for shard in self.sale.ring.clone() {
            self.send(shard, Command::Expire);
        }
    }

    /// Says whether the catalog took the terms. The shards are not told.
    pub fn amend(&mut self, terms: Terms, paused: bool) -> bool {
        let lowering = self.sale.lowering(&terms);
        for _ in 0..3 {
            match refill::recall(&self.view(), &lowering) {
                Ok(Recall::Ready(receipts)) => {
                    let Sale { no: sale, version, .. } = *self.sale;
                    return self.tell_catalog(catalog::Command::Update { sale, version, terms, paused, receipts });
                }
                Ok(Recall::Gather(gives)) => drop(self.have_given(gives)),
                Err(_) => break,
            }
        }
        false
    }

    pub fn change(&mut self, edit: impl FnOnce(&mut Terms)) -> bool {
        let mut terms = self.sale.terms.clone();
        edit(&mut terms);
        let taken = self.amend(terms, self.sale.paused);
        self.push();
        taken
    }

    /// Delivers everything that is in transit.
    pub fn sweep(&mut self) {
        let sale = self.sale.no;
        self.tell_catalog(catalog::Command::Receive { sale, receipts: self.view().receipts_for(GroupId::CATALOG) });
        self.push();
        for shard in self.sale.ring.clone() {
            self.send(shard, Command::Receive { sale, receipts: self.view().receipts_for(shard) });
        }
    }

    /// Rebuilds a shard from a checkpoint halfway through its journal and the records after it.
    pub fn restart(&mut self, id: GroupId) {
        let (early, late) = self.journals[&id].split_at(self.journals[&id].len().div_ceil(2));
        let mut ledger = Ledger::new(Shard::new(id));
        early.iter().for_each(|record| ledger.replay(record));
        let mut checkpoint = ledger.state.checkpoint(0);
        let branch = checkpoint.branches.remove(0);
        ledger.state = Shard::restore(id, checkpoint.common, vec![branch.head]);
        let pages = branch.pages.into_iter().map(|(_, page)| page).collect();
        ledger.state.unshelve(branch.sale, Book::restore(branch.labels.unwrap(), pages));
        late.iter().for_each(|record| ledger.replay(record));
        assert_eq!(ledger.state.checkpoint(0), self.shards[&id].state.checkpoint(0));
        self.shards.insert(id, ledger);
    }

    pub fn audit(&self) -> Audit {
        let recount = |ledger: &Ledger<Shard>| ledger.state.extract(self.sale.no, None).unwrap().recount();
        audit(&self.sale, &self.shards.iter().map(|(shard, ledger)| (*shard, recount(ledger))).collect())
    }

    /// The first item's available, held and sold units, once it is checked that all adds up.
    pub fn counts(&self) -> [u64; 3] {
        let audit = self.audit();
        assert!(audit.balanced, "{audit:?}");
        [audit.items[0].available, audit.items[0].held, audit.items[0].sold]
    }
}
