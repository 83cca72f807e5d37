use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream;
use ledger::catalog::{self, Catalog};
use ledger::shard::{Command, Refusal, Reply, Shard, Step, Supply};
use ledger::terms::{Details, Item, Settings, Terms};
use ledger::{Ask, Batch, GroupId, Ledger, Millis, Order, Phase, Purchase, Sale, SaleNo, Secret, Verdict};
use openraft::storage::{RaftLogStorage, RaftLogStorageExt, RaftStateMachine};
use openraft::testing::log::{ApplicationStoreBuilder, ApplicationSuite, StoreBuilder, Suite};
use openraft::testing::log_id;
use openraft::{EntryPayload, RaftLogReader, RaftSnapshotBuilder, StorageError};
use proto::codec::{FORMAT, decode, encode};
use tempfile::TempDir;

use super::keys::Key;
use super::*;
use crate::raft::{Entry, Proposal, Types, Vote};

const SHARD: GroupId = GroupId(1);
const SALE: SaleNo = SaleNo(1);
/// Long past, so that the sale has ended by any clock.
const END: Millis = 1_000_000;

struct Store {
    replica: Arc<Replica<Shard>>,
    machine: Machine,
    log: Log,
    disk: Arc<Disk>,
    folder: TempDir,
}

impl Store {
    fn open(folder: TempDir) -> Self {
        let disk = Disk::open(folder.path()).unwrap();
        let replica = Arc::new(Replica::open(Journal::open(SHARD, disk.clone()).unwrap()).unwrap());
        let (machine, log) = (Machine::open(replica.clone()).unwrap(), Log::open(SHARD, disk.clone()).unwrap());
        Self { replica, machine, log, disk, folder }
    }

    fn new() -> Self {
        Self::open(TempDir::new().unwrap())
    }

    fn reopen(self) -> Self {
        let Self { folder, replica, machine, log, disk } = self;
        drop((replica, machine, log, disk));
        Self::open(folder)
    }

    async fn apply(&mut self, stamp: Millis, commands: Vec<Command>) {
        let index = self.machine.applied_state().await.unwrap().0.map_or(0, |last| last.index + 1);
        self.machine.apply(stream::iter([Ok((entry(index, stamp, commands), None))])).await.unwrap();
    }

    async fn sell(&mut self, buyers: std::ops::Range<u32>) {
        for first in buyers.step_by(100) {
            self.apply(1, (first..first + 100).map(place).collect()).await;
        }
    }

    /// The buyer's order, by a retry.
    fn order_of(&self, buyer: u32) -> Order {
        let replies = self.replica.answer(0, &batch(vec![place(buyer)])).unwrap().expect("the retry would buy again");
        let replies: Vec<Reply> = decode(&replies).unwrap();
        let [Reply::Order(order)] = &replies[..] else { panic!("buyer {buyer} has no order") };
        Order::clone(order)
    }

    fn state(&self) -> ledger::shard::Checkpoint {
        self.replica.lock_with([SALE].into_iter()).unwrap().state.checkpoint(0)
    }
}

fn sale(stock: u64, hold_seconds: u64) -> Arc<Sale> {
    let settings = Settings { ends_at: Some(END), hold_seconds: Some(hold_seconds), ..Settings::default() };
    let terms = Terms { settings, items: vec![Item { sku: "A".into(), stock, details: Details::default() }] };
    let commands = vec![catalog::Command::Create {
        id: "s".into(),
        epoch: 1,
        regions: vec![ledger::Region { name: "".into(), shards: vec![SHARD] }],
        secret: Secret { shuffling: [1; 16], signing: [2; 32] },
        terms,
    }];
    let replies = Ledger::new(Catalog::default()).apply(0, &Batch { deadline: 0, commands }).replies;
    let [catalog::Reply::Stored(sale)] = &replies[..] else { panic!("the sale was not created") };
    sale.clone()
}

fn place(buyer: u32) -> Command {
    let asks = [Ask { sku: "A".into(), quantity: 1 }].into();
    let purchase = Purchase::new(buyer.to_string().into(), "key".into(), asks, false).unwrap();
    Command::Place {
        sale: SALE,
        revision: 1,
        purchase: purchase.into(),
        verdict: Verdict::NoPass,
        supply: Supply::default(),
    }
}

fn step(order: &Order, step: Step) -> Command {
    Command::Step { order: order.id, step, supply: Supply::default() }
}

fn batch(commands: Vec<Command>) -> Bytes {
    encode(&Batch { deadline: END, commands }).into()
}

fn entry(index: u64, stamp: Millis, commands: Vec<Command>) -> Entry {
    Entry {
        log_id: log_id::<Types>(1, 1, index),
        payload: EntryPayload::Normal(Proposal { stamp, batch: batch(commands) }),
    }
}

struct Builder;

impl StoreBuilder<Types, Log, Machine, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        let Store { folder, log, machine, .. } = Store::new();
        Ok((folder, log, machine))
    }
}

/// Every reply depends on the entries before it.
impl ApplicationStoreBuilder<Types, Log, Machine, TempDir> for Builder {
    type State = ledger::Moment;

    fn entries(&self) -> Vec<Entry> {
        let script = [
            (1, place(1)),
            (2, Command::Adopt(sale(0, 600))),
            (3, place(1)),
            (END, place(1)),
            (4, place(1)),
            (5, Command::Forget(SALE)),
            (6, place(1)),
            (END + 1, place(1)),
        ];
        (0..).zip(script).map(|(index, (stamp, command))| entry(index, stamp, vec![command])).collect()
    }

    fn expected_responses(&self) -> Vec<Bytes> {
        let short = Reply::Short([ledger::Units { item: ledger::ItemNo(0), count: 1 }].into());
        let (ended, gone) = (Reply::Refused(Refusal::NotOpen(Phase::Ended)), Reply::Refused(Refusal::SaleNotFound));
        let replies = [Reply::Behind, Reply::Done, short, ended.clone(), ended, Reply::Done, gone];
        replies.into_iter().map(|reply| vec![reply]).chain([vec![]]).map(|replies| encode(&replies).into()).collect()
    }

    fn expected_state(&self) -> Self::State {
        ledger::Moment { time: END + 1, position: 2 }
    }

    async fn read_state(&self, machine: &mut Machine) -> io::Result<Self::State> {
        Ok(machine.memory.moment())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_storage_suite_of_openraft_passes() {
    Suite::test_all(Builder).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_application_suite_of_openraft_passes() {
    ApplicationSuite::test_all(&Builder).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_comes_back_as_it_was_left() {
    let mut store = Store::new();
    store.log.save_vote(&Vote::new(3, 2)).await.unwrap();
    store.log.blocking_append((0..10).map(|index| entry(index, 1, vec![place(1)]))).await.unwrap();
    store.log.truncate_after(Some(log_id::<Types>(1, 1, 7))).await.unwrap();
    store.log.purge(log_id::<Types>(1, 1, 4)).await.unwrap();
    let mut store = store.reopen();
    let entries = store.log.try_get_log_entries(..).await.unwrap();
    assert_eq!(entries, [5, 6, 7].map(|index| entry(index, 1, vec![place(1)])));
    assert_eq!(store.log.get_log_state().await.unwrap().last_purged_log_id, Some(log_id::<Types>(1, 1, 4)));
    assert_eq!(store.log.read_vote().await.unwrap(), Some(Vote::new(3, 2)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_needs_only_the_checkpoint_and_the_journal_after_it() {
    let mut store = Store::new();
    store.apply(1, vec![Command::Adopt(sale(9000, 600))]).await;
    store.sell(0..2500).await;
    store.replica.checkpoint().unwrap();
    store.apply(2, vec![step(&store.order_of(7), Step::Confirm { reference: Some("pay".into()) })]).await;
    store.sell(2500..3500).await;
    store.replica.checkpoint().unwrap();
    let checkpointed = store.replica.moment().position;
    store.apply(3, vec![step(&store.order_of(1500), Step::Cancel), place(3500)]).await;
    store.disk.queue(|writes| writes.delete_range(Key::journal(SHARD, 0)..Key::journal(SHARD, checkpointed + 1)));

    let (state, moment) = (store.state(), store.replica.moment());
    let store = store.reopen();
    assert!(store.state() == state && store.replica.moment() == moment);
    assert_eq!(store.order_of(7).reference.as_deref(), Some("pay"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_pages_of_a_checkpoint_that_never_finished_are_ignored() {
    let mut store = Store::new();
    store.apply(1, vec![Command::Adopt(sale(9000, 600))]).await;
    store.sell(0..1000).await;
    store.replica.checkpoint().unwrap();
    store.sell(1000..1100).await;
    let (state, position) = (store.state(), store.replica.moment().position);
    for (number, page) in &state.branches[0].pages {
        store.disk.queue(|writes| writes.put(Key::page(SHARD, SALE, *number, position), page));
    }
    assert!(store.reopen().state() == state);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sale_that_is_over_leaves_memory_and_comes_back_on_use() {
    let mut store = Store::new();
    let is_shelved = |store: &Store| store.replica.lock().state.is_shelved(SALE);
    store.apply(1, vec![Command::Adopt(sale(9000, 1))]).await;
    store.sell(0..1100).await;
    store.replica.checkpoint().unwrap();
    assert!(!is_shelved(&store), "it still has holds");

    let order = store.order_of(1050);
    store.apply(END, vec![Command::Expire]).await;
    store.replica.checkpoint().unwrap();
    assert!(is_shelved(&store));
    let mut store = store.reopen();
    assert!(is_shelved(&store));
    store.apply(END, vec![step(&order, Step::Confirm { reference: None })]).await;
    assert_eq!(store.reopen().order_of(1050).standing.status, ledger::Status::Confirmed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_catches_up_from_the_journal_that_it_lacks() {
    let (mut leader, mut lagging) = (Store::new(), Store::new());
    for store in [&mut leader, &mut lagging] {
        store.apply(1, vec![Command::Adopt(sale(90_000, 600))]).await;
    }
    leader.sell(0..40_000).await;
    let snapshot = leader.machine.get_snapshot_builder().await.build_snapshot().await.unwrap();
    let (mut next, mut chunks) = (lagging.replica.moment().position + 1, 0);
    while next <= snapshot.snapshot.position {
        let records = leader.replica.journal.chunk(next..=snapshot.snapshot.position).unwrap();
        lagging.replica.stage(next, &records).unwrap();
        (next, chunks) = (next + records.len() as u64, chunks + 1);
    }
    assert!(chunks > 1);
    lagging.machine.install_snapshot(&snapshot.meta, snapshot.snapshot).await.unwrap();
    assert!(lagging.state() == leader.state());
    assert!(lagging.reopen().state() == leader.state());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gap_in_the_journal_is_an_error() {
    let mut store = Store::new();
    store.apply(1, vec![Command::Adopt(sale(9000, 600))]).await;
    store.sell(0..300).await;
    store.disk.queue(|writes| writes.delete(Key::journal(SHARD, 3)));
    store.disk.sync().await.unwrap();
    for positions in [1..=4, 3..=3] {
        let error = store.replica.journal.chunk(positions).unwrap_err();
        assert!(error.to_string().contains("the journal of shard 1 lacks record 3"), "{error}");
    }
}

#[test]
fn a_value_in_a_newer_format_is_refused() {
    let error = decode::<u8>(&[FORMAT + 1, 0]).unwrap_err();
    assert!(error.to_string().contains("Run a newer version"), "{error}");
}
