//! Compiles the shim, for the rig to embed. Cargo can't make one package depend on another's shared library.

use std::env::var_os;
use std::path::Path;
use std::process::Command;

fn main() {
    let variable = |name| var_os(name).expect("cargo sets it");
    println!("cargo::rerun-if-changed=shim/src");
    let status = Command::new(variable("RUSTC"))
        .args(["shim/src/lib.rs", "--edition=2024", "--crate-type=cdylib", "-O", "-Cpanic=abort", "-Cstrip=symbols"])
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("shim.so"))
        .status();
    assert!(status.expect("rustc runs").success());
}
