//! One chunk of a journal, as one transaction in Postgres.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ledger::{Amount, Currency, GroupId, Millis, Order, OrderId};
use proto::cluster::Cluster;
use rust_decimal::Decimal;
use serde_json::value::RawValue;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Json, Type};
use tokio_postgres::{Client, GenericClient, Transaction};

use super::restored::news;
use super::schema::Schema;

/// A router that stalls while it holds a cursor must not stop the others. Postgres ends one that is idle; one that
/// stalls within a `COPY` is not idle, so whoever gives up waiting for the cursor ends it.
const TIMEOUTS: &str = "SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '10s'";
const END_STALLED_FEEDS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE usename = current_user AND datname = current_database() AND query LIKE 'COPY ' || $1 || '.%'
    AND state = 'active' AND wait_event = 'ClientRead' AND query_start < now() - interval '10 seconds'
    AND pid IN (SELECT pid FROM pg_locks WHERE relation = ($1 || '.feed_cursors')::regclass AND mode = 'RowExclusiveLock')";
/// The table's statistics lag far behind during a sale, and the planner would scan all of it for each chunk.
pub const BY_KEY: &str = "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";

/// The versions of orders between two positions of a shard's cursor.
pub struct Chunk<'a> {
    pub schema: Schema,
    pub cluster: &'a Cluster,
    pub shard: GroupId,
    pub step: Range<u64>,
    pub versions: &'a [Arc<Order>],
    pub erased: &'a [OrderId],
}

/// Writes a chunk, unless the cursor has moved. Says whether it did.
pub async fn write(client: &mut Client, chunk: &Chunk<'_>) -> Result<bool> {
    let is_duplicate = |error: &anyhow::Error| {
        error.downcast_ref().and_then(tokio_postgres::Error::code) == Some(&SqlState::UNIQUE_VIOLATION)
    };
    match attempt(client, chunk, false).await {
        // Someone has restored rows without their cursor. The journal is the truth, and brings the later versions too.
        Err(error) if is_duplicate(&error) => {
            let Chunk { schema, shard, .. } = chunk;
            tracing::warn!("schema {schema} has orders of {shard} beyond its cursor, so they are written anew");
            attempt(client, chunk, true).await
        }
        written => written,
    }
}

async fn attempt(client: &mut Client, chunk: &Chunk<'_>, overwrite: bool) -> Result<bool> {
    let &Chunk { schema, cluster, shard, ref step, versions, erased } = chunk;
    let transaction = client.transaction().await?;
    transaction.batch_execute(TIMEOUTS).await?;
    let move_cursor =
        format!("UPDATE {schema}.feed_cursors SET position = $4 WHERE cluster = $1 AND shard = $2 AND position = $3");
    match transaction
        .execute(&move_cursor, &[&cluster.id, &i32::from(shard.0), &(step.start as i64), &(step.end as i64)])
        .await
    {
        Ok(0) => return Ok(false),
        Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
            transaction.rollback().await?;
            client.execute(END_STALLED_FEEDS, &[&schema.name()]).await?;
            return Ok(false);
        }
        moved => moved?,
    };

    let versions = &*news(&transaction, schema, cluster.epoch, versions).await?;
    // Each order's last version in the chunk, and whether its first is there too.
    let mut latest = BTreeMap::new();
    for order in versions.iter().map(Arc::as_ref) {
        latest.entry(order.id).or_insert((order, order.standing.version == 1)).0 = order;
    }
    let of_kind =
        |new: bool| latest.values().filter(|(_, is_new)| *is_new == new).map(|(order, _)| *order).collect::<Vec<_>>();
    let written = async {
        if overwrite {
            delete_from_versions(&transaction, schema, versions).await?;
        }
        insert_events(&transaction, schema, versions).await?;
        insert_orders(&transaction, schema, &of_kind(true)).await?;
        update_orders(&transaction, schema, &of_kind(false)).await?;
        erase(&transaction, schema, &Vec::from_iter(erased.iter().map(OrderId::to_string))).await
    };
    written.await.with_context(|| format!("can't write the orders of {shard}"))?;
    transaction.commit().await?;
    Ok(true)
}

pub async fn erase(client: &impl GenericClient, schema: Schema, orders: &[String]) -> Result<()> {
    if !orders.is_empty() {
        let update =
            format!("UPDATE {schema}.orders SET (buyer, reference, metadata) = ('', NULL, '{{}}') WHERE id = ANY($1)");
        client.execute(&update, &[&orders]).await?;
    }
    Ok(())
}

fn time(millis: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs())
}

fn money(currency: Option<Currency>, amount: Option<Amount>) -> Option<Decimal> {
    let currency = currency?;
    Some(Decimal::from_i128_with_scale(currency.minor_units(amount?) as i128, currency.decimals().into()))
}

async fn copy(
    transaction: &Transaction<'_>,
    schema: Schema,
    table: &str,
    columns: &[(&str, Type)],
) -> Result<Pin<Box<BinaryCopyInWriter>>> {
    let (names, types): (Vec<_>, Vec<_>) = columns.iter().cloned().unzip();
    let sink = transaction
        .copy_in(&format!("COPY {schema}.{table} ({}) FROM STDIN (FORMAT binary)", names.join(", ")))
        .await?;
    Ok(Box::pin(BinaryCopyInWriter::new(sink, &types)))
}

/// Clears the way for these versions, and drops the later ones, which will come again.
async fn delete_from_versions(transaction: &Transaction<'_>, schema: Schema, versions: &[Arc<Order>]) -> Result<()> {
    let delete = format!(
        "WITH next (id, version) AS (SELECT * FROM unnest($1::text[], $2::integer[])),
             orders AS (DELETE FROM {schema}.orders WHERE id IN (SELECT id FROM next WHERE version = 1)),
             items AS (DELETE FROM {schema}.order_items WHERE order_id IN (SELECT id FROM next WHERE version = 1))
         DELETE FROM {schema}.order_events AS events USING next WHERE order_id = id AND events.version >= next.version"
    );
    let (ids, numbers): (Vec<_>, Vec<_>) =
        versions.iter().map(|order| (order.id.to_string(), order.standing.version as i32)).unzip();
    transaction.execute(&delete, &[&ids, &numbers]).await?;
    Ok(())
}

async fn insert_events(transaction: &Transaction<'_>, schema: Schema, versions: &[Arc<Order>]) -> Result<()> {
    let columns =
        [("order_id", Type::TEXT), ("version", Type::INT4), ("status", Type::TEXT), ("at", Type::TIMESTAMPTZ)];
    let mut rows = copy(transaction, schema, "order_events", &columns).await?;
    for Order { id, standing, .. } in versions.iter().map(Arc::as_ref) {
        rows.as_mut()
            .write(&[&id.to_string(), &(standing.version as i32), &standing.status.name(), &time(standing.updated_at)])
            .await?;
    }
    rows.as_mut().finish().await?;
    Ok(())
}

async fn insert_orders(transaction: &Transaction<'_>, schema: Schema, orders: &[&Order]) -> Result<()> {
    if orders.is_empty() {
        return Ok(());
    }
    let columns = [
        ("id", Type::TEXT),
        ("sale", Type::TEXT),
        ("buyer", Type::TEXT),
        ("status", Type::TEXT),
        ("total", Type::NUMERIC),
        ("currency", Type::TEXT),
        ("channel", Type::TEXT),
        ("reference", Type::TEXT),
        ("metadata", Type::JSONB),
        ("version", Type::INT4),
        ("created_at", Type::TIMESTAMPTZ),
        ("expires_at", Type::TIMESTAMPTZ),
        ("confirmed_at", Type::TIMESTAMPTZ),
        ("updated_at", Type::TIMESTAMPTZ),
    ];
    let mut rows = copy(transaction, schema, "orders", &columns).await?;
    for order in orders {
        let metadata: &RawValue = serde_json::from_str(order.metadata.as_deref().unwrap_or("{}"))?;
        rows.as_mut()
            .write(&[
                &order.id.to_string(),
                &order.sale.as_str(),
                &order.buyer.as_str(),
                &order.standing.status.name(),
                &money(order.currency, Some(order.total())),
                &order.currency.as_ref().map(Currency::code),
                &order.channel.as_deref(),
                &order.reference.as_deref(),
                &Json(metadata),
                &(order.standing.version as i32),
                &time(order.created_at),
                &order.standing.expires_at().map(time),
                &order.standing.confirmed_at().map(time),
                &time(order.standing.updated_at),
            ])
            .await?;
    }
    rows.as_mut().finish().await?;

    let columns = [
        ("order_id", Type::TEXT),
        ("sku", Type::TEXT),
        ("name", Type::TEXT),
        ("quantity", Type::INT4),
        ("price", Type::NUMERIC),
    ];
    let mut rows = copy(transaction, schema, "order_items", &columns).await?;
    for order in orders {
        let id = order.id.to_string();
        for ledger::Line { label, quantity } in &order.lines {
            let price = money(order.currency, label.price);
            rows.as_mut().write(&[&id, &label.sku.as_str(), &label.name.as_str(), &(*quantity as i32), &price]).await?;
        }
    }
    rows.as_mut().finish().await?;
    Ok(())
}

async fn update_orders(transaction: &Transaction<'_>, schema: Schema, orders: &[&Order]) -> Result<()> {
    fn column<'a, T>(orders: &[&'a Order], value: impl Fn(&'a Order) -> T) -> Vec<T> {
        orders.iter().map(|order| value(order)).collect()
    }
    if orders.is_empty() {
        return Ok(());
    }
    transaction.batch_execute(BY_KEY).await?;
    let update = format!(
        "UPDATE {schema}.orders SET (status, reference, version, expires_at, confirmed_at, updated_at) =
             (next.status, next.reference, next.version, next.expires_at, next.confirmed_at, next.updated_at)
         FROM unnest($1::text[], $2::text[], $3::text[], $4::integer[], $5::timestamptz[], $6::timestamptz[], $7::timestamptz[])
             AS next (id, status, reference, version, expires_at, confirmed_at, updated_at)
         WHERE orders.id = next.id"
    );
    transaction
        .execute(
            &update,
            &[
                &column(orders, |order| order.id.to_string()),
                &column(orders, |order| order.standing.status.name()),
                &column(orders, |order| order.reference.as_deref()),
                &column(orders, |order| order.standing.version as i32),
                &column(orders, |order| order.standing.expires_at().map(time)),
                &column(orders, |order| order.standing.confirmed_at().map(time)),
                &column(orders, |order| time(order.standing.updated_at)),
            ],
        )
        .await?;
    Ok(())
}
