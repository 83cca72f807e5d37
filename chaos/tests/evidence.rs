use std::collections::HashSet;
use std::mem::discriminant;

use stockade_chaos::check::{Promise, check};
use stockade_chaos::history::{Call, Commit, History, Order, Outcome, Request};
use stockade_chaos::sim;

#[test]
fn schedules_keep_every_promise_and_reach_every_outcome() {
    let mut outcomes = HashSet::new();
    for seed in 0..3000 {
        let history = sim::run(seed);
        if let Some(violation) = check(&history).first() {
            panic!("seed {seed} breaks {violation}");
        }
        outcomes.extend(history.calls.iter().map(|call| discriminant(&call.outcome)));
    }
    assert_eq!(outcomes.len(), 8);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..100 {
        assert!(sim::run(seed) == sim::run(seed), "seed {seed}");
    }
}

/// The call that sold the last unit of a schedule, and the order that it made.
fn last_sale(history: &mut History) -> (&mut Call, Order) {
    let Some((_, Commit::Version(order))) = history.commits.last().cloned() else { panic!("no unit was left to sell") };
    (history.calls.iter_mut().find(|call| call.outcome.order() == Some(&order)).unwrap(), order)
}

/// Commits the last order again, under another id.
fn sell_again(history: &mut History) {
    let (call, order) = last_sale(history);
    let commit = (call.end, Commit::Version(Order { id: "twin".into(), ..order }));
    history.commits.push(commit);
}

#[test]
fn the_checker_notices_a_history_that_breaks_each_promise() {
    let forgeries: [(_, fn(&mut History)); 8] = [
        (Promise::NoOversell, sell_again),
        (Promise::OneOrderPerKey, sell_again),
        (Promise::NoLostOrder, |history| _ = history.commits.pop()),
        (Promise::ExactLimits, |history| history.sale_limit = 0),
        (Promise::UnknownIsSaid, |history| last_sale(history).0.outcome = Outcome::Unavailable),
        (Promise::UnknownIsSaid, |history| last_sale(history).0.start -= 11_000),
        (Promise::Progress, |history| last_sale(history).0.outcome = Outcome::Unknown),
        (Promise::NoFalseSoldOut, |history| {
            let (call, _) = last_sale(history);
            let Request::Place { lines, .. } = &call.request else { unreachable!() };
            call.outcome = Outcome::TooFew { sku: lines.keys().next().unwrap().clone() };
            history.commits.pop();
        }),
    ];
    for (promise, forge) in forgeries {
        let mut history = sim::run(5);
        forge(&mut history);
        let broken: Vec<_> = check(&history).iter().map(|violation| violation.promise).collect();
        assert!(broken.contains(&promise), "{promise:?} is not among {broken:?}");
    }
}
