//! Compiles the generated OpenCL parser, and the capture layer that the executable carries inside it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use toml::{Table, Value};

/// The files of the layer's library.
const LAYER_SOURCES: [&str; 8] = [
    "src/library.rs",
    "src/trace",
    "src/capture/tape.rs",
    "src/api",
    "src/frames.rs",
    "src/capture/call_log.rs",
    "src/capture/layer",
    "src/capture/wire.rs",
];

/// Those of this package's dependencies that the layer uses. So cargo has fetched them all by now.
const LAYER_DEPENDENCIES: [&str; 11] = [
    "backtrace",
    "libc",
    "memmap2",
    "opencl-sys",
    "postcard",
    "rangemap",
    "rustc-hash",
    "serde",
    "serde_bytes",
    "windows-sys",
    "xxhash-rust",
];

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

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// `cargo install` installs only executables, and a package cannot hold another. So this makes one for the layer.
fn build_layer() {
    LAYER_SOURCES.iter().chain(&["Cargo.lock"]).for_each(|path| println!("cargo::rerun-if-changed={path}"));
    let out = PathBuf::from(variable("OUT_DIR"));
    let manifest = out.join("Cargo.toml");
    fs::write(&manifest, layer_manifest().to_string()).expect("the build's folder is writable");
    // The package has this one's name, so the same versions stay locked.
    fs::write(out.join("Cargo.lock"), fs::read("Cargo.lock").unwrap_or_default()).expect("the folder is writable");

    let target = variable("TARGET");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--release", "--lib", "--target", &target, "--manifest-path"]).arg(manifest);
    cargo.arg("--target-dir").arg(out.join("target")).env("CARGO_BUILD_BUILD_DIR", out.join("target"));
    cargo.arg("--").args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    // The linter sees these files in the tests' build.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    assert!(cargo.status().is_ok_and(|status| status.success()), "the capture layer did not build");

    let name = if variable("CARGO_CFG_TARGET_OS") == "windows" { "layer.dll" } else { "liblayer.so" };
    fs::copy(out.join("target").join(target).join("release").join(name), out.join("layer.bin"))
        .expect("cargo has built the layer");
}

fn layer_manifest() -> Table {
    let own: Table = fs::read_to_string("Cargo.toml").expect("a package has a manifest").parse().expect("it is TOML");
    let of_targets = own["target"].as_table().into_iter().flat_map(Table::values);
    let tables = of_targets.filter_map(|target| target.get("dependencies")).chain([&own["dependencies"]]);
    let all = tables.filter_map(Value::as_table).flatten();
    let dependencies: Table = all
        .filter(|(name, _)| LAYER_DEPENDENCIES.contains(&name.as_str()))
        .filter(|(name, _)| *name != "windows-sys" || variable("CARGO_CFG_TARGET_OS") == "windows")
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    let root = Path::new(&variable("CARGO_MANIFEST_DIR")).join(LAYER_SOURCES[0]).display().to_string();
    let version = variable("CARGO_PKG_VERSION");
    toml::toml! {
        dependencies = dependencies

        [package]
        name = "clreduce"
        version = version
        edition = "2024"

        [lib]
        name = "layer"
        path = root
        crate-type = ["cdylib"]

        [profile.release]
        opt-level = 2
        strip = true

        [workspace]
    }
}
