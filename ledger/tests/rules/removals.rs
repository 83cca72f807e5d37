//! Erasing buyers, and dropping sales.

use stockade_ledger::shard::{Command, Conflict, Event, Filter, Refusal, Reply, Scrubber, Shard, Step};
use stockade_ledger::sweep::Survey;
use stockade_ledger::{GroupId, Ledger, Order, OrderId, Record};

use crate::world::{HOLD, START, World, placed, purchase, terms};

const SHARD: GroupId = GroupId(1);

/// The buyer `ada-1` has three orders, and one of them is paid.
fn sold() -> (World, Order) {
    let mut world = World::new(1, terms(&[("A", 9, 3)]));
    world.change(|terms| terms.settings.ends_at = Some(START + 1000));
    let metadata = [("street".into(), "ada-street".into())].into();
    let first = placed(world.place(purchase("ada-1", "ada-key", &[("A", 1)], false).with_metadata(&metadata).unwrap()));
    world.buy("bob-1", &[("A", 1)]);
    world.buy("ada-1", &[("A", 1)]);
    world.buy("ada-1", &[("A", 1)]);
    world.step(first.id, Step::Confirm { reference: Some("ada-payment".into()) });
    (world, first)
}

fn erase(world: &mut World) -> Reply {
    world.send(SHARD, Command::Erase { sale: world.sale.no, buyer: "ada-1".into() })
}

fn orders(shard: &Shard, world: &World, buyer: Option<&str>) -> Option<Vec<Order>> {
    let all = Filter { buyer: None, status: None, after: None, limit: 100 };
    Some(shard.extract(world.sale.no, buyer)?.list(&all).orders)
}

/// Scrubs the journal, and checks after each record that a replay ends in the same state. Gives what is left.
fn scrubbed(world: &World) -> String {
    let (shard, mut scrubber) = (&world.shards[&SHARD].state, Scrubber::default());
    let copy = |record: &Record<Event>| Record { time: record.time, events: record.events.clone() };
    let mut journal: Vec<_> = world.journals[&SHARD].iter().map(copy).collect();
    for position in shard.removals_after(0).unwrap().rev() {
        scrubber.learn(&journal[position as usize - 1]);
        scrubber.scrub(&mut journal[position as usize - 1]);
        let mut replayed = Ledger::new(Shard::new(SHARD));
        journal.iter().for_each(|record| replayed.replay(record));
        assert_eq!(orders(&replayed.state, world, None), orders(shard, world, None));
        assert_eq!(replayed.state.digest().sales, shard.digest().sales);
    }
    format!("{journal:?}")
}

#[test]
fn an_erased_buyer_leaves_their_orders_and_nothing_of_themselves() {
    let (mut world, first) = sold();
    assert_eq!(erase(&mut world), Reply::Refused(Refusal::NotEnded));
    world.wait(1000);
    assert_eq!(erase(&mut world), Reply::Done);
    let pay = |world: &mut World, number| {
        world.step(OrderId { number, ..first.id }, Step::Confirm { reference: Some("ada-late".into()) })
    };
    pay(&mut world, 2);
    world.wait(HOLD);
    assert!(matches!(pay(&mut world, 3), Reply::Refused(Refusal::Step(Conflict::HoldExpired, _))));
    assert_eq!(world.counts(), [7, 0, 2]);
    let erased = world.read(first.id);
    assert_eq!((erased.is_erased(), erased.metadata, erased.reference, erased.standing.version), (true, None, None, 2));

    let shard = &world.shards[&SHARD].state;
    assert_eq!(["ada-1", "", "bob-1"].map(|buyer| orders(shard, &world, Some(buyer)).unwrap().len()), [0, 0, 1]);
    let pages = postcard::to_stdvec(&shard.checkpoint(0).branches[0].pages).unwrap();
    for text in [scrubbed(&world), String::from_utf8_lossy(&pages).into()] {
        assert!(text.contains("bob-1") && !text.contains("ada-"), "{text}");
    }
    world.restart(SHARD);
}

#[test]
fn a_sale_is_dropped_only_once_its_time_is_up_and_the_feed_has_all_of_it() {
    let (mut world, first) = sold();
    let is_spent = |world: &World, retention| {
        Survey([(SHARD, world.shards[&SHARD].state.digest())].into()).is_spent(&world.sale, retention, world.now)
    };
    let feed = |world: &mut World| {
        world.send(SHARD, Command::Fed { test: false, position: world.shards[&SHARD].state.backlog(false).last })
    };
    world.wait(2000);
    assert!(!is_spent(&world, 1000), "it has holds");
    world.wait(HOLD);
    assert!(is_spent(&world, HOLD + 1000) && !is_spent(&world, HOLD + 1001));
    world.send(SHARD, Command::ExpectFeed);
    assert!(!is_spent(&world, 0));
    feed(&mut world);
    assert!(is_spent(&world, 0));
    world.change(|terms| terms.settings.ends_at = Some(1));
    assert!(!is_spent(&world, 1), "its end was only just put there");

    world.step(first.id, Step::Refund { restock: false });
    world.send(SHARD, Command::Forget(world.sale.no));
    assert_eq!(world.read(first.id).standing.version, 3);
    feed(&mut world);
    world.send(SHARD, Command::Forget(world.sale.no));
    assert_eq!(world.send(SHARD, Command::Read(first.id)), Reply::Refused(Refusal::OrderNotFound));
    assert!(!scrubbed(&world).contains("-1"));
}
