fn main() {
    // Only a release build has the pages in it, and a new file must be noticed there.
    let is_release = std::env::var("PROFILE").is_ok_and(|profile| profile == "release");
    println!("cargo::rerun-if-changed={}", if is_release { "../web/site" } else { "build.rs" });
}
