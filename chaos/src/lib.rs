//! Evidence for Stockade's promises. A run leaves a [`history`], which [`check`] judges knowing nothing of the ledger.

pub mod check;
pub mod history;
pub mod sim;
