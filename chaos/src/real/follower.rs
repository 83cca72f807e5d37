//! A consumer of the event stream, which follows it through all the faults and through any router.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use tokio::time::sleep;

use super::client::{Client, Reply, send};
use crate::check::{Promise, Row, Violation};
use crate::history::Status;
use crate::rig::{PATIENCE, within};

const PAUSE: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
struct Page {
    events: Vec<Event>,
    next: String,
}

#[derive(Deserialize)]
pub struct Event {
    pub order: Order,
}

#[derive(Deserialize)]
pub struct Order {
    pub id: String,
    pub version: u32,
    pub status: Status,
}

pub struct Follower<'a> {
    client: &'a Client<'a>,
    cursor: RefCell<Option<String>>,
    /// Each order's versions, as they came.
    seen: RefCell<BTreeMap<String, Vec<(u32, Status)>>>,
}

impl<'a> Follower<'a> {
    pub fn new(client: &'a Client<'a>) -> Self {
        Self { client, cursor: RefCell::default(), seen: RefCell::default() }
    }

    /// Gives how many events came, if a page did. The limit is odd, so that pages end within records.
    async fn read(&self) -> Option<usize> {
        let request =
            self.client.request(Method::GET, "events?limit=397").query(&[("after", self.cursor.borrow().clone())]);
        let Reply::Answer(200, body) = send(request).await else { return None };
        let Page { events, next } = serde_json::from_value(body).expect("the API gave a page of events");
        self.cursor.replace(Some(next));
        for Event { order } in &events {
            self.seen.borrow_mut().entry(order.id.clone()).or_default().push((order.version, order.status));
        }
        Some(events.len())
    }

    pub async fn follow(&self, goes_on: &Cell<bool>) {
        while goes_on.get() {
            self.read().await;
            sleep(PAUSE).await;
        }
    }

    /// By what Postgres has, which is judged by the cluster's own lists.
    pub async fn judge<'r>(&self, rows: impl Iterator<Item = &'r Row>) -> Option<Violation> {
        within(PATIENCE, async || {
            while self.read().await? > 0 {}
            Some(())
        })
        .await;
        let seen = self.seen.take();
        let mut differences = rows.filter_map(|Row { order, events }| {
            let fed: Vec<_> = events.iter().map(|event| (event.version, event.status)).collect();
            let came = seen.get(&order.id).map_or(&[][..], Vec::as_slice);
            // A hold of the sale with a queue may have ended since Postgres was read.
            let is_right = came.starts_with(&fed) && came.iter().map(|(version, _)| *version).eq(1..=came.len() as u32);
            (!is_right).then(|| format!("order {} has the versions {fed:?}, and the stream gave {came:?}", order.id))
        });
        differences.next().map(|evidence| Violation { promise: Promise::EventsArrive, evidence })
    }
}
