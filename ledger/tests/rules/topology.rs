use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stockade_ledger::GroupId;
use stockade_ledger::topology::{Change, NodeId, NodeSpec, Seat, Survive, Topology};

fn spec(name: NodeId, region: char) -> NodeSpec {
    NodeSpec { name: name.to_string(), address: format!("host:{name}"), region: Some(region.into()) }
}

/// Each letter is a node in the region of that name.
fn found(regions: &str, shards: u16, survive: Option<Survive>) -> Topology {
    let nodes: Vec<_> = (1..).zip(regions.chars()).map(|(name, region)| spec(name, region)).collect();
    Topology::found(&nodes, shards, survive).unwrap()
}

/// The nodes of the catalog and of each shard.
fn places(topology: &Topology) -> String {
    let nodes = |group| topology.placement(group).seats.iter().map(|seat| seat.node.to_string()).collect::<String>();
    topology.group_ids().map(nodes).collect::<Vec<_>>().join(" ")
}

fn all_but(topology: &Topology, down: &[NodeId]) -> BTreeSet<NodeId> {
    topology.nodes.iter().map(|node| node.id).filter(|node| !down.contains(node)).collect()
}

fn attempt(topology: &Topology, change: &Change, down: &[NodeId]) -> Result<Topology, String> {
    let up = all_but(topology, down);
    let next = topology.changed(change, &up).map_err(|objection| objection.0)?;
    let voters = |group| vec![topology.placement(group).seats.clone()];
    topology.check_majorities(&next, &up, voters).map(|()| next).map_err(|objection| objection.0)
}

fn settled(topology: &Topology) -> Topology {
    topology.settled(&Vec::from_iter(topology.group_ids()))
}

fn after(topology: Topology, changes: &[Change]) -> Topology {
    changes.iter().fold(topology, |topology, change| settled(&attempt(&topology, change, &[]).unwrap()))
}

/// A group that began elsewhere after an upgrade would begin empty.
#[test]
fn first_places_never_change() {
    assert_eq!(places(&found("a", 1, None)), "1 1");
    assert_eq!(places(&found("aaa", 4, None)), "123 231 231 231 312");
    assert_eq!(places(&found("aaaaa", 4, None)), "123 234 345 451 512");
    assert_eq!(places(&found("aaabbb", 2, Some(Survive::Zone))), "142 231 231 564 564");
    assert_eq!(places(&found("abcabcabc", 1, Some(Survive::Zone))), "123 471 582 693");
    assert_eq!(places(&found("abcd", 1, Some(Survive::Region))), "1234 124 231 342 413");
    assert_eq!(places(&found("aabbcc", 1, Some(Survive::Region))), "135 246 462 624");
}

#[test]
fn a_balanced_cluster_stays_as_it_is_and_a_new_node_gets_its_share() {
    let first = found("aaa", 7, None);
    assert_eq!(attempt(&first, &Change::Rebalance {}, &[]).as_ref(), Ok(&first));
    let grown = after(first, &[Change::Add(spec(4, 'a')), Change::Rebalance {}]);
    assert_eq!(['1', '2', '3', '4'].map(|node| places(&grown).matches(node).count()), [6; 4]);
    assert_eq!(attempt(&grown, &Change::Rebalance {}, &[]).as_ref(), Ok(&grown));
}

#[test]
fn a_step_that_would_lose_a_majority_or_a_replica_is_refused() {
    let (three, replace) = (found("aaa", 1, None), |with| Change::Replace { name: "1".into(), with });
    let why = |change, down: &[NodeId]| attempt(&three, &change, down).unwrap_err();
    assert!(why(Change::Remove("1".into()), &[]).contains("could take over the catalog"));
    assert!(why(replace(None), &[]).contains("1 is up"));
    assert!(why(replace(None), &[1, 2]).contains("no majority, with 1 and 2 down"));
    assert!(why(replace(Some(spec(4, 'a'))), &[2]).contains("no majority, with 4 and 2 down"));
    assert!(why(Change::Shards(2), &[1, 2]).contains("shard 2 would have no majority"));
    assert_eq!(places(&attempt(&three, &replace(None), &[1]).unwrap()), "423 234");
    assert_eq!(places(&attempt(&three, &Change::Drain("2".into()), &[]).unwrap()), "132 312");
}

#[test]
fn shards_get_the_same_numbers_however_they_are_added() {
    let first = found("abc", 2, Some(Survive::Region));
    let in_steps = after(first.clone(), &[Change::Shards(3), Change::Shards(4)]);
    assert_eq!(in_steps.regions, after(first, &[Change::Shards(4)]).regions);
    assert_eq!(in_steps.regions[1].shards, [3, 4, 8, 11].map(GroupId));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_run_of_changes_thins_a_group_moves_it_abroad_or_uses_a_dropped_seat_again(
        layout in 0..3usize,
        steps in prop::collection::vec((0..9u8, 0..12usize, 0..12u32), 0..40),
    ) {
        let (regions, survive) = [("aaa", None), ("aaabbb", Some(Survive::Zone)), ("abc", Some(Survive::Region))][layout];
        let (mut topology, mut dropped) = (found(regions, 2, survive), BTreeSet::<(GroupId, Seat)>::new());
        for (new, (kind, pick, down)) in (100..).zip(steps) {
            let member = &topology.nodes[pick % topology.nodes.len()];
            let (name, newcomer) = (member.name.clone(), spec(new, topology.regions[member.region.index()].name.parse().unwrap()));
            let change = match kind {
                0 => Change::Add(newcomer),
                1 => Change::Drain(name),
                2 => Change::Undrain(name),
                3 => Change::Remove(name),
                4 => Change::Replace { name, with: (pick % 2 == 0).then_some(newcomer) },
                5 => Change::Shards(topology.regions[0].shards.len() as u16 + 1),
                _ => Change::Rebalance {},
            };
            let Ok(next) = (if kind > 6 { Ok(settled(&topology)) } else { attempt(&topology, &change, &[down]) }) else { continue };
            for group in topology.group_ids() {
                let (old, new) = (topology.placement(group), next.placement(group));
                let nodes: BTreeSet<_> = new.occupied().map(|seat| seat.node).collect();
                prop_assert!(new.seats.len() == 3 && nodes.len() == new.occupied().count());
                prop_assert!(new.seats.iter().all(|seat| next.node(seat.node).is_some()));
                prop_assert_eq!(topology.regions_of(group), next.regions_of(group));
                prop_assert!(new.occupied().all(|seat| !dropped.contains(&(group, seat))));
                let gone: Vec<_> = old.occupied().filter(|seat| new.occupied().all(|kept| kept != *seat)).collect();
                prop_assert!(kind > 6 || gone.is_empty(), "data goes only once the group has settled");
                dropped.extend(gone.into_iter().map(|seat| (group, seat)));
            }
            topology = next;
        }
    }
}
