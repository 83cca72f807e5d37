//! Which versions can work together. Every call says which protocols its sender speaks, and a node refuses those that
//! share none with it.

use std::ops::RangeInclusive;

use tonic::Status;
use tonic::metadata::MetadataMap;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A release that changes a message, a command or an event adds a protocol, and keeps the one before for a rolling upgrade.
const PROTOCOLS: RangeInclusive<u32> = 1..=1;

pub(crate) fn user_agent() -> String {
    format!("stockade/{VERSION}/{}-{}", PROTOCOLS.start(), PROTOCOLS.end())
}

fn parse(agent: &str) -> Option<(&str, u32, u32)> {
    let (version, protocols) = agent.split(' ').next()?.strip_prefix("stockade/")?.split_once('/')?;
    let (oldest, newest) = protocols.split_once('-')?;
    Some((version, oldest.parse().ok()?, newest.parse().ok()?))
}

pub fn check_caller(metadata: &MetadataMap) -> Result<(), Status> {
    match metadata.get("user-agent").and_then(|agent| parse(agent.to_str().ok()?)) {
        Some((_, oldest, newest)) if oldest <= *PROTOCOLS.end() && *PROTOCOLS.start() <= newest => Ok(()),
        Some((version, ..)) => Err(Status::failed_precondition(format!(
            "the node runs Stockade {VERSION}, which can't work with {version}. Upgrade one release at a time"
        ))),
        None => Err(Status::failed_precondition("the caller does not say which version of Stockade it is")),
    }
}
