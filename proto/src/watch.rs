//! Following files that are replaced while a process runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;
use parking_lot::RwLock;

const INTERVAL: Duration = Duration::from_secs(1);

pub type Watched<T> = Arc<RwLock<T>>;

/// Loads a value now, and for as long as it is kept, whenever one of its files has changed. If that fails, the old one
/// stays in force.
pub fn watch<T: Send + Sync + 'static>(
    what: &'static str,
    files: Vec<PathBuf>,
    load: impl Fn() -> Result<T> + Send + 'static,
) -> Result<Watched<T>> {
    let contents = move || files.iter().map(|file| fs::read(file).ok()).collect::<Vec<_>>();
    let mut seen = contents();
    let value = Arc::new(RwLock::new(load()?));
    let watched = Arc::downgrade(&value);
    thread::Builder::new().name("watch".into()).spawn(move || {
        loop {
            thread::sleep(INTERVAL);
            let Some(value) = watched.upgrade() else { return };
            if std::mem::replace(&mut seen, contents()) == seen {
                continue;
            }
            match load() {
                Ok(loaded) => {
                    *value.write() = loaded;
                    tracing::info!("reloaded {what}");
                }
                Err(error) => tracing::warn!("can't reload {what}, and goes on as before: {error:#}"),
            }
        }
    })?;
    Ok(value)
}
