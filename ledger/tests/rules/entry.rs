//! Passes, blocks, guesses at a challenge, and the terms for them.

use stockade_ledger::queue::Rank;
use stockade_ledger::shard::{Command, Refusal, Reply};
use stockade_ledger::terms::{Challenge, Draft, Edit, Entry, ItemDraft, Settings};
use stockade_ledger::{GroupId, Pass, RegionNo, Verdict, catalog};

use crate::world::{START, World, placed, terms};

const REFUSED: Reply = Reply::Refused(Refusal::PassRequired);
const PLAIN: Pass = Pass { expires_at: START + 1000, vetted: false, rank: None, region: RegionNo::FIRST };

fn world_with(entry: Entry) -> World {
    let mut terms = terms(&[("A", 10, 10)]);
    terms.settings.entry = Some(entry);
    World::new(1, terms)
}

#[test]
fn a_retry_gets_its_order_with_no_pass_an_old_one_or_a_block() {
    let mut world = world_with(Entry::default());
    assert_eq!(world.buy_with("u1", "key", Verdict::NoPass), REFUSED);
    let order = placed(world.buy_with("u1", "key", Verdict::Pass(PLAIN)));
    world.wait(1000);
    let blocked = Reply::Refused(Refusal::BuyerBlocked);
    for (verdict, refusal) in [(Verdict::NoPass, REFUSED), (Verdict::Pass(PLAIN), REFUSED), (Verdict::Blocked, blocked)]
    {
        assert_eq!(world.buy_with("u1", "key", verdict), Reply::Order(order.clone().into()));
        assert_eq!(world.buy_with("u1", "other", verdict), refusal);
    }
}

#[test]
fn a_pass_from_before_a_challenge_or_a_queue_was_added_skips_neither() {
    let (vetted, queued) = (Pass { vetted: true, ..PLAIN }, Pass { rank: Some(Rank::default()), ..PLAIN });
    let challenge = Entry { challenge: Some(Challenge::Work), ..Entry::default() };
    for (entry, good, bad) in
        [(challenge, vetted, queued), (Entry { queue: Some(true), ..Entry::default() }, queued, vetted)]
    {
        let mut world = world_with(entry);
        assert_eq!(world.buy_with("u1", "key", Verdict::Pass(bad)), REFUSED);
        placed(world.buy_with("u1", "key", Verdict::Pass(good)));
    }
}

#[test]
fn a_day_of_guessing_gets_fifteen_tries_and_no_hint_in_between() {
    let (mut world, mut tries) = (world_with(Entry::default()), 0);
    let guess = |world: &mut World, buyer: &str, is_right| {
        world.send(GroupId(1), Command::Guess { sale: world.sale.no, lot: world.sale.secret.lot(buyer), is_right })
    };
    while world.now < START + 86_400_000 {
        match guess(&mut world, "bot1", false) {
            Reply::Done => tries += 1,
            ref barred @ Reply::Refused(Refusal::Barred { seconds }) => {
                world.restart(GroupId(1));
                assert_eq!(
                    [guess(&mut world, "bot1", true), guess(&mut world, "u1", true)],
                    [barred.clone(), Reply::Done]
                );
                world.now += i64::from(seconds) * 1000;
            }
            other => panic!("a guess was answered {other:?}"),
        }
    }
    assert_eq!(tries, 15);
}

#[test]
fn a_copy_of_the_catalog_gets_each_buyer_s_last_block() {
    let mut world = world_with(Entry::default());
    let mut set = |buyer: &str, is_blocked| {
        world.tell_catalog(catalog::Command::Block { buyer: buyer.into(), is_blocked });
        world.catalog.state.changes_since(0).revision
    };
    let revisions = [set("a", true), set("b", true), set("b", true), set("c", false), set("a", false)];
    assert_eq!(revisions, [2, 3, 3, 3, 4]);
    assert_eq!(world.catalog.state.changes_since(0).blocks, [("b".into(), true), ("a".into(), false)]);
    assert_eq!(world.catalog.state.changes_since(3).blocks, [("a".into(), false)]);
}

#[test]
fn an_edit_drops_no_part_of_entry_unless_it_says_so() {
    let current = world_with(Entry { queue: Some(true), ..Entry::default() }).sale.terms.clone();
    let item = &current.items[0];
    let draft = Draft {
        settings: Settings { entry: Some(Entry { pass_seconds: Some(30), ..Entry::default() }), ..Settings::default() },
        items: Some(vec![ItemDraft { sku: item.sku.clone(), stock: Some(item.stock), details: item.details.clone() }]),
    };
    let after = |edit| {
        let entry = draft.clone().into_terms(edit, Some(&current)).map_err(|invalid| invalid.field)?.entry();
        Ok((entry.queue(), entry.pass_seconds()))
    };
    assert_eq!(
        [Edit::Patch, Edit::Replace, Edit::Restate].map(after),
        [Ok((true, 30)), Ok((false, 30)), Err("entry.queue".to_string())]
    );
}
