//! The bugs to plant, each as changes to the text of one file.

use crate::check::Promise;
use crate::real::Fault;

pub struct Bug {
    pub name: &'static str,
    pub file: &'static str,
    /// The right text, which is in the file exactly once, and the wrong text for it.
    pub edits: &'static [(&'static str, &'static str)],
    /// The faults that bring it out.
    pub faults: &'static [Fault],
    pub breaks: Promise,
}

pub const BUGS: &[Bug] = &[
    Bug {
        name: "reply-before-sync",
        file: "node/src/store/log.rs",
        edits: &[("self.disk.when_synced(|outcome| flushed.io_completed(outcome));", "flushed.io_completed(Ok(()));")],
        faults: &[Fault::PowerLoss],
        breaks: Promise::NoLostOrder,
    },
    Bug {
        name: "receive-applied-twice",
        file: "ledger/src/shard/branch.rs",
        // A Receive that is sent again, or delivered by a sweep as well, brings one more unit.
        edits: &[
            (".is_some_and(|bucket| bucket.flows.news(receipt) > 0)", ".is_some()"),
            ("bucket.available += count;", "bucket.available += count.max(u64::from(receipt.from != GroupId::CATALOG));"),
        ],
        faults: &[Fault::KillLeader, Fault::Delay],
        breaks: Promise::NoOversell,
    },
    Bug {
        name: "dedup-lost-at-restart",
        file: "ledger/src/shard/place.rs",
        edits: &[(
            "if let Some(number) = history.with_key(&purchase.key) {",
            "static STARTED: std::sync::LazyLock<Millis> =
                std::sync::LazyLock::new(|| std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as Millis);
            let started = *STARTED - 100;
            if let Some(number) = history.with_key(&purchase.key).filter(|at| self.order(*at).created_at >= started) {",
        )],
        faults: &[Fault::KillAll],
        breaks: Promise::OneOrderPerKey,
    },
    Bug {
        name: "limit-forgets-earlier-orders",
        file: "ledger/src/shard/place.rs",
        edits: &[(".per_buyer().room(history.used_in_all())", ".per_buyer().room(0)")],
        faults: &[Fault::Delay],
        breaks: Promise::ExactLimits,
    },
    Bug {
        name: "sold-out-from-one-bucket",
        file: "ledger/src/shard/place.rs",
        edits: &[(
            "self.out_of_stock(asked, supply).unwrap_or_else(|| Fill::Short(asked.into()))",
            "let here = |units: &Units| Free { item: units.item, count: self.usable(units.item, supply.claim, now), held: 1 };
            self.out_of_stock(asked, &Supply { free: asked.iter().map(here).collect(), ..Supply::default() }).unwrap()",
        )],
        faults: &[Fault::Delay],
        breaks: Promise::NoFalseSoldOut,
    },
    Bug {
        name: "flag-without-home-lookup",
        file: "router/src/orders.rs",
        edits: &[(
            "let (no, verdict) = (listing.sale.no, self.verdict(&listing, request));",
            "let (no, verdict) = (listing.sale.no, self.verdict(&listing, request));
            if matches!(listing.place(purchase, verdict), Command::Place { supply, .. } if !supply.free.is_empty()) {
                let (sku, shortage) = (purchase.asks()[0].sku.clone(), ledger::view::Shortage::AllHeld);
                return Err(Refusal::Stock { sku, shortage }.into());
            }",
        )],
        faults: &[Fault::Delay],
        breaks: Promise::OneOrderPerKey,
    },
    Bug {
        name: "read-from-deposed-leader",
        file: "node/src/group.rs",
        edits: &[("let last = self.log.last_index();", "if true { return self.raft.is_leader(); }\nlet last = None;")],
        faults: &[Fault::Partition],
        breaks: Promise::NoLostOrder,
    },
    Bug {
        name: "cursor-apart-from-rows",
        file: "router/src/feed/rows.rs",
        edits: &[(
            "let mut latest = BTreeMap::new();",
            "transaction.batch_execute(\"COMMIT; BEGIN\").await?;\nlet mut latest = BTreeMap::new();",
        )],
        faults: &[Fault::PostgresRestart],
        breaks: Promise::ReachesPostgres,
    },
    Bug {
        name: "doubt-answered-unavailable",
        file: "router/src/effort.rs",
        edits: &[("if self.doubtful { Failure::Unknown } else { failure }", "failure")],
        faults: &[Fault::RouterCut],
        breaks: Promise::UnknownIsSaid,
    },
    Bug {
        name: "leader-trusts-own-clock",
        file: "node/src/group.rs",
        edits: &[("Some(time.max(self.memory.moment().time))", "Some(time.max(proto::now()))")],
        faults: &[Fault::ClockAhead],
        breaks: Promise::NothingEndsEarly,
    },
    Bug {
        name: "old-copy-let-in",
        file: "node/src/store/witness.rs",
        edits: &[("known.synced > hello.synced_at_start", "false")],
        faults: &[Fault::OldCopy],
        breaks: Promise::DamageStaysOut,
    },
    Bug {
        name: "backup-lets-stock-move",
        file: "ledger/src/shard/mod.rs",
        edits: &[("Command::Give { .. } if self.is_suspended(now) =>", "Command::Give { .. } if false =>")],
        // Added shards get another leader, and only then can their positions be read far apart.
        faults: &[Fault::Backup, Fault::AddShard],
        breaks: Promise::BackupBalances,
    },
];
