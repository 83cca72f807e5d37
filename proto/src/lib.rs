//! How Stockade's processes find, trust and talk to each other, and the messages of its public gRPC API.

pub mod api;
pub mod backup;
pub mod certificates;
pub mod cluster;
pub mod codec;
pub mod exchange;
pub mod keys;
pub mod query;
pub mod report;
pub mod tls;
pub mod version;
pub mod watch;

/// Generated from `stockade/internal.proto`.
pub mod wire {
    tonic::include_proto!("stockade.internal");
}

/// Above any message that the limits on input allow. tonic's own cap of 4 MiB is below a large sale.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// This machine's clock.
pub fn now() -> ledger::Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// Why a call to a node failed, without the layers that it came through.
pub fn root_cause(status: &tonic::Status) -> String {
    let causes = std::iter::successors(std::error::Error::source(status), |&error| error.source());
    let cause = causes.last().map_or_else(|| status.message().into(), ToString::to_string);
    // rustls adds a link to its manual whenever a process has died.
    cause.split(": https://").next().unwrap_or_default().into()
}
