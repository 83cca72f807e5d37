//! A shard's rules on the way to a pass: places in the queue, and guesses at a challenge.

use super::branch::{Branch, refuse};
use super::entrants::Entrant;
use super::{Event, Refusal, Reply, Shard};
use crate::queue::{Ladder, Rank, Reach};
use crate::{Decision, Lot, Millis, Pass, Phase, Verdict};

/// After this many wrong answers a buyer has to wait for the next try, and twice as long after each further one.
const FREE_MISSES: u8 = 3;
const FIRST_BAR_SECONDS: u32 = 15;

impl Branch {
    pub fn noting(&self, entrant: Entrant) -> Event {
        Event::Entered { sale: self.head.sale.no, entrant }
    }

    pub fn join(&self, lot: Lot, reach: Reach, now: Millis) -> Decision<Shard> {
        let (sale, entrant) = (&self.head.sale, self.book().entrants.get(lot));
        if sale.phase(now) == Phase::Ended {
            return refuse(Refusal::NotOpen(Phase::Ended));
        }
        if entrant.rank > reach.lapsed {
            return Decision::only(Reply::Rank(entrant.rank));
        }
        // A sale whose start was put off after it had opened must not draw places that the cursor has passed.
        let rank = if sale.starts_after(now) && reach == Reach::default() {
            Rank::drawn(lot)
        } else {
            Rank::arriving(now, self.book().entrants.last_rank.max(reach.admitted), self.head.shard)
        };
        Decision::with(Reply::Rank(rank), self.noting(Entrant { rank, is_in_line: true, is_blocked: false, ..entrant }))
    }

    /// An admitted buyer who orders stops counting as one whom a unit is kept for.
    pub fn leave_line(&self, buyer: &str, verdict: &Verdict) -> Option<Event> {
        let Verdict::Pass(Pass { rank: Some(rank), .. }) = *verdict else { return None };
        let entrant = self.book().entrants.get(self.head.sale.secret.lot(buyer));
        (entrant.is_in_line && entrant.rank == rank).then(|| self.noting(Entrant { is_in_line: false, ..entrant }))
    }

    pub fn set_aside(&self, lot: Lot, is_blocked: bool) -> Decision<Shard> {
        let entrant = self.book().entrants.get(lot);
        let is_news = entrant.is_in_line && entrant.is_blocked != is_blocked;
        let event = is_news.then(|| self.noting(Entrant { is_blocked, ..entrant }));
        Decision { reply: Reply::Done, events: event.into_iter().collect() }
    }

    /// A buyer who is barred is not told whether the guess was right.
    pub fn guess(&self, lot: Lot, is_right: bool, now: Millis) -> Decision<Shard> {
        let (entrant, now) = (self.book().entrants.get(lot), (now / 1000) as u32);
        if now < entrant.barred_until {
            return refuse(Refusal::Barred { seconds: entrant.barred_until - now });
        }
        if is_right {
            return Decision::only(Reply::Done);
        }
        let misses = entrant.misses.saturating_add(1);
        let bar = |doublings: u8| FIRST_BAR_SECONDS.saturating_mul(2u32.saturating_pow(doublings.into()));
        let barred_until = misses.checked_sub(FREE_MISSES).map_or(0, |doublings| now.saturating_add(bar(doublings)));
        Decision::with(Reply::Done, self.noting(Entrant { misses, barred_until, ..entrant }))
    }

    pub fn ladder(&self, reach: Reach, now: Millis) -> Ladder {
        let (sale, buckets) = (&self.head.sale, &self.head.buckets);
        let (admitted, rungs) = self.book().entrants.count(reach);
        Ladder {
            revision: sale.revision,
            phase: sale.phase(now),
            stock: sale.total_stock(),
            held: buckets.iter().map(|bucket| bucket.held).sum(),
            sold: buckets.iter().map(|bucket| bucket.sold).sum(),
            admitted,
            rungs,
        }
    }
}
