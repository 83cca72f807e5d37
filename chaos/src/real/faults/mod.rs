//! The faults, and when they come. Each does its harm, lasts a while, and heals.

mod clocks;
mod data;
mod disks;
mod network;
mod operations;
mod postgres;
mod processes;
mod regions;

use std::cell::RefCell;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures_util::future::try_join_all;
use indicatif::ProgressBar;
use tokio::sync::Mutex;

use super::Plan;
use super::client::Client;
use crate::check::{Promise, Violation};
use crate::dice::Dice;
use crate::history::Time;
use crate::rig::{Knob, Layout, Postgres, Rig, Server};

/// Some faults need a moment that may not come, such as a transfer. So many rounds with none mean that it never will.
const MOST_IDLE_ROUNDS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    /// SIGKILL of a node that leads a group
    KillLeader,
    /// SIGKILL of two nodes
    KillMajority,
    /// SIGKILL of all three nodes
    KillAll,
    /// SIGKILL of a router that has sent a Give and not its Receive
    KillRouter,
    /// SIGKILL of a node that is getting or sending a snapshot
    KillInSnapshot,
    /// SIGSTOP of one or two nodes or routers
    Stop,
    /// Nodes are cut off from each other
    Partition,
    /// A node can send and not receive, or the reverse
    OneWay,
    /// A router is cut off from one, two or all nodes, or only from their answers
    RouterCut,
    /// All that a process sends and receives is up to 400 ms late
    Delay,
    /// Nodes are killed, and lose what they had not synced
    PowerLoss,
    /// Syncs take up to 600 ms
    SlowDisk,
    /// Writes fail with ENOSPC
    FullDisk,
    /// Syncs fail with EIO, and what they were to save is lost
    FailingSync,
    /// A file of one node is deleted, cut short or changed
    Damage,
    /// One node starts on an empty folder
    Wipe,
    /// One node starts on an older copy of its folder
    OldCopy,
    /// One clock jumps ahead by up to a day, and later back
    ClockAhead,
    /// One clock jumps back by up to a day, and later ahead
    ClockBehind,
    /// Postgres is away while orders are made
    PostgresDown,
    /// Postgres crashes while the feed is in mid-transaction
    PostgresRestart,
    /// Postgres goes back to a copy from seconds before
    PostgresRewind,
    /// Each node in turn loses its data for good, and is replaced
    ReplaceNodes,
    /// A shard is added
    AddShard,
    /// Every node and router in turn gets SIGTERM, and is started again
    RollingRestart,
    /// A backup is taken through a slow network, and audited
    Backup,
    /// A region is cut off from the others, and its router may restart meanwhile
    RegionCut,
    /// All of a region's machines lose power
    RegionLost,
}

impl Fault {
    /// Those that there are for a layout.
    pub fn all_in(layout: Layout) -> Vec<Self> {
        let fits = |fault: &&Self| matches!(fault, Self::RegionCut | Self::RegionLost) == layout.survive().is_some();
        Self::value_variants().iter().filter(fits).copied().collect()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("none is skipped").get_name())
    }
}

/// One fault that was injected.
pub struct Incident {
    pub fault: Fault,
    pub start: Time,
    pub end: Time,
    pub details: String,
}

/// All that faults can reach, and what they have done.
pub struct Stage<'a> {
    rig: &'a Rig,
    client: &'a Client<'a>,
    logs: &'a Path,
    postgres: Mutex<Postgres>,
    /// Held while a node is without its data. The promises are for one such node at a time.
    bad_replica: Mutex<()>,
    /// Held while a clock is wrong, with the last node whose clock was, and until when.
    bad_clock: Mutex<Option<(usize, Time)>>,
    incidents: RefCell<Vec<Incident>>,
    violations: RefCell<Vec<Violation>>,
}

/// One fault at work.
struct Act<'a> {
    stage: &'a Stage<'a>,
    rig: &'a Rig,
    dice: Dice,
    /// `None` for as long as it has done no harm.
    begun: RefCell<Option<(Time, String)>>,
}

impl Act<'_> {
    /// The first note marks the start of the harm.
    fn note(&self, details: impl fmt::Display) {
        let mut begun = self.begun.borrow_mut();
        *begun = Some(match begun.take() {
            None => (self.stage.client.now(), details.to_string()),
            Some((start, earlier)) => (start, format!("{earlier}; {details}")),
        });
    }

    /// Mostly about as long as an election, and sometimes longer than every timeout and deadline.
    async fn last(&self) {
        self.dice.dawdle(if self.dice.one_in(20) { 4000..=12_000 } else { 200..=2500 }).await;
    }

    fn require(&self, holds: bool, promise: Promise, evidence: impl FnOnce() -> String) {
        if !holds {
            self.stage.violations.borrow_mut().push(Violation { promise, evidence: evidence() });
        }
    }

    /// From one of them up to `most`.
    fn some_of(&self, servers: impl IntoIterator<Item = usize>, most: u64) -> Vec<usize> {
        self.dice.shuffled(servers).into_iter().take(self.dice.pick(1..=most) as usize).collect()
    }

    async fn inject(&self, fault: Fault) -> Result<()> {
        match fault {
            Fault::KillLeader => self.kill_leader().await,
            Fault::KillMajority => self.kill_nodes(2).await,
            Fault::KillAll => self.kill_nodes(3).await,
            Fault::KillRouter => self.kill_router_in_transfer().await,
            Fault::KillInSnapshot => self.kill_in_snapshot().await,
            Fault::Stop => self.stop().await,
            Fault::Partition => self.partition().await,
            Fault::OneWay => self.cut_one_way().await,
            Fault::RouterCut => self.cut_router().await,
            Fault::Delay => self.delay().await,
            Fault::PowerLoss => self.lose_power().await,
            Fault::SlowDisk => self.slow_disks().await,
            Fault::FullDisk => self.fail_disks(Knob::DiskIsFull).await,
            Fault::FailingSync => self.fail_disks(Knob::SyncFails).await,
            Fault::Damage => self.damage().await,
            Fault::Wipe => self.wipe().await,
            Fault::OldCopy => self.restore_old_copy().await,
            Fault::ClockAhead => self.shift_clock(1).await,
            Fault::ClockBehind => self.shift_clock(-1).await,
            Fault::PostgresDown => self.take_postgres_down().await,
            Fault::PostgresRestart => self.restart_postgres().await,
            Fault::PostgresRewind => self.rewind_postgres().await,
            Fault::ReplaceNodes => self.replace_nodes().await,
            Fault::AddShard => self.add_shard().await,
            Fault::RollingRestart => self.restart_in_turn().await,
            Fault::Backup => self.back_up().await,
            Fault::RegionCut => self.cut_region().await,
            Fault::RegionLost => self.lose_region().await,
        }
    }
}

/// The faults still to come. All come once before any comes again.
struct Deck<'a> {
    plan: &'a Plan,
    left: Vec<Fault>,
}

impl Deck<'_> {
    fn deal(&mut self, dice: &Dice) -> Vec<Fault> {
        let wanted = if self.plan.mixed { dice.one_of([1, 1, 2, 3]) } else { 1 };
        if self.left.is_empty() {
            self.left = dice.shuffled(self.plan.faults.iter().copied());
        }
        // Only a peer that was in touch after the copy was made can tell an old one, and only with no other fault
        // must no request fail.
        let alone = |fault: &&Fault| matches!(fault, Fault::OldCopy | Fault::RollingRestart);
        let count = self.left.iter().take(wanted).take_while(|fault| !alone(fault)).count().max(1);
        self.left.drain(..count).collect()
    }
}

impl<'a> Stage<'a> {
    pub fn new(rig: &'a Rig, client: &'a Client<'a>, postgres: Postgres, logs: &'a Path) -> Self {
        let (bad_replica, bad_clock, incidents, violations) = Default::default();
        Self { rig, client, logs, postgres: Mutex::new(postgres), bad_replica, bad_clock, incidents, violations }
    }

    /// Injects rounds of faults, with a pause after each. It ends with everything healed, early if a promise is broken.
    pub async fn perform(&self, plan: &Plan, dice: Dice, progress: &ProgressBar) -> Result<()> {
        let (mut deck, mut idle_rounds) = (Deck { plan, left: Vec::new() }, 0);
        loop {
            dice.dawdle(500..=3000).await;
            self.notice_crashes();
            let (seconds, injected) = (self.client.now() as u64 / 1000, self.incidents.borrow().len());
            if (seconds >= plan.seconds && injected >= plan.injections) || !self.violations.borrow().is_empty() {
                return self.rig.servers.iter().try_for_each(Server::start);
            }
            let round = deck.deal(&dice);
            let (names, orders) =
                (round.iter().map(Fault::to_string).collect::<Vec<_>>(), self.client.orders_created.get());
            progress.set_message(format!("{orders} orders, {injected} faults, now {}", names.join(" + ")));
            let injected = try_join_all(round.iter().map(|fault| self.inject(*fault, dice.fork()))).await?;
            idle_rounds = if injected.contains(&true) { 0 } else { idle_rounds + 1 };
            ensure!(idle_rounds < MOST_IDLE_ROUNDS, "the moment for {} never came", names.join(" or "));
            deck.left.extend(round.into_iter().zip(injected).filter(|(_, injected)| !injected).map(|(fault, _)| fault));
        }
    }

    /// Says whether the fault got to do its harm.
    async fn inject(&self, fault: Fault, dice: Dice) -> Result<bool> {
        dice.dawdle(0..=500).await;
        let act = Act { stage: self, rig: self.rig, dice, begun: RefCell::default() };
        act.inject(fault).await.with_context(|| format!("can't inject {fault}"))?;
        let Some((start, details)) = act.begun.take() else { return Ok(false) };
        self.incidents.borrow_mut().push(Incident { fault, start, end: self.client.now(), details });
        Ok(true)
    }

    fn notice_crashes(&self) {
        let crashes = self.rig.servers.iter().flat_map(Server::take_crashes);
        self.violations.borrow_mut().extend(crashes.map(|evidence| Violation { promise: Promise::NoCrash, evidence }));
    }

    pub fn finish(self) -> (Vec<Incident>, Vec<Violation>, Postgres) {
        self.notice_crashes();
        (self.incidents.take(), self.violations.take(), self.postgres.into_inner())
    }
}
