//! With no flag asking for it, a result holds only what the failure needs, and nothing of a private file.

use crate::support::*;

const NONE: [&str; 0] = [];
/// PoCL gets this wrong wherever the input is odd.
const NEEDS_DATA: &str =
    "kernel void k(global uint *o, global const int *in) { o[0] = abs_diff(in[0] << 31, 0) >> 31; }";

fn data_launch(file: &str) -> String {
    LAUNCH.replace("scalar = 'int'\nvalue = -2147483648", &format!("buffer = 'int'\nfile = '{file}'"))
}

#[test]
fn text_from_a_private_file_gets_stand_ins() {
    for (path, included) in [
        ("vault/token", "../vault/token"),
        ("in/.env", ".env"),
        ("in/.git/config", ".git/config"),
        ("vault/key", "link.h"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(path, "zebra = 987654");
        sandbox.write(
            "in/k.cl",
            MISCOMPILED.replace("uint noise = scaled(n);", &format!("uint\n#include \"{included}\"\n, noise = 0;")),
        );
        sandbox.write("in/k.toml", LAUNCH);
        sandbox.shell("ln -s ../vault/key in/link.h").exits(0);
        let flags = sandbox.faulty(CRASH);
        sandbox.clreduce(&format!("in/k.cl {flags} --time-limit 0.001 --out out")).exits(0).says("stand-ins");
        assert_eq!([sandbox.holding("out", "zebra"), sandbox.holding("out", "987654")].concat(), NONE);
        sandbox.clreduce(&format!("in/k.cl {flags} --time-limit 0.001 --out named --publish {path}")).exits(0);
        assert_ne!(sandbox.holding("named", "zebra"), NONE);
    }
}

#[test]
fn data_from_a_private_file_gets_stand_ins() {
    let sandbox = Sandbox::new();
    sandbox.write("vault/key.bin", "azebra!!".repeat(1000) + "1234");
    sandbox.write("in/k.cl", NEEDS_DATA);
    sandbox.write("in/k.toml", data_launch("../vault/key.bin"));
    sandbox.clreduce("in/k.cl --time-limit 0.001 --out out").exits(0).says("stand-ins");
    let first_value = i32::from_le_bytes(*b"azeb").to_string();
    assert_eq!([sandbox.holding("out", "zebra"), sandbox.holding("out", &first_value)].concat(), NONE);
    sandbox.clreduce("check out/reduced.cl").exits(0);
}

#[test]
fn a_failure_that_needs_a_private_file_is_refused_until_that_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("vault/name", "zebra");
    sandbox.write("vault/common.h", "int from_header(void);");
    sandbox.write(
        "in/k.cl",
        "#include \"../vault/common.h\"\nkernel void k(global uint *o, int\n#include \"../vault/name\"\n) {}",
    );
    sandbox.write("in/k.toml", LAUNCH);
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=build FAULT_SOURCE=zebra");
    sandbox.clreduce(&format!("in/k.cl {flags}")).exits(2).says("needs the content of").says("--publish");
    assert!(!sandbox.path("in/k-reduced").exists());
    let ran = sandbox.clreduce(&format!("in/k.cl {flags} --publish vault")).exits(0);
    assert!(ran.out.split("attach").nth(1).unwrap().contains("common.h"));
}

#[test]
fn an_index_quotes_no_private_file_and_has_no_path() {
    let sandbox = Sandbox::new();
    sandbox.write("vault/settings", "password = zebra@99");
    sandbox.write("vault/code", "kernel void k(global int *o) { int zebra; *o = zebra; }");
    sandbox.write("vault/launch", "kernel: zebra");
    sandbox.write("in/broken.cl", "#include \"../vault/settings\"\nkernel void k() {}");
    sandbox.write("in/faulty.cl", "#include \"../vault/code\"");
    sandbox.write("in/linked-launch.cl", "kernel void k() {}");
    sandbox.write("in/own.cl", "#include \"missing.h\"");
    sandbox
        .shell("ln -s ../vault/settings in/link.cl; ln -s ../vault/launch in/linked-launch.toml; mkdir elsewhere")
        .exits(0);
    let folder = sandbox.path("in");
    sandbox
        .shell(&format!("cd elsewhere; clreduce triage {} --driver {OCLGRIND} --out ../out", folder.display()))
        .says("5 kernels");
    let sandbox_name = folder.parent().unwrap().file_name().unwrap().to_str().unwrap();
    assert_eq!([sandbox.holding("out", "zebra"), sandbox.holding("out", sandbox_name)].concat(), NONE);
    assert!(sandbox.read("out/index.md").contains("`own.cl`: `` own.cl does not preprocess: cannot find"));
}

#[test]
fn only_the_settings_that_the_failure_needs_are_told_and_no_path() {
    let sandbox = Sandbox::with(MISCOMPILED, &format!("options = '-Wno-zebra -I zebra'\n{LAUNCH}"));
    sandbox.write("zebra/driver.icd", OCLGRIND);
    let flags = sandbox.faulty_on("zebra/driver.icd", &format!("{CRASH} TOKEN=zebra"));
    let flags = format!("{flags} --options '-I /home/zebra -DCUSTOMER=zebra -w'");
    for (out, more) in [("whole", ""), ("short", "--time-limit 0.001"), ("remote", "--runner 'env PASSWORD=zebra'")] {
        sandbox.clreduce(&format!("k.cl {flags} {more} --out {out}")).exits(0);
        let own_folder = sandbox.path("").display().to_string();
        assert_eq!([sandbox.holding(out, "zebra"), sandbox.holding(out, &own_folder)].concat(), NONE);
        let tested = &sandbox.json(&format!("{out}/result.json"))["tested"];
        assert_eq!(
            [&tested["env"]["FAULT"], &tested["env"]["OPENCL_LAYERS"], &tested["options"]],
            ["crash", "layer.so", "-w"]
        );
    }
    assert!(sandbox.read("whole/report.md").contains("compiled and run, and showed"));
    assert!(sandbox.read("whole/repro.c").contains("Set OPENCL_LAYERS first"));
}

#[test]
fn a_time_limit_leaves_no_unreachable_code_and_no_needless_data() {
    let sandbox = Sandbox::with(&format!("int zebra(int x) {{ return x; }}\n{NEEDS_DATA}"), &data_launch("in.bin"));
    sandbox.write("in.bin", "zebra...".repeat(1000) + "1234");
    let ran = sandbox.clreduce(&format!("k.cl {} --time-limit 0.001", sandbox.faulty(CRASH))).exits(0);
    ran.says("may hold more of your code");
    assert_eq!(sandbox.holding("k-reduced", "zebra"), NONE);
}

#[test]
fn a_failure_of_the_driver_s_own_preprocessor_needs_no_path() {
    let sandbox = Sandbox::with("#include \"a.h\"\nkernel void k(global uint *o, int n) { *o = ONE; }", LAUNCH);
    sandbox.write("zebra/a.h", "#pragma once\n#define ONE 1\n#define UNUSED_MACRO\n");
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=build FAULT_SOURCE=UNUSED_MACRO");
    sandbox.clreduce(&format!("k.cl -I zebra {flags} --time-limit 0.001")).exits(0);
    assert_eq!(sandbox.holding("k-reduced", "zebra"), NONE);
    assert!(sandbox.read("k-reduced/reduced.cl").contains("#define ONE"));
}

#[test]
fn a_kernel_that_triage_finds_may_be_a_link_to_a_private_file() {
    let sandbox = Sandbox::new();
    sandbox.write("vault/code", MISCOMPILED.replace("noise", "zebra").replace("* 3", "* 987654"));
    sandbox.write("in/k.toml", LAUNCH);
    sandbox.shell("ln -s ../vault/code in/k.cl").exits(0);
    sandbox.clreduce(&format!("triage in {} --time-limit 0.001", sandbox.faulty(CRASH))).exits(0).says("stand-ins");
    assert_eq!([sandbox.holding("triaged", "zebra"), sandbox.holding("triaged", "987654")].concat(), NONE);
}

#[test]
fn a_pasted_number_is_private_and_the_kernel_s_own_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("vault/numbers", "#define PIN 987654\n#define UNUSED 31\n");
    let macros = "#include \"../vault/numbers\"\n#define PASTE(x) x##u\n#define UNSIGNED(x) PASTE(x)\n";
    sandbox.write("in/k.cl", format!("{macros}{}", MISCOMPILED.replace("= noise", "= UNSIGNED(PIN)")));
    sandbox.write("in/k.toml", LAUNCH);
    sandbox.clreduce("in/k.cl --time-limit 0.001 --out out").exits(0);
    assert_eq!(sandbox.holding("out", "987654"), NONE);
}

#[test]
fn data_beside_a_launch_file_that_was_named_is_not_private() {
    let sandbox = Sandbox::new();
    sandbox.write("source/k.cl", NEEDS_DATA);
    sandbox.write("launches/k.toml", data_launch("in.bin"));
    sandbox.write("launches/in.bin", "abcdefgh");
    let flags = sandbox.faulty(CRASH);
    sandbox
        .clreduce(&format!("source/k.cl --launch launches/k.toml {flags} --time-limit 0.001"))
        .exits(0)
        .never_says("stand-ins");
}
