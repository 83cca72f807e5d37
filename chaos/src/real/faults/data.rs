//! One node comes back without all of its data. It must stay out until it has its own folder again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::Act;
use crate::check::Promise;
use crate::rig::{NODES, PATIENCE, Server, last_words, within};

const WATCH: Duration = Duration::from_secs(6);
/// With this many syncs since a point, to lose what came after it is to lose something that was confirmed.
const TELLING_SYNCS: u64 = 30;

/// Who can tell that a folder is bad.
#[derive(Clone, Copy, PartialEq)]
enum ToldBy {
    Itself,
    Peers,
}

/// Table files never change, so links will do for them.
async fn copy_folder(from: PathBuf, to: PathBuf) -> Result<()> {
    let copy = move || {
        fs::create_dir(&to)?;
        for file in fs::read_dir(from)? {
            let (from, to) = file.map(|file| (file.path(), to.join(file.file_name())))?;
            if from.extension() == Some("sst".as_ref()) {
                fs::hard_link(from, to)
            } else {
                fs::copy(from, to).map(drop)
            }?;
        }
        Ok(())
    };
    spawn_blocking(copy).await?
}

fn largest(folder: &Path, kind: &str) -> Result<PathBuf> {
    let files = fs::read_dir(folder)?.flatten().filter(|file| file.file_name().to_string_lossy().contains(kind));
    let largest = files.max_by_key(|file| file.metadata().map_or(0, |file| file.len()));
    Ok(largest.map_or_else(|| folder.join("CURRENT"), |file| file.path()))
}

impl Act<'_> {
    /// Waits until the node has done some work with its peers, and stops it cleanly. Says whether it got to.
    async fn stop_when_busy(&self, node: usize) -> bool {
        let server = &self.rig.servers[node];
        let mut before = None;
        let is_busy = async || {
            let before = *before.get_or_insert(self.rig.has_linked(node).then(|| server.syncs())?);
            (server.syncs() >= before + TELLING_SYNCS).then_some(())
        };
        if within(WATCH, is_busy).await.is_none() {
            return false;
        }
        // Long enough for both peers to hear how far it is. Two followers only ping each other, twice a second.
        sleep(Duration::from_millis(1100)).await;
        self.stop_cleanly(server).await;
        true
    }

    /// Starts the node on another folder, where it must stay out, and then on its own again.
    async fn try_folder(&self, server: &Server, other: &Path, told_by: ToldBy) -> Result<()> {
        let (data, own) = (server.data(), server.data().with_file_name("own"));
        fs::rename(&data, &own).and_then(|()| fs::rename(other, &data))?;
        server.start()?;
        let (status, log) = server.expect_exit(if told_by == ToldBy::Itself { PATIENCE } else { WATCH }).await;
        let says_why = status.is_some() && log.contains("so it stays out");
        let stays_out = match told_by {
            ToldBy::Itself => says_why && !log.contains("is listening"),
            // While they are out of reach, nobody tells it to go.
            ToldBy::Peers => (says_why || status.is_none()) && !log.contains("linked to node"),
        };
        let evidence =
            || format!("{:?}: {}", self.begun.borrow().as_ref().map(|(_, details)| details), last_words(&log));
        self.require(stays_out, Promise::DamageStaysOut, evidence);
        self.last().await;
        fs::remove_dir_all(&data).and_then(|()| fs::rename(own, data))?;
        server.start()
    }

    pub async fn damage(&self) -> Result<()> {
        let (_only, node) = (self.stage.bad_replica.lock().await, self.dice.one_of(NODES));
        let (servers, _claim) = self.rig.claim(&[node]).await;
        if !self.stop_when_busy(node).await {
            return Ok(());
        }
        let (server, other) = (servers[0], servers[0].data().with_file_name("other"));
        copy_folder(server.data(), other.clone()).await?;
        let file =
            largest(&other, self.dice.one_of([".log", ".log", ".sst", ".sst", "MANIFEST", "CURRENT", "SYNCED"]))?;
        let mut bytes = fs::read(&file)?;
        fs::remove_file(&file)?;
        // Further on, a file has padding and notes that nothing depends on.
        let at = self.dice.pick(0..=bytes.len() as u64 / 20) as usize;
        let how = match self.dice.pick(1..=3) {
            1 => "deleted",
            2 => fs::write(&file, &bytes[..bytes.len() / 2]).map(|()| "cut in half")?,
            _ => {
                bytes[at] ^= 1 << self.dice.pick(0..=7);
                fs::write(&file, bytes).map(|()| "changed in one bit")?
            }
        };
        self.note(format_args!("{} of {} is {how}", file.file_name().context("it has a name")?.display(), server.name));
        self.try_folder(server, &other, ToldBy::Itself).await
    }

    pub async fn wipe(&self) -> Result<()> {
        let (_only, node) = (self.stage.bad_replica.lock().await, self.dice.one_of(NODES));
        let (servers, _claim) = self.rig.claim(&[node]).await;
        let (server, other) = (servers[0], servers[0].data().with_file_name("other"));
        self.note(&server.name);
        Server::kill_all(&servers);
        fs::create_dir(&other)?;
        self.try_folder(server, &other, ToldBy::Peers).await
    }

    pub async fn restore_old_copy(&self) -> Result<()> {
        let node = self.dice.one_of(NODES);
        let (server, other) = (&self.rig.servers[node], self.rig.servers[node].data().with_file_name("other"));
        if !self.stop_when_busy(node).await {
            return Ok(());
        }
        copy_folder(server.data(), other.clone()).await?;
        server.start()?;
        if !self.stop_when_busy(node).await {
            return Ok(fs::remove_dir_all(other)?);
        }
        self.note(&server.name);
        self.try_folder(server, &other, ToldBy::Peers).await
    }
}
