//! Every choice in a run follows from its seed.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

pub struct Dice(RefCell<Xoshiro256PlusPlus>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(SeedableRng::seed_from_u64(seed)))
    }

    /// For a task of its own, whose choices then don't depend on when the others make theirs.
    pub fn fork(&self) -> Self {
        Self::new(self.pick(0..=u64::MAX))
    }

    pub fn pick(&self, range: RangeInclusive<u64>) -> u64 {
        self.0.borrow_mut().random_range(range)
    }

    pub fn one_in(&self, chances: u64) -> bool {
        self.pick(1..=chances) == 1
    }

    pub fn one_of<T>(&self, things: impl IntoIterator<Item = T>) -> T {
        self.shuffled(things).pop().expect("there is something to choose from")
    }

    pub fn shuffled<T>(&self, things: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut things = Vec::from_iter(things);
        things.shuffle(&mut *self.0.borrow_mut());
        things
    }

    pub async fn dawdle(&self, millis: RangeInclusive<u64>) {
        tokio::time::sleep(Duration::from_millis(self.pick(millis))).await;
    }
}
