//! The ledger's rules, told as stories and tried at random.

mod buying;
mod entry;
mod format;
mod moving_stock;
mod properties;
mod queue;
mod regions;
mod steps;
mod terms;
mod world;
