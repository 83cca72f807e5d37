//! The events of all real sales as one stream: each shard's journal, read on from a cursor that the caller keeps.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, iter};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use futures_util::future::{join_all, try_join_all};
use ledger::input::Invalid;
use ledger::{GroupId, Order};
use proto::codec::{decode, encode};
use proto::query::{Bookmark, TailJournal};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::sales::BUDGET;
use crate::{Failure, Router};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    epoch: u32,
    /// The shard to begin with, so that a busy one does not keep the others waiting.
    turn: u16,
    /// From shard 1 on. Those that were added later begin at their start.
    bookmarks: Vec<Bookmark>,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = encode(self);
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        f.write_str(&BASE64.encode(bytes))
    }
}

/// One that is damaged could skip events, so it has a checksum.
impl FromStr for Cursor {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = || {
            let bytes = BASE64.decode(text).ok()?;
            let (cursor, checksum) = bytes.split_last_chunk()?;
            (crc32c::crc32c(cursor).to_le_bytes() == *checksum).then(|| decode(cursor).ok())?
        };
        parse().ok_or_else(|| Invalid::new("after", "must be the `next` of an earlier answer"))
    }
}

impl Router {
    pub(crate) fn start_of_events(&self) -> Cursor {
        Cursor { epoch: self.cluster.epoch, turn: 0, bookmarks: Vec::new() }
    }

    pub(crate) async fn end_of_events(&self, deadline: Instant) -> Result<Cursor, Failure> {
        let end = |shard| self.shard(shard).ask(TailJournal::after(false, u64::MAX), deadline);
        let tails = try_join_all(self.topology().shard_ids().map(end)).await?;
        let bookmarks = tails.iter().map(|tail| Bookmark { position: tail.backlog.last, within: None }).collect();
        Ok(Cursor { bookmarks, ..self.start_of_events() })
    }

    /// One from another cluster, or from before a restore, points into other journals.
    pub(crate) fn can_follow(&self, cursor: &Cursor) -> bool {
        cursor.epoch == self.cluster.epoch
    }

    /// Gives up to `limit` versions of orders, and the cursor after them. While there are none it waits, up to `until`.
    pub(crate) async fn events(
        &self,
        after: Option<Cursor>,
        limit: usize,
        until: Instant,
    ) -> Result<(Vec<Arc<Order>>, Cursor), Failure> {
        let mut cursor = after.unwrap_or_else(|| self.start_of_events());
        if !self.can_follow(&cursor) {
            let why = "is from another cluster, or from before a restore. Begin again without it, and skip the ids that you have";
            return Err(Invalid::new("after", why).into());
        }
        loop {
            let (orders, missing) = self.read_on(&mut cursor, limit).await;
            if !orders.is_empty() {
                return Ok((orders, cursor));
            }
            if Instant::now() >= until {
                // No events must not be taken to mean that there are none.
                return missing.map_or(Ok((orders, cursor)), Err);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Also gives why a shard could not be read, if one could not.
    async fn read_on(&self, cursor: &mut Cursor, limit: usize) -> (Vec<Arc<Order>>, Option<Failure>) {
        let (topology, deadline) = (self.topology(), Instant::now() + BUDGET);
        let (count, mut orders, mut missing) = (topology.shard_count(), Vec::new(), None);
        cursor
            .bookmarks
            .extend(iter::repeat_n(Bookmark::default(), usize::from(count).saturating_sub(cursor.bookmarks.len())));
        let backlog = |shard: GroupId| self.shard(shard).ask(TailJournal::after(false, u64::MAX), deadline);
        let mut ends: Vec<_> = topology.shard_ids().zip(join_all(topology.shard_ids().map(backlog)).await).collect();
        ends.rotate_left(usize::from(cursor.turn % count));
        // A shard that was slow to fail must leave the others their time.
        let deadline = Instant::now() + BUDGET;
        for (shard, end) in ends {
            let bookmark = &mut cursor.bookmarks[usize::from(shard.0 - 1)];
            let reading = async {
                let last = end?.backlog.last;
                // Whole chunks may have nothing but test sales.
                while bookmark.position < last && orders.len() < limit {
                    let question = TailJournal { test: false, after: *bookmark, most: limit - orders.len() };
                    let tail = self.shard(shard).ask(question, deadline).await?;
                    let is_enough =
                        !tail.orders.is_empty() || tail.through == *bookmark || Instant::now() + BUDGET / 2 > deadline;
                    (*bookmark, cursor.turn) = (tail.through, shard.0);
                    orders.extend(tail.orders);
                    if is_enough {
                        break;
                    }
                }
                Ok(())
            };
            missing = reading.await.err().or(missing);
        }
        (orders, missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_reads_back_only_as_it_was_written() {
        let within = Some(("0000001000000G00C000004".parse().unwrap(), 2));
        let cursor =
            Cursor { epoch: 7, turn: 1, bookmarks: vec![Bookmark { position: 900, within }, Bookmark::default()] };
        let text = cursor.to_string();
        assert_eq!(text.parse(), Ok(cursor));
        for at in 0..text.len() {
            let changed =
                format!("{}{}{}", &text[..at], if &text[at..=at] == "A" { "Q" } else { "A" }, &text[at + 1..]);
            assert!(changed.parse::<Cursor>().is_err() && text[..at].parse::<Cursor>().is_err(), "{at}");
        }
    }
}
