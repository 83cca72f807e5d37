use std::path::PathBuf;
use std::{env, fs};

use protox::Compiler;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=stockade");
    let internal = protox::compile(["stockade/internal.proto"], ["."])?;
    tonic_prost_build::configure().bytes(".").compile_fds(internal)?;

    let mut public = Compiler::new(["."])?;
    public.include_imports(true).include_source_info(true).open_file("stockade/v1/orders.proto")?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("orders.descriptors"), public.encode_file_descriptor_set())?;
    let config =
        tonic_prost_build::configure().btree_map(".").enum_attribute("outcome", "#[allow(clippy::large_enum_variant)]");
    let by_hand = ["PlaceOrdersRequest", "PlaceOrdersResponse"].into_iter();
    let config = by_hand
        .fold(config, |config, name| config.extern_path(format!(".stockade.v1.{name}"), format!("crate::api::{name}")));
    Ok(config.compile_fds(public.file_descriptor_set())?)
}
