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
use ledger::{Millis, Pass, Phase, RegionNo, Sale, Text};
pub use seal::Seal;
pub(crate) use seal::Ticket;
use tokio::time::Instant;
pub(crate) use usher::Usher;

use crate::directory::Listing;
use crate::orders::{effort_from, in_time};
use crate::{Effort, Failure, Lane, Router};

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
    /// Where to pin the buyer if they are new, if not at this router's region.
    pub region: Option<Text>,
}

pub enum Entered {
    /// `region` is the buyer's, if there are several.
    Admitted {
        pass: String,
        expires_at: Millis,
        region: Option<Text>,
    },
    Waiting {
        ticket: String,
        position: u64,
        retry_after_seconds: u32,
    },
}

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct QueueLength {
    pub waiting: u64,
    /// Those who may order now, and have not.
    pub admitted: u64,
}

impl Listing {
    fn admit(&self, buyer: &str, pass: Pass) -> Entered {
        let region = self.sale.has_regions().then(|| self.sale.regions[pass.region.index()].name.clone());
        Entered::Admitted { pass: self.seal.close(buyer, &pass), expires_at: pass.expires_at, region }
    }
}

fn last_effort(start: Instant) -> Effort {
    effort_from(start).in_lane(Lane::Last)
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
        listing: &Arc<Listing>,
        request: &PassRequest,
        start: Instant,
    ) -> Result<Entered, Failure> {
        let (sale, buyer, now) = (&listing.sale, &request.buyer, self.now());
        let named = listing.named_region(request.region.as_ref())?;
        if self.directory.is_blocked(buyer) {
            return Err(Refusal::BuyerBlocked.into());
        }
        let open = |ticket: &String| listing.seal.open::<Ticket>(buyer, ticket).ok_or(Failure::ForeignTicket);
        let (ticket, entry) = (request.ticket.as_ref().map(open).transpose()?, sale.terms.entry());
        if sale.phase(now) == Phase::Ended {
            return Err(Refusal::NotOpen(Phase::Ended).into());
        }
        if entry.queue() {
            return in_time(start, self.queue(listing, request, ticket, named, now, start)).await;
        }
        if !sale.starts_after(now) && self.display(listing).await.is_sold_out && !listing.awaits(None) {
            return Err(Failure::SoldOut);
        }
        let vetted = in_time(start, self.vet(listing, &entry, request, start)).await?;
        let region = in_time(start, self.pin(listing, buyer, named, last_effort(start))).await?;
        Ok(listing.admit(buyer, Pass { expires_at: sale.pass_expiry(now), vetted, rank: None, region }))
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
            let count_on = async |shard| self.tell(listing, shard, guess.clone(), &mut last_effort(start)).await;
            match count_on(listing.rings.all.home(buyer)).await {
                // A region that is cut off counts for its own buyers.
                Err(failure @ Failure::Unreachable(_)) if listing.sale.has_regions() => {
                    count_on(self.near_home(listing, buyer, last_effort(start)).await.ok_or(failure)?).await?
                }
                counted => counted?,
            };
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
        named: Option<RegionNo>,
        now: Millis,
        start: Instant,
    ) -> Result<Entered, Failure> {
        let (sale, buyer, mut outlook) = (&listing.sale, &request.buyer, self.outlook(listing, start).await);
        let (mut place, mut vetted) = (ticket.map(|ticket| (ticket.rank, ticket.region)), None);
        loop {
            if !sale.starts_after(now) && outlook.is_sold_out(listing) && !listing.awaits(None) {
                return Err(Failure::SoldOut);
            }
            let (cursor, lineup) = (outlook.cursor()?, &outlook.lineup);
            let reach = cursor.reach();
            let turn = place.map(|place| (place, cursor.turn_of(place.0))).filter(|(_, turn)| *turn != Turn::Lapsed);
            let vetted = match vetted {
                Some(vetted) => vetted,
                None if turn.is_some() && ticket.is_some_and(|ticket| ticket.vetted) => true,
                None => *vetted.insert(self.vet(listing, &sale.terms.entry(), request, start).await?),
            };
            match turn {
                Some(((rank, region), Turn::Admitted { until })) if now < until => {
                    return Ok(listing.admit(buyer, Pass { expires_at: until, vetted, rank: Some(rank), region }));
                }
                // An admission that has run out is about to lapse, or to begin anew after a pause or an outage.
                Some(((rank, region), _)) => {
                    let (ticket, position) = (
                        listing.seal.close(buyer, &Ticket { rank, vetted, region }),
                        lineup.position(rank, reach.admitted),
                    );
                    return Ok(Entered::Waiting {
                        ticket,
                        position,
                        retry_after_seconds: retry_after_seconds(sale, position, now),
                    });
                }
                None => {
                    place = Some(Box::pin(self.join(listing, buyer, named, reach, start)).await?);
                    if lineup.missing().is_none() && lineup.waiting(reach.admitted) < SHORT_QUEUE {
                        outlook = Box::pin(self.outlook_since(listing, Instant::now())).await;
                    }
                }
            }
        }
    }

    async fn join(
        &self,
        listing: &Listing,
        buyer: &str,
        named: Option<RegionNo>,
        reach: Reach,
        start: Instant,
    ) -> Result<(Rank, RegionNo), Failure> {
        let (sale, region) = (&listing.sale, self.pin(listing, buyer, named, last_effort(start)).await?);
        let join = Command::Join { sale: sale.no, revision: sale.revision, lot: sale.secret.lot(buyer), reach };
        match self.tell(listing, listing.home(buyer, region), join, &mut last_effort(start)).await? {
            Reply::Rank(rank) => Ok((rank, region)),
            other => unreachable!("joining was answered {other:?}"),
        }
    }

    pub(crate) async fn queue_length(&self, listing: &Listing) -> Result<QueueLength, Failure> {
        if !listing.sale.is_queueing(self.now()) {
            return Ok(QueueLength { waiting: 0, admitted: 0 });
        }
        self.outlook_since(listing, Instant::now()).await.length()
    }
}
