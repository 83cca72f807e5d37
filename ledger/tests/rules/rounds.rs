use stockade_ledger::catalog::Command;
use stockade_ledger::refill::{Recall, recall};
use stockade_ledger::terms::{Draft, Edit, Settings};
use stockade_ledger::{ItemNo, SaleNo, Units};

use crate::world::{START, World, placed, terms};

fn following(starts_at: Option<i64>) -> Draft {
    Draft { settings: Settings { follows: Some("s".into()), starts_at, ..Settings::default() }, items: None }
}

#[test]
fn units_are_carried_only_once_and_only_after_they_have_left_the_shards() {
    let mut world = World::new(2, terms(&[("A", 10, 10)]));
    placed(world.buy("u1", &[("A", 3)]));
    world.change(|terms| terms.settings.ends_at = Some(START + 1000));
    let earlier = world.sale.clone();
    let round = |starts_at| following(starts_at).into_round(Edit::Restate, &earlier, START);
    assert!([None, Some(START + 5999)].into_iter().all(|start| round(start).unwrap_err().field == "starts_at"));
    let (terms, regions) = (round(Some(START + 6000)).unwrap(), earlier.regions.clone());
    assert!(world.tell_catalog(Command::Create { id: "t".into(), epoch: 7, regions, secret: earlier.secret, terms }));
    world.sale = earlier;

    let units = vec![Units { item: ItemNo(0), count: 7 }];
    let stocks_after = |world: &mut World, receipts| {
        world.tell_catalog(Command::Carry { from: SaleNo(1), to: SaleNo(2), units: units.clone(), receipts });
        Vec::from_iter(world.catalog.state.sales().map(|sale| sale.total_stock()))
    };
    let Ok(Recall::Gather(gives)) = recall(&world.view(), &units) else { panic!("the shards have them") };
    let receipts = world.have_given(gives);
    assert_eq!(stocks_after(&mut world, receipts.clone()), [10, 0], "it has not ended");
    world.wait(1000);
    assert_eq!(stocks_after(&mut world, receipts[1..].into()), [10, 0]);
    assert_eq!(stocks_after(&mut world, receipts.clone()), [3, 7]);
    assert_eq!(stocks_after(&mut world, receipts), [3, 7]);

    let carried = world.catalog.state.sales().next().unwrap().clone();
    let mut lowered = carried.terms.clone();
    lowered.items[0].stock = 4;
    assert_eq!(carried.lowering(&lowered), [Units { item: ItemNo(0), count: 6 }], "more than it still has");
    world.sale = carried;
    world.change(|terms| terms.settings.ends_at = None);
    assert_eq!((world.sale.terms.items[0].stock, world.counts()), (10, [0, 3, 0]));
}
