use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::ProgressBar;
use ledger::shard::{Event, Progress};
use ledger::{GroupId, Record};
use proto::backup::RestoreStep;
use proto::codec::{decode, encode};
use reqwest::Method;
use router::feed::Postgres;
use serde_json::json;

use super::books::Books;
use super::compare::compare;
use super::file::{Part, Reader};
use super::time;
use crate::client::{Client, Target};
use crate::output::{say, table};

#[derive(Args)]
pub struct Restore {
    /// A file that `stockade backup` wrote
    file: PathBuf,
    /// Only check the file, and compare it if --postgres is given. It needs no cluster
    #[arg(long)]
    dry_run: bool,
    /// Show what this Postgres has that the backup lacks
    #[arg(long, env = "STOCKADE_POSTGRES", value_name = "URL", hide_env_values = true)]
    postgres: Option<String>,
    #[command(flatten)]
    target: Target,
}

async fn take(client: &Client, step: &RestoreStep) -> Result<u64> {
    Ok(serde_json::from_slice(
        &client.insist(client.request(Method::POST, "/v1/backups/restore").body(encode(step))).await?,
    )?)
}

impl Restore {
    pub async fn run(self) -> Result<()> {
        let postgres =
            self.postgres.as_deref().map(Postgres::from_url).transpose().context("can't use the URL in --postgres")?;
        let unusable = || format!("can't use the backup {}", self.file.display());
        let books = Books::read(&self.file).with_context(unusable)?;
        let sales =
            books.catalog.sales().map(|sale| books.summary(sale)).collect::<Result<Vec<_>>>().with_context(unusable)?;
        let lacking = match &postgres {
            Some(postgres) => Some(compare(&books, postgres).await.context("can't compare the backup with Postgres")?),
            None => None,
        };
        if !self.dry_run {
            self.bring_in(&self.target.client()?, &books).await?;
        }

        let (cluster, taken_at) = (&books.cut.cluster, time(books.cut.taken_at)?);
        if self.target.json {
            let restored = !self.dry_run;
            return say!(
                "{:#}",
                json!({"cluster": cluster, "taken_at": taken_at, "restored": restored, "sales": sales, "lacking": lacking})
            );
        }
        say!("The backup of cluster {cluster} as of {taken_at} is whole, and its audits balance.\n")?;
        table(&sales, &["sale", "stock", "held", "sold"])?;
        match lacking {
            Some(lacking) => lacking.print()?,
            None => say!(
                "\nIt lacks all that happened after that. With --dry-run --postgres URL, this command shows what."
            )?,
        }
        if self.dry_run { Ok(()) } else { say!("\nRestored. Every sale is paused until `stockade sale resume`.") }
    }

    async fn bring_in(&self, client: &Client, books: &Books) -> Result<()> {
        let (mut file, Books { cut, catalog, .. }) = (Reader::open(&self.file)?, books);
        ensure!(file.cut.id == cut.id, "the file was replaced while it was being read");
        take(client, &RestoreStep::Begin(cut.clone())).await?;
        let bar = ProgressBar::new(cut.positions[1..].iter().sum());
        while let Some(Part { group, after, records }) = file.next_part()? {
            if group == GroupId::CATALOG {
                continue;
            }
            let mut events = Vec::new();
            for record in &records {
                events.extend(decode::<Record<Event>>(record)?.events);
            }
            let (done, total) = (after + records.len() as u64, cut.positions[usize::from(group.0)]);
            let import =
                RestoreStep::Import { shard: group, after, progress: Progress { backup: cut.id, done, total }, events };
            let has = take(client, &import).await.context("the restore was cut short. Run it again to go on")?;
            ensure!(has >= done, "{group} has only {has} of the {after} records that it was sent");
            bar.inc(records.len() as u64);
        }
        bar.finish_and_clear();
        take(client, &RestoreStep::Finish { backup: cut.id, catalog: catalog.clone().into() }).await.map(drop)
    }
}
