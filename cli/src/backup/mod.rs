//! `stockade backup` and `stockade restore`.

mod books;
mod compare;
mod file;
mod restore;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use file::{Part, Reader};
use indicatif::{HumanBytes, ProgressBar};
use jiff::Timestamp;
use ledger::shard::Scrubber;
use ledger::{GroupId, Millis};
use proto::backup::{Cut, Stretch};
use proto::codec::{decode, encode, unpack};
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

fn time(millis: Millis) -> Result<String> {
    Ok(format!("{:.3}", Timestamp::from_millisecond(millis)?))
}

/// It takes a chunk from each group in turn, which keeps all from scrubbing meanwhile. Says whether any had that to do.
async fn copy_journals(client: &Client, cut: &Cut, out: &mut NamedTempFile) -> Result<bool> {
    let (mut copied, mut needs_scrub) = (vec![0; cut.positions.len()], false);
    let progress = ProgressBar::new(cut.positions.iter().sum());
    while copied != cut.positions {
        for (group, (after, through)) in
            (0..).zip(copied.iter_mut().zip(&cut.positions)).filter(|(_, (after, through))| **after < **through)
        {
            let query = [("group", u64::from(group)), ("first", *after + 1), ("through", *through)];
            let body = client.insist(client.request(Method::GET, "/v1/backups/journal").query(&query)).await?;
            let Stretch { records, is_scrubbing } = decode(&unpack(&body)?)?;
            let count = records.len() as u64;
            file::write(out, &Part { group: GroupId(group), after: *after, records })?;
            (*after, needs_scrub) = (*after + count, needs_scrub || is_scrubbing);
            progress.inc(count);
        }
    }
    progress.finish_and_clear();
    Ok(needs_scrub)
}

/// Does for the backup what the nodes have yet to do for their journals.
fn scrub(backup: &Path, out: &mut NamedTempFile) -> Result<()> {
    let (mut scrubbers, mut file) = (BTreeMap::<_, Scrubber>::new(), Reader::open(backup)?);
    while let Some(Part { group, records, .. }) = file.next_part()? {
        for record in records.iter().filter(|_| group != GroupId::CATALOG) {
            scrubbers.entry(group).or_default().learn(&decode(record)?);
        }
    }
    let mut file = Reader::open(backup)?;
    while let Some(mut part) = file.next_part()? {
        if let Some(scrubber) = scrubbers.get(&part.group) {
            for encoded in &mut part.records {
                let mut record = decode(encoded)?;
                if scrubber.scrub(&mut record) {
                    *encoded = encode(&record).into();
                }
            }
        }
        file::write(out, &part)?;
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
                json!({"file": self.file, "cluster": cut.cluster, "taken_at": time(cut.taken_at)?, "bytes": bytes})
            );
        }
        say!("Wrote {name}: cluster {} as of {}, in {}.", cut.cluster, time(cut.taken_at)?, HumanBytes(bytes))
    }

    async fn write(&self) -> Result<(Cut, u64)> {
        ensure!(!self.file.exists(), "it exists. Choose another name");
        let folder = self.file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let client = self.target.client()?;
        let cut: Cut = serde_json::from_slice(&client.insist(client.request(Method::POST, "/v1/backups")).await?)?;
        // Only its owner can read it.
        let begin = || {
            NamedTempFile::with_suffix_in(".partial", folder)
                .and_then(|mut out| file::begin(&mut out, &cut).map(|()| out))
        };
        let mut out = begin()?;
        if copy_journals(&client, &cut, &mut out).await? {
            scrub(std::mem::replace(&mut out, begin()?).path(), &mut out)?;
        }
        out.as_file().sync_all()?;
        let mut written = Reader::open(out.path())?;
        while written.next_part()?.is_some() {}
        let bytes = out.persist_noclobber(&self.file)?.metadata()?.len();
        File::open(folder)?.sync_all()?;
        Ok((cut, bytes))
    }
}
