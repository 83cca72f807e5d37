//! A shard's state in parts, for a node to store and to bring back.

use std::sync::Arc;

use super::branch::Branch;
use super::{Book, Common, Head, Page, Shard};
use crate::{GroupId, Label, Millis, Phase, SaleNo};

/// What has changed since an earlier checkpoint. It shares its pages with the shard, so taking one is quick.
#[derive(Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub common: Common,
    pub branches: Vec<BranchCheckpoint>,
    pub forgotten: Vec<SaleNo>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct BranchCheckpoint {
    pub sale: SaleNo,
    pub head: Head,
    /// `None` for a book that is not in memory, and so has not changed.
    pub labels: Option<Arc<Vec<Label>>>,
    pub pages: Vec<(u32, Page)>,
}

impl Head {
    fn is_over(&self, now: Millis) -> bool {
        self.sale.phase(now) == Phase::Ended && self.buckets.iter().all(|bucket| bucket.held == 0)
    }
}

impl Shard {
    pub fn checkpoint(&self, since: u64) -> Checkpoint {
        let part = |(sale, branch): (&SaleNo, &Branch)| BranchCheckpoint {
            sale: *sale,
            head: branch.head.clone(),
            labels: branch.book.as_ref().map(|book| book.orders.labels.clone()),
            pages: branch.book.as_ref().map_or_else(Vec::new, |book| book.pages_since(since)),
        };
        Checkpoint {
            common: self.common.clone(),
            branches: self.branches.iter().filter(|(_, branch)| branch.head.touched > since).map(part).collect(),
            forgotten: self
                .common
                .forgotten
                .iter()
                .filter(|(_, removal)| removal.at > since)
                .map(|(sale, _)| *sale)
                .collect(),
        }
    }

    /// A shard with all its books shelved. Those of [`Shard::running_sales`] must be put back before it is used.
    pub fn restore(id: GroupId, common: Common, heads: Vec<Head>) -> Self {
        let branch = |head: Head| (head.sale.no, Branch { items: head.sale.numbers_by_sku(), head, book: None });
        Self { id, branches: heads.into_iter().map(branch).collect(), common }
    }

    /// The sales that can take orders or still have holds, and during a restore, all.
    pub fn running_sales(&self, now: Millis) -> Vec<SaleNo> {
        self.branches
            .iter()
            .filter(|(_, branch)| self.is_restoring() || !branch.head.is_over(now))
            .map(|(sale, _)| *sale)
            .collect()
    }

    pub fn is_shelved(&self, sale: SaleNo) -> bool {
        self.branches.get(&sale).is_some_and(|branch| branch.book.is_none())
    }

    pub fn unshelve(&mut self, sale: SaleNo, book: Book) {
        if let Some(branch) = self.branches.get_mut(&sale) {
            branch.book.get_or_insert(book);
        }
    }

    /// Takes out of memory the books of sales that are over and have not changed since a checkpoint.
    pub fn shelve(&mut self, now: Millis, checkpointed: u64) -> Vec<Book> {
        if self.is_restoring() {
            return Vec::new();
        }
        let idle = |branch: &&mut Branch| {
            branch.book.is_some() && branch.head.touched <= checkpointed && branch.head.is_over(now)
        };
        self.branches.values_mut().filter(idle).filter_map(|branch| branch.book.take()).collect()
    }
}
