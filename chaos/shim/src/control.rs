//! What the rig and the shim agree on.

/// Names the folder of the process, which has the three things below.
pub const HOME_VARIABLE: &str = "STOCKADE_SHIM_HOME";
/// The folder whose files can fail.
pub const DATA: &str = "data";
/// A file with an `i64` for each [`Knob`], which the shim maps into memory.
pub const KNOBS: &str = "knobs";
/// A file to which every finished sync adds two `u64`s: the file's inode, and how much of it is now on disk.
pub const SYNCS: &str = "syncs";

/// At 0, a knob does nothing.
#[derive(Clone, Copy)]
pub enum Knob {
    ClockAheadSeconds,
    DiskIsFull,
    SyncFails,
    SyncDelayMillis,
}

pub const KNOB_COUNT: usize = Knob::SyncDelayMillis as usize + 1;
