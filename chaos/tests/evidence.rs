use std::collections::HashSet;
use std::mem::discriminant;
use std::path::Path;

use stockade_chaos::check::{
    Delivery, Event, Promise, Queuer, Row, Violation, check, check_feed, check_queue, check_webhook,
};
use stockade_chaos::history::{Call, History, Lines, Order, Outcome, Request, Span, Status, Step, Terms, Version};
use stockade_chaos::plant::BUGS;
use stockade_chaos::sim;

#[test]
fn schedules_keep_every_promise_and_reach_every_outcome() {
    let mut outcomes = HashSet::new();
    for seed in 0..3000 {
        let schedule = sim::run(seed);
        if let Some(violation) = schedule.violations().first() {
            panic!("seed {seed} breaks {violation}");
        }
        outcomes.extend(schedule.history.calls.iter().map(|call| discriminant(&call.outcome)));
    }
    // All but `NotFound`, which would be a lost order, and `Silence`, which only real routers keep.
    assert_eq!(outcomes.len(), 11);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..100 {
        assert!(sim::run(seed) == sim::run(seed), "seed {seed}");
    }
}

#[test]
fn every_planted_bug_still_fits_the_source() {
    for bug in BUGS {
        bug.planted_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    }
}

/// A schedule that ends with units being sold off.
fn schedule() -> sim::Schedule {
    let sells_off = |schedule: &sim::Schedule| {
        schedule.history.versions.last().is_some_and(|version| version.order.buyer.starts_with("last"))
    };
    (0..).map(sim::run).find(sells_off).unwrap()
}

/// The call that sold the last unit of a schedule.
fn last_sale(history: &mut History) -> &mut Call {
    let order = &history.versions.last().unwrap().order;
    history.calls.iter_mut().find(|call| call.outcome.orders().first() == Some(order)).unwrap()
}

/// Commits the last order again, under another id.
fn sell_again(history: &mut History) {
    let last = history.versions.last().unwrap().clone();
    history.versions.push(Version { order: Order { id: "twin".into(), ..last.order }, ..last });
}

/// Adds a call that comes after all the others.
fn ask_later(history: &mut History, request: Request, outcome: Outcome) {
    let time = history.calls.last().unwrap().end + 1;
    history.calls.push(Call { start: time, end: time, request, outcome });
}

fn refuse_last_sale(history: &mut History, refusal: fn(String) -> Outcome) {
    let call = last_sale(history);
    call.outcome = refusal(call.outcome.orders()[0].lines.keys().next().unwrap().clone());
    history.versions.pop();
}

fn promises(violations: Vec<Violation>) -> Vec<Promise> {
    violations.iter().map(|violation| violation.promise).collect()
}

#[test]
fn the_checker_notices_a_history_that_breaks_each_promise() {
    let forgeries: [(_, fn(&mut History)); _] = [
        (Promise::NoOversell, sell_again),
        (Promise::NoOversell, |history| history.audit.as_mut().unwrap().balanced = false),
        (Promise::NoLostOrder, |history| _ = history.versions.pop()),
        (Promise::NoLostOrder, |history| ask_later(history, Request::List, Outcome::Listed(Vec::new()))),
        (Promise::OneOrderPerKey, sell_again),
        (Promise::OneOrderPerKey, |history| {
            let request = last_sale(history).request.clone();
            ask_later(history, request, Outcome::Refused);
        }),
        (Promise::ExactLimits, |history| history.terms.sale_limit = 0),
        (Promise::ExactLimits, |history| refuse_last_sale(history, |_| Outcome::LimitReached)),
        (Promise::NoFalseSoldOut, |history| refuse_last_sale(history, |sku| Outcome::TooFew { sku })),
        (Promise::NoFalseSoldOut, |history| refuse_last_sale(history, |sku| Outcome::SoldOut { sku })),
        (Promise::UnknownIsSaid, |history| last_sale(history).outcome = Outcome::Unavailable),
        (Promise::UnknownIsSaid, |history| {
            let call = last_sale(history);
            (call.start, call.end, call.outcome) = (call.start - 11_000, call.end - 11_000, Outcome::Unknown);
        }),
        (Promise::Progress, |history| last_sale(history).outcome = Outcome::Unknown),
        (Promise::Progress, |history| history.audit = None),
        (Promise::NothingEndsEarly, |history| history.versions[0].stamp += 1000),
        (Promise::NothingEndsEarly, |history| {
            history.terms.ends_at = None;
            refuse_last_sale(history, |_| Outcome::Ended);
        }),
    ];
    for (nth, (promise, forge)) in forgeries.into_iter().enumerate() {
        let mut schedule = schedule();
        forge(&mut schedule.history);
        let broken = promises(schedule.violations());
        assert!(broken.contains(&promise), "forgery {nth}: {promise:?} is not among {broken:?}");
    }
}

#[test]
fn the_checker_notices_a_hold_that_ends_before_its_extension_and_a_late_confirm_that_fails_for_nothing() {
    let forged = |request: fn(&Version) -> Step, outcome: fn(&Order) -> Outcome| {
        // A sale of one item with room for all, whose one hold expires.
        let lines = |count| Lines::from([("A".into(), count)]);
        let terms = Terms { stock: lines(5), sale_limit: 5, item_limits: lines(5), hold_seconds: 1, ends_at: None };
        let held = Order {
            id: "1".into(),
            version: 1,
            status: Status::Held,
            buyer: "b".into(),
            key: "k".into(),
            lines: lines(1),
        };
        let at = |time, order| Version { order, span: Span { from: time, by: time }, stamp: time };
        let versions =
            vec![at(0, held.clone()), at(1000, Order { version: 2, status: Status::Expired, ..held.clone() })];
        let request = Request::Step { order: "1".into(), step: request(&versions[1]) };
        let calls = vec![Call { start: 900, end: 1100, request, outcome: outcome(&held) }];
        promises(check(&History { terms, calls, versions, ..History::default() }))
    };
    let found = |order: &Order| Outcome::Found(order.clone());
    assert!(!forged(|expiry| Step::Extend { until: expiry.stamp }, found).contains(&Promise::NothingEndsEarly));
    assert!(forged(|expiry| Step::Extend { until: expiry.stamp + 1 }, found).contains(&Promise::NothingEndsEarly));
    assert!(forged(|_| Step::Confirm, |_| Outcome::HoldExpired).contains(&Promise::NoFalseSoldOut));
}

#[test]
fn a_unit_that_may_have_been_returned_in_time_is_not_oversold() {
    let oversells = |returned: fn(i64) -> Span| {
        let mut schedule = schedule();
        let last = schedule.history.versions.last().unwrap().clone();
        sell_again(&mut schedule.history);
        let resold = last.span.by + 10;
        schedule.history.versions.last_mut().unwrap().span = Span { from: resold, by: resold };
        let order = Order { version: 2, status: Status::Cancelled, ..last.order };
        schedule.history.versions.push(Version { order, span: returned(resold), stamp: last.stamp });
        promises(schedule.violations()).contains(&Promise::NoOversell)
    };
    assert!(!oversells(|resold| Span { from: resold - 1, by: resold + 100 }));
    assert!(oversells(|resold| Span { from: resold + 1, by: resold + 100 }));
}

#[test]
fn the_checker_notices_each_way_for_postgres_to_differ() {
    let order = Order { version: 2, status: Status::Confirmed, ..schedule().history.versions[0].order.clone() };
    let events =
        vec![Event { version: 1, status: Status::Held, at: 1 }, Event { version: 2, status: order.status, at: 2 }];
    let (listed, rows) = ([order.clone()], vec![Row { order, events }]);
    assert!(check_feed(&rows, &listed).is_empty());
    let forgeries: [fn(&mut Vec<Row>); _] = [
        |rows| rows.clear(),
        |rows| rows.push(rows[0].clone()),
        |rows| rows.push(Row { order: Order { id: "other".into(), ..rows[0].order.clone() }, ..rows[0].clone() }),
        |rows| rows[0].order.lines.clear(),
        |rows| _ = rows[0].events.remove(0),
        |rows| _ = rows[0].events.pop(),
        |rows| rows[0].events[0].at = 3,
        |rows| rows[0].events[0].status = Status::Cancelled,
    ];
    for (nth, forge) in forgeries.into_iter().enumerate() {
        let mut rows = rows.clone();
        forge(&mut rows);
        assert!(promises(check_feed(&rows, &listed)).contains(&Promise::ReachesPostgres), "forgery {nth}");
    }
}

#[test]
fn the_checker_allows_a_webhook_repeats_but_no_loss_and_no_event_out_of_turn() {
    let events = [1, 2].map(|version| Event { version, status: Status::Held, at: 0 }).into();
    let row = Row { order: schedule().history.versions[0].order.clone(), events };
    // A negative version was turned down.
    let is_kept = |versions: &[i32]| {
        let delivery =
            |version: &i32| Delivery { version: version.unsigned_abs(), status: Status::Held, is_taken: *version > 0 };
        check_webhook(&row, &Vec::from_iter(versions.iter().map(delivery))).is_empty()
    };
    assert!(is_kept(&[1, 2]) && is_kept(&[-1, 1, -2, 2, 1, 2]));
    for wrong in [&[][..], &[1], &[1, -2], &[2, 1, 2], &[-1, -2, 1, 2]] {
        assert!(!is_kept(wrong), "{wrong:?}");
    }
}

#[test]
fn the_checker_sees_each_way_in_which_a_queue_fails() {
    let waiting = Queuer { tickets: ["first".into()].into(), ..Queuer::default() };
    let served = Queuer { was_admitted: true, is_admitted: true, has_order: true, ..waiting.clone() };
    assert!(check_queue(&[waiting.clone(), served.clone()], 1).is_empty());
    for wrong in [
        [Queuer { tickets: ["first".into(), "second".into()].into(), ..waiting.clone() }, served.clone()],
        [waiting.clone(), Queuer { is_admitted: false, ..served.clone() }],
        [waiting.clone(), Queuer { has_order: false, ..served.clone() }],
        [served.clone(), served.clone()],
        [waiting.clone(), waiting.clone()],
    ] {
        assert_eq!(check_queue(&wrong, 1).len(), 1, "{wrong:?}");
    }
}
