//! The ledger's rules, told as stories and tried at random.

mod accounts;
mod backups;
mod board;
mod buying;
mod entry;
mod format;
mod moving_stock;
mod properties;
mod queue;
mod regions;
mod removals;
mod rounds;
mod steps;
mod terms;
mod topology;
mod world;
