//! Evidence for Stockade's promises.
//!
//! One [`workload`] runs against real processes under faults ([`real`], on a [`rig`]) or in a [`sim`]ulation. Either
//! leaves a [`history`], which [`check`] judges knowing nothing of the ledger. [`plant`] shows that it can say no.

pub mod check;
pub mod dice;
pub mod history;
pub mod plant;
pub mod real;
pub mod report;
pub mod rig;
pub mod sim;
pub mod workload;
