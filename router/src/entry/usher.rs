//! Tending a sale's queue. Every router that has buyers in it does, in rounds that are safe to run side by side.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ledger::queue::{Cursor, Lineup};
use ledger::shard::{Command, Reply};
use ledger::{GroupId, SaleNo, catalog};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use super::QueueLength;
use crate::directory::Listing;
use crate::{Effort, Failure, Router};

const INTERVAL: Duration = Duration::from_millis(200);
/// For each of a round's calls. What fails, the next round does.
const PATIENCE: Duration = Duration::from_millis(500);
/// Rounds stop once nobody is admitted and this router has had no call for so long. Buyers poll far more often.
const LINGER: Duration = Duration::from_secs(300);
/// Longer than rounds are apart, even when every call in them times out.
const STALE: Duration = Duration::from_secs(4);
/// "Sold out" may leave aside units that were added in the last 2 s, and no older ones.
const SOLD_OUT_LIFE: Duration = Duration::from_millis(2000);

#[derive(Default)]
pub struct Usher {
    post: Mutex<Post>,
    /// Held for a round, so that one serves all who wait for it.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Post {
    outlook: Option<Arc<Outlook>>,
    /// The last call, for as long as a task is doing rounds.
    wanted_at: Option<Instant>,
}

/// What a round found. Polls are answered from it.
pub struct Outlook {
    asked: Instant,
    /// When the shards were asked, which is after the catalog had answered.
    counted: Instant,
    /// `None` until the catalog has answered once.
    cursor: Option<Cursor>,
    pub lineup: Lineup,
}

impl Usher {
    /// As of the last round, if that was lately and reached every shard.
    pub fn last_length(&self) -> Option<QueueLength> {
        self.post.lock().outlook.as_ref().filter(|outlook| outlook.asked.elapsed() < STALE)?.length().ok()
    }
}

impl Outlook {
    pub fn length(&self) -> Result<QueueLength, Failure> {
        let (lineup, admitted) = (&self.lineup, self.cursor()?.reach().admitted);
        match lineup.missing() {
            Some(shard) => Err(Failure::Unreachable(shard)),
            None => Ok(QueueLength { waiting: lineup.waiting(admitted), admitted: lineup.admitted(admitted) }),
        }
    }

    pub fn cursor(&self) -> Result<&Cursor, Failure> {
        self.cursor.as_ref().ok_or(Failure::Unreachable(GroupId::CATALOG))
    }

    pub fn is_sold_out(&self, listing: &Listing) -> bool {
        self.lineup.is_sold_out(listing.sale.revision) && self.counted.elapsed() < SOLD_OUT_LIFE
    }
}

impl Router {
    /// From memory, unless the queue has not been tended here.
    pub(super) async fn outlook(self: &Arc<Self>, listing: &Listing, now: Instant) -> Arc<Outlook> {
        let known = {
            let mut post = listing.usher.post.lock();
            if post.wanted_at.replace(now).is_none() {
                tokio::spawn(self.clone().tend(listing.sale.no));
            }
            post.outlook.clone()
        };
        match known.filter(|outlook| now < outlook.asked + STALE) {
            Some(outlook) => outlook,
            None => Box::pin(self.outlook_since(listing, now.checked_sub(STALE).unwrap_or(now))).await,
        }
    }

    async fn tend(self: Arc<Self>, sale: SaleNo) {
        while let Some(listing) = self.directory.by_no(sale) {
            let outlook = self.outlook_since(&listing, Instant::now() - INTERVAL / 2).await;
            let has_admitted = outlook.cursor.as_ref().is_some_and(|cursor| cursor.next_lapse().is_some());
            let is_over = !listing.sale.is_queueing(self.now());
            let is_idle = |wanted_at: &mut Instant| is_over || !has_admitted && wanted_at.elapsed() > LINGER;
            if listing.usher.post.lock().wanted_at.take_if(is_idle).is_some() {
                return;
            }
            sleep(INTERVAL).await;
        }
    }

    /// From a round that began after this.
    pub(super) async fn outlook_since(&self, listing: &Listing, since: Instant) -> Arc<Outlook> {
        let (usher, _turn) = (&listing.usher, listing.usher.turn.lock().await);
        let last = usher.post.lock().outlook.clone();
        let (cursor, lineup) = match last {
            Some(last) if last.asked > since => return last,
            Some(last) => (last.cursor.clone(), last.lineup.clone()),
            None => Default::default(),
        };
        let outlook = Arc::new(self.queue_round(listing, cursor, lineup).await);
        usher.post.lock().outlook.insert(outlook).clone()
    }

    /// A cursor that is out of date only makes it admit too few.
    async fn queue_round(&self, listing: &Listing, last_cursor: Option<Cursor>, mut lineup: Lineup) -> Outlook {
        let (sale, asked) = (listing.sale.no, Instant::now());
        let Some(cursor) = self.cursor_after(catalog::Command::ReadCursor(sale)).await.or(last_cursor) else {
            return Outlook { asked, counted: asked, cursor: None, lineup };
        };
        let (reach, counted) = (cursor.reach(), Instant::now());
        let read = async |shard| {
            let mut effort = Effort::lasting(self.stretched(PATIENCE));
            match timeout_at(
                effort.deadline,
                self.tell(listing, shard, Command::ReadQueue { sale, reach }, &mut effort),
            )
            .await
            {
                Ok(Ok(Reply::Ladder(ladder))) => (shard, Some(*ladder)),
                _ => (shard, None),
            }
        };
        lineup.update(join_all(listing.sale.ring.iter().copied().map(read)).await);
        let is_due = cursor.next_lapse().is_some_and(|end| end <= self.now());
        let advanced = match lineup.next().filter(|through| *through > reach.admitted || is_due) {
            Some(through) => self.cursor_after(catalog::Command::Advance { sale, through }).await,
            None => None,
        };
        Outlook { asked, counted, cursor: advanced.or(Some(cursor)), lineup }
    }

    async fn cursor_after(&self, command: catalog::Command) -> Option<Cursor> {
        let mut effort = Effort::lasting(self.stretched(PATIENCE));
        match timeout_at(effort.deadline, self.catalog.call(command, &mut effort)).await {
            Ok(Ok(catalog::Reply::Cursor(cursor))) => Some(cursor),
            _ => None,
        }
    }
}
