//! Stored data must keep opening. If this fails, an encoding has changed: keep the old one, or add a format version
//! with a migration.

use serde::Serialize;
use siphasher::sip::SipHasher13;
use stockade_ledger::shard::{Command, Step};
use stockade_ledger::terms::{Callers, Challenge, Entry};
use stockade_ledger::{GroupId, Pass, Record, RegionNo, Verdict, catalog};

use crate::world::{HOLD, World, placed, purchase, terms};

fn digest(value: &impl Serialize) -> String {
    format!("{:016x}", SipHasher13::new().hash(&postcard::to_stdvec(value).unwrap()))
}

#[test]
fn commands_records_and_checkpoints_keep_their_encoding() {
    let mut world = World::new(2, terms(&[("A", 4, 4)]));
    world.change(|terms| {
        terms.settings.currency = "EUR".parse().ok();
        terms.items[0].details.price = "19.9".parse().ok();
        terms.items[0].stock = 3;
    });
    let metadata = [("gift".into(), "yes".into())].into();
    let first = purchase("u1", "key", &[("A", 3)], true).with_channel(Some("web".into())).unwrap();
    let first = first.with_metadata(&metadata).unwrap();
    let late = placed(world.place(first.clone())).id;
    world.wait(HOLD);
    let second = placed(world.place(purchase("u2", "3", &[("A", 1)], false))).id;
    for order in [late, second] {
        world.step(order, Step::Confirm { reference: Some("pay".into()) });
    }

    world.change(|terms| {
        terms.items[0].stock = 9;
        terms.settings.callers = Some(Callers::Server);
        terms.settings.entry = Some(Entry { challenge: Some(Challenge::Sum), queue: Some(true), ..Entry::default() });
    });
    let rank = world.join("u2");
    world.tend();
    world.send(GroupId(2), Command::Guess { sale: world.sale.no, lot: world.sale.secret.lot("u2"), is_right: false });
    world.buy_with(
        "u2",
        "4",
        Verdict::Pass(Pass { expires_at: world.now + 1, vetted: true, rank: Some(rank), region: RegionNo::FIRST }),
    );
    world.send(
        GroupId(2),
        Command::Pin { sale: world.sale.no, buyer: "u4".into(), wanted: Some(RegionNo::FIRST), trial: None },
    );
    world.tell_catalog(catalog::Command::Block { buyer: "u3".into(), is_blocked: true });

    let journals: Vec<&Record<_>> = world.journals.values().flatten().collect();
    let checkpoint = world.shards[&GroupId(2)].state.checkpoint(0);
    let branch = &checkpoint.branches[0];
    let found = [
        digest(&world.command_for(first)),
        digest(&journals),
        digest(&(&checkpoint.common, &branch.head, &branch.labels, &branch.pages)),
        digest(&world.catalog.state),
    ];
    assert_eq!(found, ["285a82daa3ab9fc4", "07d9569519f5e441", "095af500bd9dae6f", "eee4744996aa33ca"]);
}
