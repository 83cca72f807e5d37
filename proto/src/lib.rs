//! How Stockade's processes find, trust and talk to each other, and the messages of its public gRPC API.

pub mod api;
pub mod cluster;
pub mod codec;
pub mod exchange;
pub mod keys;
mod placement;
pub mod query;
pub mod tls;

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
