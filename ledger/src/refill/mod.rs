//! What a router does about requests that their home shard could not fill.
//!
//! It works in rounds. Each takes a view, makes a [`Plan`], has the donors give, and then sends the home shard one
//! batch: the receipts first, and behind them the waiting requests, so that nobody else gets in between.

mod import;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::shard::{Claim, Command, Supply};
use crate::view::{Free, View, worst_shortage};
use crate::{Bucket, Few, GroupId, ItemNo, Receipt, Units};

/// A `Place` or a late confirm that was answered `Short`.
#[derive(Clone, Debug)]
pub struct Waiter {
    command: Command,
    claim: Claim,
    /// From the latest such answer.
    pub needs: Few<Units>,
}

impl Waiter {
    pub fn new(command: Command, claim: Claim, needs: Few<Units>) -> Self {
        Self { command, claim, needs }
    }

    pub fn claim(&self) -> Claim {
        self.claim
    }

    /// Its next attempt, as the last plan left it.
    pub fn command(&self) -> &Command {
        &self.command
    }

    fn supply(&mut self) -> &mut Supply {
        match &mut self.command {
            Command::Place { supply, .. } | Command::Step { supply, .. } => supply,
            _ => unreachable!("only a command that takes units waits for them"),
        }
    }

    fn allows_partial(&self) -> bool {
        matches!(&self.command, Command::Place { purchase, .. } if purchase.allow_partial)
    }
}

/// How to bring units to one group.
#[derive(Debug, Default)]
pub struct Transfers {
    /// For the donors. What they answer belongs with the receipts.
    pub gives: Vec<(GroupId, Command)>,
    /// For units that were already on their way.
    pub receipts: Vec<Receipt>,
}

#[derive(Debug)]
pub struct Plan {
    pub transfers: Transfers,
    /// For each waiter, whether it goes to the home shard in this round.
    pub attempts: Vec<bool>,
    /// For each, whether the shards in the view have its units.
    pub served: Vec<bool>,
}

/// The items that a round's view has to cover.
pub fn items<'a>(waiters: impl Iterator<Item = &'a Waiter>, running_low: BTreeSet<ItemNo>) -> Vec<ItemNo> {
    let mut items = running_low;
    items.extend(waiters.flat_map(|waiter| &waiter.needs).map(|units| units.item));
    items.into_iter().collect()
}

/// Shares out what the view shows among the waiters, which come oldest first. The view was asked for after the last of
/// them arrived. Items that are in the view and that nobody waits for are topped up if a peer is much richer.
pub fn plan<'a>(view: &View, home: GroupId, waiters: impl Iterator<Item = &'a mut Waiter>) -> Plan {
    let mut demand: BTreeMap<ItemNo, u64> = view.items.iter().map(|item| (*item, 0)).collect();
    let mut oldest_served = Claim::LAST;
    let (mut attempts, mut all_served) = (Vec::new(), Vec::new());
    for waiter in waiters {
        let free: Few<_> =
            waiter.needs.iter().map(|units| view.free(units.item)).collect::<Option<_>>().unwrap_or_default();
        let mut needs = waiter.needs.clone();
        if waiter.allows_partial() {
            needs.iter_mut().zip(&free).for_each(|(units, free)| units.count = units.count.min(free.count));
        }
        let hopeless = worst_shortage(&needs, &free).is_some();
        let served =
            !hopeless && needs.iter().all(|units| demand[&units.item] + units.count <= view.reachable(units.item));
        if served {
            needs.iter().for_each(|units| *demand.entry(units.item).or_default() += units.count);
            oldest_served = oldest_served.min(waiter.claim);
        }
        // One unit needs no earmark: it arrives in one piece, with its request behind it.
        let earmark = served && needs.iter().map(|units| units.count).sum::<u64>() > 1;
        let claim = Some(waiter.claim);
        let before = std::mem::replace(waiter.supply(), Supply { free, claim, earmark });
        all_served.push(served);
        attempts.push(hopeless || served || before.earmark);
    }
    // With nothing to be done for anyone, ask again: a twin may have won, or the sale may be over.
    if !attempts.contains(&true) {
        attempts.fill(true);
    }
    let demand = demand.into_iter().map(|(item, count)| Units { item, count });
    Plan { transfers: transfers(view, home, oldest_served, demand), attempts, served: all_served }
}

/// How to bring the catalog the units by which an update lowers the stock.
#[derive(Debug)]
pub enum Recall {
    /// Deliver these with the update.
    Ready(Vec<Receipt>),
    /// Have these given, and look again.
    Gather(Vec<(GroupId, Command)>),
}

/// Fails with the first item of which too few units are free.
pub fn recall(view: &View, lowering: &[Units]) -> Result<Recall, Free> {
    let too_few = |units: &Units| view.free(units.item).filter(|free| free.count < units.count);
    if let Some(free) = lowering.iter().find_map(too_few) {
        return Err(free);
    }
    // No order can take back what was sent to the catalog. If this yielded to an earmark, each would wait for the other.
    let transfers = transfers(view, GroupId::CATALOG, Claim::FIRST, lowering.iter().copied());
    if lowering.iter().all(|units| view.coming(units.item, GroupId::CATALOG) >= units.count) {
        Ok(Recall::Ready(transfers.receipts))
    } else {
        Ok(Recall::Gather(transfers.gives))
    }
}

/// Units in transit to another shard are left alone: their own requests are right behind them.
fn transfers(view: &View, to: GroupId, claim: Claim, demand: impl Iterator<Item = Units>) -> Transfers {
    let mut asks = BTreeMap::<GroupId, Vec<Units>>::new();
    for Units { item, count: needed } in demand {
        let (near, mut donors) = (view.sale.near(to), view.buckets(item).collect::<Vec<_>>());
        donors.retain(|(shard, _)| *shard != to);
        donors.sort_by_key(|(_, bucket)| Reverse(bucket.available));
        let far: Vec<_> = donors.extract_if(.., |(shard, _)| !near.contains(shard)).collect();
        let mut has = view.coming(item, to);
        let mut ask = |donor, count| {
            if count > 0 {
                asks.entry(donor).or_default().push(Units { item, count });
            }
        };
        for (rank, (donor, &Bucket { available, .. })) in donors.into_iter().enumerate() {
            // Evening out with the richest peer makes refills few: their number grows with the logarithm of the stock.
            let evens_out = rank == 0 && far.is_empty() && to != GroupId::CATALOG && available > 2 * has;
            let share = if evens_out { (available - has) / 2 } else { 0 };
            let count = needed.saturating_sub(has).max(share).min(available);
            ask(donor, count);
            has += count;
        }
        import::shares(view, Units { item, count: needed }, to, has, &far)
            .into_iter()
            .for_each(|(donor, count)| ask(donor, count));
    }
    let give = |(donor, units)| (donor, Command::Give { sale: view.sale.no, to, claim, units });
    Transfers { gives: asks.into_iter().map(give).collect(), receipts: view.receipts_for(to) }
}
