//! A book's held orders, by when they expire.
//!
//! A batch's orders expire in the same millisecond and have neighbouring numbers, so they share the bits of a word.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::{Millis, Standing, Status};

const WORD: u32 = u64::BITS;

/// When it ends, and its order's number. The default comes before all.
pub type Hold = (Millis, u32);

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

    /// Those after one hold that end by this time, each as its end and number, and in that order.
    pub fn between(&self, after: Hold, by: Millis) -> impl Iterator<Item = Hold> {
        let words = self.0.range((after.0, after.1 / WORD)..).take_while(move |((end, _), _)| *end <= by);
        let holds = words.flat_map(|(&(end, word), &bits)| {
            (0..WORD).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| (end, word * WORD + bit))
        });
        holds.filter(move |hold| *hold > after)
    }

    /// Those that have reached their end, soonest first, and then by number.
    pub fn due(&self, now: Millis) -> impl Iterator<Item = u32> {
        self.between(Hold::default(), now).map(|(_, number)| number)
    }
}
