//! Challenges. One is its own signed id, so no router remembers it, and its solution is that id, a dot and the answer.

use ledger::Millis;
use ledger::account::narrow;
use ledger::terms::{self, Entry};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::picture;
use super::seal::{Purpose, Seal, Sealed};

const LIFETIME: Millis = 300_000;

#[derive(Clone, Debug)]
pub struct Challenge {
    pub id: String,
    pub expires_at: Millis,
    pub task: Task,
}

#[derive(Clone, Debug)]
pub enum Task {
    /// The SHA-256 of the solution must begin with this many zero bits.
    Work { bits: u32 },
    /// A PNG.
    Sum { image: Vec<u8> },
}

#[derive(Serialize, Deserialize)]
struct Id {
    kind: terms::Challenge,
    expires_at: Millis,
    nonce: u32,
}

impl Sealed for Id {
    const PURPOSE: Purpose = Purpose::Challenge;
}

impl Seal {
    /// The answer, each as likely as any other, and the dice for the rest of the picture. The id holds neither.
    fn sum(&self, buyer: &str, id: &str) -> (u32, StdRng) {
        let seed = self.tag(Purpose::Sum, buyer, id.as_bytes());
        let mut dice = StdRng::from_seed(seed.as_ref().try_into().expect("a tag has 32 bytes"));
        (dice.random_range(200..=999), dice)
    }

    /// For a sale that has a challenge.
    pub fn challenge(&self, entry: &Entry, buyer: &str, now: Millis) -> Challenge {
        let (kind, expires_at) = (entry.challenge(), now + LIFETIME);
        let id = self.close(buyer, &Id { kind, expires_at, nonce: rand::random() });
        let task = if kind == terms::Challenge::Sum {
            let (answer, mut dice) = self.sum(buyer, &id);
            let addend = dice.random_range(11..=99);
            Task::Sum { image: picture::draw(&format!("{}+{addend}", answer - addend), &mut dice) }
        } else {
            Task::Work { bits: entry.work_bits() as u32 }
        };
        Challenge { id, expires_at, task }
    }

    /// Whether the answer is right, or `None` if this solves no challenge of this buyer's that still runs.
    pub fn judge(&self, entry: &Entry, buyer: &str, solution: &str, now: Millis) -> Option<bool> {
        let (id, answer) = solution.split_once('.')?;
        let Id { kind, .. } =
            self.open(buyer, id).filter(|id: &Id| id.kind == entry.challenge() && now < id.expires_at)?;
        Some(if kind == terms::Challenge::Sum {
            answer.trim().chars().map(narrow).collect::<String>().parse() == Ok(self.sum(buyer, id).0)
        } else {
            let start = *digest(&SHA256, solution.as_bytes()).as_ref().first_chunk()?;
            u64::from(u32::from_be_bytes(start).leading_zeros()) >= entry.work_bits()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::seal::tests::seal;
    use super::*;

    fn entry(challenge: terms::Challenge) -> Entry {
        Entry { challenge: Some(challenge), work_bits: Some(6), ..Entry::default() }
    }

    #[test]
    fn a_solution_serves_one_buyer_sale_and_kind_until_it_expires() {
        for (kind, other) in
            [(terms::Challenge::Work, terms::Challenge::Sum), (terms::Challenge::Sum, terms::Challenge::Work)]
        {
            let (ours, kind, other) = (seal(1, 1), entry(kind), entry(other));
            let Challenge { id, expires_at, .. } = ours.challenge(&kind, "u", 1000);
            let mut solutions = (0..).map(|answer| format!("{id}.{answer}"));
            let solution = solutions.find(|solution| ours.judge(&kind, "u", solution, 1000).unwrap()).unwrap();
            assert_eq!(ours.judge(&kind, "u", &solution, expires_at - 1), Some(true));
            assert_eq!(ours.judge(&kind, "u", &solution, expires_at), None);
            assert_eq!(ours.judge(&kind, "v", &solution, 1000), None);
            assert_eq!(ours.judge(&other, "u", &solution, 1000), None);
            assert_eq!(seal(2, 1).judge(&kind, "u", &solution, 1000), None);
        }
    }

    #[test]
    fn digits_count_in_either_width() {
        assert_eq!("９３0x".chars().map(narrow).collect::<String>(), "930x");
    }

    #[test]
    fn no_answer_to_a_sum_is_a_good_guess() {
        let (ours, mut counts) = (seal(1, 1), [0; 1000]);
        (0..80_000).for_each(|id| counts[ours.sum("u", &id.to_string()).0 as usize] += 1);
        assert!(counts[200..].iter().all(|count| (55..150).contains(count)), "{counts:?}");
    }
}
