//! The `stockade` binary as its users meet it: real node and router processes, and a real Postgres.

mod backups;
mod bad_input;
mod buyers;
mod callers;
mod chaos_runs;
mod commands;
mod connections;
mod deployments;
mod doctor;
mod faults;
mod feed;
mod formats;
mod grpc;
mod harness;
mod holds;
mod membership;
mod nodes;
mod operator;
mod passes;
mod queue;
mod rate_limits;
mod regions;
mod removals;
mod sales;
mod stock;
mod tokens;
