use std::time::Duration;

use stockade_ledger::board::{Board, LEASE, Notice, Traffic};
use stockade_ledger::{SaleNo, Text};

fn notice(router: u64, orders: u64, millis: u64) -> Notice {
    let mut traffic = Traffic::default();
    traffic.note("created", orders, Duration::from_millis(millis));
    Notice {
        router,
        second: 5,
        traffic: [(SaleNo(1), traffic)].into(),
        failures: [("shop".into(), format!("at {router}"))].into(),
    }
}

#[test]
fn routers_traffic_adds_up_and_a_notice_that_comes_twice_counts_once() {
    let mut board = Board::default();
    for notice in [notice(1, 90, 2), notice(2, 10, 300), notice(2, 10, 300)] {
        board.post(notice, [].iter(), 0);
    }
    let traffic = &board.traffic(SaleNo(1))[&5];
    let error = |percent, millis: f64| (traffic.percentile_ms(percent).unwrap() / millis - 1.0).abs();
    assert_eq!((traffic.answers["created"], board.router_count()), (100, 2));
    assert!(error(50, 2.0) < 0.05 && error(90, 2.0) < 0.05 && error(91, 300.0) < 0.05);
}

#[test]
fn a_webhook_stays_with_one_router_until_that_falls_silent() {
    let (mut board, webhooks) = (Board::default(), [Text::from("shop")]);
    let mut sends = |router, now| board.post(notice(router, 1, 1), webhooks.iter(), now).len() == 1;
    let turns = [(1, 0), (2, 0), (1, 1000), (2, 999 + LEASE), (2, 1000 + LEASE), (1, 1001 + LEASE)];
    assert_eq!(turns.map(|(router, now)| sends(router, now)), [true, false, true, false, true, false]);
    assert_eq!(board.failure("shop").as_deref(), Some("at 2"));
}
