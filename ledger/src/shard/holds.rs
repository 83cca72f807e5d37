//! A book's held orders, by when they expire.
//!
//! A batch's orders expire in the same millisecond and have neighbouring numbers, so they share the bits of a word.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::{Millis, Standing, Status};

const WORD: u32 = u64::BITS;

#[derive(Default)]
pub(super) struct Holds(BTreeMap<(Millis, u32), u64>);

/// An order's word and its bit there, if it is held.
fn place(standing: Standing, number: u32) -> Option<((Millis, u32), u64)> {
    let end = standing.expires_at().filter(|_| standing.status == Status::Held)?;
    Some(((end, number / WORD), 1 << (number % WORD)))
}

impl Holds {
    pub fn add(&mut self, standing: Standing, number: u32) {
        let Some((word, bit)) = place(standing, number) else { return };
        match self.0.last_entry() {
            Some(mut last) if *last.key() == word => *last.get_mut() |= bit,
            _ => *self.0.entry(word).or_default() |= bit,
        }
    }

    pub fn remove(&mut self, standing: Standing, number: u32) {
        if let Some((word, bit)) = place(standing, number)
            && let Entry::Occupied(mut bits) = self.0.entry(word)
        {
            *bits.get_mut() &= !bit;
            if *bits.get() == 0 {
                bits.remove();
            }
        }
    }

    /// Those that have reached their end, soonest first, and then by number.
    pub fn due(&self, now: Millis) -> impl Iterator<Item = u32> {
        self.0.range(..=(now, u32::MAX)).flat_map(|(&(_, word), &bits)| {
            (0..WORD).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| word * WORD + bit)
        })
    }
}
