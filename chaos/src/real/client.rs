//! Calls to the routers, as a shop's backend makes them, and the clock that they are timed by.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::dice::Dice;
use crate::history::Time;
use crate::rig::Rig;

/// Longer than any fault lasts, so that a router which was stopped gets to answer.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Client<'a> {
    rig: &'a Rig,
    dice: Dice,
    began: (Instant, Timestamp),
    pub orders_created: Cell<u64>,
    /// Of the calls on orders that got no answer, a 503 or a 504, the one that began last.
    pub last_failure: RefCell<Option<(Time, String)>>,
    /// A router that gets no requests, as when a load balancer has been told that it is to stop.
    pub spared: Cell<Option<usize>>,
}

pub enum Reply {
    Answer(u16, Value),
    /// There was no connection.
    NotSent,
    Lost,
}

impl<'a> Client<'a> {
    pub fn new(rig: &'a Rig, dice: Dice) -> Self {
        let (orders_created, last_failure, spared) = Default::default();
        Self { rig, dice, began: (Instant::now(), Timestamp::now()), orders_created, last_failure, spared }
    }

    pub fn has_regions(&self) -> bool {
        self.rig.layout.survive().is_some()
    }

    pub fn toss(&self) -> bool {
        self.dice.one_in(2)
    }

    pub fn now(&self) -> Time {
        self.began.0.elapsed().as_millis() as Time
    }

    /// For the API.
    pub fn written(&self, time: Time) -> String {
        format!("{:.3}", self.began.1 + SignedDuration::from_millis(time))
    }

    pub fn time_of(&self, unix_millis: i64) -> Time {
        unix_millis - self.began.1.as_millisecond()
    }

    /// To any router.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let router = self.dice.one_of(self.rig.routers.clone().filter(|router| Some(*router) != self.spared.get()));
        let url = format!("{}/v1/{path}", self.rig.url(router));
        self.rig.http.request(method, url).bearer_auth(&self.rig.admin_key).timeout(PATIENCE)
    }

    pub fn order(&self, sale: &str, key: &str, body: &Value) -> RequestBuilder {
        self.request(Method::POST, &format!("sales/{sale}/orders")).header("Idempotency-Key", key).json(body)
    }
}

pub async fn send(request: RequestBuilder) -> Reply {
    let answer = async {
        let response = request.send().await?;
        let status = response.status().as_u16();
        reqwest::Result::Ok(Reply::Answer(status, serde_json::from_slice(&response.bytes().await?).unwrap_or_default()))
    };
    answer.await.unwrap_or_else(|error| if error.is_connect() { Reply::NotSent } else { Reply::Lost })
}
