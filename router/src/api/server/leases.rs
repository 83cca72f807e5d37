//! Which connections may stay open, so that slow and idle clients can't use them all up.
//!
//! A timer and a signal for each connection would do the same, and be polled at every request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

/// For the TLS handshake and the first request's head.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Proxies commonly keep their connections for a minute.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// When room is made, a connection that has had this long for its first request goes before any that made one.
const GRACE: Duration = Duration::from_secs(1);
/// Room is made for this fraction of the connections at a time.
const ROOM: usize = 16;

/// A connection has one handle on it, and each of its requests another until it is answered.
pub struct Activity {
    opened: Instant,
    /// In milliseconds after that, counted from 1. 0 before the first.
    last_request: AtomicU64,
    is_ending: AtomicBool,
}

impl Activity {
    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Relaxed)
    }

    pub fn begin_request(self: &Arc<Self>) -> Arc<Self> {
        self.last_request.store(self.opened.elapsed().as_millis() as u64 + 1, Relaxed);
        self.clone()
    }
}

/// A connection's right to stay open. When it is dropped, the connection answers what is under way and closes.
struct Lease {
    cut: oneshot::Sender<()>,
    activity: Arc<Activity>,
}

impl Lease {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.activity) > 2
    }

    fn idle_since(&self) -> Instant {
        self.activity.opened + Duration::from_millis(self.activity.last_request.load(Relaxed))
    }

    fn is_unused(&self) -> bool {
        self.activity.last_request.load(Relaxed) == 0
    }

    fn cut(self) {
        let _ = self.cut.send(());
    }
}

pub struct Leases {
    all: Vec<Lease>,
    most: usize,
}

impl Leases {
    pub fn new(most: usize) -> Self {
        Self { all: Vec::new(), most }
    }

    /// With those that are closing.
    pub fn most_sockets(&self) -> usize {
        self.most + 2 * self.most.div_ceil(ROOM)
    }

    /// The receiver gets a value if the connection is to be cut at once, and an error if it is to close in good order.
    pub fn grant(&mut self) -> (Arc<Activity>, oneshot::Receiver<()>) {
        if self.all.len() >= self.most {
            self.make_room();
        }
        let (activity, (cut, ended)) = (
            Arc::new(Activity { opened: Instant::now(), last_request: 0.into(), is_ending: false.into() }),
            oneshot::channel(),
        );
        self.all.push(Lease { cut, activity: activity.clone() });
        (activity, ended)
    }

    fn make_room(&mut self) {
        self.all.retain(|lease| !lease.cut.is_closed());
        let surplus = self.all.len().saturating_sub(self.most - self.most.div_ceil(ROOM));
        if surplus > 0 {
            let is_silent = |lease: &Lease| lease.is_unused() && lease.activity.opened.elapsed() > GRACE;
            self.all.sort_by_cached_key(|lease| (lease.is_busy(), !is_silent(lease), lease.idle_since()));
            self.all.drain(..surplus).filter(|lease| !lease.is_busy()).for_each(Lease::cut);
        }
    }

    /// Makes each connection's next answer its last.
    pub fn give_notice(&self) {
        self.all.iter().for_each(|lease| lease.activity.is_ending.store(true, Relaxed));
    }

    pub fn review(&mut self, now: Instant) {
        let is_over = |lease: &mut Lease| {
            let timeout = if lease.is_unused() { FIRST_REQUEST_TIMEOUT } else { IDLE_TIMEOUT };
            lease.cut.is_closed() || !lease.is_busy() && lease.idle_since() + timeout < now
        };
        self.all.extract_if(.., is_over).filter(Lease::is_unused).for_each(Lease::cut);
    }
}

#[cfg(test)]
mod tests {
    use oneshot::error::TryRecvError::{Closed, Empty};

    use super::*;

    #[test]
    fn a_flood_of_silent_connections_makes_room_at_its_own_cost() {
        let mut leases = Leases::new(32);
        let (pooled, mut pooled_end) = leases.grant();
        drop(pooled.begin_request());
        let mut silent: Vec<_> = (1..32).map(|_| leases.grant()).collect();
        std::thread::sleep(GRACE);
        let _newcomer = leases.grant();
        assert_eq!([pooled_end.try_recv(), silent[0].1.try_recv()], [Err(Empty), Ok(())]);
    }

    #[test]
    fn silent_and_idle_connections_end_and_a_busy_one_stays() {
        let mut leases = Leases::new(100);
        let mut all = [leases.grant(), leases.grant(), leases.grant()];
        drop(all[1].0.begin_request());
        let _under_way = all[2].0.begin_request();
        let mut after = |time| {
            leases.review(Instant::now() + time + Duration::from_secs(1));
            all.each_mut().map(|(_, ended)| ended.try_recv())
        };
        assert_eq!(after(Duration::ZERO), [Err(Empty), Err(Empty), Err(Empty)]);
        assert_eq!(after(FIRST_REQUEST_TIMEOUT), [Ok(()), Err(Empty), Err(Empty)]);
        assert_eq!(after(IDLE_TIMEOUT)[1..], [Err(Closed), Err(Empty)]);
    }
}
