//! The `stockade` binary as its users meet it: real node and router processes, and a real Postgres.

mod bad_input;
mod buyers;
mod chaos_runs;
mod commands;
mod faults;
mod feed;
mod grpc;
mod harness;
mod holds;
mod nodes;
mod sales;
mod stock;
