//! The catalog: the sales, their terms, the stock that has been put on sale, their queues' cursors, who is blocked, the
//! webhooks, the accounts, and the cluster's topology.
//!
//! A router works out the next terms from the current ones and proposes them on condition that the version has not
//! moved. So checking terms, which takes tables that change between releases, is no part of `decide`.

mod accounts;
mod command;
mod restore;
mod rounds;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use command::{Command, Event, Reply};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use webhooks::{MAX_WEBHOOKS, Webhook};

use crate::account::{Account, AccountKey};
use crate::queue::{Cursor, Rank};
use crate::terms::Terms;
use crate::topology::Topology;
use crate::{
    Decision, Flows, LINES_PER_ENTRY, Millis, Moment, Phase, Receipt, Region, Rules, Sale, SaleNo, Secret, Slot, Text,
};

/// What a copy of the catalog needs to catch up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    pub revision: u64,
    pub stored: Vec<Arc<Sale>>,
    pub deleted: Vec<SaleNo>,
    /// The buyers who were blocked, or with `false`, unblocked.
    pub blocks: Vec<(Text, bool)>,
    pub topology: Option<Arc<Topology>>,
    pub is_restoring: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Catalog {
    sales: BTreeMap<SaleNo, Arc<Sale>>,
    numbers: BTreeMap<Text, SaleNo>,
    /// With the revision of the deletion.
    deleted: BTreeMap<SaleNo, u64>,
    last_no: SaleNo,
    revision: u64,
    cursors: BTreeMap<SaleNo, Cursor>,
    /// Each buyer's last block or unblock, by its revision.
    blocks: BTreeMap<u64, (Text, bool)>,
    block_revisions: BTreeMap<Text, u64>,
    /// `None` for as long as it is the first version.
    topology: Option<Arc<Topology>>,
    /// The backup that the cluster was started from, and whether all of it is in.
    restore: Option<(u64, bool)>,
    webhooks: BTreeMap<Text, Webhook>,
    accounts: BTreeMap<AccountKey, Account>,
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
            blocks: self.blocks.range(revision + 1..).map(|(_, block)| block.clone()).collect(),
            topology: self.topology.clone(),
            is_restoring: self.is_restoring(),
        }
    }

    pub fn topology(&self) -> Option<&Arc<Topology>> {
        self.topology.as_ref()
    }

    pub fn sales(&self) -> impl Iterator<Item = &Arc<Sale>> {
        self.sales.values()
    }

    pub fn has_deleted(&self, sale: SaleNo) -> bool {
        self.deleted.contains_key(&sale)
    }

    fn at_version(&self, sale: SaleNo, version: u64) -> Option<&Sale> {
        self.sales.get(&sale).map(Arc::as_ref).filter(|sale| sale.version == version)
    }

    fn create(
        &self,
        id: &Text,
        epoch: u32,
        regions: &[Region],
        secret: Secret,
        terms: &Terms,
        now: Millis,
    ) -> Option<Sale> {
        let earlier = terms.settings.follows.as_ref().and_then(|id| self.sales.get(self.numbers.get(id)?));
        let is_followed = |earlier: &Arc<Sale>| self.sales().any(|sale| sale.follows(earlier));
        if self.numbers.contains_key(id) || earlier.is_some_and(is_followed) {
            return None;
        }
        let sale = Sale {
            no: SaleNo(self.last_no.0 + 1),
            id: id.clone(),
            epoch,
            ring: regions.iter().flat_map(|region| &region.shards).copied().collect(),
            regions: regions.to_vec(),
            secret,
            created_at: now,
            version: 1,
            changed_at: now,
            revision: 0,
            // The earlier sale may be from a backup, whose free units have been sold since.
            paused: earlier.is_some_and(|earlier| earlier.paused),
            terms: terms.clone(),
            slots: Vec::new(),
        };
        settle(sale, &[])
    }

    /// Without a rank, or while the sale is not open, it only reads the cursor.
    fn advance(&self, sale: SaleNo, through: Option<Rank>, now: Millis) -> Decision<Self> {
        let Some(record) = self.sales.get(&sale) else {
            return Decision::only(Reply::Stale);
        };
        let before = self.cursors.get(&sale).cloned().unwrap_or_default();
        let cursor = match through.filter(|_| record.phase(now) == Phase::Open) {
            Some(through) => before.clone().advanced(through, now, record.terms.entry().pass_time()),
            None => before.clone(),
        };
        let events = (cursor != before).then(|| Event::Advanced(sale, cursor.clone())).into_iter().collect();
        Decision { reply: Reply::Cursor(cursor), events }
    }

    fn is_blocked(&self, buyer: &Text) -> bool {
        self.block_revisions.get(buyer).is_some_and(|revision| self.blocks[revision].1)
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
        sale.slots.push(Slot {
            sku: item.sku.clone(),
            listed: Some(at),
            taken_over: 0,
            handed_on: 0,
            flows: Flows::default(),
        });
    }
    for receipt in receipts {
        sale.slots.get_mut(receipt.item.index())?.flows.receive(receipt);
    }
    for item in sale.item_numbers() {
        let stock = sale.slots[item.index()].units_under(sale.item(item).map(|listed| listed.stock));
        let flows = &sale.slots[item.index()].flows;
        // A shard may return more than it was sent, having been refilled by another.
        let out: i128 = flows.iter().map(|(_, flow)| i128::from(flow.sent) - i128::from(flow.received)).sum();
        let spare = u64::try_from(i128::from(u64::try_from(stock).ok()?) - out).ok()?;
        for (shard, units) in sale.split(item, spare) {
            sale.slots[item.index()].flows.with_mut(shard).sent += units;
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
            Command::Create { .. } if self.is_restoring() => Decision::only(Reply::Restoring),
            Command::Create { id, epoch, regions, secret, terms } => {
                self.store(self.create(id, *epoch, regions, *secret, terms, now))
            }
            Command::Update { sale, version, terms, paused, receipts } => {
                let next = |old: &Sale| Sale {
                    version: version + 1,
                    changed_at: now,
                    terms: terms.clone(),
                    paused: *paused,
                    ..old.clone()
                };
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
            Command::ReadCursor(sale) => self.advance(*sale, None, now),
            Command::Advance { sale, through } => self.advance(*sale, Some(*through), now),
            Command::Block { buyer, is_blocked } if self.is_blocked(buyer) == *is_blocked => {
                Decision::only(Reply::Done)
            }
            Command::Block { buyer, is_blocked } => {
                Decision::with(Reply::Done, Event::Blocked { buyer: buyer.clone(), is_blocked: *is_blocked })
            }
            Command::Arrange(next) => match &self.topology {
                Some(known) if known == next => Decision::only(Reply::Done),
                known if known.as_ref().map_or(1, |known| known.version) + 1 == next.version => {
                    Decision::with(Reply::Done, Event::Arranged(next.clone()))
                }
                _ => Decision::only(Reply::Stale),
            },
            Command::BeginRestore(backup) => self.begin_restore(*backup),
            Command::FinishRestore { backup, epoch, catalog } => self.finish_restore(*backup, *epoch, catalog, now),
            Command::Carry { from, to, units, receipts } => self.carry([*from, *to], units, receipts, now),
            Command::Withdraw { sale, version } => self.withdraw(*sale, *version),
            Command::SetWebhook { id, run, next } => self.set_webhook(id, *run, next.as_deref()),
            Command::NoteDelivery { id, run, cursor } => self.note_delivery(id, *run, cursor),
            Command::Register(key, credential) => self.register(*key, *credential),
            Command::SignIn(key, hash) => self.sign_in(*key, *hash, now),
            Command::DropAccount(key) => self.drop_account(*key),
        }
    }

    fn lines_of(command: &Command) -> usize {
        match command {
            Command::Create { terms, .. } | Command::Update { terms, .. } => terms.items.len(),
            Command::FinishRestore { .. } | Command::Carry { .. } | Command::Withdraw { .. } => LINES_PER_ENTRY,
            _ => 1,
        }
    }

    fn lines_in(decision: &Decision<Self>) -> usize {
        decision.events.iter().map(|event| if let Event::Stored(sale) = event { sale.slots.len() } else { 0 }).sum()
    }

    fn evolve(&mut self, event: &Event, moment: Moment) {
        // Routers read these apart from their copies.
        let is_copied =
            !matches!(event, Event::Advanced(..) | Event::Webhook(..) | Event::Delivered(..) | Event::Account(..));
        self.revision += u64::from(is_copied);
        match event {
            Event::Stored(sale) => {
                self.last_no = self.last_no.max(sale.no);
                self.numbers.insert(sale.id.clone(), sale.no);
                let was_paused = self.sales.insert(sale.no, sale.clone()).is_some_and(|before| before.paused);
                let until = moment.time + sale.terms.entry().pass_time();
                match self.cursors.get_mut(&sale.no) {
                    Some(cursor) if was_paused && !sale.paused => cursor.renew(until),
                    Some(cursor) => cursor.end_by(until),
                    None => {}
                }
            }
            Event::Deleted(no) => {
                if let Some(sale) = self.sales.remove(no) {
                    self.numbers.remove(&sale.id);
                }
                self.cursors.remove(no);
                self.deleted.insert(*no, self.revision);
            }
            Event::Advanced(sale, cursor) => _ = self.cursors.insert(*sale, cursor.clone()),
            Event::Blocked { buyer, is_blocked } => {
                if let Some(earlier) = self.block_revisions.insert(buyer.clone(), self.revision) {
                    self.blocks.remove(&earlier);
                }
                self.blocks.insert(self.revision, (buyer.clone(), *is_blocked));
            }
            Event::Arranged(topology) => self.topology = Some(topology.clone()),
            Event::RestoreBegun(backup) => self.restore = Some((*backup, false)),
            Event::Restored { revision, last_no } => {
                (self.revision, self.last_no) = (*revision, *last_no);
                self.restore = self.restore.map(|(backup, _)| (backup, true));
            }
            Event::Webhook(id, Some(webhook)) => _ = self.webhooks.insert(id.clone(), Webhook::clone(webhook)),
            Event::Webhook(id, None) => _ = self.webhooks.remove(id),
            Event::Delivered(id, cursor) => {
                _ = self.webhooks.entry(id.clone()).and_modify(|webhook| webhook.cursor.clone_from(cursor))
            }
            Event::Account(key, Some(account)) => _ = self.accounts.insert(*key, *account),
            Event::Account(key, None) => _ = self.accounts.remove(key),
        }
    }
}
