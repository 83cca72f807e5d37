fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=stockade.proto");
    let descriptors = protox::compile(["stockade.proto"], ["."])?;
    Ok(tonic_prost_build::configure().bytes(".").compile_fds(descriptors)?)
}
