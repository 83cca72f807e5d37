//! Feeding the orders of a backup to a Postgres that knows more of them than the backup does.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use ledger::{Order, Status};
use tokio_postgres::Transaction;

use super::rows::BY_KEY;
use super::schema::Schema;

/// How far an order has come with its payment.
fn stage(status: &str) -> Option<usize> {
    [Status::Confirmed, Status::Refunded].iter().position(|paid| paid.name() == status)
}

/// Leaves out the versions of restored orders that Postgres has already, and those that would undo a payment or a refund
/// which the backup lacks, as the restored hold's expiry would.
pub async fn news<'a>(
    transaction: &Transaction<'_>,
    schema: Schema,
    epoch: u32,
    versions: &'a [Arc<Order>],
) -> Result<Cow<'a, [Arc<Order>]>> {
    let restored: Vec<_> =
        versions.iter().filter(|order| order.id.epoch != epoch).map(|order| order.id.to_string()).collect();
    if restored.is_empty() {
        return Ok(versions.into());
    }
    transaction.batch_execute(BY_KEY).await?;
    let rows = transaction
        .query(&format!("SELECT id, version, status FROM {schema}.orders WHERE id = ANY($1)"), &[&restored])
        .await?;
    let known: BTreeMap<&str, (i32, &str)> = rows.iter().map(|row| (row.get(0), (row.get(1), row.get(2)))).collect();
    let is_new = |order: &&Arc<Order>| {
        known.get(&*order.id.text()).is_none_or(|(version, status)| {
            *version < order.standing.version as i32 && stage(status) <= stage(order.standing.status.name())
        })
    };
    Ok(versions.iter().filter(is_new).cloned().collect())
}
