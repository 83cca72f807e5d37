use stockade_ledger::shard::{Command, Refusal, Reply, Step};
use stockade_ledger::terms::Limit;
use stockade_ledger::view::Shortage;
use stockade_ledger::{Batch, GroupId, Phase, Status};

use crate::world::{HOLD, START, World, lines, placed, purchase, shortage, terms};

const CONFIRM: Step = Step::Confirm { reference: None };

/// The SKU whose limit was reached, or "sale", and how many orders were listed.
fn limit(reply: Reply) -> (String, usize) {
    let Reply::Refused(Refusal::LimitReached { sku, orders, .. }) = reply else { panic!("no limit: {reply:?}") };
    (sku.map_or("sale".into(), Into::into), orders.len())
}

#[test]
fn the_refusal_says_whether_units_may_come_back() {
    let mut world = World::new(3, terms(&[("A", 3, 10)]));
    assert_eq!(world.buy("u1", &[("A", 2), ("A", 2)]), shortage("A", Shortage::NotEnough { available: 3 }));
    let order = placed(world.buy("u1", &[("A", 2), ("A", 1)]));
    assert_eq!(lines(&order), [("A", 3)]);
    assert_eq!(world.buy("u2", &[("A", 1)]), shortage("A", Shortage::AllHeld));
    world.step(order.id, CONFIRM);
    assert_eq!(world.buy("u2", &[("A", 1)]), shortage("A", Shortage::SoldOut));
}

#[test]
fn an_order_gets_all_its_lines_or_none_and_hears_of_the_worst() {
    let mut world = World::new(2, terms(&[("few", 1, 9), ("held", 1, 9), ("gone", 0, 9), ("plenty", 9, 9)]));
    placed(world.buy("u1", &[("held", 1)]));
    let all = [("plenty", 1), ("few", 2), ("held", 1), ("gone", 1)];
    assert_eq!(world.buy("u2", &all), shortage("gone", Shortage::SoldOut));
    assert_eq!(world.buy("u2", &all[..3]), shortage("held", Shortage::AllHeld));
    assert_eq!(world.buy("u2", &all[..2]), shortage("few", Shortage::NotEnough { available: 1 }));
    assert_eq!(lines(&placed(world.buy("u2", &[("plenty", 9), ("few", 1)]))), [("plenty", 9), ("few", 1)]);
}

#[test]
fn limits_count_over_orders_and_come_before_stock() {
    let mut world = World::new(2, terms(&[("A", 2, 2), ("B", 9, 9)]));
    world.change(|terms| terms.settings.per_buyer = Some(Limit::Units(3)));
    let first = placed(world.buy("u1", &[("A", 1)]));
    placed(world.buy("u1", &[("A", 1)]));
    assert_eq!(limit(world.buy("u1", &[("A", 1)])), ("A".into(), 2));
    assert_eq!(limit(world.buy("u1", &[("B", 2)])), ("sale".into(), 2));
    world.step(first.id, Step::Cancel);
    placed(world.buy("u1", &[("B", 2)]));
    assert_eq!(limit(world.buy("u1", &[("A", 1)])), ("sale".into(), 3));
}

#[test]
fn a_partial_order_gets_what_the_whole_cluster_and_the_limits_allow() {
    let mut world = World::new(3, terms(&[("A", 5, 9), ("B", 9, 2), ("C", 0, 9)]));
    let order = placed(world.place(purchase("u1", "k", &[("A", 8), ("B", 8), ("C", 8)], true)));
    assert_eq!(lines(&order), [("A", 5), ("B", 2)]);
    assert_eq!(limit(world.place(purchase("u1", "k2", &[("A", 1), ("B", 1)], true))), ("B".into(), 1));
    assert_eq!(world.place(purchase("u2", "k", &[("A", 1), ("C", 1)], true)), shortage("C", Shortage::SoldOut));
}

#[test]
fn a_line_that_is_gone_uses_up_none_of_a_partial_order_s_limit() {
    let mut world = World::new(3, terms(&[("A", 0, 9), ("B", 3, 9)]));
    world.change(|terms| terms.settings.per_buyer = Some(Limit::Units(2)));
    assert_eq!(lines(&placed(world.place(purchase("u1", "k", &[("A", 2), ("B", 3)], true)))), [("B", 2)]);
}

#[test]
fn the_key_comes_before_every_other_rule() {
    let mut world = World::new(2, terms(&[("A", 1, 1), ("B", 1, 1)]));
    let order = placed(world.place(purchase("u1", "k", &[("A", 1), ("B", 1)], false)));
    let retry = purchase("u1", "k", &[("B", 1), ("A", 1)], false);
    assert_eq!(world.place(retry.clone()), Reply::Order(order.clone().into()));
    assert_eq!(world.place(purchase("u1", "k", &[("A", 1)], false)), Reply::Refused(Refusal::KeyReused));
    let elsewhere = retry.clone().with_channel(Some("app".into())).unwrap();
    assert_eq!(world.place(elsewhere), Reply::Refused(Refusal::KeyReused));

    world.step(order.id, Step::Cancel);
    assert!(world.change(|terms| {
        terms.items.pop();
        terms.settings.ends_at = Some(START);
    }));
    let Reply::Order(now) = world.place(retry) else { panic!("the retry was refused") };
    assert_eq!((now.id, now.standing.status), (order.id, Status::Cancelled));
}

#[test]
fn a_refusal_is_not_remembered() {
    let mut world = World::new(2, terms(&[("A", 0, 1)]));
    assert_eq!(world.place(purchase("u1", "k", &[("A", 1)], false)), shortage("A", Shortage::SoldOut));
    world.change(|terms| terms.items[0].stock = 1);
    placed(world.place(purchase("u1", "k", &[("A", 1)], false)));
}

#[test]
fn a_sale_takes_orders_only_while_it_is_open() {
    let mut world = World::new(1, terms(&[("A", 9, 9)]));
    world.change(|terms| (terms.settings.starts_at, terms.settings.ends_at) = (Some(START + 10), Some(START + 20)));
    let closed = |phase| Reply::Refused(Refusal::NotOpen(phase));
    assert_eq!(world.buy("u1", &[("A", 1)]), closed(Phase::Upcoming));
    world.wait(10);
    placed(world.buy("u1", &[("A", 1)]));
    assert_eq!(world.buy("u1", &[("Z", 1)]), Reply::Refused(Refusal::ItemNotFound("Z".into())));
    world.amend(world.sale.terms.clone(), true);
    assert_eq!(world.buy("u1", &[("A", 1)]), closed(Phase::Paused));
    world.amend(world.sale.terms.clone(), false);
    world.wait(10);
    assert_eq!(world.buy("u1", &[("A", 1)]), closed(Phase::Ended));

    // A later leader whose clock is behind can't reopen it.
    let batch =
        Batch { deadline: world.now, commands: vec![world.command_for(purchase("u1", "k", &[("A", 1)], false))] };
    let applied = world.shards.get_mut(&GroupId(1)).unwrap().apply(START + 15, &batch);
    assert_eq!(applied.replies, [closed(Phase::Ended)]);
}

#[test]
fn a_batch_past_its_deadline_does_nothing() {
    let mut world = World::new(1, terms(&[("A", 9, 9)]));
    let batch = Batch { deadline: START, commands: vec![world.command_for(purchase("u1", "k", &[("A", 1)], false))] };
    assert_eq!(world.shards.get_mut(&GroupId(1)).unwrap().apply(START + 1, &batch).replies, []);
    assert_eq!(world.counts(), [9, 0, 0]);
}

#[test]
fn an_order_keeps_the_price_that_it_was_made_at() {
    let mut world = World::new(1, terms(&[("A", 9, 9)]));
    let mut buy_at = |currency: &str, price: &str| {
        world.change(|terms| {
            terms.settings.currency = currency.parse().ok();
            terms.items[0].details.price = price.parse().ok();
        });
        placed(world.buy("u1", &[("A", 3)])).id
    };
    let orders = [buy_at("EUR", "19.9"), buy_at("JPY", "500")];
    let totals = orders.map(|id| world.read(id)).map(|order| order.currency.unwrap().show(order.total()).to_string());
    assert_eq!(totals, ["59.70", "1500"]);
}

#[test]
fn a_deleted_sale_stays_deleted() {
    let mut world = World::new(1, terms(&[("A", 9, 9)]));
    world.send(GroupId(1), Command::Forget(world.sale.no));
    world.push();
    assert_eq!(world.buy("u1", &[("A", 1)]), Reply::Refused(Refusal::SaleNotFound));
}

#[test]
fn a_refusal_for_a_limit_lists_the_order_that_causes_it_among_many() {
    let mut world = World::new(1, terms(&[("A", 9, 1), ("B", 9, 1)]));
    let cause = placed(world.buy("u1", &[("A", 1)]));
    for _ in 0..150 {
        let id = placed(world.buy("u1", &[("B", 1)])).id;
        world.step(id, Step::Cancel);
    }
    let Reply::Refused(Refusal::LimitReached { orders, room, .. }) = world.buy("u1", &[("A", 1)]) else { panic!() };
    assert_eq!((orders.len(), &orders[0], room), (100, &cause, 0));
}

#[test]
fn large_orders_fill_an_entry_a_record_and_a_refusal_early() {
    let skus: Vec<_> = (0..100).map(|n| n.to_string()).collect();
    let mut world = World::new(1, terms(&skus.iter().map(|sku| (sku.as_str(), 100, 50)).collect::<Vec<_>>()));
    let wide: Vec<_> = skus.iter().map(|sku| (sku.as_str(), 1)).collect();
    let commands: Vec<_> =
        (0..100).map(|key| world.command_for(purchase("u1", &key.to_string(), &wide, false))).collect();
    assert_eq!(world.send_all(GroupId(1), commands.clone()).len(), 41);
    assert_eq!(world.counts(), [59, 41, 0]);
    assert_eq!(world.send_all(GroupId(1), commands[41..50].to_vec()).len(), 9);

    let refusals = world.send_all(GroupId(1), commands[50..].to_vec());
    assert_eq!((refusals.len(), limit(refusals[0].clone()).1), (9, 5));
    world.wait(HOLD);
    assert_eq!(world.counts(), [71, 29, 0]);
}
