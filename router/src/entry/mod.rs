//! The way to a pass: the challenge, and then the queue. See [`ledger::queue`].

mod challenge;
mod picture;
mod seal;
mod usher;

use std::sync::Arc;

pub use challenge::{Challenge, Task};
use ledger::queue::{Rank, Reach, Turn};
use ledger::shard::{Command, Refusal, Reply};
use ledger::terms::{self, Entry};
use ledger::{Millis, Pass, Phase, Sale, Text};
pub use seal::Seal;
use seal::Ticket;
use tokio::time::Instant;
pub(crate) use usher::Usher;

use crate::directory::Listing;
use crate::orders::{effort_from, in_time};
use crate::{Failure, Lane, Router};

/// Whoever joins a queue that is shorter waits for a round, and so gets an exact position, or a pass at once.
const SHORT_QUEUE: u64 = 500;
const POSITIONS_FOR_A_SECOND: u64 = 1000;
const LONGEST_PAUSE_SECONDS: u64 = 30;

pub struct PassRequest {
    pub buyer: Text,
    /// The caller has a key, and so is not challenged.
    pub is_vouched_for: bool,
    pub ticket: Option<String>,
    pub solution: Option<String>,
}

pub enum Entered {
    Admitted { pass: String, expires_at: Millis },
    Waiting { ticket: String, position: u64, retry_after_seconds: u32 },
}

pub struct QueueLength {
    pub waiting: u64,
    /// Those who may order now, and have not.
    pub admitted: u64,
}

impl Listing {
    fn admit(&self, buyer: &str, pass: Pass) -> Entered {
        Entered::Admitted { pass: self.seal.close(buyer, &pass), expires_at: pass.expires_at }
    }
}

/// Those far back poll seldom, but never so seldom that they lose more than a quarter of their admission.
fn retry_after_seconds(sale: &Sale, position: u64, now: Millis) -> u32 {
    let until_start =
        sale.terms.settings.starts_at.map_or(0, |start| (start - now).max(0).cast_unsigned().div_ceil(1000));
    let longest = (sale.terms.entry().pass_seconds() / 4).clamp(1, LONGEST_PAUSE_SECONDS);
    (until_start + position / POSITIONS_FOR_A_SECOND).clamp(1, longest) as u32
}

impl Router {
    pub(crate) async fn enter(
        self: &Arc<Self>,
        listing: &Listing,
        request: &PassRequest,
        start: Instant,
    ) -> Result<Entered, Failure> {
        let (sale, buyer, now) = (&listing.sale, &request.buyer, self.now());
        if self.directory.is_blocked(buyer) {
            return Err(Refusal::BuyerBlocked.into());
        }
        let open = |ticket: &String| listing.seal.open::<Ticket>(buyer, ticket).ok_or(Failure::ForeignTicket);
        let (ticket, entry) = (request.ticket.as_ref().map(open).transpose()?, sale.terms.entry());
        if sale.phase(now) == Phase::Ended {
            return Err(Refusal::NotOpen(Phase::Ended).into());
        }
        if entry.queue() {
            return in_time(start, self.queue(listing, request, ticket, now, start)).await;
        }
        if !sale.starts_after(now) && self.display(listing).await.is_sold_out {
            return Err(Failure::SoldOut);
        }
        let vetted = in_time(start, self.vet(listing, &entry, request, start)).await?;
        Ok(listing.admit(buyer, Pass { expires_at: sale.pass_expiry(now), vetted, rank: None }))
    }

    /// Fails if there is a challenge to solve. Says whether the buyer would have got past one.
    async fn vet(
        &self,
        listing: &Listing,
        entry: &Entry,
        request: &PassRequest,
        start: Instant,
    ) -> Result<bool, Failure> {
        let PassRequest { buyer, is_vouched_for, solution, .. } = request;
        if *is_vouched_for || entry.challenge() == terms::Challenge::None {
            return Ok(*is_vouched_for);
        }
        let judged = solution.as_ref().and_then(|solution| listing.seal.judge(entry, buyer, solution, self.now()));
        // A sum has few answers, so the buyer's shard counts the tries, whichever routers they come through.
        if let Some(is_right) = judged.filter(|_| entry.challenge() == terms::Challenge::Sum) {
            let guess = Command::Guess { sale: listing.sale.no, lot: listing.sale.secret.lot(buyer), is_right };
            self.tell(listing, listing.ring.home(buyer), guess, &mut effort_from(start).in_lane(Lane::Last)).await?;
        }
        if judged == Some(true) {
            return Ok(true);
        }
        let challenge = listing.seal.challenge(entry, buyer, self.now()).into();
        Err(Failure::Challenged { challenge, is_again: solution.is_some() })
    }

    async fn queue(
        self: &Arc<Self>,
        listing: &Listing,
        request: &PassRequest,
        ticket: Option<Ticket>,
        now: Millis,
        start: Instant,
    ) -> Result<Entered, Failure> {
        let (sale, buyer, mut outlook) = (&listing.sale, &request.buyer, self.outlook(listing, start).await);
        let (mut rank, mut vetted) = (ticket.map(|ticket| ticket.rank), None);
        loop {
            if !sale.starts_after(now) && outlook.is_sold_out(listing) {
                return Err(Failure::SoldOut);
            }
            let (cursor, lineup) = (outlook.cursor()?, &outlook.lineup);
            let reach = cursor.reach();
            let turn = rank.map(|rank| (rank, cursor.turn_of(rank))).filter(|(_, turn)| *turn != Turn::Lapsed);
            let vetted = match vetted {
                Some(vetted) => vetted,
                None if turn.is_some() && ticket.is_some_and(|ticket| ticket.vetted) => true,
                None => *vetted.insert(self.vet(listing, &sale.terms.entry(), request, start).await?),
            };
            match turn {
                Some((rank, Turn::Admitted { until })) if now < until => {
                    return Ok(listing.admit(buyer, Pass { expires_at: until, vetted, rank: Some(rank) }));
                }
                // An admission that has run out is about to lapse, or to begin anew after a pause or an outage.
                Some((rank, _)) => {
                    let (ticket, position) =
                        (listing.seal.close(buyer, &Ticket { rank, vetted }), lineup.position(rank, reach.admitted));
                    return Ok(Entered::Waiting {
                        ticket,
                        position,
                        retry_after_seconds: retry_after_seconds(sale, position, now),
                    });
                }
                None => {
                    rank = Some(Box::pin(self.join(listing, buyer, reach, start)).await?);
                    if lineup.missing().is_none() && lineup.waiting(reach.admitted) < SHORT_QUEUE {
                        outlook = Box::pin(self.outlook_since(listing, Instant::now())).await;
                    }
                }
            }
        }
    }

    async fn join(&self, listing: &Listing, buyer: &str, reach: Reach, start: Instant) -> Result<Rank, Failure> {
        let sale = &listing.sale;
        let join = Command::Join { sale: sale.no, revision: sale.revision, lot: sale.secret.lot(buyer), reach };
        match self.tell(listing, listing.ring.home(buyer), join, &mut effort_from(start).in_lane(Lane::Last)).await? {
            Reply::Rank(rank) => Ok(rank),
            other => unreachable!("joining was answered {other:?}"),
        }
    }

    pub(crate) async fn queue_length(&self, listing: &Listing) -> Result<QueueLength, Failure> {
        if !listing.sale.is_queueing(self.now()) {
            return Ok(QueueLength { waiting: 0, admitted: 0 });
        }
        let outlook = self.outlook_since(listing, Instant::now()).await;
        let (lineup, admitted) = (&outlook.lineup, outlook.cursor()?.reach().admitted);
        match lineup.missing() {
            Some(shard) => Err(Failure::Unreachable(shard)),
            None => Ok(QueueLength { waiting: lineup.waiting(admitted), admitted: lineup.admitted(admitted) }),
        }
    }
}
