//! The `stockade` command.

mod backup;
mod bench;
mod buyer;
mod client;
mod cluster;
mod demo;
mod dev;
mod doctor;
mod front;
mod init;
mod log;
mod ops;
mod output;
mod sale;
mod serve;
mod webhook;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::log::{Format, Log};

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
    /// Block, unblock and erase buyers, and sign buyer tokens
    Buyer(buyer::Buyer),
    /// Send events to a shop's endpoints, see their backlog, and replay them
    Webhook(webhook::Webhook),
    /// Rehearse a sale against a running cluster, and audit it
    Bench(bench::Bench),
    /// Show the cluster, change its nodes and shards, and renew its certificates
    Cluster(cluster::Cluster),
    /// Check that the cluster is fit for a sale
    Doctor(doctor::Doctor),
    /// Save the whole cluster to a file, while it runs
    Backup(backup::Backup),
    /// Bring a backup into a new cluster, or check it and compare it with Postgres
    Restore(backup::Restore),
    /// Print the completions for a shell
    Completions { shell: Shell },
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let log = match &command {
        Command::Dev(dev) => &dev.log,
        Command::Node(node) => &node.log,
        Command::Router(router) => &router.log,
        _ => &Log::default(),
    };
    let format = log.start(matches!(command, Command::Dev(_)));
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has had enough.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            match format {
                Format::Text => eprintln!("error: {error:#}"),
                Format::Json => tracing::error!("{error:#}"),
            }
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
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
            Command::Webhook(webhook) => webhook.run().await,
            Command::Bench(bench) => bench.run().await,
            Command::Cluster(cluster) => cluster.run().await,
            Command::Doctor(doctor) => doctor.run().await,
            Command::Backup(backup) => backup.run().await,
            Command::Restore(restore) => restore.run().await,
            Command::Completions { shell } => {
                // It would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "stockade", &mut script);
                output::say!("{}", String::from_utf8(script)?.trim_end())
            }
        }
    });
    // Dropping it waits for a checkpoint that is being written, so that RocksDB closes before the process ends.
    drop(runtime);
    outcome
}
