//! The operator's changes to the cluster. See [`ledger::topology`].

use std::sync::Arc;
use std::time::Duration;

use ledger::catalog::{Command, Reply};
use ledger::topology::{Change, Topology};

use crate::{Effort, Failure, Router};

/// Enough to wait twice for a node that is down.
const BUDGET: Duration = Duration::from_secs(10);

impl Router {
    /// Returns once the catalog has the change. The groups move after that.
    pub(crate) async fn change_cluster(&self, change: &Change) -> Result<(), Failure> {
        let mut effort = Effort::lasting(BUDGET);
        let changed = self.commit_change(change, &mut effort).await;
        effort.conclude(changed).inspect(|()| tracing::info!(?change, "the cluster was changed"))
    }

    async fn commit_change(&self, change: &Change, effort: &mut Effort) -> Result<(), Failure> {
        loop {
            self.refresh(effort.deadline).await?;
            let census = self.census().await;
            let (topology, up) = (&census.topology, census.up());
            let next = topology.changed(change, &up)?;
            let voters = |group| census.lead(group).map(|(_, lead)| lead.voters.clone()).unwrap_or_default();
            topology.check_majorities(&next, &up, voters)?;
            if next == **topology || self.arrange(next, effort).await? {
                return Ok(());
            }
        }
    }

    /// Says whether it was the next version.
    pub(crate) async fn arrange(&self, next: Topology, effort: &mut Effort) -> Result<bool, Failure> {
        let next = Arc::new(next);
        let is_taken = self.catalog.call(Command::Arrange(next.clone()), effort).await? == Reply::Done;
        if is_taken {
            self.fleet.adopt(&next);
        }
        Ok(is_taken)
    }
}
