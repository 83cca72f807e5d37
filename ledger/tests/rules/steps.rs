use stockade_ledger::shard::{Command, Conflict, Extension, Refusal, Reply, Step};
use stockade_ledger::{GroupId, Order, OrderId, Status};

use crate::world::{HOLD, START, World, placed, terms};

const REFUND: Step = Step::Refund { restock: false };

fn confirm(reference: &str) -> Step {
    Step::Confirm { reference: Some(reference.into()) }
}

fn extend(by: i64) -> Step {
    Step::Extend { expires_at: START + HOLD + by }
}

fn outcome(reply: Reply) -> Result<Status, Conflict> {
    match reply {
        Reply::Order(order) => Ok(order.standing.status),
        Reply::Refused(Refusal::Step(conflict, _)) => Err(conflict),
        other => panic!("a step was answered {other:?}"),
    }
}

/// An order for the only unit of a sale.
fn order_that_is(status: Status) -> (World, Order) {
    let mut world = World::new(2, terms(&[("A", 1, 1)]));
    let id = placed(world.buy("u1", &[("A", 1)])).id;
    let steps = match status {
        Status::Held | Status::Expired => vec![],
        Status::Confirmed => vec![confirm("pay")],
        Status::Cancelled => vec![Step::Cancel],
        Status::Refunded => vec![confirm("pay"), REFUND],
    };
    steps.into_iter().for_each(|step| drop(world.step(id, step)));
    world.wait(if status == Status::Expired { HOLD } else { 0 });
    let order = world.read(id);
    assert_eq!(order.standing.status, status);
    (world, order)
}

#[test]
fn every_cell_of_the_table() {
    use Conflict::{AlreadyConfirmed, HoldExpired, InvalidState};
    use Status::{Cancelled, Confirmed, Held, Refunded};
    let table = [
        (confirm("pay"), [Ok(Confirmed), Ok(Confirmed), Ok(Confirmed), Err(InvalidState), Err(InvalidState)]),
        (confirm("other"), [Ok(Confirmed), Ok(Confirmed), Err(AlreadyConfirmed), Err(InvalidState), Err(InvalidState)]),
        (Step::Cancel, [Ok(Cancelled), Ok(Cancelled), Err(AlreadyConfirmed), Ok(Cancelled), Err(InvalidState)]),
        (extend(1), [Ok(Held), Err(HoldExpired), Err(InvalidState), Err(InvalidState), Err(InvalidState)]),
        (REFUND, [Err(InvalidState), Err(InvalidState), Ok(Refunded), Err(InvalidState), Ok(Refunded)]),
    ];
    for (step, row) in table {
        for (from, expected) in Status::ALL.into_iter().zip(row) {
            let (mut world, before) = order_that_is(from);
            let changes = expected.is_ok_and(|status| status != from || status == Held);
            for _ in 0..2 {
                assert_eq!(outcome(world.step(before.id, step.clone())), expected, "{step:?} on {from:?}");
                let version = world.read(before.id).standing.version;
                assert_eq!(version, before.standing.version + u32::from(changes), "{step:?} on {from:?}");
            }
            let counts = match expected.unwrap_or(from) {
                Held => [0, 1, 0],
                Confirmed | Refunded => [0, 0, 1],
                Status::Expired | Cancelled => [1, 0, 0],
            };
            assert_eq!(world.counts(), counts, "{step:?} on {from:?}");
        }
    }
}

#[test]
fn a_hold_ends_at_its_time_however_it_was_extended() {
    let (mut world, Order { id, .. }) = order_that_is(Status::Held);
    let latest = START + 3_600_000;
    assert_eq!(world.step(id, Step::Extend { expires_at: latest + 1 }), Reply::Refused(Refusal::PastMaximum(latest)));
    world.step(id, extend(1000));
    world.step(id, extend(500));
    world.wait(HOLD + 999);
    assert_eq!(world.read(id).standing.status, Status::Held);
    world.wait(1);
    let standing = world.read(id).standing;
    assert_eq!((standing.status, standing.version, standing.expires_at()), (Status::Expired, 3, Some(world.now)));
}

#[test]
fn a_late_confirm_fetches_its_unit_from_another_shard_even_after_the_end() {
    let (mut world, Order { id, .. }) = order_that_is(Status::Expired);
    let other = placed(world.buy("u2", &[("A", 1)]));
    world.step(other.id, Step::Cancel);
    world.change(|terms| terms.settings.ends_at = Some(START));
    assert_eq!(outcome(world.step(id, confirm("pay"))), Ok(Status::Confirmed));
    assert_eq!(world.counts(), [0, 0, 1]);
}

#[test]
fn a_late_confirm_that_has_failed_fails_for_good() {
    let (mut world, Order { id, .. }) = order_that_is(Status::Expired);
    let other = placed(world.buy("u2", &[("A", 1)]));
    assert_eq!(outcome(world.step(id, confirm("pay"))), Err(Conflict::HoldExpired));
    world.step(other.id, Step::Cancel);
    assert_eq!(outcome(world.step(id, confirm("pay"))), Err(Conflict::HoldExpired));
    world.step(id, Step::Cancel);
    assert_eq!(outcome(world.step(id, confirm("pay"))), Err(Conflict::HoldExpired));
    assert_eq!(world.counts(), [1, 0, 0]);
}

#[test]
fn a_late_confirm_does_not_take_a_buyer_past_a_limit() {
    let (mut world, Order { id, .. }) = order_that_is(Status::Expired);
    world.change(|terms| terms.items[0].stock = 9);
    placed(world.buy("u1", &[("A", 1)]));
    assert_eq!(outcome(world.step(id, confirm("pay"))), Err(Conflict::HoldExpired));
}

#[test]
fn only_the_first_refund_decides_whether_units_come_back() {
    let (mut world, Order { id, .. }) = order_that_is(Status::Refunded);
    world.step(id, Step::Refund { restock: true });
    assert_eq!(world.counts(), [0, 0, 1]);

    let (mut world, Order { id, .. }) = order_that_is(Status::Confirmed);
    world.step(id, Step::Refund { restock: true });
    placed(world.buy("u1", &[("A", 1)]));
}

#[test]
fn with_no_hold_an_order_is_confirmed_as_it_is_made() {
    let mut world = World::new(1, terms(&[("A", 1, 1)]));
    world.change(|terms| terms.settings.hold_seconds = Some(0));
    let standing = placed(world.buy("u1", &[("A", 1)])).standing;
    assert_eq!(
        (standing.status, standing.expires_at(), standing.confirmed_at()),
        (Status::Confirmed, None, Some(START))
    );
}

#[test]
fn another_cluster_s_order_is_not_found() {
    let (mut world, Order { id, .. }) = order_that_is(Status::Held);
    for other in [OrderId { epoch: id.epoch + 1, ..id }, OrderId { number: 1, ..id }] {
        assert_eq!(world.step(other, Step::Cancel), Reply::Refused(Refusal::OrderNotFound));
    }
}

#[test]
fn a_reference_is_no_second_payment_for_an_order_that_has_none() {
    let (mut world, Order { id, .. }) = order_that_is(Status::Held);
    let confirmed = world.step(id, Step::Confirm { reference: None });
    assert_eq!(world.step(id, confirm("pay")), confirmed);
}

#[test]
fn extending_all_holds_moves_each_once_and_stops_at_its_maximum() {
    let mut world = World::new(1, terms(&[("A", 9000, 1)]));
    let mut buy = |nth: i64| {
        world.now = START + nth;
        placed(world.buy(&format!("u{nth}-1"), &[("A", 1)])).id
    };
    let orders: Vec<_> = (0..5000).map(&mut buy).collect();
    world.step(orders[0], Step::Confirm { reference: None });
    let expires_at = START + 3_600_000 + 3000;
    let extend_all = |world: &mut World| {
        let (mut sum, mut next) = (Extension::default(), Some(Default::default()));
        while let Some(after) = next {
            let command = Command::ExtendHolds { sale: world.sale.no, expires_at, after };
            let Reply::Extended { tally, last } = world.send(GroupId(1), command) else { panic!("no tally") };
            (sum, next) = (sum + tally, last);
        }
        (sum.extended, sum.at_maximum)
    };
    assert_eq!([extend_all(&mut world), extend_all(&mut world)], [(4999, 2999), (0, 2999)]);
    for (order, nth) in orders.into_iter().zip(0..).skip(1) {
        let standing = world.read(order).standing;
        assert_eq!((standing.version, standing.expires_at()), (2, Some(expires_at.min(START + nth + 3_600_000))));
    }
}
