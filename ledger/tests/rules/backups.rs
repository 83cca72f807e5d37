use stockade_ledger::catalog::{self, Catalog};
use stockade_ledger::shard::{Command, Progress, Refusal, Reply, Shard};
use stockade_ledger::{GroupId, Ledger, Phase, RegionNo, Status};

use crate::world::{HOLD, World, placed, purchase, terms};

#[test]
fn a_suspended_shard_gives_and_pins_nothing_until_it_is_resumed_or_its_time_is_up() {
    let mut world = World::new(2, terms(&[("A", 4, 4)]));
    let (donor, sale) = (GroupId(2), world.sale.no);
    world.send(donor, Command::Suspend(1));
    assert!(matches!(world.buy("u1", &[("A", 3)]), Reply::Short(_)));
    assert_eq!(
        world.send(donor, Command::Pin { sale, buyer: "u".into(), wanted: Some(RegionNo::FIRST), trial: None }),
        Reply::Behind
    );
    assert_eq!([2, 1].map(|backup| world.send(donor, Command::Resume(backup))), [false, true].map(Reply::Resumed));

    world.send(donor, Command::Suspend(3));
    world.wait(5000);
    placed(world.buy("u1", &[("A", 3)]));
    assert_eq!(world.send(donor, Command::Resume(3)), Reply::Resumed(false));
}

#[test]
fn a_restored_sale_is_paused_keeps_its_orders_and_gives_new_ones_other_ids() {
    let (mut world, shard) = (World::new(1, terms(&[("A", 4, 1)])), GroupId(1));
    let first = purchase("u1", "key", &[("A", 1)], false);
    let kept = placed(world.place(first.clone()));
    world.buy("v1", &[("A", 1)]);
    let (journal, backup) = (world.journals.remove(&shard).unwrap(), Box::new(world.catalog.state.clone()));
    let lost = placed(world.buy("w1", &[("A", 1)]));

    (world.catalog, world.shards) = (Ledger::new(Catalog::default()), [(shard, Ledger::new(Shard::new(shard)))].into());
    world.tell_catalog(catalog::Command::BeginRestore(9));
    let import = |at: usize| {
        let progress = Progress { backup: 9, done: at as u64 + 1, total: journal.len() as u64 };
        Command::Import { after: at as u64, progress, events: journal[at].events.clone() }
    };
    assert_eq!([0, 0, 2, 1].map(|at| world.send(shard, import(at))), [1, 1, 1, 2].map(Reply::Imported));
    world.wait(HOLD);
    assert_eq!(world.send(shard, Command::Read(kept.id)), Reply::Refused(Refusal::Restoring));
    world.send(shard, import(2));
    world.tell_catalog(catalog::Command::FinishRestore { backup: 9, epoch: 8, catalog: backup });
    world.sale = world.catalog.state.sales().next().unwrap().clone();

    assert_eq!(world.buy("w1", &[("A", 1)]), Reply::Refused(Refusal::NotOpen(Phase::Paused)));
    assert!(world.amend(world.sale.terms.clone(), false));
    assert!(matches!(world.place(first), Reply::Order(order) if (order.id, order.standing.version) == (kept.id, 1)));
    let new = placed(world.buy("w1", &[("A", 1)]));
    assert_eq!((new.id.number, new.id.epoch, world.read(new.id)), (lost.id.number, 8, new.clone()));
    assert_eq!(world.send(shard, Command::Read(lost.id)), Reply::Refused(Refusal::OrderNotFound));
    world.wait(0);
    assert!(world.read(kept.id).standing.version > 1_000_000, "it is above any version that was lost");
    assert_eq!((world.read(kept.id).standing.status, world.counts()), (Status::Expired, [3, 1, 0]));
}
