//! Compiles the generated OpenCL parser, and the capture layer that the executable carries inside it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let parser = "grammars/opencl/src/parser.c";
    println!("cargo::rerun-if-changed={parser}");
    cc::Build::new()
        .include("grammars/opencl/src")
        .file(parser)
        .std("c11")
        .opt_level(2)
        .warnings(false)
        .compile("tree-sitter-opencl");
    build_layer();
}

fn build_layer() {
    println!("cargo::rerun-if-changed=src/capture/layer");
    println!("cargo::rerun-if-changed=src/capture/wire.rs");
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let library = PathBuf::from(variable("OUT_DIR")).join("layer.bin");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/capture/layer/mod.rs", "--crate-name=clreduce_capture", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["-Copt-level=2", "-Cstrip=symbols", "--target", &variable("TARGET")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(
        rustc.arg("-o").arg(library).status().is_ok_and(|status| status.success()),
        "the capture layer did not build"
    );
}
