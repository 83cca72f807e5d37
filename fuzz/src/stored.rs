//! What nodes and backups store: log entries, journal records and checkpoints, plain and packed.

use ledger::catalog::{self, Catalog};
use ledger::shard::{self, Common, Head, Page, Shard};
use ledger::terms::{Details, Item, Terms};
use ledger::{Ask, Batch, GroupId, Label, Ledger, Purchase, Record, Region, Secret, Verdict};
use proto::backup::RestoreStep;
use proto::codec::{First, decode, encode, pack, unpack};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn reads_back<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
    if let Ok(value) = decode::<T>(bytes) {
        let written = encode(&value);
        assert_eq!(encode(&decode::<T>(&written).expect("it was just written")), written);
    }
}

pub fn run(bytes: &[u8]) {
    reads_back::<Batch<shard::Command>>(bytes);
    reads_back::<Batch<catalog::Command>>(bytes);
    reads_back::<Record<shard::Event>>(bytes);
    reads_back::<Record<catalog::Event>>(bytes);
    reads_back::<Catalog>(bytes);
    reads_back::<Common>(bytes);
    reads_back::<Head>(bytes);
    reads_back::<Page>(bytes);
    reads_back::<Vec<Label>>(bytes);
    reads_back::<RestoreStep>(bytes);
    let _ = (decode::<First<shard::Command, 2>>(bytes), unpack(bytes));
    assert_eq!(unpack(&pack(bytes)).expect("it was just packed"), bytes);
}

/// From a sale with one order.
pub fn seeds() -> Vec<Vec<u8>> {
    let terms =
        Terms { items: vec![Item { sku: "A".into(), stock: 5, details: Details::default() }], ..Terms::default() };
    let (regions, secret) =
        (vec![Region { name: "".into(), shards: vec![GroupId(1)] }], Secret { shuffling: [1; 16], signing: [2; 32] });
    let create = Batch {
        deadline: 0,
        commands: vec![catalog::Command::Create { id: "s".into(), epoch: 1, regions, secret, terms }],
    };
    let (mut catalog, mut shard) = (Ledger::new(Catalog::default()), Ledger::new(Shard::new(GroupId(1))));
    let created = catalog.apply(0, &create).record.expect("the sale is new");
    let sale = catalog.state.sales().next().expect("it was created").clone();

    let asks = [Ask { sku: "A".into(), quantity: 1 }].into();
    let purchase = Purchase::new("u".into(), "key".into(), asks, false).expect("it is valid").into();
    let place = shard::Command::Place {
        sale: sale.no,
        revision: 0,
        purchase,
        verdict: Verdict::NoPass,
        supply: Default::default(),
    };
    let order = Batch { deadline: 0, commands: vec![shard::Command::Adopt(sale), place] };
    let placed = shard.apply(0, &order).record.expect("the order is new");
    let branch = shard.state.checkpoint(0).branches.remove(0);
    vec![
        encode(&create),
        encode(&created),
        encode(&catalog.state),
        encode(&order),
        encode(&placed),
        pack(&encode(&placed)),
        encode(&branch.head),
        encode(&branch.pages[0].1),
    ]
}
