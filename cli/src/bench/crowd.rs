//! The buyers of a rehearsal: when they come, and what they were told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hdrhistogram::Histogram;
use tokio::time::{Instant, sleep, sleep_until};

use super::caller::{Answer, Caller};
use crate::client::Client;

/// How long past the end a buyer goes on asking what became of an order.
const SETTLING: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Crowd {
    pub client: Client,
    pub sale: String,
    pub start: Instant,
    pub end: Instant,
    /// Buyers in a call.
    pub batch: u64,
    /// Buyers a second, who are due whether or not the earlier ones have been answered.
    pub rate: Option<u64>,
    pub next_buyer: AtomicU64,
    pub sent: AtomicU64,
}

pub struct Tally {
    pub answers: BTreeMap<Answer, u64>,
    /// Buyers whose last answer, when the run ended, was a fault.
    pub gave_up: u64,
    /// Those of them who never learned whether they had an order.
    pub unsettled: u64,
    /// For each buyer, from when they were due until their last answer.
    micros: Histogram<u64>,
}

impl Tally {
    pub fn new() -> Self {
        let micros = Histogram::new(2).expect("two digits of precision are allowed");
        Self { answers: BTreeMap::new(), gave_up: 0, unsettled: 0, micros }
    }

    pub fn add(mut self, other: Self) -> Self {
        other.answers.into_iter().for_each(|(answer, count)| *self.answers.entry(answer).or_default() += count);
        self.micros += other.micros;
        Self { gave_up: self.gave_up + other.gave_up, unsettled: self.unsettled + other.unsettled, ..self }
    }

    pub fn orders(&self) -> u64 {
        ["created", "replayed"].into_iter().filter_map(|answer| self.answers.get(answer)).sum()
    }

    pub fn millis_at(&self, quantile: f64) -> f64 {
        self.micros.value_at_quantile(quantile) as f64 / 1000.0
    }
}

impl Crowd {
    pub fn all_due(&self) -> Option<u64> {
        self.rate.map(|rate| rate * (self.end - self.start).as_secs())
    }

    /// One connection's calls, one after the other.
    pub async fn buy(self: Arc<Self>, mut caller: Caller) -> Tally {
        let mut tally = Tally::new();
        while Instant::now() < self.end {
            let first = self.next_buyer.fetch_add(self.batch, Relaxed);
            let due = self.rate.map(|rate| self.start + Duration::from_secs_f64(first as f64 / rate as f64));
            match due {
                Some(due) if due >= self.end => break,
                // A timer rounds up to the next millisecond, which a connection that is behind can't spare.
                Some(due) if due > Instant::now() => sleep_until(due).await,
                _ => {}
            }
            let buyers: Vec<_> = (first..self.all_due().unwrap_or(u64::MAX)).take(self.batch as usize).collect();
            self.sent.fetch_add(buyers.len() as u64, Relaxed);
            self.insist(&mut caller, buyers, due.unwrap_or_else(Instant::now), &mut tally).await;
        }
        tally
    }

    /// Repeats orders until their outcome is known, as a shop should.
    async fn insist(&self, caller: &mut Caller, mut buyers: Vec<u64>, due: Instant, tally: &mut Tally) {
        let mut in_doubt = false;
        while !buyers.is_empty() {
            let answers = caller.order(&self.client, &self.sale, &buyers).await;
            let (asked, waited) = (buyers.len(), due.elapsed().as_micros() as u64);
            let is_doubt = |answer: &Answer| matches!(&**answer, "no_answer" | "outcome_unknown");
            let is_fault = |answer: &Answer| is_doubt(answer) || matches!(&**answer, "unavailable" | "overloaded");
            buyers =
                buyers.iter().zip(&answers).filter(|(_, answer)| is_fault(answer)).map(|(buyer, _)| *buyer).collect();
            for same in answers.chunk_by(PartialEq::eq) {
                in_doubt |= is_doubt(&same[0]);
                *tally.answers.entry(same[0].clone()).or_default() += same.len() as u64;
            }
            if Instant::now() > self.end + if in_doubt { SETTLING } else { Duration::ZERO } {
                tally.unsettled += if in_doubt { buyers.len() as u64 } else { 0 };
                tally.gave_up += buyers.len() as u64;
                buyers.clear();
            }
            tally.micros.record_n(waited, (asked - buyers.len()) as u64).expect("the histogram grows by itself");
            if !buyers.is_empty() {
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}
