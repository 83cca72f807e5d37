//! Starting a new cluster from a backup. The shards get their journals between these two steps.

use std::sync::Arc;

use super::{Catalog, Event, Reply};
use crate::{Decision, Few, Millis, Sale, SaleNo};

impl Catalog {
    pub(super) fn is_restoring(&self) -> bool {
        matches!(self.restore, Some((_, false)))
    }

    pub(super) fn begin_restore(&self, backup: u64) -> Decision<Self> {
        match self.restore {
            None if self.last_no == SaleNo(0) => Decision::with(Reply::Done, Event::RestoreBegun(backup)),
            Some((known, false)) if known == backup => Decision::only(Reply::Done),
            Some((_, false)) => Decision::only(Reply::Restoring),
            _ => Decision::only(Reply::Stale),
        }
    }

    /// Every sale is paused, since it lacks the orders that were made after the backup. The new epoch keeps their ids
    /// from being given again, and their passes from being accepted.
    pub(super) fn finish_restore(&self, backup: u64, epoch: u32, old: &Self, now: Millis) -> Decision<Self> {
        match self.restore {
            Some((known, false)) if known == backup => {}
            Some((known, true)) if known == backup => return Decision::only(Reply::Done),
            _ => return Decision::only(Reply::Stale),
        }
        // Above that of any copy which a router or a restored shard has.
        let revision = self.revision.max(old.revision) + 1;
        let mut events = Few::from_buf([Event::Restored { revision, last_no: old.last_no }]);
        events.extend(old.sales.values().zip(revision + 1..).map(|(sale, revision)| {
            let (version, sale) = (sale.version + 1, Sale::clone(sale));
            Event::Stored(Arc::new(Sale { epoch, version, changed_at: now, revision, paused: true, ..sale }))
        }));
        events.extend(old.deleted.keys().copied().map(Event::Deleted));
        events.extend(old.cursors.iter().map(|(sale, cursor)| Event::Advanced(*sale, cursor.clone())));
        let blocked = old.blocks.values().filter(|(_, is_blocked)| *is_blocked);
        events.extend(blocked.map(|(buyer, _)| Event::Blocked { buyer: buyer.clone(), is_blocked: true }));
        // Their cursors are of the old epoch, which stops them until they are replayed.
        events
            .extend(old.webhooks.iter().map(|(id, webhook)| Event::Webhook(id.clone(), Some(webhook.clone().into()))));
        events.extend(old.accounts.iter().map(|(key, account)| Event::Account(*key, Some(*account))));
        Decision { reply: Reply::Done, events }
    }
}
