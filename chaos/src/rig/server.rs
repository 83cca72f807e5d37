//! A node or a router, under the shim that can fail its disk and shift its clock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Mutex;

use super::control::{DATA, HOME_VARIABLE, KNOB_COUNT, KNOBS, Knob, SYNCS};
use super::{Process, Signal, within};
use crate::dice::Dice;

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));
const SYNC_RECORD_BYTES: usize = 16;

pub struct Server {
    pub name: String,
    /// Held by whoever stops the process or touches its files.
    pub claim: Mutex<()>,
    home: PathBuf,
    command: RefCell<Command>,
    log: PathBuf,
    process: RefCell<Option<Process>>,
    /// How each process ended that was not meant to.
    crashes: RefCell<Vec<String>>,
    knobs: File,
}

impl Server {
    /// Not started. The command runs in `home`.
    pub fn new(name: String, mut command: Command, home: PathBuf, logs: &Path) -> Result<Self> {
        let (shim, knobs) = (home.join("shim.so"), File::create(home.join(KNOBS))?);
        knobs.set_len(8 * KNOB_COUNT as u64)?;
        fs::write(home.join(SYNCS), [])?;
        fs::write(&shim, SHIM)?;
        command.current_dir(&home).env_clear().env("LD_PRELOAD", shim).env(HOME_VARIABLE, &home);
        command.envs(std::env::var_os("STOCKADE_LOG").map(|filter| ("STOCKADE_LOG", filter)));
        let (log, (claim, process, crashes)) = (logs.join(format!("{name}.log")), Default::default());
        Ok(Self { name, claim, home, command: command.into(), log, process, crashes, knobs })
    }

    pub fn data(&self) -> PathBuf {
        self.home.join(DATA)
    }

    pub fn turn(&self, knob: Knob, to: i64) -> Result<()> {
        Ok(self.knobs.write_all_at(&to.to_ne_bytes(), 8 * knob as u64)?)
    }

    /// Starts it unless it is running.
    pub fn start(&self) -> Result<()> {
        self.notice_crash();
        if self.process.borrow().is_none() {
            self.process.replace(Some(Process::start(&mut self.command.borrow_mut(), &self.log)?));
        }
        Ok(())
    }

    pub fn signal(&self, signal: Signal) {
        self.notice_crash();
        self.process.borrow_mut().iter_mut().for_each(|process| process.signal(signal));
    }

    /// With SIGKILL, all before any is waited for.
    pub fn kill_all(servers: &[&Self]) {
        servers.iter().for_each(|server| server.signal(Signal::KILL));
        servers.iter().for_each(|server| drop(server.process.take()));
    }

    /// What the running process has logged.
    pub fn log(&self) -> String {
        self.process.borrow().as_ref().map(Process::log).unwrap_or_default()
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.process.borrow_mut().as_mut()?.exit_status()
    }

    /// Gives the process this long to end by itself, and then kills it. Gives how it ended by itself, and its log.
    pub async fn expect_exit(&self, patience: Duration) -> (Option<ExitStatus>, String) {
        let status = within(patience, async || self.exit_status()).await;
        (status, self.process.take().as_ref().map(Process::log).unwrap_or_default())
    }

    fn notice_crash(&self) {
        if let Some(status) = self.exit_status() {
            self.crashes.borrow_mut().push(format!("{} ended with {status}: {}", self.name, last_words(&self.log())));
            self.process.take();
        }
    }

    pub fn take_crashes(&self) -> Vec<String> {
        self.notice_crash();
        self.crashes.take()
    }

    /// How many syncs all its processes have finished.
    pub fn syncs(&self) -> u64 {
        fs::metadata(self.home.join(SYNCS)).map_or(0, |file| file.len() / SYNC_RECORD_BYTES as u64)
    }

    /// Cuts each file back to its last sync, or to any point after that, or leaves zeros from there on. Gives the
    /// number of bytes lost.
    ///
    /// RocksDB only appends. A new file that has a deleted one's inode loses less than it might, and never more.
    pub fn drop_unsynced(&self, dice: &Dice) -> Result<u64> {
        let syncs = fs::read(self.home.join(SYNCS))?;
        let numbers: Vec<_> = syncs.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes)).collect();
        let synced: BTreeMap<_, _> = numbers.as_chunks().0.iter().map(|[inode, length]| (*inode, *length)).collect();
        let (is_torn, leaves_zeros, mut lost) = (dice.one_in(2), dice.one_in(3), 0);
        for path in fs::read_dir(self.data())? {
            let file = File::options().write(true).open(path?.path())?;
            let (inode, length) = file.metadata().map(|file| (file.ino(), file.len()))?;
            let safe = synced.get(&inode).map_or(0, |synced| length.min(*synced));
            // A write within one sector is kept or lost whole.
            let kept = if is_torn { (dice.pick(safe..=length) / 512 * 512).max(safe) } else { safe };
            file.set_len(kept)?;
            if leaves_zeros {
                file.set_len(length)?;
            }
            lost += length - kept;
        }
        Ok(lost)
    }
}

pub fn last_words(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(3)..].join(" / ")
}
