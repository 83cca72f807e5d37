//! The ledger's rules, told as stories and tried at random.

mod buying;
mod format;
mod moving_stock;
mod properties;
mod steps;
mod terms;
mod world;
