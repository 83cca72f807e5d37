//! The catalog: which sales exist, their terms, and the stock that has been put on sale.
//!
//! A router works out the next terms from the current ones and proposes them on condition that the version has not
//! moved. So checking terms, which takes tables that change between releases, is no part of `decide`.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::terms::Terms;
use crate::{Decision, Flows, GroupId, Millis, Moment, Receipt, Rules, Sale, SaleNo, Slot, Text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Create {
        id: Text,
        epoch: u32,
        ring: Vec<GroupId>,
        terms: Terms,
    },
    /// `receipts` bring back the units that lower stock needs, in the same step.
    Update {
        sale: SaleNo,
        version: u64,
        terms: Terms,
        paused: bool,
        receipts: Vec<Receipt>,
    },
    /// Takes units that were sent for an update which never came, and puts them back on sale.
    Receive {
        sale: SaleNo,
        receipts: Vec<Receipt>,
    },
    Delete {
        sale: SaleNo,
        version: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Stored(Arc<Sale>),
    Deleted,
    /// The sale is not as the command expects: it exists, is gone, has changed, or lacks the units to lower its stock.
    Stale,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Stored(Arc<Sale>),
    Deleted(SaleNo),
}

/// What a copy of the catalog needs to catch up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    pub revision: u64,
    pub stored: Vec<Arc<Sale>>,
    pub deleted: Vec<SaleNo>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalog {
    sales: BTreeMap<SaleNo, Arc<Sale>>,
    numbers: BTreeMap<Text, SaleNo>,
    /// With the revision of the deletion.
    deleted: BTreeMap<SaleNo, u64>,
    last_no: SaleNo,
    revision: u64,
}

impl Catalog {
    pub fn changes_since(&self, revision: u64) -> Changes {
        if revision >= self.revision {
            return Changes { revision: self.revision, ..Changes::default() };
        }
        Changes {
            revision: self.revision,
            stored: self.sales.values().filter(|sale| sale.revision > revision).cloned().collect(),
            deleted: self.deleted.iter().filter(|(_, at)| **at > revision).map(|(sale, _)| *sale).collect(),
        }
    }

    fn at_version(&self, sale: SaleNo, version: u64) -> Option<&Sale> {
        self.sales.get(&sale).map(Arc::as_ref).filter(|sale| sale.version == version)
    }

    fn create(&self, id: &Text, epoch: u32, ring: &[GroupId], terms: &Terms, now: Millis) -> Option<Sale> {
        if self.numbers.contains_key(id) {
            return None;
        }
        let sale = Sale {
            no: SaleNo(self.last_no.0 + 1),
            id: id.clone(),
            epoch,
            ring: ring.to_vec(),
            created_at: now,
            version: 1,
            revision: 0,
            paused: false,
            terms: terms.clone(),
            slots: Vec::new(),
        };
        settle(sale, &[])
    }

    fn store(&self, sale: Option<Sale>) -> Decision<Self> {
        let Some(sale) = sale else {
            return Decision::only(Reply::Stale);
        };
        let sale = Arc::new(Sale { revision: self.revision + 1, ..sale });
        Decision::with(Reply::Stored(sale.clone()), Event::Stored(sale))
    }
}

/// Makes the totals agree with the terms: takes in the receipts, and spreads whatever is then not on a shard.
/// Gives `None` if an item has more units out than its stock.
fn settle(mut sale: Sale, receipts: &[Receipt]) -> Option<Sale> {
    let mut places: HashMap<&Text, u32> = sale.terms.items.iter().map(|item| &item.sku).zip(0..).collect();
    for slot in &mut sale.slots {
        slot.listed = places.remove(&slot.sku);
    }
    for (item, at) in sale.terms.items.iter().zip(0..).filter(|(item, _)| places.contains_key(&item.sku)) {
        sale.slots.push(Slot { sku: item.sku.clone(), listed: Some(at), flows: Flows::default() });
    }
    for receipt in receipts {
        sale.slots.get_mut(receipt.item.index())?.flows.receive(receipt);
    }
    for item in sale.item_numbers() {
        let stock = sale.stock(item);
        let flows = &mut sale.slots[item.index()].flows;
        // A shard may return more than it was sent, having been refilled by another.
        let out: i128 = flows.iter().map(|(_, flow)| i128::from(flow.sent) - i128::from(flow.received)).sum();
        let spare = u64::try_from(i128::from(stock) - out).ok()?;
        let shards = sale.ring.len() as u64;
        // The odd units start at another shard for each item, or one shard would get every single-unit item.
        for (turn, shard) in (0..shards).zip(sale.ring.iter().cycle().skip(item.index() % sale.ring.len())) {
            flows.with_mut(*shard).sent += spare / shards + u64::from(turn < spare % shards);
        }
    }
    Some(sale)
}

impl Rules for Catalog {
    type Command = Command;
    type Reply = Reply;
    type Event = Event;

    fn decide(&self, command: &Command, now: Millis) -> Decision<Self> {
        match command {
            Command::Create { id, epoch, ring, terms } => self.store(self.create(id, *epoch, ring, terms, now)),
            Command::Update { sale, version, terms, paused, receipts } => {
                let next =
                    |old: &Sale| Sale { version: version + 1, terms: terms.clone(), paused: *paused, ..old.clone() };
                self.store(self.at_version(*sale, *version).and_then(|old| settle(next(old), receipts)))
            }
            Command::Receive { sale, receipts } => {
                let old = self.sales.get(sale).map(Arc::as_ref);
                self.store(old.and_then(|old| settle(old.clone(), receipts).filter(|next| next != old)))
            }
            Command::Delete { sale, version } => match self.at_version(*sale, *version) {
                Some(_) => Decision::with(Reply::Deleted, Event::Deleted(*sale)),
                None => Decision::only(Reply::Stale),
            },
        }
    }

    fn lines_of(command: &Command) -> usize {
        match command {
            Command::Create { terms, .. } | Command::Update { terms, .. } => terms.items.len(),
            Command::Receive { .. } | Command::Delete { .. } => 1,
        }
    }

    fn lines_in(decision: &Decision<Self>) -> usize {
        if let Reply::Stored(sale) = &decision.reply { sale.slots.len() } else { 0 }
    }

    fn evolve(&mut self, event: &Event, _: Moment) {
        self.revision += 1;
        match event {
            Event::Stored(sale) => {
                self.last_no = self.last_no.max(sale.no);
                self.numbers.insert(sale.id.clone(), sale.no);
                self.sales.insert(sale.no, sale.clone());
            }
            Event::Deleted(no) => {
                let sale = self.sales.remove(no).expect("only a stored sale is deleted");
                self.numbers.remove(&sale.id);
                self.deleted.insert(*no, self.revision);
            }
        }
    }
}
