//! The board on which routers, which don't know of each other, leave notes: how their orders went, and which of them
//! sends each webhook.
//!
//! It is in the memory of the catalog's leader, and a new leader begins with an empty one. No promise rests on it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Millis, SaleNo, Text};

pub const SECONDS_SHOWN: i64 = 60;
/// A router that has posted nothing for this long is taken to be gone.
pub const LEASE: Millis = 3500;
/// So a bucket of latencies is 9% wide.
const BUCKETS_PER_DOUBLING: f32 = 8.0;

/// How some calls for new orders were answered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub answers: BTreeMap<Text, u64>,
    latencies: BTreeMap<u8, u64>,
}

impl Traffic {
    pub fn note(&mut self, answer: &'static str, count: u64, took: Duration) {
        let bucket = ((took.as_secs_f32() * 1e6).log2() * BUCKETS_PER_DOUBLING) as u8;
        *self.answers.entry(Text::const_new(answer)).or_default() += count;
        *self.latencies.entry(bucket).or_default() += count;
    }

    fn add(&mut self, other: &Self) {
        other.answers.iter().for_each(|(answer, count)| *self.answers.entry(answer.clone()).or_default() += count);
        other.latencies.iter().for_each(|(bucket, count)| *self.latencies.entry(*bucket).or_default() += count);
    }

    pub fn percentile_ms(&self, percent: u64) -> Option<f64> {
        let (rank, mut below) = ((self.latencies.values().sum::<u64>() * percent).div_ceil(100), 0);
        let (bucket, _) = self.latencies.iter().find(|(_, count)| {
            below += **count;
            below >= rank
        })?;
        Some(((f64::from(*bucket) + 0.5) / f64::from(BUCKETS_PER_DOUBLING)).exp2().round() / 1000.0)
    }
}

/// What a router posts each second. Posting it twice changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    pub router: u64,
    /// Since the Unix epoch.
    pub second: i64,
    pub traffic: BTreeMap<SaleNo, Traffic>,
    /// Of the webhooks that it sends.
    pub failures: BTreeMap<Text, String>,
}

/// Its times are by any one steady clock.
#[derive(Default)]
pub struct Board {
    /// By second and router, with when they came.
    notices: BTreeMap<(i64, u64), (Millis, Notice)>,
    /// When each was last heard, and its failures.
    routers: BTreeMap<u64, (Millis, BTreeMap<Text, String>)>,
    senders: BTreeMap<Text, u64>,
}

impl Board {
    /// Gives those of the webhooks that this router is to send.
    pub fn post<'a>(
        &mut self,
        mut notice: Notice,
        webhooks: impl Iterator<Item = &'a Text>,
        now: Millis,
    ) -> Vec<&'a Text> {
        let router = notice.router;
        self.routers.retain(|_, (heard, _)| now < *heard + LEASE);
        self.routers.insert(router, (now, std::mem::take(&mut notice.failures)));
        self.notices.retain(|_, (came, _)| now < *came + SECONDS_SHOWN * 1000 + LEASE);
        self.notices.insert((notice.second, router), (now, notice));
        self.senders.retain(|_, sender| self.routers.contains_key(sender));
        webhooks.filter(|id| *self.senders.entry((*id).clone()).or_insert(router) == router).collect()
    }

    pub fn router_count(&self) -> usize {
        self.routers.len()
    }

    /// By second, over all routers.
    pub fn traffic(&self, sale: SaleNo) -> BTreeMap<i64, Traffic> {
        let mut seconds = BTreeMap::<_, Traffic>::new();
        for (_, notice) in self.notices.values() {
            notice.traffic.get(&sale).inspect(|traffic| seconds.entry(notice.second).or_default().add(traffic));
        }
        seconds
    }

    pub fn failure(&self, webhook: &str) -> Option<String> {
        self.routers.get(self.senders.get(webhook)?)?.1.get(webhook).cloned()
    }
}
