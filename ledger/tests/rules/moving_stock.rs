use stockade_ledger::refill::Waiter;
use stockade_ledger::shard::{Claim, Command, Reply};
use stockade_ledger::sweep::Survey;
use stockade_ledger::view::Shortage;
use stockade_ledger::{GroupId, ItemNo, Receipt, Units, catalog};

use crate::world::{World, home, lines, placed, purchase, shortage, terms};

const ONE: GroupId = GroupId(1);
const TWO: GroupId = GroupId(2);

fn give(world: &mut World, from: GroupId, to: GroupId, count: u64) -> Vec<Receipt> {
    let units = vec![Units { item: ItemNo(0), count }];
    world.have_given(vec![(from, Command::Give { sale: world.sale.no, to, claim: Claim::LAST, units })])
}

fn waiter(world: &mut World, buyer: &str, count: u64) -> Waiter {
    let command = world.command_for(purchase(buyer, "k", &[("A", count)], false));
    let Reply::Short(needs) = world.send(home(buyer), command.clone()) else { panic!("{buyer} is not short") };
    Waiter::new(command, world.claim(), needs)
}

fn survey(world: &World) -> Survey {
    Survey(world.shards.iter().map(|(shard, ledger)| (*shard, ledger.state.digest())).collect())
}

#[test]
fn one_shard_s_buyers_get_all_the_stock_in_few_refills() {
    let mut world = World::new(8, terms(&[("A", 1000, 1)]));
    (0..1000).for_each(|n| drop(placed(world.buy(&format!("u{n}-1"), &[("A", 1)]))));
    assert_eq!(world.buy("late-1", &[("A", 1)]), shortage("A", Shortage::AllHeld));
    let gives: usize =
        world.journals.iter().filter(|(shard, _)| **shard != ONE).map(|(_, journal)| journal.len() - 1).sum();
    assert!(gives <= 7 * 8, "{gives} gives");
}

#[test]
fn receipts_may_come_late_twice_and_out_of_order() {
    let mut world = World::new(2, terms(&[("A", 10, 1)]));
    let (first, second) = (give(&mut world, ONE, TWO, 2), give(&mut world, ONE, TWO, 9));
    assert_eq!(world.audit().items[0].in_transit, 5);
    for receipts in [second.clone(), first, second] {
        world.send(TWO, Command::Receive { sale: world.sale.no, receipts });
        assert_eq!(world.audit().items[0].shards[1].available, 10);
    }
}

#[test]
fn an_audit_catches_units_that_were_never_sent() {
    let mut world = World::new(2, terms(&[("A", 10, 1)]));
    let receipts = vec![Receipt { from: ONE, item: ItemNo(0), total: 1 }];
    world.send(TWO, Command::Receive { sale: world.sale.no, receipts });
    assert!(!world.audit().balanced);
}

#[test]
fn nobody_is_refused_while_a_shard_is_missing_from_the_view() {
    let mut world = World::new(2, terms(&[("A", 2, 9)]));
    world.cut_off.insert(TWO);
    assert!(matches!(world.place(purchase("u1", "k", &[("A", 2)], true)), Reply::Short(_)));
    placed(world.buy("u1", &[("A", 1)]));
    assert!(matches!(world.buy("u1", &[("A", 1)]), Reply::Short(_)));
    world.cut_off.clear();
    placed(world.buy("u1", &[("A", 1)]));
}

#[test]
fn of_two_orders_that_take_the_last_units_from_each_other_the_older_wins() {
    let mut world = World::new(2, terms(&[("A", 2, 2)]));
    let (mut older, mut younger) = (waiter(&mut world, "u1", 2), waiter(&mut world, "u2", 2));
    // In step with each other, so that without earmarks they would swap their units for ever.
    let round = |_| {
        let (theirs, ours) = (world.begin_round(TWO, &mut younger), world.begin_round(ONE, &mut older));
        (world.send_all(TWO, theirs).remove(1), world.send_all(ONE, ours).remove(1))
    };
    let replies: Vec<_> = (0..3).map(round).collect();
    assert!(matches!(replies[0], (Reply::Short(_), Reply::Short(_))));
    assert_eq!(lines(&placed(replies[1].1.clone())), [("A", 2)]);
    assert_eq!(replies[2].0, shortage("A", Shortage::AllHeld));
}

#[test]
fn the_earmark_of_a_dead_router_lapses() {
    let mut world = World::new(2, terms(&[("A", 2, 2)]));
    let mut large = waiter(&mut world, "u1", 2);
    let attempt = world.begin_round(ONE, &mut large).remove(1);
    assert!(matches!(world.send(ONE, attempt), Reply::Short(_)));
    assert!(matches!(world.buy("small-1", &[("A", 1)]), Reply::Short(_)));
    world.wait(1500);
    placed(world.buy("small-1", &[("A", 1)]));
}

#[test]
fn lowering_the_stock_does_not_wait_for_an_order_that_waits_for_it() {
    let mut world = World::new(2, terms(&[("A", 2, 2)]));
    let mut large = waiter(&mut world, "u1", 2);
    give(&mut world, TWO, GroupId::CATALOG, 1);
    let batch = world.begin_round(ONE, &mut large);
    assert!(matches!(world.send_all(ONE, batch)[1], Reply::Short(_)));
    assert!(world.change(|terms| terms.items[0].stock = 0));
}

#[test]
fn a_sweep_sees_only_what_has_been_in_transit_since_the_last() {
    for to in [TWO, GroupId::CATALOG] {
        let mut world = World::new(2, terms(&[("A", 10, 1)]));
        let before = survey(&world);
        give(&mut world, ONE, to, 3);
        let after = survey(&world);
        assert!(!after.has_stranded(&before, &world.sale));
        assert!(after.has_stranded(&after, &world.sale));
        world.sweep();
        assert!(!survey(&world).has_stranded(&after, &world.sale));
        assert_eq!(world.counts(), [10, 0, 0]);
    }
}

#[test]
fn stock_is_lowered_only_once_the_catalog_has_the_units() {
    let mut world = World::new(3, terms(&[("A", 100, 40)]));
    placed(world.buy("u1", &[("A", 40)]));
    let (sale, version, lower) = (world.sale.no, world.sale.version, terms(&[("A", 50, 40)]));
    assert!(!world.tell_catalog(catalog::Command::Update {
        sale,
        version,
        terms: lower,
        paused: false,
        receipts: vec![]
    }));
    assert!(!world.change(|terms| terms.items[0].stock = 39));
    assert_eq!(world.counts(), [60, 40, 0]);
    assert!(world.change(|terms| terms.items[0].stock = 40));
    assert_eq!(world.counts(), [0, 40, 0]);
    assert!(world.change(|terms| terms.items[0].stock = 150));
    assert_eq!(world.counts(), [110, 40, 0]);
}

#[test]
fn a_shard_ignores_older_terms_and_takes_no_order_under_them() {
    let mut world = World::new(2, terms(&[("A", 2, 1)]));
    let old = world.sale.clone();
    world.amend(terms(&[("A", 4, 1)]), false);
    assert_eq!(survey(&world).behind(&world.sale), [ONE, TWO]);
    assert_eq!(world.send(ONE, world.command_for(purchase("u1", "k", &[("A", 1)], false))), Reply::Behind);
    world.push();
    world.send(ONE, Command::Adopt(old));
    assert_eq!(survey(&world).behind(&world.sale), []);
    assert_eq!(world.counts(), [4, 0, 0]);
}

#[test]
fn an_item_that_comes_back_on_sale_is_the_same_item() {
    let mut world = World::new(2, terms(&[("A", 3, 1), ("B", 5, 1)]));
    assert!(world.change(|terms| drop(terms.items.remove(0))));
    assert!(world.change(|now| now.items.extend(terms(&[("C", 1, 1), ("A", 2, 1)]).items)));
    let audit = world.audit();
    let items: Vec<_> = audit.items.iter().map(|item| (item.sku.as_str(), item.available)).collect();
    assert_eq!((audit.balanced, items), (true, vec![("A", 2), ("B", 5), ("C", 1)]));
}
