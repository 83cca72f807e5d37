//! What Postgres knows and a backup lacks: all that happened after it was taken, as far as the feed had come.

use std::collections::BTreeMap;

use anyhow::Result;
use ledger::Status;
use router::feed::{Postgres, Recorded};
use serde::Serialize;
use serde_json::{Value, json};

use super::books::Books;
use super::time;
use crate::output::{say, table};

const ROWS_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct Lacking {
    /// For each item, the units that the missing orders have.
    units: Vec<Value>,
    missing_orders: Vec<Value>,
    changed_orders: Vec<Value>,
    /// Those whose buyer has been erased since.
    erased_orders: Vec<Value>,
}

fn row(order: &Recorded) -> Value {
    let Recorded { id, sale, buyer, status, reference, .. } = order;
    json!({"id": id.text(), "sale": sale, "buyer": buyer, "status": status.name(), "reference": reference})
}

impl Books {
    /// A later order of another epoch is from an earlier restore of this backup, and took the same units.
    fn should_have(&self, Recorded { id, created_at, .. }: &Recorded) -> bool {
        if id.epoch == self.cut.epoch { !self.catalog.has_deleted(id.sale) } else { *created_at > self.cut.taken_at }
    }
}

pub async fn compare(books: &Books, postgres: &Postgres) -> Result<Lacking> {
    let (mut lacking, mut units) = (Lacking::default(), BTreeMap::<_, i64>::new());
    let visit = |recorded: Recorded| match books.order(recorded.id) {
        Some(order) => {
            if recorded.buyer.is_empty() && !order.is_erased() {
                lacking.erased_orders.push(json!({"id": order.id.text(), "sale": order.sale, "buyer": order.buyer}));
            }
            // A restored hold expires by itself.
            if recorded.version > order.standing.version && recorded.status != Status::Expired {
                let mut row = row(&recorded);
                row["status_in_backup"] = order.standing.status.name().into();
                row["expires_at"] = recorded.expires_at.map(time).transpose().unwrap_or_default().into();
                lacking.changed_orders.push(row);
            }
        }
        None if books.should_have(&recorded) => {
            // Postgres does not say whether a refund restocked.
            if !matches!(recorded.status, Status::Expired | Status::Cancelled) {
                for (sku, quantity) in &recorded.lines {
                    *units.entry((recorded.sale.clone(), sku.clone())).or_default() += i64::from(*quantity);
                }
            }
            lacking.missing_orders.push(row(&recorded));
        }
        None => {}
    };
    postgres.each_order(visit).await?;
    lacking.units =
        units.into_iter().map(|((sale, sku), units)| json!({"sale": sale, "sku": sku, "units": units})).collect();
    Ok(lacking)
}

impl Lacking {
    pub fn print(&self) -> Result<()> {
        let sections: [(_, _, _, &[&str]); _] = [
            (
                &self.missing_orders,
                "Orders that the backup lacks",
                "They stay in Postgres, and no restored cluster knows them",
                &["id", "sale", "buyer", "status"],
            ),
            (
                &self.units,
                "Items that they have units of",
                "Lower each `stock` by as many before you resume, or they are sold twice",
                &["sale", "sku", "units"],
            ),
            (
                &self.changed_orders,
                "Orders that changed after it",
                "Repeat their steps, above all each confirm, before you resume",
                &["id", "sale", "status_in_backup", "status", "reference", "expires_at"],
            ),
            (
                &self.erased_orders,
                "Orders whose buyer was erased after it",
                "Erase them again",
                &["id", "sale", "buyer"],
            ),
        ];
        if sections.iter().all(|(rows, ..)| rows.is_empty()) {
            return say!("\nPostgres has nothing that the backup lacks.");
        }
        for (rows, title, remedy, columns) in sections.into_iter().filter(|(rows, ..)| !rows.is_empty()) {
            say!("\n{title}: {}. {remedy}.\n", rows.len())?;
            table(&rows[..rows.len().min(ROWS_SHOWN)], columns)?;
            if rows.len() > ROWS_SHOWN {
                say!("--json has the rest.")?;
            }
        }
        Ok(())
    }
}
