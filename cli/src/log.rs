//! The log, on standard error.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

/// openraft logs every missed heartbeat. The nodes say themselves what an operator needs to know.
const QUIET: &str = "openraft=off,tokio_postgres=warn,access=off";

#[derive(Args, Default)]
pub struct Log {
    /// `json` writes one object on each line
    #[arg(long, env = "STOCKADE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Log {
    pub fn start(&self, is_dev: bool) -> Format {
        let level = if is_dev {
            "warn,stockade_router::feed=info,stockade_router::api=info,stockade_proto=info"
        } else {
            "info"
        };
        let wanted = std::env::var("STOCKADE_LOG").unwrap_or_default();
        // Of two directives for one target, the later counts.
        let filter = EnvFilter::new(format!("{level},{QUIET},{wanted}"));
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(io::stderr);
        match self.log_format {
            Format::Text => log.with_ansi(io::stderr().is_terminal()).init(),
            Format::Json => log.json().flatten_event(true).init(),
        }
        self.log_format
    }
}
