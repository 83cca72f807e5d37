//! The events that have been read for one webhook and not delivered, and which of them is due.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

pub const AT_ONCE: usize = 32;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Events `E` are in order for each key `K`, and come in pages between cursors `C`.
pub struct Outbox<K, E, C> {
    read_to: C,
    pages_read: u64,
    /// Those that have events here: the cursor before each, and how many.
    pages: BTreeMap<u64, (C, usize)>,
    lanes: HashMap<K, Lane<E>>,
    /// Every lane whose first event is not on its way.
    due: BTreeSet<(Instant, K)>,
    failing_lanes: usize,
    failures_in_a_row: usize,
    last_sent: Option<Instant>,
}

struct Lane<E> {
    /// Each with its page.
    events: VecDeque<(E, u64)>,
    failures: u32,
}

impl<K: Copy + Ord + Hash, E, C> Outbox<K, E, C> {
    pub fn new(cursor: C) -> Self {
        let (pages_read, pages, lanes, due, failing_lanes, failures_in_a_row, last_sent) = Default::default();
        Self { read_to: cursor, pages_read, pages, lanes, due, failing_lanes, failures_in_a_row, last_sent }
    }

    pub fn waiting(&self) -> usize {
        self.pages.values().map(|(_, count)| count).sum()
    }

    pub fn first_events(&self) -> impl Iterator<Item = &E> {
        self.lanes.values().map(|lane| &lane.events[0].0)
    }

    pub fn is_failing(&self) -> bool {
        self.failing_lanes > 0
    }

    /// Everything before it has been delivered.
    pub fn progress(&self) -> &C {
        self.pages.values().next().map_or(&self.read_to, |(before, _)| before)
    }

    pub fn add(&mut self, events: impl Iterator<Item = (K, E)>, next: C, now: Instant) {
        let (before, mut count) = (std::mem::replace(&mut self.read_to, next), 0);
        self.pages_read += 1;
        for (key, event) in events {
            let lane = self.lanes.entry(key).or_insert_with(|| {
                self.due.insert((now, key));
                Lane { events: VecDeque::new(), failures: 0 }
            });
            lane.events.push_back((event, self.pages_read));
            count += 1;
        }
        if count > 0 {
            self.pages.insert(self.pages_read, (before, count));
        }
    }

    /// The caller sends it, and then calls [`Self::settle`].
    pub fn next(&mut self, now: Instant) -> Option<&E> {
        let is_resting =
            self.failures_in_a_row >= AT_ONCE && self.last_sent.is_some_and(|last| now < last + FIRST_WAIT);
        if is_resting || self.lanes.len() - self.due.len() >= AT_ONCE || now < self.due.first()?.0 {
            return None;
        }
        self.last_sent = Some(now);
        Some(&self.lanes[&self.due.pop_first()?.1].events[0].0)
    }

    pub fn settle(&mut self, key: K, is_delivered: bool, now: Instant) {
        let Entry::Occupied(mut entry) = self.lanes.entry(key) else { unreachable!("its event was on its way") };
        let lane = entry.get_mut();
        if !is_delivered {
            self.due.insert((now + LONGEST_WAIT.min(FIRST_WAIT * (1 << lane.failures.min(16))), key));
            self.failing_lanes += usize::from(lane.failures == 0);
            (lane.failures, self.failures_in_a_row) = (lane.failures + 1, self.failures_in_a_row + 1);
            return;
        }
        self.failing_lanes -= usize::from(lane.failures > 0);
        (lane.failures, self.failures_in_a_row) = (0, 0);
        let (_, page) = lane.events.pop_front().expect("a lane has events");
        if lane.events.is_empty() {
            entry.remove();
        } else {
            self.due.insert((now, key));
        }
        let (_, count) = self.pages.get_mut(&page).expect("a page stays while it has events");
        *count -= 1;
        if *count == 0 {
            self.pages.remove(&page);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Small = Outbox<u32, (u32, u32), &'static str>;

    fn add(outbox: &mut Small, events: &[(u32, u32)], next: &'static str, now: Instant) {
        outbox.add(events.iter().map(|event| (event.0, *event)), next, now);
    }

    fn due(outbox: &mut Small, now: Instant) -> Vec<(u32, u32)> {
        std::iter::from_fn(|| outbox.next(now).copied()).collect()
    }

    #[test]
    fn an_event_that_fails_holds_back_its_own_order_and_the_progress_and_nothing_else() {
        let (mut outbox, mut now) = (Small::new("start"), Instant::now());
        add(&mut outbox, &[(1, 1), (2, 1), (1, 2)], "middle", now);
        add(&mut outbox, &[(2, 2)], "end", now);
        assert_eq!(due(&mut outbox, now), [(1, 1), (2, 1)]);
        outbox.settle(2, true, now);
        assert_eq!(due(&mut outbox, now), [(2, 2)]);
        outbox.settle(2, true, now);
        for wait in [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300] {
            outbox.settle(1, false, now);
            now += Duration::from_secs(wait);
            assert_eq!(due(&mut outbox, now - Duration::from_millis(1)), []);
            assert_eq!(due(&mut outbox, now), [(1, 1)]);
        }
        assert_eq!((outbox.is_failing(), outbox.waiting(), *outbox.progress()), (true, 2, "start"));
        outbox.settle(1, true, now);
        assert_eq!((outbox.is_failing(), due(&mut outbox, now), *outbox.progress()), (false, vec![(1, 2)], "start"));
        outbox.settle(1, true, now);
        assert_eq!((outbox.waiting(), *outbox.progress()), (0, "end"));
    }

    #[test]
    fn a_dead_endpoint_gets_one_request_a_second_until_one_succeeds() {
        let (mut outbox, now) = (Small::new("start"), Instant::now());
        add(&mut outbox, &Vec::from_iter((0..100).map(|order| (order, 1))), "end", now);
        let first = due(&mut outbox, now);
        first.iter().for_each(|event| outbox.settle(event.0, false, now));
        assert_eq!((first.len(), due(&mut outbox, now)), (AT_ONCE, vec![]));
        let later = now + FIRST_WAIT;
        assert_eq!(due(&mut outbox, later), [(32, 1)]);
        outbox.settle(32, true, later);
        assert_eq!(due(&mut outbox, later).len(), AT_ONCE);
    }
}
