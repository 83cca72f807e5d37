//! The time that entries are stamped with. Stamps never go back, so one clock that jumps ahead must not set them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ledger::Millis;
use ledger::topology::NodeId;
use parking_lot::Mutex;

/// Far longer than the time between heartbeats.
const READING_LIFETIME: Duration = Duration::from_secs(3);

pub struct Clocks {
    me: NodeId,
    /// What each peer's clock last showed, and when that was heard.
    readings: Mutex<BTreeMap<NodeId, (Millis, Instant)>>,
}

impl Clocks {
    pub fn new(me: NodeId) -> Self {
        Self { me, readings: Mutex::default() }
    }

    pub fn heard(&self, node: NodeId, clock: Millis) {
        self.readings.lock().insert(node, (clock, Instant::now()));
    }

    /// The latest time that a majority of these nodes' clocks have reached, if a majority has been heard from.
    pub fn majority_time(&self, replicas: impl ExactSizeIterator<Item = NodeId>) -> Option<Millis> {
        let (readings, count) = (self.readings.lock(), replicas.len());
        let clock = |node: NodeId| {
            if node == self.me {
                return Some(proto::now());
            }
            let (clock, heard) = readings.get(&node)?;
            Some(heard.elapsed()).filter(|age| *age < READING_LIFETIME).map(|age| clock + age.as_millis() as Millis)
        };
        let mut clocks: Vec<Millis> = replicas.filter_map(clock).collect();
        clocks.sort_unstable();
        clocks.iter().rev().nth(count / 2).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Millis = 86_400_000;

    fn days_off(peers: &[(NodeId, Millis)]) -> Option<Millis> {
        let clocks = Clocks::new(1);
        peers.iter().for_each(|(node, days)| clocks.heard(*node, proto::now() + days * DAY));
        clocks.majority_time([1, 2, 3].into_iter()).map(|time| (time - proto::now() + DAY / 2).div_euclid(DAY))
    }

    #[test]
    fn one_clock_ahead_is_outvoted() {
        assert_eq!(days_off(&[(2, 1), (3, 0)]), Some(0));
        assert_eq!(days_off(&[(2, 1)]), Some(0));
        // Here it is this node's own clock that is a day ahead.
        assert_eq!(days_off(&[(2, -1), (3, -1)]), Some(-1));
        assert_eq!(days_off(&[(2, -1)]), Some(-1));
    }

    #[test]
    fn one_clock_behind_is_outvoted() {
        assert_eq!(days_off(&[(2, -1), (3, 0)]), Some(0));
    }

    #[test]
    fn a_node_on_its_own_has_no_time() {
        assert_eq!(days_off(&[]), None);
    }
}
