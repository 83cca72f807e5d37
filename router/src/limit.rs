//! Rate limits, in a fixed amount of memory.

use std::hash::{BuildHasher, Hash, RandomState};
use std::str::FromStr;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A limiter follows this many callers times [`WAYS`], in 4.5 MiB.
const SETS: usize = 1 << 16;
const WAYS: usize = 4;

/// So many calls in a window that begins with the first of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub calls: u32,
    pub seconds: u32,
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (calls, seconds) = text.strip_suffix('s')?.split_once('/')?;
            Some(Self {
                calls: calls.parse().ok()?,
                seconds: if seconds.is_empty() { 1 } else { seconds.parse().ok()? },
            })
        };
        parse()
            .filter(|rate| rate.calls > 0 && rate.seconds > 0)
            .ok_or("it must be calls and seconds, such as 5/5s or 200/s, or off")
    }
}

/// Times are milliseconds by any one steady clock.
#[derive(Clone, Copy, Default)]
struct Window {
    caller: u32,
    calls: u32,
    end: u64,
}

impl Window {
    fn calls_at(&self, now: u64) -> u32 {
        if now < self.end { self.calls } else { 0 }
    }

    /// Fails with the seconds to wait.
    fn count(&mut self, rate: Rate, now: u64) -> Result<(), u32> {
        if now >= self.end {
            (self.calls, self.end) = (0, now + u64::from(rate.seconds) * 1000);
        }
        if self.calls == rate.calls {
            return Err((self.end - now).div_ceil(1000) as u32);
        }
        self.calls += 1;
        Ok(())
    }
}

pub struct Limiter {
    pub rate: Rate,
    origin: Instant,
    hasher: RandomState,
    sets: Box<[Mutex<[Window; WAYS]>]>,
}

impl Limiter {
    pub fn for_each_caller(rate: Rate) -> Self {
        Self::with_sets(rate, SETS)
    }

    pub fn for_one_caller(rate: Rate) -> Self {
        Self::with_sets(rate, 1)
    }

    fn with_sets(rate: Rate, sets: usize) -> Self {
        let sets = std::iter::repeat_with(Mutex::default).take(sets).collect();
        Self { rate, origin: Instant::now(), hasher: RandomState::new(), sets }
    }

    /// Fails with the seconds to wait.
    pub fn count(&self, caller: impl Hash) -> Result<(), u32> {
        self.count_at(caller, self.origin.elapsed().as_millis() as u64)
    }

    /// A newcomer takes the place of whoever has called least, so a crowd does not wash out those who call most.
    fn count_at(&self, caller: impl Hash, now: u64) -> Result<(), u32> {
        let hash = self.hasher.hash_one(caller);
        let (caller, mut set) = ((hash >> 32) as u32, self.sets[hash as usize % self.sets.len()].lock());
        let fittest = set.iter_mut().min_by_key(|window| (window.caller != caller, window.calls_at(now)));
        let window = fittest.expect("a set has ways");
        if window.caller != caller {
            *window = Window { caller, ..Window::default() };
        }
        window.count(self.rate, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIVE_IN_FIVE: Rate = Rate { calls: 5, seconds: 5 };

    #[test]
    fn a_caller_waits_for_the_end_of_their_own_window() {
        let limiter = Limiter::for_each_caller(FIVE_IN_FIVE);
        let at = |caller, now| limiter.count_at(caller, now);
        assert_eq!([700, 701, 702, 2000, 3000].map(|now| at("a", now)), [Ok(()); 5]);
        assert_eq!([at("a", 3000), at("b", 3000), at("a", 5699), at("a", 5700)], [Err(3), Ok(()), Err(1), Ok(())]);
    }

    #[test]
    fn a_crowd_far_beyond_its_memory_frees_nobody_who_is_limited() {
        let limiter = Limiter::with_sets(FIVE_IN_FIVE, 4);
        (0..5).for_each(|_| limiter.count_at("bot", 0).unwrap());
        assert!((0..10_000).all(|caller| limiter.count_at(caller, 1).is_ok()));
        assert_eq!(limiter.count_at("bot", 2), Err(5));
    }

    #[test]
    fn rates_are_read() {
        assert_eq!(["5/5s", "200/s"].map(str::parse), [Ok(FIVE_IN_FIVE), Ok(Rate { calls: 200, seconds: 1 })]);
        assert!(["5", "0/s", "5/0s", "5/5m", "/s"].iter().all(|text| text.parse::<Rate>().is_err()));
    }
}
