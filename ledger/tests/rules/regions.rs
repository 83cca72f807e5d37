//! The split over regions, pins, and refills across an ocean.

use stockade_ledger::refill::{Waiter, plan};
use stockade_ledger::shard::{Command, Refusal, Reply, Supply, Trial};
use stockade_ledger::view::Shortage;
use stockade_ledger::{GroupId, ItemNo, RegionNo, Units, Verdict};

use crate::world::{World, placed, purchase, shortage, terms};

const REGIONS: [&str; 3] = ["eu", "us", "asia"];

/// Two shards in each region.
fn world(stock: u64, weights: &[(&str, u64)]) -> World {
    let mut terms = terms(&[("A", stock, 1_000_000)]);
    terms.settings.regions =
        (!weights.is_empty()).then(|| weights.iter().map(|(name, weight)| ((*name).into(), *weight)).collect());
    World::in_regions(&REGIONS, 2, terms, 1)
}

fn available(world: &World) -> Vec<u64> {
    world.view().buckets(ItemNo(0)).map(|(_, bucket)| bucket.available).collect()
}

fn sell(world: &mut World, shard: u16, units: u64) {
    placed(world.buy(&format!("u{shard}"), &[("A", units)]));
}

/// A round for a shard that is running low, with nobody waiting.
fn top_up(world: &mut World, shard: u16) {
    let gives = plan(&world.view(), GroupId(shard), [].into_iter()).transfers.gives;
    world.have_given(gives);
    world.sweep();
}

#[test]
fn stock_and_restocks_are_split_by_the_weights() {
    assert_eq!(available(&world(8, &[])), [2, 1, 2, 1, 1, 1]);
    let mut weighted = world(601, &[("eu", 2), ("us", 1)]);
    assert_eq!(available(&weighted), [201, 200, 100, 100, 0, 0]);
    weighted.change(|terms| {
        terms.settings.regions = Some([("asia".into(), 7)].into());
        terms.items[0].stock += 9;
    });
    assert_eq!(available(&weighted), [201, 200, 100, 100, 5, 4]);
}

#[test]
fn weights_must_be_for_the_cluster_s_regions_and_not_all_zero() {
    let sale = world(1, &[]).sale;
    let problem = |name: &str, weight| {
        let mut terms = sale.terms.clone();
        terms.settings.regions = Some([(name.into(), weight)].into());
        terms.check_regions(&sale.regions).unwrap_err().problem
    };
    assert_eq!(problem("EU", 1), "names the region \"EU\", and the cluster has only eu, us, asia");
    assert!(problem("eu", 0).contains("above 0"));
}

#[test]
fn a_pin_never_changes_and_a_loser_gets_none() {
    let (mut world, [eu, us]) = (world(6, &[]), [0, 1].map(RegionNo::at));
    let pin = |world: &mut World, buyer: &str, wanted, trial: Option<(&str, bool)>| {
        let free = trial
            .filter(|(_, has_looked)| *has_looked)
            .and_then(|_| world.view().free(ItemNo(0)))
            .into_iter()
            .collect();
        let trial = trial.map(|(sku, has_looked)| Trial {
            revision: world.sale.revision,
            purchase: purchase(buyer, "key", &[(sku, 1)], false).into(),
            verdict: Verdict::NoPass,
            supply: Supply { free, ..Supply::default() },
            has_looked,
        });
        world.send(
            GroupId(1),
            Command::Pin { sale: world.sale.no, buyer: buyer.into(), wanted, trial: trial.map(Box::new) },
        )
    };
    assert_eq!(pin(&mut world, "a", None, None), Reply::Pin(None));
    assert_eq!(pin(&mut world, "a", Some(us), Some(("B", false))), Reply::Refused(Refusal::ItemNotFound("B".into())));
    assert_eq!(pin(&mut world, "a", Some(us), Some(("A", false))), Reply::Pin(Some(us)));
    sell(&mut world, 1, 1);
    assert!(matches!(pin(&mut world, "b", Some(eu), Some(("A", false))), Reply::Short(_)));
    assert_eq!(pin(&mut world, "b", Some(eu), Some(("A", true))), Reply::Pin(Some(eu)));

    sell(&mut world, 1, 5);
    world.restart(GroupId(1));
    assert_eq!(pin(&mut world, "loser", Some(us), Some(("A", true))), shortage("A", Shortage::AllHeld));
    assert_eq!(pin(&mut world, "a", Some(eu), Some(("A", true))), Reply::Pin(Some(us)));
    assert_eq!(
        ["loser", "u1"].map(|buyer| pin(&mut world, buyer, None, None)),
        [Reply::Pin(None), Reply::Pin(Some(eu))]
    );
}

#[test]
fn units_come_from_next_door_while_there_are_any() {
    let mut world = world(600, &[]);
    sell(&mut world, 4, 200);
    assert_eq!(available(&world), [100, 100, 0, 0, 100, 100]);
    sell(&mut world, 4, 1);
    assert_eq!(available(&world).iter().sum::<u64>(), 399);
    assert!(available(&world)[3] >= 40, "{:?}", available(&world));
}

#[test]
fn dry_shards_that_import_at_once_take_by_their_crowds_and_leave_half() {
    for (waiting, left) in [(1, 99_900..=99_996), (10_000, 50_000..=50_010)] {
        let mut world = world(100_000, &[("eu", 1)]);
        let (view, needs) = (world.view(), [Units { item: ItemNo(0), count: waiting }]);
        for shard in 3..=6 {
            let command = world.command_for(purchase("u", "key", &[("A", waiting)], false));
            let mut waiter = Waiter::new(command, world.claim(), needs.into());
            world.have_given(plan(&view, GroupId(shard), [&mut waiter].into_iter()).transfers.gives);
        }
        assert!(left.contains(&available(&world).iter().sum::<u64>()), "{:?}", available(&world));
    }
}

#[test]
fn single_seats_follow_the_weights_too() {
    let skus: Vec<_> = (0..1000).map(|seat| seat.to_string()).collect();
    let mut terms = terms(&skus.iter().map(|sku| (sku.as_str(), 1, 1)).collect::<Vec<_>>());
    terms.settings.regions = Some([("eu".into(), 99), ("asia".into(), 1)].into());
    let view = World::in_regions(&REGIONS, 1, terms, 1).view();
    let seats: Vec<u64> =
        view.readings.values().map(|shard| shard.buckets.iter().map(|(_, bucket)| bucket.available).sum()).collect();
    assert!(seats[0].abs_diff(990) <= 2 && seats[1] == 0, "{seats:?}");
}

#[test]
fn a_busy_region_imports_early_until_all_would_run_dry_together() {
    let mut world = world(60_000, &[]);
    sell(&mut world, 1, 3);
    top_up(&mut world, 1);
    assert_eq!(available(&world), [9997, 10_000, 10_000, 10_000, 10_000, 10_000]);

    (1..).zip([8997, 9000, 500, 500, 500, 500]).for_each(|(shard, units)| sell(&mut world, shard, units));
    (1..=6).for_each(|shard| top_up(&mut world, shard));
    let near = |(has, due): (u64, u64)| has.abs_diff(due) < 10;
    assert!(
        available(&world).into_iter().zip([18_000, 18_000, 1000, 1000, 1000, 1000]).all(near),
        "{:?}",
        available(&world)
    );
}
