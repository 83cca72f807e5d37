//! Proof that the checks can fail: a bug is planted in a copy of the source, and real runs must catch it.

mod bugs;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub use bugs::{BUGS, Bug};
use indicatif::ProgressBar;
use tokio::task::spawn_blocking;

use crate::real::{self, Plan, Run};
use crate::rig::Layout;
use crate::rig::output_of;

/// All that the build reads.
const SOURCES: [&str; 10] =
    ["Cargo.toml", "Cargo.lock", "ledger", "proto", "node", "router", "cli", "chaos", "bench", "local"];
/// Real runs don't replay, so a bug gets several chances to show.
const RUNS: u64 = 5;
const RUN_SECONDS: u64 = 20;

impl Bug {
    /// The text of its file, with the bug in it.
    pub fn planted_in(&self, checkout: &Path) -> Result<String> {
        let path = checkout.join(self.file);
        let mut text = fs::read_to_string(&path).with_context(|| format!("can't read {}", path.display()))?;
        for (right, wrong) in self.edits {
            ensure!(text.matches(right).count() == 1, "{} does not fit {} any more", self.name, self.file);
            text = text.replace(right, wrong);
        }
        Ok(text)
    }

    /// The first violation of the promise that it should break.
    pub fn evidence<'a>(&self, run: &'a Run) -> Option<&'a str> {
        run.violations_of(self.breaks).next().map(|(_, broken)| &*broken.evidence)
    }
}

/// A copy of the checkout with a build folder of its own, so that no planted binary is ever taken for a real one.
pub struct Nursery {
    checkout: PathBuf,
    copy: PathBuf,
    _lock: File,
}

impl Nursery {
    pub fn beside(checkout: &Path) -> Result<Self> {
        let is_checkout = SOURCES.iter().all(|source| checkout.join(source).exists());
        ensure!(is_checkout, "bugs are planted in a copy of the source, so run this at the top of a checkout");
        let copy = checkout.join("target/planted");
        let lock = fs::create_dir_all(&copy).and_then(|()| File::create(copy.join("lock")))?;
        lock.try_lock().context("bugs are already being planted in this checkout")?;
        Ok(Self { checkout: checkout.into(), copy, _lock: lock })
    }

    /// Writes only the files that differ, so that cargo builds only what it must.
    fn mirror(&self, path: &Path, bug: &Bug) -> Result<()> {
        let (from, to) = (self.checkout.join(path), self.copy.join(path));
        if from.is_dir() {
            fs::create_dir_all(to)?;
            return fs::read_dir(from)?.try_for_each(|file| self.mirror(&path.join(file?.file_name()), bug));
        }
        let bytes = if path == bug.file { bug.planted_in(&self.checkout)?.into() } else { fs::read(from)? };
        if fs::read(&to).ok().as_ref() != Some(&bytes) {
            fs::write(to, bytes)?;
        }
        Ok(())
    }

    async fn build(&self, bug: &Bug) -> Result<PathBuf> {
        SOURCES.iter().try_for_each(|source| self.mirror(source.as_ref(), bug))?;
        let mut cargo = Command::new("cargo");
        cargo.current_dir(&self.copy).args(["build", "--locked", "--quiet", "--target-dir=target"]);
        spawn_blocking(move || output_of(&mut cargo)).await??;
        Ok(self.copy.join("target/debug/stockade"))
    }

    /// Gives the run that caught the bug, or else the last that did not. Each gets a folder in `folder`.
    pub async fn hunt(&self, bug: &Bug, folder: &Path, progress: &ProgressBar) -> Result<Run> {
        progress.set_message("building");
        let (stockade, mut seed) = (self.build(bug).await?, 1);
        loop {
            let (faults, folder) = (bug.faults.into(), folder.join(format!("{}-{seed}", bug.name)));
            let plan = Plan {
                layout: Layout::OneRegion,
                stockade: stockade.clone(),
                seed,
                faults,
                seconds: RUN_SECONDS,
                injections: 0,
                mixed: false,
                folder,
            };
            let run = real::run(plan, progress).await?;
            if bug.evidence(&run).is_some() || seed == RUNS {
                return Ok(run);
            }
            seed += 1;
        }
    }
}
