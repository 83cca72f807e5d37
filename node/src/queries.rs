//! The answers to a router's queries. Those that take long work on an extract, and leave the ledger free.

use std::io;
use std::iter::once;
use std::sync::Arc;

use ledger::shard::{Backlog, Event, Shard};
use ledger::{Millis, Order, Record};
use proto::backup::Stretch;
use proto::codec::{decode, encode};
use proto::query::{
    ChangesSince, ListOrders, PostNotice, Query, Question, ReadBuckets, ReadDigest, ReadJournal, ReadOrder,
    ReadPosition, ReadTraffic, ReadWebhooks, RecountOrders, Tail, TailJournal,
};
use tokio::task::block_in_place;

use crate::group::{Group, Kind};
use crate::store::{CHUNK_BYTES, Replica};

pub async fn answer(group: &Group, query: Query) -> io::Result<Vec<u8>> {
    fn reply<Q: Question>(answer: Q::Answer) -> Vec<u8> {
        encode(&answer)
    }
    Ok(match (&group.kind, query) {
        (_, Query::ReadPosition(ReadPosition {})) => reply::<ReadPosition>(group.memory.moment().position),
        (_, Query::ReadJournal(question)) => reply::<ReadJournal>(stretch(group, question).await?),
        (Kind::Catalog(catalog), Query::ChangesSince(ChangesSince { revision })) => {
            let changes = catalog.lock().state.changes_since(revision);
            reply::<ChangesSince>(changes)
        }
        (Kind::Catalog(catalog), Query::PostNotice(PostNotice { notice })) => {
            let webhooks = catalog.lock().state.webhooks().clone();
            let own = group.board.lock().post(notice, webhooks.keys(), group.started.elapsed().as_millis() as Millis);
            reply::<PostNotice>(own.into_iter().map(|id| (id.clone(), webhooks[id].clone())).collect())
        }
        (Kind::Catalog(_), Query::ReadTraffic(ReadTraffic { sale })) => {
            let board = group.board.lock();
            reply::<ReadTraffic>((board.traffic(sale), board.router_count()))
        }
        (Kind::Catalog(catalog), Query::ReadWebhooks(ReadWebhooks {})) => {
            let (webhooks, board) = (catalog.lock().state.webhooks().clone(), group.board.lock());
            reply::<ReadWebhooks>(
                webhooks.into_iter().map(|(id, webhook)| (id.clone(), (webhook, board.failure(&id)))).collect(),
            )
        }
        (Kind::Shard(shard), Query::ReadBuckets(ReadBuckets { sale, items })) => {
            reply::<ReadBuckets>(shard.lock().state.read(sale, &items))
        }
        (Kind::Shard(shard), Query::ReadDigest(ReadDigest {})) => reply::<ReadDigest>(shard.lock().state.digest()),
        (Kind::Shard(shard), Query::ReadOrder(ReadOrder { id })) => {
            reply::<ReadOrder>(shard.lock_with(once(id.sale))?.state.order(id))
        }
        (Kind::Shard(shard), Query::ListOrders(ListOrders { sale, filter })) => {
            let extract = shard.lock_with(once(sale))?.state.extract(sale, filter.buyer.as_deref());
            block_in_place(|| reply::<ListOrders>(extract.map(|extract| extract.list(&filter)).unwrap_or_default()))
        }
        (Kind::Shard(shard), Query::RecountOrders(question)) => reply::<RecountOrders>(recount(shard, question).await?),
        (Kind::Shard(shard), Query::TailJournal(question)) => reply::<TailJournal>(tail(shard, question).await?),
        _ => return Err(io::Error::new(io::ErrorKind::InvalidInput, "the query is for another kind of group")),
    })
}

fn orders_in(record: &[u8]) -> io::Result<impl Iterator<Item = Arc<Order>> + use<>> {
    Ok(decode::<Record<Event>>(record)?.events.into_iter().filter_map(Event::into_order))
}

async fn recount(shard: &Replica<Shard>, question: RecountOrders) -> io::Result<<RecountOrders as Question>::Answer> {
    let RecountOrders { sale, test } = question;
    let (extract, Backlog { fed, last }) = {
        let ledger = shard.lock_with(once(sale))?;
        (ledger.state.extract(sale, None), ledger.state.backlog(test))
    };
    shard.journal.sync().await?;
    block_in_place(|| {
        let recount = extract.map(|extract| extract.recount()).unwrap_or_default();
        // A cluster with no feed is spared a scan of its whole journal.
        let mut unfed = recount.reading.versions;
        if fed > 0 {
            unfed = 0;
            shard.journal.scan(fed + 1..=last, |record| {
                unfed += orders_in(record)?.filter(|order| order.id.sale == sale).count() as u64;
                Ok(true)
            })?;
        }
        Ok((recount, unfed))
    })
}

async fn stretch(group: &Group, ReadJournal { first, through }: ReadJournal) -> io::Result<Option<Stretch>> {
    let (journal, is_scrubbing) = (group.memory.journal(), group.memory.due_scrub().is_some());
    // Asking for a record that is not there would count as damage.
    if first == 0 || through > group.memory.moment().position {
        return Ok(None);
    }
    journal.sync().await?;
    let records = block_in_place(|| journal.lend(first..=through))?;
    Ok(records.map(|records| Stretch { records, is_scrubbing }))
}

async fn tail(shard: &Replica<Shard>, TailJournal { test, after, most }: TailJournal) -> io::Result<Tail> {
    let (backlog, end) = {
        let ledger = shard.lock();
        (ledger.state.backlog(test), ledger.moment.position)
    };
    let mut tail = Tail { orders: Vec::new(), erased: Vec::new(), through: after, end, backlog };
    if after.position >= backlog.last {
        return Ok(tail);
    }
    shard.journal.sync().await?;
    block_in_place(|| {
        let mut bytes = 0;
        shard.journal.scan(after.position + 1..=backlog.last, |record| {
            let mut orders = Vec::new();
            for event in decode::<Record<Event>>(record)?.events {
                match event {
                    Event::Erased { test: is_test, orders } if is_test == test => tail.erased.extend(orders),
                    other => orders.extend(other.into_order().filter(|order| order.test == test)),
                }
            }
            let mark = |order: &Arc<Order>| (order.id, order.standing.version);
            let read = tail.through.within.take().and_then(|last| orders.iter().position(|order| mark(order) == last));
            let mut unread = orders.into_iter().skip(read.map_or(0, |last| last + 1));
            tail.orders.extend(unread.by_ref().take(most - tail.orders.len()));
            match unread.next() {
                Some(_) => tail.through.within = tail.orders.last().map(mark),
                None => tail.through.position += 1,
            }
            bytes += record.len();
            Ok(tail.orders.len() < most && bytes < CHUNK_BYTES)
        })?;
        Ok(tail)
    })
}
