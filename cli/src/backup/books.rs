//! A backup replayed in memory, which proves it before any cluster takes it in.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use ledger::audit::audit;
use ledger::catalog::Catalog;
use ledger::shard::Shard;
use ledger::{GroupId, Ledger, Order, OrderId, Sale};
use proto::backup::Cut;
use proto::codec::decode;
use serde_json::{Value, json};

use super::file::{Part, Reader};

pub struct Books {
    pub cut: Cut,
    pub catalog: Catalog,
    shards: BTreeMap<GroupId, Ledger<Shard>>,
}

impl Books {
    pub fn read(path: &Path) -> Result<Self> {
        let (mut file, mut catalog, mut shards) =
            (Reader::open(path)?, Ledger::new(Catalog::default()), BTreeMap::new());
        while let Some(Part { group, records, .. }) = file.next_part()? {
            for record in records {
                match group {
                    GroupId::CATALOG => catalog.replay(&decode(&record)?),
                    _ => {
                        shards.entry(group).or_insert_with(|| Ledger::new(Shard::new(group))).replay(&decode(&record)?)
                    }
                }
            }
        }
        Ok(Self { cut: file.cut, catalog: catalog.state, shards })
    }

    pub fn order(&self, id: OrderId) -> Option<Order> {
        self.shards.get(&id.shard)?.state.order(id)
    }

    /// Its id and units, if its audit balances.
    pub fn summary(&self, sale: &Sale) -> Result<Value> {
        let recount = |shard: &GroupId| {
            let extract = self.shards.get(shard).and_then(|ledger| ledger.state.extract(sale.no, None));
            (*shard, extract.map(|extract| extract.recount()).unwrap_or_default())
        };
        let audit = audit(sale, &sale.ring.iter().map(recount).collect());
        ensure!(audit.balanced, "the audit of its sale {} does not balance", sale.id);
        let [stock, held, sold] = audit
            .items
            .iter()
            .fold([0; 3], |[stock, held, sold], item| [stock + item.stock, held + item.held, sold + item.sold]);
        Ok(json!({"sale": sale.id, "stock": stock, "held": held, "sold": sold}))
    }
}
