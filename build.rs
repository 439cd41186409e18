//! Compiles the generated OpenCL parser.

fn main() {
    println!("cargo::rerun-if-changed=grammars/opencl/src/parser.c");
    cc::Build::new()
        .include("grammars/opencl/src")
        .file("grammars/opencl/src/parser.c")
        .std("c11")
        .opt_level(2)
        .warnings(false)
        .compile("tree-sitter-opencl");
}
