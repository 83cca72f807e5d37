//! The queue: its shuffle, its cursor, and its positions.

use std::collections::BTreeMap;

use proptest::prelude::*;
use stockade_ledger::queue::{Rank, Turn};
use stockade_ledger::shard::Step;
use stockade_ledger::terms::{Entry, Terms};
use stockade_ledger::{GroupId, Millis, OrderId, Pass, RegionNo, Verdict, catalog};

use crate::properties::seeded;
use crate::world::{START, World, placed, terms};

const PASS: Millis = 120_000;
const OPENING: Millis = 1000;

/// It opens a second after the start.
fn queued(stock: u64) -> Terms {
    let mut terms = terms(&[("A", stock, 1000)]);
    terms.settings.entry = Some(Entry { queue: Some(true), ..Entry::default() });
    terms.settings.starts_at = Some(START + OPENING);
    terms.settings.hold_seconds = Some(1_000_000);
    terms
}

fn buyer(nth: usize) -> String {
    format!("u{nth}-{}", 1 + nth % 3)
}

/// An open sale with this many in line, in the order of their numbers.
fn line(stock: u64, buyers: usize) -> (World, Vec<Rank>) {
    let mut world = World::new(3, queued(stock));
    world.wait(OPENING);
    let arrive = |nth| {
        world.now += 1;
        world.join(&buyer(nth))
    };
    let ranks = (0..buyers).map(arrive).collect();
    world.tend();
    (world, ranks)
}

/// Such as "..AAww", for two who have lapsed, two who are admitted and two who wait.
fn turns(world: &mut World, ranks: &[Rank]) -> String {
    let cursor = world.cursor();
    let letter = |rank: &Rank| match cursor.turn_of(*rank) {
        Turn::Lapsed => '.',
        Turn::Admitted { .. } => 'A',
        Turn::Waiting => 'w',
    };
    ranks.iter().map(letter).collect()
}

fn order(world: &mut World, nth: usize, rank: Rank) -> OrderId {
    let Turn::Admitted { until } = world.cursor().turn_of(rank) else { panic!("buyer {nth} is not admitted") };
    let (pass, key) = (
        Pass { expires_at: until, vetted: true, rank: Some(rank), region: RegionNo::FIRST },
        world.claim().nonce.to_string(),
    );
    placed(world.buy_with(&buyer(nth), &key, Verdict::Pass(pass))).id
}

#[test]
fn every_order_of_four_early_buyers_is_as_likely_as_any_other() {
    let mut counts = BTreeMap::<_, f64>::new();
    for secret in 0..4800 {
        let (mut world, mut buyers) = (World::with_secret(3, queued(1), secret), [0, 1, 2, 3]);
        let ranks = buyers.map(|nth| world.join(&buyer(nth)));
        buyers.sort_by_key(|nth| ranks[*nth]);
        *counts.entry(buyers).or_default() += 1.0;
    }
    let chi_squared: f64 = counts.values().map(|count| (count - 200.0).powi(2) / 200.0).sum();
    // With 23 degrees of freedom, a fair shuffle passes 49.7 once in a thousand.
    assert!(counts.len() == 24 && chi_squared < 49.7, "{chi_squared}: {counts:?}");
}

#[test]
fn coming_first_before_the_opening_is_no_advantage() {
    let mut world = World::new(3, queued(1000));
    let ranks: Vec<_> = (0..10_000).map(|nth| world.join(&buyer(nth))).collect();
    world.tend();
    assert!(!turns(&mut world, &ranks).contains('A'));
    world.wait(OPENING);
    world.tend();
    let winners: Vec<_> = ranks.chunks(1000).map(|tenth| turns(&mut world, tenth).matches('A').count()).collect();
    assert!(winners.iter().sum::<usize>() == 1000 && winners.iter().all(|won| (70..130).contains(won)), "{winners:?}");
}

#[test]
fn a_draw_can_t_be_rolled_again() {
    let mut world = World::new(3, queued(1));
    let drawn = world.join("u1");
    let chances: [fn(&mut World); 5] = [
        |world| world.wait(1),
        |world| _ = world.join("other1"),
        |world| _ = world.change(|terms| terms.settings.starts_at = Some(START + 2 * OPENING)),
        |world| world.restart(GroupId(1)),
        |world| world.wait(2 * OPENING),
    ];
    for chance in chances {
        chance(&mut world);
        assert_eq!(world.join("u1"), drawn);
    }

    // Nor does the time of joining, or who came before, go into it.
    let mut later = World::new(3, queued(1));
    later.wait(OPENING - 1);
    later.join("other1");
    assert_eq!(later.join("u1"), drawn);
    later.wait(1);
    assert!(later.join("late1") > drawn.max(later.join("other1")));
}

#[test]
fn the_next_are_admitted_when_the_first_never_order_and_those_go_to_the_back() {
    let (mut world, mut ranks) = line(2, 6);
    assert_eq!(turns(&mut world, &ranks), "AAwwww");
    order(&mut world, 1, ranks[1]);
    world.wait(PASS - 1);
    world.tend();
    assert_eq!(turns(&mut world, &ranks), "AAwwww");
    world.wait(1);
    world.tend();
    assert_eq!(turns(&mut world, &ranks), "..Awww");
    ranks[0] = world.join(&buyer(0));
    let admitted = world.cursor().reach().admitted;
    assert_eq!([3, 5, 0].map(|nth| world.lineup().position(ranks[nth], admitted)), [1, 3, 4]);
}

#[test]
fn returned_and_added_units_go_to_the_next_in_line() {
    let (mut world, ranks) = line(2, 8);
    let orders = [0, 1].map(|nth| order(&mut world, nth, ranks[nth]));
    world.tend();
    assert_eq!(turns(&mut world, &ranks), "AAwwwwww");
    world.step(orders[0], Step::Cancel);
    world.tend();
    assert_eq!(turns(&mut world, &ranks), "AAAwwwww");
    world.change(|terms| terms.items[0].stock += 3);
    world.tend();
    assert_eq!(turns(&mut world, &ranks), "AAAAAAww");
}

#[test]
fn only_sold_units_leave_nothing_to_wait_for() {
    let (mut world, ranks) = line(1, 2);
    let (id, revision) = (order(&mut world, 0, ranks[0]), world.sale.revision);
    assert!(!world.lineup().is_sold_out(revision));
    world.step(id, Step::Confirm { reference: None });
    assert_eq!([revision, revision + 1].map(|revision| world.lineup().is_sold_out(revision)), [true, false]);
    world.cut_off.insert(GroupId(2));
    assert!(!world.lineup().is_sold_out(revision));
}

#[test]
fn nobody_loses_an_admission_to_a_pause_or_an_outage() {
    let stoppages: [fn(&mut World, bool); 2] = [
        |world, is_on| {
            world.amend(world.sale.terms.clone(), is_on);
            world.push();
        },
        |world, is_on| world.cut_off = is_on.then_some(GroupId(3)).into_iter().collect(),
    ];
    for (stop, time) in stoppages.into_iter().zip([PASS - 1, 2 * PASS]) {
        let (mut world, ranks) = line(1, 3);
        stop(&mut world, true);
        world.change(|terms| terms.items[0].stock += 1);
        world.wait(time);
        world.tend();
        assert_eq!(turns(&mut world, &ranks), "Aww");
        stop(&mut world, false);
        world.tend();
        assert_eq!(world.cursor().turn_of(ranks[0]), Turn::Admitted { until: world.now + PASS });
    }
}

#[test]
fn positions_are_exact_at_the_front_and_close_behind_it() {
    let mut world = World::new(3, queued(1));
    let mut ranks: Vec<_> = (0..20_000).map(|nth| world.join(&buyer(nth))).collect();
    world.wait(OPENING);
    for nth in 20_000..30_000 {
        world.now += [0, 0, 1, 0, 5000][nth / 100 % 5];
        ranks.push(world.join(&buyer(nth)));
    }
    ranks.sort();
    let lineup = world.lineup();
    assert_eq!(lineup.waiting(Rank::default()), 30_000);
    for (rank, truth) in ranks.into_iter().zip(1..) {
        let position = lineup.position(rank, Rank::default());
        assert!(position.abs_diff(truth) <= if truth <= 256 { 0 } else { truth / 32 }, "{position} for {truth}");
    }
}

#[derive(Clone, Debug)]
enum Action {
    Join(usize),
    Order(usize),
    CancelOldest,
    Restock(u64),
    Wait(Millis),
    /// A slow router reads the shards, and its `Advance` of the time before arrives.
    Straggle,
    Restart(u16),
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        8 => (0..30usize).prop_map(Action::Join),
        8 => (0..30usize).prop_map(Action::Order),
        1 => Just(Action::CancelOldest),
        1 => (1..3u64).prop_map(Action::Restock),
        2 => prop_oneof![Just(1), Just(OPENING), Just(PASS / 2)].prop_map(Action::Wait),
        2 => Just(Action::Straggle),
        1 => (1..=3u16).prop_map(Action::Restart),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_free_unit_has_one_admitted_buyer_for_as_long_as_any_wait(actions in prop::collection::vec(action(), 1..150)) {
        let mut world = World::new(3, queued(3));
        // Each buyer's rank, and whether they have ordered from it.
        let (mut places, mut orders, mut straggler) = (BTreeMap::<usize, (Rank, bool)>::new(), Vec::new(), None);
        for action in actions {
            let cursor = world.cursor();
            match action {
                Action::Join(nth) => {
                    let rank = world.join(&buyer(nth));
                    match places.get(&nth).filter(|(known, _)| cursor.turn_of(*known) != Turn::Lapsed) {
                        Some((known, _)) => prop_assert_eq!(*known, rank),
                        None => {
                            prop_assert_eq!(cursor.turn_of(rank), Turn::Waiting);
                            places.insert(nth, (rank, false));
                        }
                    }
                }
                Action::Order(nth) => {
                    let is_admitted = |rank| matches!(cursor.turn_of(rank), Turn::Admitted { .. });
                    if let Some((rank, has_ordered)) = places.get_mut(&nth).filter(|place| is_admitted(place.0) && !place.1) {
                        orders.push(order(&mut world, nth, *rank));
                        *has_ordered = true;
                    }
                }
                Action::CancelOldest if !orders.is_empty() => _ = world.step(orders.remove(0), Step::Cancel),
                Action::CancelOldest => {}
                Action::Restock(units) => _ = world.change(|terms| terms.items[0].stock += units),
                Action::Wait(time) => world.wait(time),
                Action::Straggle => {
                    if let Some(through) = std::mem::replace(&mut straggler, world.lineup().next()) {
                        world.tell_catalog(catalog::Command::Advance { sale: world.sale.no, through });
                    }
                }
                Action::Restart(shard) => world.restart(GroupId(shard)),
            }
            world.tend();
            let in_line: Vec<_> = places.values().filter(|(_, has_ordered)| !has_ordered).map(|(rank, _)| *rank).collect();
            let turns = turns(&mut world, &in_line);
            let [admitted, waiting] = ['A', 'w'].map(|letter| turns.matches(letter).count() as u64);
            let free = if world.sale.starts_after(world.now) { 0 } else { world.sale.terms.items[0].stock - orders.len() as u64 };
            prop_assert_eq!(admitted, free.min(admitted + waiting));
        }
    }
}
