//! `--anonymize` publishes nothing of the author's, whenever the run ends.

use std::process::Stdio;

use crate::support::*;

const KERNEL: &str = r#"// zebra
#include "zebra.h"
#pragma zebra_pragma zebra_word
#pragma OPENCL EXTENSION cl_zebra_extension : enable
#define ZEBRA_MACRO(zebra_parameter) zebra_parameter
typedef struct zebra_tag { int zebra_field; } Zebra;
enum { ZEBRA_ENUMERATOR = 1 };
constant char zebra_text[] = "zebra string";
int zebra_prototype(int zebra_unnamed);
__attribute__((annotate("zebra"), zebra_attribute)) int zebra_helper(Zebra zebra_value) {
zebra_label: /* zebra */
  return ZEBRA_MACRO(zebra_value.zebra_field) + ZEBRA_OPTION + ZEBRA_HEADER + sizeof(__FILE__);
}
kernel void zebra_kernel(global uint *zebra_out, int zebra_in, global const char *zebra_data) {
  Zebra zebra_local = {zebra_data[0]};
  printf("zebra %d\n", zebra_helper(zebra_local));
  zebra_out[ZEBRA_ENUMERATOR] = abs_diff(zebra_in, 0) + zebra_text[1];
}
"#;

/// With the marker in every name, text, path and setting.
fn marked() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("zebra/zebra.cl", KERNEL);
    sandbox.write("zebra/zebra.h", "#define ZEBRA_HEADER 1\n");
    sandbox.write("zebra/zebra.bin", "a zebra in the data\0");
    sandbox.write("zebra/zebra.icd", OCLGRIND);
    let launch = LAUNCH.replace("'k'", "'zebra_kernel'\noptions = '-DZEBRA_OPTION=1 -I ../zebra -Wno-zebra'");
    sandbox.write("zebra/zebra.toml", format!("# zebra\n{launch}[[arg]]\nbuffer = 'char'\nfile = 'zebra.bin'\n"));
    let flags = sandbox.faulty("FAULT=assert FAULT_AT=build FAULT_SOURCE=abs_diff ZEBRA_KEY=zebra");
    let flags = flags.replace(OCLGRIND, "zebra/zebra.icd");
    (sandbox, format!("--anonymize {flags} --options -DZEBRA_FLAG --runner 'env ZEBRA_RUNNER=1'"))
}

#[track_caller]
fn assert_unmarked(sandbox: &Sandbox, folder: &str) {
    assert_eq!(sandbox.holding(folder, "zebra"), [""; 0]);
    assert_ne!(sandbox.shell(&format!("find {folder} -name reduced.cl")).out, "");
}

#[test]
fn a_run_that_is_stopped_at_any_moment_has_published_no_marker() {
    let (sandbox, flags) = marked();
    for (signal, variants) in [("KILL", 0), ("INT", 1), ("TERM", 2), ("KILL", 3)] {
        let out = format!("{signal}-{variants}");
        let mut command = sandbox.command(&format!("zebra/zebra.cl {flags} -j 1 --out {out} --log {out}.log"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let count = |event| {
            std::fs::read_to_string(sandbox.path(&format!("{out}.log"))).unwrap_or_default().matches(event).count()
        };
        wait_until(|| count("saved") > 0 && count("\"variant\"") >= variants);
        sandbox.shell(&format!("kill -{signal} {}", child.id()));
        child.wait().unwrap();
        assert_unmarked(&sandbox, &out);
    }
}

#[test]
fn a_finished_run_a_triage_and_a_script_publish_no_marker() {
    let (sandbox, flags) = marked();
    sandbox.write("zebra/zebra-broken.cl", "kernel void zebra_broken(global int *o) { *o = zebra_undeclared; }");
    sandbox.script("zebra/zebra.sh", "grep -q abs_diff zebra.cl");
    for (out, command) in [
        ("whole", format!("zebra/zebra.cl {flags}")),
        ("short", format!("zebra/zebra.cl {flags} --time-limit 0.001")),
        ("many", format!("triage zebra {flags}")),
        ("script", "zebra/zebra.cl --anonymize --test zebra/zebra.sh --time-limit 0.001".into()),
    ] {
        sandbox.shell(&format!("mkdir -p zebra/tmp; TMPDIR=$PWD/zebra/tmp clreduce {command} --out {out}")).exits(0);
        assert_unmarked(&sandbox, out);
    }
}

#[test]
fn what_the_failure_needs_stays_and_is_listed() {
    let (sandbox, flags) = marked();
    let flags = flags.replace("=abs_diff", "=zebra_helper");
    sandbox.clreduce(&format!("zebra/zebra.cl {flags} --out out")).exits(0).says("stay as they were: zebra_helper");
    assert!(
        sandbox.read("out/report.md").contains("stay as they were")
            && !sandbox.read("out/reduced.cl").contains("zebra_k")
    );
}
