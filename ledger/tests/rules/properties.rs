//! Random commands on several ledgers, with transfers and terms that arrive late, twice, out of order or never.
//! The promises are checked after every one, against a model that knows only what the journals say of orders.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use stockade_ledger::shard::{Command, Event, Refusal, Reply, Step};
use stockade_ledger::terms::Limit;
use stockade_ledger::{GroupId, ItemNo, Order, OrderId, Receipt, Sale, Status, Units, catalog};

use crate::world::{HOLD, World, placed, purchase, terms};

const SHARDS: u16 = 3;
const SKUS: [&str; 3] = ["A", "B", "C"];
const ITEM_LIMITS: [u64; 3] = [1, 3, 5];
const SALE_LIMIT: u64 = 6;

#[derive(Clone, Debug)]
enum Action {
    Place {
        buyer: u16,
        key: u8,
        lines: Vec<(usize, u64)>,
        partial: bool,
    },
    /// An earlier `Place`, word for word.
    Retry(Index),
    Step(Index, Step),
    /// The receipt goes into the post.
    Give {
        from: u16,
        to: u16,
        item: u32,
        count: u64,
    },
    /// Any receipt that was ever posted.
    Deliver(Index),
    SetStock {
        item: usize,
        stock: u64,
    },
    /// Any revision that the catalog ever had.
    Adopt(u16, Index),
    Wait(i64),
    Sweep,
    Restart(u16),
}

fn action() -> impl Strategy<Value = Action> {
    let lines = prop::collection::vec((0..SKUS.len(), 1..=3u64), 1..=3);
    let step = prop_oneof![
        3 => Just(Step::Confirm { reference: None }),
        2 => Just(Step::Cancel),
        2 => any::<bool>().prop_map(|restock| Step::Refund { restock }),
        1 => (0..4 * HOLD).prop_map(|after| Step::Extend { expires_at: crate::world::START + after }),
    ];
    prop_oneof![
        8 => (0..6u16, 0..6u8, lines, any::<bool>()).prop_map(|(buyer, key, lines, partial)| Action::Place { buyer, key, lines, partial }),
        2 => any::<Index>().prop_map(Action::Retry),
        6 => (any::<Index>(), step).prop_map(|(order, step)| Action::Step(order, step)),
        3 => (1..=SHARDS, 0..=SHARDS, 0..3u32, 1..5u64).prop_map(|(from, to, item, count)| Action::Give { from, to, item, count }),
        4 => any::<Index>().prop_map(Action::Deliver),
        1 => (0..SKUS.len(), 0..16u64).prop_map(|(item, stock)| Action::SetStock { item, stock }),
        2 => (1..=SHARDS, any::<Index>()).prop_map(|(shard, revision)| Action::Adopt(shard, revision)),
        2 => (0..HOLD).prop_map(Action::Wait),
        1 => Just(Action::Sweep),
        1 => (1..=SHARDS).prop_map(Action::Restart),
    ]
}

/// The units asked for of each item, and whether a part will do.
type Request = (BTreeMap<usize, u64>, bool);

struct Run {
    world: World,
    post: Vec<(GroupId, Receipt)>,
    revisions: Vec<Arc<Sale>>,
    placings: Vec<Action>,
    /// The order that each buyer and key was given, and the request that got it.
    keys: BTreeMap<(u16, u8), (OrderId, Request)>,
    restocked: Vec<OrderId>,
}

fn pick<T: Clone>(index: Index, all: &[T]) -> Option<T> {
    (!all.is_empty()).then(|| index.get(all).clone())
}

impl Run {
    fn new(stocks: [u64; 3]) -> Self {
        let mut terms = terms(&[0, 1, 2].map(|at| (SKUS[at], stocks[at], ITEM_LIMITS[at])));
        terms.settings.per_buyer = Some(Limit::Units(SALE_LIMIT));
        let world = World::new(SHARDS, terms);
        Self {
            revisions: vec![world.sale.clone()],
            world,
            post: vec![],
            placings: vec![],
            keys: BTreeMap::new(),
            restocked: vec![],
        }
    }

    /// Each order as its last event has it.
    fn orders(&self) -> BTreeMap<OrderId, &Order> {
        let mut orders = BTreeMap::<OrderId, &Order>::new();
        for event in self.world.journals.values().flatten().flat_map(|record| &record.events) {
            if let Event::Placed { order, .. } | Event::Changed(order) = event {
                let before = orders.insert(order.id, order).map_or(0, |before| before.standing.version);
                assert_eq!(order.standing.version, before + 1);
            }
        }
        orders
    }

    /// The units that are held or sold, by buyer and SKU.
    fn taken(&self) -> Vec<(String, String, u64)> {
        let has_units = |order: &&Order| match order.standing.status {
            Status::Held | Status::Confirmed => true,
            Status::Refunded => !self.restocked.contains(&order.id),
            Status::Expired | Status::Cancelled => false,
        };
        let orders = self.orders().into_values().filter(has_units);
        let lines = orders.flat_map(|order| order.lines.iter().map(move |line| (order, line)));
        lines.map(|(order, line)| (order.buyer.to_string(), line.label.sku.to_string(), line.quantity.into())).collect()
    }

    fn free(&self, sku: &str) -> u64 {
        let stock = self.world.sale.terms.items.iter().find(|item| item.sku == sku).unwrap().stock;
        let taken: u64 = self.taken().iter().filter(|line| line.1 == sku).map(|line| line.2).sum();
        stock.checked_sub(taken).expect("oversold")
    }

    fn place(&mut self, buyer: u16, key: u8, lines: &[(usize, u64)], partial: bool) {
        let mut asked = BTreeMap::new();
        lines.iter().for_each(|(item, count)| *asked.entry(*item).or_default() += count);
        let named: Vec<_> = lines.iter().map(|(item, count)| (SKUS[*item], *count)).collect();
        let name = format!("u{buyer}-{}", buyer % SHARDS + 1);
        let reply = self.world.place(purchase(&name, &key.to_string(), &named, partial));
        let request = (asked, partial);
        match (self.keys.get(&(buyer, key)), reply) {
            (Some((id, first)), Reply::Order(order)) => assert_eq!((order.id, &request), (*id, first)),
            (Some((_, first)), Reply::Refused(Refusal::KeyReused)) => assert_ne!(&request, first),
            (None, Reply::Placed { order, .. }) => {
                let got: BTreeMap<_, _> = order.units().map(|units| (units.item.index(), units.count)).collect();
                assert!(if partial {
                    got.iter().all(|(item, count)| *count <= request.0[item])
                } else {
                    got == request.0
                });
                self.keys.insert((buyer, key), (order.id, request));
            }
            (None, Reply::Refused(Refusal::Stock { sku, .. })) => {
                let item = SKUS.iter().position(|known| *known == sku).unwrap();
                assert!(self.free(&sku) < if partial { 1 } else { request.0[&item] }, "a false refusal for {sku}");
            }
            (None, Reply::Refused(Refusal::LimitReached { .. }) | Reply::Short(_)) => {}
            (known, reply) => panic!("a key that had {known:?} was answered {reply:?}"),
        }
    }

    fn act(&mut self, action: Action) {
        let sale = self.world.sale.no;
        match action {
            Action::Place { buyer, key, ref lines, partial } => {
                self.place(buyer, key, lines, partial);
                self.placings.push(action);
            }
            Action::Retry(index) => pick(index, &self.placings).into_iter().for_each(|action| self.act(action)),
            Action::Step(index, step) => {
                let orders: Vec<_> = self.orders().values().map(|order| (order.id, order.standing.status)).collect();
                if let Some((id, status)) = pick(index, &orders) {
                    self.restocked
                        .extend((status == Status::Confirmed && step == Step::Refund { restock: true }).then_some(id));
                    self.world.step(id, step);
                }
            }
            Action::Give { from, to, item, count } if from != to => {
                let (to, claim, units) = (GroupId(to), self.world.claim(), vec![Units { item: ItemNo(item), count }]);
                let receipts = self.world.have_given(vec![(GroupId(from), Command::Give { sale, to, claim, units })]);
                self.post.extend(receipts.into_iter().map(|receipt| (to, receipt)));
            }
            Action::Give { .. } => {}
            Action::Deliver(index) => match pick(index, &self.post) {
                Some((GroupId::CATALOG, receipt)) => {
                    self.world.tell_catalog(catalog::Command::Receive { sale, receipts: vec![receipt] });
                }
                Some((to, receipt)) => drop(self.world.send(to, Command::Receive { sale, receipts: vec![receipt] })),
                None => {}
            },
            Action::SetStock { item, stock } => {
                let mut terms = self.world.sale.terms.clone();
                terms.items[item].stock = stock;
                self.world.amend(terms, false);
            }
            Action::Adopt(shard, index) => {
                drop(self.world.send(GroupId(shard), Command::Adopt(index.get(&self.revisions).clone())))
            }
            Action::Wait(time) => self.world.wait(time),
            Action::Sweep => self.world.sweep(),
            Action::Restart(shard) => self.world.restart(GroupId(shard)),
        }
        self.revisions.push(self.world.sale.clone());
    }

    fn check(&self) {
        let audit = self.world.audit();
        assert!(audit.balanced, "{audit:?}");
        for item in &audit.items {
            assert_eq!(item.available + u64::try_from(item.in_transit).unwrap(), self.free(&item.sku));
        }
        assert_eq!(self.orders().len(), self.keys.len());
        let taken = self.taken();
        for (buyer, ..) in &taken {
            let of = |sku: &str| taken.iter().filter(|line| line.0 == *buyer && line.1 == sku).map(|line| line.2).sum();
            let used: [u64; 3] = SKUS.map(of);
            assert!(used.iter().zip(ITEM_LIMITS).all(|(used, limit)| *used <= limit), "{buyer} has {used:?}");
            assert!(used.iter().sum::<u64>() <= SALE_LIMIT, "{buyer} has {used:?}");
        }
    }

    fn sell_the_rest(&mut self) {
        self.world.wait(10 * HOLD);
        self.world.sweep();
        for sku in SKUS {
            for buyer in 0..self.free(sku) {
                placed(self.world.buy(&format!("last-{sku}-{buyer}-1"), &[(sku, 1)]));
            }
            assert!(matches!(self.world.buy("too-late-2", &[(sku, 1)]), Reply::Refused(Refusal::Stock { .. })));
        }
    }
}

pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nothing_is_oversold_doubled_or_over_a_limit(stocks in [0..12u64, 0..12, 0..12], actions in prop::collection::vec(action(), 0..120)) {
        let mut run = Run::new(stocks);
        for action in actions {
            run.act(action);
            run.check();
        }
        run.sell_the_rest();
    }
}
