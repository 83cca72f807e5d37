//! The catalog and the shards: real ledgers, whose commits go into the history.

use std::collections::BTreeMap;
use std::time::Duration;

use ledger::catalog::{self, Catalog};
use ledger::shard::{self, Shard};
use ledger::topology::{NodeId, NodeSpec, Survive, Topology};
use ledger::{Applied, Batch, GroupId, Ledger, Millis, Rules};
use proto::cluster::Cluster;
use proto::codec::{decode, encode};
use proto::query::Query;

use super::{START, Shared, World};
use crate::dice::Dice;
use crate::history::{Lines, Order, Span, Status, Version};

pub const NODES: NodeId = 3;
const EXPIRY_INTERVAL: Duration = Duration::from_millis(200);

pub struct Groups {
    pub cluster: Cluster,
    pub topology: Topology,
    catalog: Ledger<Catalog>,
    shards: BTreeMap<GroupId, Ledger<Shard>>,
    /// The sale's stock by revision, from the newest that any shard has.
    stocks: BTreeMap<u64, Lines>,
}

impl Groups {
    pub fn new(dice: &Dice) -> Self {
        // Each node is then a region of its own.
        let survive = dice.one_in(3).then_some(Survive::Region);
        let node = |id: NodeId| NodeSpec {
            name: id.to_string(),
            address: format!("node:{id}"),
            region: survive.map(|_| id.to_string()),
        };
        let (shards, founders) =
            (dice.pick(1..=if survive.is_some() { 2 } else { 4 }) as u16, (1..=NODES).map(node).collect());
        let (folder, added) = Default::default();
        let cluster = Cluster { folder, id: "simulated".into(), epoch: 1, shards, survive, founders, added };
        let topology = cluster.first_topology();
        let shards = topology.shard_ids().map(|shard| (shard, Ledger::new(Shard::new(shard)))).collect();
        Self { cluster, topology, catalog: Ledger::new(Catalog::default()), shards, stocks: BTreeMap::new() }
    }

    /// Units count as added once a shard has the terms that add them, and as removed once the catalog has.
    fn stock(&self) -> Lines {
        let mut least = Lines::new();
        for (sku, stock) in self.stocks.values().flatten() {
            least.entry(sku.clone()).and_modify(|least| *least = *stock.min(least)).or_insert(*stock);
        }
        least
    }
}

pub fn seen(order: &ledger::Order) -> Order {
    Order {
        id: order.id.to_string(),
        version: order.standing.version,
        status: match order.standing.status {
            ledger::Status::Held => Status::Held,
            ledger::Status::Expired => Status::Expired,
            ledger::Status::Confirmed => Status::Confirmed,
            ledger::Status::Cancelled => Status::Cancelled,
            ledger::Status::Refunded => Status::Refunded,
        },
        buyer: order.buyer.to_string(),
        key: order.channel.as_deref().unwrap_or_default().into(),
        lines: order.lines.iter().map(|line| (line.label.sku.to_string(), line.quantity.into())).collect(),
    }
}

/// As a leader does it: with no entry if none is needed.
fn carry_out<R: Rules>(ledger: &mut Ledger<R>, stamp: Millis, batch: &[u8]) -> (Vec<u8>, Vec<R::Event>) {
    let batch: Batch<R::Command> = decode(batch).expect("a router sent it");
    let Applied { replies, record } = match ledger.answer(stamp, &batch.commands) {
        Some(replies) => Applied::<R> { replies, record: None },
        None => ledger.apply(stamp, &batch),
    };
    (encode(&replies), record.map_or_else(Vec::new, |record| record.events))
}

impl World {
    pub fn stamp(&self) -> Millis {
        START + self.now()
    }

    /// Gives the encoded replies.
    pub fn submit(&mut self, group: GroupId, batch: &[u8]) -> Vec<u8> {
        let (now, stamp, groups) = (self.now(), self.stamp(), &mut self.groups);
        let (history, span) = (&mut self.history, Span { from: now, by: now });
        if let Some(shard) = groups.shards.get_mut(&group) {
            let (replies, events) = carry_out(shard, stamp, batch);
            for event in events {
                if let shard::Event::Adopted(sale) = &event {
                    groups.stocks.retain(|revision, _| *revision >= sale.revision);
                    history.stocks.push((span, groups.stock()));
                }
                history.versions.extend(event.into_order().map(|order| Version {
                    order: seen(&order),
                    span,
                    stamp: now,
                }));
            }
            return replies;
        }
        let (replies, events) = carry_out(&mut groups.catalog, stamp, batch);
        for event in events {
            if let catalog::Event::Stored(sale) = event {
                groups.stocks.insert(
                    sale.revision,
                    sale.terms.items.iter().map(|item| (item.sku.to_string(), item.stock)).collect(),
                );
                history.stocks.push((span, groups.stock()));
            }
        }
        replies
    }

    pub fn answer(&self, group: GroupId, query: &[u8]) -> Vec<u8> {
        let shard = || &self.groups.shards[&group].state;
        match decode(query).expect("a router sent it") {
            Query::ChangesSince(since) => encode(&self.groups.catalog.state.changes_since(since.revision)),
            Query::ReadBuckets(read) => encode(&shard().read(read.sale, &read.items)),
            Query::ListOrders(of) => {
                encode(&shard().extract(of.sale, None).map(|all| all.list(&of.filter)).unwrap_or_default())
            }
            Query::ReadOrder(read) => encode(&shard().order(read.id)),
            Query::ReadDigest(_) => encode(&shard().digest()),
            Query::RecountOrders(of) => {
                encode(&(shard().extract(of.sale, None).map(|extract| extract.recount()).unwrap_or_default(), 0u64))
            }
            other => unreachable!("the workload leads to no {other:?}"),
        }
    }
}

pub async fn expire_holds(world: Shared) {
    let batch = encode(&Batch { deadline: Millis::MAX, commands: vec![shard::Command::Expire] });
    loop {
        tokio::time::sleep(EXPIRY_INTERVAL).await;
        let mut world = world.lock();
        for shard in world.groups.topology.shard_ids() {
            if world.weather.leader(shard).is_some() {
                world.submit(shard, &batch);
            }
        }
    }
}
