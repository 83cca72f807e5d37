//! The `stockade` command.

mod bench;
mod buyer;
mod client;
mod dev;
mod front;
mod init;
mod ops;
mod output;
mod sale;
mod serve;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Sells a small stock to a large crowd, and never oversells or loses an order.
#[derive(Parser)]
#[command(name = "stockade", version, after_help = "New here? `stockade dev` runs a whole cluster with a sale open.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run three nodes and a router in one process, with the sale `demo` open
    Dev(dev::Dev),
    /// Write a new cluster's config, certificates and keys
    Init(init::Init),
    /// Run one of a cluster's nodes
    Node(serve::Node),
    /// Run a router, which serves the API and feeds Postgres
    Router(serve::Router),
    /// Create, change and inspect sales
    Sale(sale::Sale),
    /// Block and unblock buyers, and sign buyer tokens
    Buyer(buyer::Buyer),
    /// Rehearse a sale against a running cluster, and audit it
    Bench(bench::Bench),
}

fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has had enough.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let level = if matches!(command, Command::Dev(_)) {
        "warn,stockade_router::feed=info,stockade_router::api=info"
    } else {
        "info"
    };
    // openraft logs every missed heartbeat. The nodes say themselves what an operator needs to know.
    let filter = EnvFilter::try_from_env("STOCKADE_LOG")
        .unwrap_or_else(|_| format!("{level},openraft=off,tokio_postgres=warn").into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(io::stderr);
    log.with_ansi(io::stderr().is_terminal()).init();
    // Every connection of a crowd is an open file.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let _ = proto::tls::provider().install_default();

    // A server leaves one core to the disk thread and the kernel's networking. On a small machine, a worker for every
    // core spends more on waking the others than it gains.
    let spare_cores = usize::from(matches!(command, Command::Node(_) | Command::Router(_)));
    let workers = (std::thread::available_parallelism()?.get() - spare_cores).max(1);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Dev(dev) => dev.run().await,
            Command::Init(init) => init.run(),
            Command::Node(node) => node.run().await,
            Command::Router(router) => router.run().await,
            Command::Sale(sale) => sale.run().await,
            Command::Buyer(buyer) => buyer.run().await,
            Command::Bench(bench) => bench.run().await,
        }
    });
    // Dropping it waits for a checkpoint that is being written, so that RocksDB closes before the process ends.
    drop(runtime);
    outcome
}
