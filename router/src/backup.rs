//! The router's part in a backup and in a restore. See [`ledger::shard::Progress`] and the rules beside it.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use ledger::shard::{Command, Reply};
use ledger::topology::{Change, Objection};
use ledger::{GroupId, Region, catalog};
use proto::backup::{Cut, RestoreStep, Stretch};
use proto::query::{ReadJournal, ReadPosition};
use tokio::time::{Instant, sleep, timeout_at};

use crate::sales::BUDGET;
use crate::{Effort, Failure, Router};

const ATTEMPTS: u32 = 4;
/// Enough for a megabyte over a slow link.
const CHUNK_PATIENCE: Duration = Duration::from_secs(30);

fn object<T>(why: impl Into<String>) -> Result<T, Failure> {
    Err(Objection(why.into()).into())
}

fn shape_of(cut: &Cut) -> String {
    let names: Vec<_> = cut.regions.iter().map(|region| region.name.as_str()).collect();
    match &names[..] {
        [_] => "one region".into(),
        _ => format!("--shards {} and the regions {}, named in that order", cut.first_shards, names.join(", ")),
    }
}

impl Router {
    async fn call_shard(&self, shard: GroupId, command: Command, deadline: Instant) -> Result<Reply, Failure> {
        match timeout_at(deadline, self.shard(shard).call(command, &mut Effort::until(deadline))).await {
            Ok(Ok(Reply::Refused(refusal))) => Err(refusal.into()),
            Ok(reply) => reply,
            Err(_) => Err(Failure::Unreachable(shard)),
        }
    }

    pub(crate) async fn cut(&self) -> Result<Cut, Failure> {
        for attempt in 0..ATTEMPTS {
            sleep(Duration::from_millis(rand::random_range(0..=300)) * attempt).await;
            if let Some(cut) = self.try_cut().await? {
                return Ok(cut);
            }
        }
        Err(Failure::Overloaded)
    }

    /// Gives `None` if a suspension ran out, or another backup's took its place.
    async fn try_cut(&self) -> Result<Option<Cut>, Failure> {
        let (id, deadline) = (rand::random::<u64>() >> 11, Instant::now() + BUDGET);
        self.refresh(deadline).await?;
        let topology = self.topology();
        let read_shards =
            || try_join_all(topology.shard_ids().map(|shard| self.shard(shard).ask(ReadPosition {}, deadline)));
        // So that a shard which is down stops the backup before that stops the others' refills.
        read_shards().await?;
        let reading = async {
            try_join_all(topology.shard_ids().map(|shard| self.call_shard(shard, Command::Suspend(id), deadline)))
                .await?;
            let shards = read_shards().await?;
            // The catalog is read last, so that it has sent whatever the shards have received.
            Ok::<_, Failure>([vec![self.catalog.ask(ReadPosition {}, deadline).await?], shards].concat())
        };
        let positions = reading.await;
        let resume = |shard| self.call_shard(shard, Command::Resume(id), Instant::now() + BUDGET);
        let has_held = join_all(topology.shard_ids().map(resume))
            .await
            .iter()
            .all(|reply| matches!(reply, Ok(Reply::Resumed(true))));
        let positions = positions?;
        self.refresh(Instant::now() + BUDGET).await?;
        Ok((has_held && self.topology().regions == topology.regions).then(|| Cut {
            id,
            cluster: self.cluster.id.clone(),
            epoch: self.cluster.epoch,
            taken_at: self.now(),
            regions: topology.regions.clone(),
            first_shards: self.cluster.shards,
            retention: topology.retention,
            positions,
        }))
    }

    pub(crate) async fn stretch(&self, group: GroupId, question: ReadJournal) -> Result<Stretch, Failure> {
        let deadline = Instant::now() + CHUNK_PATIENCE;
        if group != GroupId::CATALOG && self.fleet.shard(group).is_none() {
            self.refresh(deadline).await?;
        }
        let stretch = match self.fleet.shard(group) {
            Some(line) => line.ask(question, deadline).await?,
            None if group == GroupId::CATALOG => self.catalog.ask(question, deadline).await?,
            None => None,
        };
        stretch.map_or_else(
            || object(format!("{group} does not have these records as they were. Take the backup again")),
            Ok,
        )
    }

    /// After an import, gives how many of the backup's records the shard has.
    pub(crate) async fn restore(&self, step: RestoreStep) -> Result<u64, Failure> {
        match step {
            RestoreStep::Begin(cut) => self.begin_restore(&cut).await.map(|()| 0),
            RestoreStep::Import { shard, after, progress, events } => {
                let deadline = Instant::now() + CHUNK_PATIENCE;
                self.refresh(deadline).await?;
                self.fleet.shard(shard).ok_or(Failure::Unreachable(shard))?;
                match self.call_shard(shard, Command::Import { after, progress, events }, deadline).await? {
                    Reply::Imported(done) => Ok(done),
                    other => unreachable!("an import was answered {other:?}"),
                }
            }
            RestoreStep::Finish { backup, catalog } => {
                self.restore_catalog(catalog::Command::FinishRestore { backup, epoch: self.cluster.epoch, catalog })
                    .await?;
                self.refresh(Instant::now() + BUDGET).await?;
                // A sweep does it for a shard that misses this.
                join_all(self.directory.all().iter().map(|listing| self.push(listing))).await;
                Ok(0)
            }
        }
    }

    /// A sale keeps its ring, so the cluster must get the same shards in the same regions.
    async fn begin_restore(&self, cut: &Cut) -> Result<(), Failure> {
        if cut.epoch == self.cluster.epoch {
            return object("the backup is of this very cluster. Restore it into a new one, from `stockade init`");
        }
        self.refresh(Instant::now() + BUDGET).await?;
        let topology = self.topology();
        let each = cut.regions.iter().chain(&topology.regions).map(|region| region.shards.len()).max().unwrap_or(0);
        let growth = Change::Shards(each.try_into().unwrap_or(u16::MAX));
        let grown = topology.changed(&growth, &Default::default())?.regions;
        let fits = |(old, new): (&Region, &Region)| {
            new.shards.starts_with(&old.shards) && (grown.len() == 1 || old.name == new.name)
        };
        if grown.len() != cut.regions.len() || !cut.regions.iter().zip(&grown).all(fits) {
            return object(format!("the backup needs a cluster that `stockade init` made with {}", shape_of(cut)));
        }
        self.restore_catalog(catalog::Command::BeginRestore(cut.id)).await?;
        self.change_cluster(&growth).await?;
        self.change_cluster(&Change::RetentionSeconds(cut.retention.map(|retention| (retention / 1000) as u32))).await
    }

    async fn restore_catalog(&self, command: catalog::Command) -> Result<(), Failure> {
        let mut effort = Effort::lasting(CHUNK_PATIENCE);
        let reply = self.catalog.call(command, &mut effort).await;
        match effort.conclude(reply)? {
            catalog::Reply::Done => Ok(()),
            catalog::Reply::Restoring => {
                object("another backup is being restored here. Finish that, or make a new cluster")
            }
            _ => object(
                "this cluster has had sales, or has been restored already. Restore into a new one, from `stockade init`",
            ),
        }
    }
}
