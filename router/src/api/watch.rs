//! Following files that are replaced while a router runs.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::RwLock;
use tokio::task::{JoinSet, block_in_place};
use tokio::time::sleep;

const INTERVAL: Duration = Duration::from_secs(1);

pub type Watched<T> = Arc<RwLock<T>>;

/// Loads a value now, and again whenever one of its files has changed. If that fails, the old one stays in force.
pub fn watch<T: Send + Sync + 'static>(
    what: &'static str,
    files: Vec<PathBuf>,
    load: impl Fn() -> Result<T> + Send + 'static,
    tasks: &mut JoinSet<()>,
) -> Result<Watched<T>> {
    let contents = move || files.iter().map(|file| fs::read(file).ok()).collect::<Vec<_>>();
    let mut seen = contents();
    let value = Arc::new(RwLock::new(load()?));
    let watched = value.clone();
    tasks.spawn(async move {
        loop {
            sleep(INTERVAL).await;
            let found = block_in_place(&contents);
            if std::mem::replace(&mut seen, found) == seen {
                continue;
            }
            match block_in_place(&load) {
                Ok(loaded) => {
                    *value.write() = loaded;
                    tracing::info!("reloaded {what}");
                }
                Err(error) => tracing::warn!("can't reload {what}, and goes on as before: {error:#}"),
            }
        }
    });
    Ok(watched)
}
