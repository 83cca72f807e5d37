//! How far a sale's queue has been admitted, and until when.

use serde::{Deserialize, Serialize};

use super::Rank;
use crate::Millis;

/// Admissions that would end within this fraction of their time of each other end together, which keeps a cursor small.
const MOST_WAVES: Millis = 100;
/// Routers tend a queue several times a second while its buyers can order. A wave that is found this long after its
/// end ran out during an outage.
const OUTAGE: Millis = 2000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    lapsed: Rank,
    /// In the order of their ranks, and of their ends.
    waves: Vec<Wave>,
}

/// The places after the wave before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Wave {
    through: Rank,
    until: Millis,
}

/// The last place whose admission has lapsed, and the last that has been admitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    pub lapsed: Rank,
    pub admitted: Rank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Waiting,
    Admitted { until: Millis },
    Lapsed,
}

impl Cursor {
    pub fn reach(&self) -> Reach {
        Reach { lapsed: self.lapsed, admitted: self.waves.last().map_or(self.lapsed, |wave| wave.through) }
    }

    /// Only the catalog's time makes an admission lapse, so that a router with a wrong clock costs nobody a place.
    pub fn turn_of(&self, rank: Rank) -> Turn {
        if rank <= self.lapsed {
            return Turn::Lapsed;
        }
        let wave = self.waves.get(self.waves.partition_point(|wave| wave.through < rank));
        wave.map_or(Turn::Waiting, |wave| Turn::Admitted { until: wave.until })
    }

    /// When the next admission ends.
    pub fn next_lapse(&self) -> Option<Millis> {
        self.waves.first().map(|wave| wave.until)
    }

    /// Ends the admissions that are due, and admits the places up to `through` for `time`.
    pub(crate) fn advanced(mut self, through: Rank, now: Millis, time: Millis) -> Self {
        if self.next_lapse().is_some_and(|end| end + OUTAGE < now) {
            self.renew(now + time);
        }
        let due = self.waves.partition_point(|wave| wave.until <= now);
        self.lapsed = self.waves.drain(..due).next_back().map_or(self.lapsed, |wave| wave.through);
        if through > self.reach().admitted {
            match self.waves.last_mut().filter(|last| now + time - last.until <= time / MOST_WAVES) {
                Some(last) => last.through = through,
                None => self.waves.push(Wave { through, until: now + time }),
            }
        }
        self
    }

    /// Gives the admitted their whole time again, after a stretch in which they could not order.
    pub(crate) fn renew(&mut self, until: Millis) {
        let last = self.waves.last().map(|last| Wave { through: last.through, until });
        self.waves = last.into_iter().collect();
    }

    /// For when `pass_seconds` has been lowered, which an operator does to get past buyers who have left.
    pub(crate) fn end_by(&mut self, latest: Millis) {
        self.waves.iter_mut().for_each(|wave| wave.until = wave.until.min(latest));
    }
}
