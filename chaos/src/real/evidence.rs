//! What the cluster committed, and when, as far as can be told from outside: Postgres has every version of every
//! order, and the calls that saw or missed a version bound its time.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::client::Client;
use crate::check::{Event, Row};
use crate::history::{Call, Lines, Order, Outcome, Span, Status, Time, Version};
use crate::rig::Postgres;

/// For the difference between the clock that stamps follow and the steady one that calls are timed by.
const CLOCK_ERROR: Time = 100;

fn status(name: &str) -> Result<Status> {
    Ok(Status::deserialize(StrDeserializer::<Error>::new(name))?)
}

/// By sale. Lines and events that have no order are an error.
pub async fn read_rows(postgres: &Postgres, clock: &Client<'_>) -> Result<BTreeMap<String, Vec<Row>>> {
    let database = postgres.connect().await?;
    database.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SET search_path = stockade").await?;
    let mut orders = BTreeMap::<String, (String, Row)>::new();
    for row in database.query("SELECT id, sale, version, status, buyer, channel FROM orders", &[]).await? {
        let (id, version, status) = (row.get(0), row.get::<_, i32>(2) as u32, status(row.get(3))?);
        let order = Order { id, version, status, buyer: row.get(4), key: row.get(5), lines: Lines::new() };
        orders.insert(order.id.clone(), (row.get(1), Row { order, events: Vec::new() }));
    }
    for row in database.query("SELECT order_id, sku, quantity FROM order_items", &[]).await? {
        let (_, of) = orders.get_mut(row.get::<_, &str>(0)).context("order_items has a line of no order")?;
        of.order.lines.insert(row.get(1), row.get::<_, i32>(2) as u64);
    }
    let events =
        "SELECT order_id, version, status, (1000 * extract(epoch FROM at))::bigint FROM order_events ORDER BY 2";
    for row in database.query(events, &[]).await? {
        let (_, of) = orders.get_mut(row.get::<_, &str>(0)).context("order_events has an event of no order")?;
        let version = row.get::<_, i32>(1) as u32;
        of.events.push(Event { version, status: status(row.get(2))?, at: clock.time_of(row.get(3)) });
    }
    let mut sales = BTreeMap::<_, Vec<_>>::new();
    orders.into_values().for_each(|(sale, row)| sales.entry(sale).or_default().push(row));
    Ok(sales)
}

/// The version of an order that a call showed, with 0 for none yet, if the call tells.
fn shown(call: &Call, id: &str) -> Option<u32> {
    let version = call.outcome.orders().iter().find(|order| order.id == id).map(|order| order.version);
    version.or(matches!(call.outcome, Outcome::Listed(_)).then_some(0))
}

fn versions_of(row: &Row, calls: &[Call]) -> Vec<Version> {
    let sightings: Vec<_> = calls.iter().filter_map(|call| Some((call, shown(call, &row.order.id)?))).collect();
    let version = |event: &Event| {
        let order = Order { version: event.version, status: event.status, ..row.order.clone() };
        let that =
            |saw| sightings.iter().filter(move |(_, shown)| (*shown >= event.version) == saw).map(|(call, _)| call);
        let by = that(true).map(|call| call.end).min().expect("the last list saw it");
        let missed = that(false).map(|call| call.start).max();
        let asked = calls.iter().filter(|call| call.request.asks_for(&order)).map(|call| call.start).min();
        // Bounds that cross mean a broken promise, which the checker finds from `by` and the stamp.
        let from = [missed, asked].into_iter().flatten().fold(event.at - CLOCK_ERROR, Time::max).min(by);
        Version { order, span: Span { from, by }, stamp: event.at }
    };
    row.events.iter().map(version).collect()
}

/// The last of the calls must be a list with all of these rows.
pub fn versions(rows: &[Row], calls: &[Call]) -> Vec<Version> {
    rows.iter().flat_map(|row| versions_of(row, calls)).collect()
}
