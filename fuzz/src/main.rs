//! Runs the target that `FUZZ_TARGET` names, under libFuzzer. See `scripts/fuzz`.

#![no_main]

use std::sync::LazyLock;

use stockade_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let target = TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target");
    for (nth, seed) in (target.seeds)().iter().enumerate() {
        std::fs::write(format!("{name}/seed-{nth}"), seed).expect("the corpus is in a folder of the target's name");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |bytes: &[u8]| (TARGET.run)(bytes));
