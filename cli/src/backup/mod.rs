//! `stockade backup` and `stockade restore`.

mod books;
mod compare;
mod file;
mod restore;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use file::{Part, Reader};
use indicatif::{HumanBytes, ProgressBar};
use jiff::Timestamp;
use ledger::GroupId;
use proto::backup::{Cut, Stretch};
use proto::codec::{decode, unpack};
use reqwest::Method;
pub use restore::Restore;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::client::{Client, Target};
use crate::output::say;

#[derive(Args)]
pub struct Backup {
    /// The file to write. It must not exist, and appears only once it is whole
    file: PathBuf,
    #[command(flatten)]
    target: Target,
}

fn time_of(cut: &Cut) -> Result<String> {
    Ok(format!("{:.3}", Timestamp::from_millisecond(cut.taken_at)?))
}

async fn copy_journal(
    client: &Client,
    group: GroupId,
    through: u64,
    out: &mut File,
    progress: &ProgressBar,
) -> Result<()> {
    let (mut after, mut source) = (0, None);
    while after < through {
        let query = [("group", group.0.into()), ("first", after + 1), ("through", through)];
        let body = client.insist(client.request(Method::GET, "/v1/backups/journal").query(&query)).await?;
        let Stretch { records, seat, is_scrubbing } = decode(&unpack(&body)?)?;
        ensure!(
            source.replace(seat).is_none_or(|source| source == seat) || !is_scrubbing,
            "{group} changed its leader while something was being erased from it. Run this again"
        );
        let count = records.len() as u64;
        file::write(out, &Part { group, after, records })?;
        after += count;
        progress.inc(count);
    }
    Ok(())
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let bytes = self.write().await.with_context(|| format!("can't write the backup {}", self.file.display()));
        let ((cut, bytes), name) = (bytes?, self.file.display());
        if self.target.json {
            return say!(
                "{:#}",
                json!({"file": self.file, "cluster": cut.cluster, "taken_at": time_of(&cut)?, "bytes": bytes})
            );
        }
        say!("Wrote {name}: cluster {} as of {}, in {}.", cut.cluster, time_of(&cut)?, HumanBytes(bytes))
    }

    async fn write(&self) -> Result<(Cut, u64)> {
        ensure!(!self.file.exists(), "it exists. Choose another name");
        let folder = self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Only its owner can read it.
        let (client, mut out) = (self.target.client()?, NamedTempFile::with_suffix_in(".partial", folder)?);
        let cut: Cut = serde_json::from_slice(&client.insist(client.request(Method::POST, "/v1/backups")).await?)?;
        file::begin(&mut out, &cut)?;
        let progress = ProgressBar::new(cut.positions.iter().sum());
        for (group, through) in (0..).map(GroupId).zip(&cut.positions) {
            copy_journal(&client, group, *through, out.as_file_mut(), &progress).await?;
        }
        progress.finish_and_clear();
        out.as_file().sync_all()?;
        let mut written = Reader::open(out.path())?;
        while written.next_part()?.is_some() {}
        let bytes = out.persist_noclobber(&self.file)?.metadata()?.len();
        File::open(folder)?.sync_all()?;
        Ok((cut, bytes))
    }
}
