//! Files as people paste and write them give the clean result, or the cause with its line.

use serde_json::json;

use crate::support::*;

const KERNEL: &str = "kernel void k(global uint *o, int n) {\n  o[0] = min(n, 1) + 2;\n}\n";
const RUN: &str = "run k.cl --driver interpreter";

#[test]
fn what_an_editor_does_not_show_changes_nothing() {
    let sandbox = Sandbox::with(KERNEL, LAUNCH);
    let clean = sandbox.clreduce(RUN).exits(0).out;
    sandbox.write("wide.h", "\u{feff}#define TWO 2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    for text in [
        KERNEL.replace(' ', "\u{a0}"),
        KERNEL.replace("min(", "min\u{a0}("),
        format!("// joined\n\u{feff}{KERNEL}"),
        format!("{KERNEL}\u{1a}"),
        format!("#include \"wide.h\"\n{}", KERNEL.replace('2', "TWO")),
        KERNEL.replace("kernel void", "kernel_exec(1, int) void"),
    ] {
        sandbox.write("k.cl", &text);
        assert_eq!(sandbox.clreduce(RUN).exits(0).out, clean, "{text}");
        sandbox.clreduce("format k.cl").exits(0);
    }
}

#[test]
fn what_came_along_with_a_pasted_kernel_is_named() {
    let quoted: String = KERNEL.lines().map(|line| format!("\"{line}\\n\"\n")).collect();
    for (text, wanted, line) in [
        (format!("\n```c\n{KERNEL}```\n"), "Markdown code fence", 2),
        (format!("R\"(\n{KERNEL})\""), "raw string", 1),
        (quoted, "inside a C string", 1),
        (format!("STRINGIFY(\n{KERNEL})"), "STRINGIFY(...)", 1),
        (KERNEL.replace('+', "\u{2212}"), "U+2212", 2),
    ] {
        Sandbox::with(&text, LAUNCH).clreduce(RUN).exits(2).says(wanted).says(&format!("k.cl:{line}:"));
    }
}

#[test]
fn a_comment_that_swallows_a_line_does_so_with_a_warning() {
    let sandbox = Sandbox::with("", LAUNCH);
    sandbox.write("k.cl", b"kernel void k(global uint *o, int n) {\n// \x95\x5c\no[0] = 1;\no[1] = 2;\n}\n");
    sandbox.clreduce(RUN).exits(0).says("o = [0, 2]").says("ends in a backslash").says("k.cl:3:");
}

#[test]
fn a_name_beyond_ascii_is_reduced() {
    let sandbox = Sandbox::with(&MISCOMPILED.replace("noise", "größe"), LAUNCH);
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=build FAULT_SOURCE=größe");
    sandbox.clreduce(&format!("k.cl {flags}")).exits(0);
    assert!(
        sandbox.read("k-reduced/reduced.cl").contains("größe")
            && !sandbox.read("k-reduced/reduced.cl").contains("abs_diff")
    );
}

fn with_floats(keys: &str) -> Sandbox {
    Sandbox::with("kernel void k(global float *x) {}", &format!("kernel = 'k'\nglobal = [1]\n[[arg]]\n{keys}\n"))
}

#[test]
fn data_that_is_not_what_it_seems_gets_a_warning() {
    for (keys, wanted) in [
        ("buffer = 'int'\nvalues = [1]", "a buffer of int, whose bytes `global float *x` reads as float"),
        ("buffer = 'float'\nfile = 'in.txt'", "in.txt looks like text"),
        ("buffer = 'float'\nvalues = [1e39]", "1e39 is too large for float"),
    ] {
        let sandbox = with_floats(keys);
        sandbox.write("in.txt", "1.5 2.5\n");
        sandbox.clreduce(RUN).exits(0).says("warning: k.toml:3").says(wanted);
    }
}

#[test]
fn npy_data_and_a_negative_zero_are_read_as_such() {
    let sandbox = with_floats("buffer = 'float'\nfile = 'in.npy'");
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n";
    let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    sandbox.write("in.npy", [start, [1.5f32, -2.0].map(f32::to_le_bytes).concat()].concat());
    assert_eq!(sandbox.clreduce(&format!("{RUN} --json")).exits(0).json()["buffers"][0]["values"], json!([1.5, -2.0]));
    with_floats("buffer = 'float'\nvalues = ['-0']").clreduce(RUN).exits(0).says("x = [-0.0]");
}

#[test]
fn a_slip_in_a_launch_file_is_shown_mended() {
    for (keys, wanted) in [
        ("buffer = 'float'\nfile = \"C:\\Users\\in.bin\"", r"Write: file = 'C:\Users\in.bin'"),
        ("buffer = 'float'\nfile = \"data\\new.bin\"", r"Write: file = 'data\new.bin'"),
        ("buffer = 'float'\ncount = 2;", "Write: count = 2"),
        ("buffer = 'float'\ncount = 2 // two", "Write: count = 2 # two"),
    ] {
        with_floats(keys).clreduce(RUN).exits(2).says(wanted);
    }
    Sandbox::with(KERNEL, &LAUNCH.replace("[[arg]]", "[arg]")).clreduce(RUN).exits(2).says("Write: [[arg]]");
    Sandbox::with(KERNEL, &LAUNCH.replacen("[1]", "1", 1)).clreduce(RUN).exits(2).says("Write: global = [1]");
}

#[test]
fn format_uses_the_launch_file_s_options() {
    let sandbox = Sandbox::with(&KERNEL.replace('2', "TWO"), &format!("options = '-DTWO=22'\n{LAUNCH}"));
    sandbox.clreduce("format k.cl").exits(0).says("+ 22;");
}

#[test]
fn a_guessed_struct_has_the_device_s_size() {
    for (definition, size) in [
        ("typedef struct { char a; char b __attribute__((aligned(8))), c; } S;", 16),
        ("#pragma pack(1)\ntypedef struct { char a; int b; } S;\n#pragma pack()", 5),
        ("typedef int __attribute__((aligned(16))) wide; typedef struct { char a; wide b; } S;", 32),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("k.cl", format!("{definition}\nkernel void k(global int *o, S s) {{ o[0] = sizeof s; }}"));
        // This driver refuses an argument of another size.
        sandbox.clreduce(&format!("run k.cl --global 1 --driver {OCLGRIND}")).exits(0).says(&format!("o = [{size}"));
    }
}

#[test]
fn each_limit_is_named_within_a_cap_on_memory() {
    let capped = |sandbox: &Sandbox| sandbox.shell(&format!("ulimit -v 3000000; clreduce {RUN}"));
    let doubling: String = (1..=40).map(|n| format!("#define A{n} A{0} A{0}\n", n - 1)).collect();
    for (text, wanted) in [
        (format!("#define A0 n++;\n{doubling}{}", KERNEL.replace("o[0]", "A40 o[0]")), "limit"),
        (format!("#include \"k.cl\"\n{KERNEL}"), "limit"),
        ("#include \"/dev/zero\"".into(), "regular file"),
    ] {
        capped(&Sandbox::with(&text, LAUNCH)).exits(2).says(wanted);
    }
    capped(&with_floats("buffer = 'float'\nfile = '/dev/zero'")).exits(2).says("`count` must say how much");
    capped(&with_floats("buffer = 'float'\nfile = '/dev/zero'\ncount = 2")).exits(0).says("x = [0.0, 0.0]");
    capped(&with_floats("buffer = 'float'\ncount = 900000000")).exits(2).says("limit");
    let overflowing = LAUNCH.replace("global = [1]\nlocal = [1]", "global = [4294967296, 4294967296, 2]");
    capped(&Sandbox::with(KERNEL, &overflowing)).exits(2).says("k.toml:");
}

#[test]
fn a_very_long_expression_is_run() {
    let sandbox = Sandbox::with(&KERNEL.replace("min(n, 1)", &["o[1]"; 100_000].join(" + ")), LAUNCH);
    sandbox.clreduce(RUN).exits(0).says("o = [2, 0]");
}

#[test]
fn a_source_with_unmatched_brackets_is_reduced_to_what_the_script_needs() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.c", "int main() {\n union u { enum e {\n long x; } }\n g(h { [] (a(b ? ({ 0x1p9\n");
    sandbox.script("keeps", "grep -q 'long x;' broken.c && grep -q 0x1p9 broken.c");
    sandbox.clreduce("broken.c --test keeps").exits(0);
    assert_eq!(sandbox.json("broken-reduced/result.json")["reduced"]["tokens"], 4);
}
