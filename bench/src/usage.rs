//! What a process has used, as Linux counts it.

use std::fs;

use anyhow::{Context, Result};

/// `/proc` counts time in hundredths of a second, whatever the kernel's own tick is.
const MICROS_PER_TICK: u64 = 10_000;

fn read(process: u32, file: &str) -> Result<String> {
    Ok(fs::read_to_string(format!("/proc/{process}/{file}"))?)
}

fn labelled(process: u32, file: &str, label: &str) -> Result<u64> {
    let text = read(process, file)?;
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    Ok(value.with_context(|| format!("/proc has no {label}"))?.parse()?)
}

/// In all its threads, and in the kernel for them.
pub fn cpu_micros(process: u32) -> Result<u64> {
    let stat = read(process, "stat")?;
    let after_name = stat.rsplit_once(')').context("/proc has no name")?.1;
    after_name.split_whitespace().skip(11).take(2).map(|ticks| Ok(ticks.parse::<u64>()? * MICROS_PER_TICK)).sum()
}

pub fn resident_bytes(process: u32) -> Result<u64> {
    Ok(labelled(process, "status", "VmRSS:")? << 10)
}

pub fn written_bytes(process: u32) -> Result<u64> {
    labelled(process, "io", "write_bytes:")
}
