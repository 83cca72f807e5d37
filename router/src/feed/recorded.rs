//! Reading back what the feed has written, to compare a backup with it.

use std::pin::pin;

use anyhow::{Context, Result, anyhow};
use futures_util::TryStreamExt;
use ledger::{Millis, OrderId, Status};

use super::Postgres;

const ORDERS: &str =
    "SELECT id, sale, buyer, status, version, reference, array_agg(sku ORDER BY sku), array_agg(quantity ORDER BY sku),
    (1000 * extract(epoch FROM created_at))::bigint, (1000 * extract(epoch FROM expires_at))::bigint
    FROM stockade.orders JOIN stockade.order_items ON order_id = id GROUP BY id ORDER BY id";

/// A real sale's order, as Postgres has it.
pub struct Recorded {
    pub id: OrderId,
    pub sale: String,
    pub buyer: String,
    pub status: Status,
    pub version: u32,
    pub reference: Option<String>,
    /// SKUs and quantities.
    pub lines: Vec<(String, i32)>,
    pub created_at: Millis,
    pub expires_at: Option<Millis>,
}

impl Postgres {
    pub async fn each_order(&self, mut visit: impl FnMut(Recorded)) -> Result<()> {
        let client = self.connect().await?;
        let mut rows =
            pin!(client.query_raw(ORDERS, std::iter::empty::<&str>()).await.context("can't read stockade.orders")?);
        while let Some(row) = rows.try_next().await? {
            let (id, lines): (&str, _) =
                (row.get(0), row.get::<_, Vec<String>>(6).into_iter().zip(row.get::<_, Vec<i32>>(7)));
            visit(Recorded {
                id: id.parse().with_context(|| format!("stockade.orders has the id {id:?}"))?,
                sale: row.get(1),
                buyer: row.get(2),
                status: row.get::<_, &str>(3).parse().map_err(|why| anyhow!("the status of order {id} {why}"))?,
                version: row.get::<_, i32>(4).unsigned_abs(),
                reference: row.get(5),
                lines: lines.collect(),
                created_at: row.get(8),
                expires_at: row.get(9),
            });
        }
        Ok(())
    }
}
