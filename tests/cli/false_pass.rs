//! What was not run as given is never called clean.

use crate::support::*;

const TILE: &str = "#ifndef N\n#define N 2\n#endif\nkernel void k(global uint *o, int n) { o[N - 1] = 1; }";

#[test]
fn a_launch_file_that_runs_nothing_is_not_clean() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", MISCOMPILED);
    for launch in ["", "# to do\n", "format = 1\n"] {
        sandbox.write("k.toml", launch);
        for command in ["lint", "check", "run", ""] {
            sandbox.clreduce(&format!("{command} k.cl")).exits(2).says("k.toml is empty");
        }
    }
    sandbox.write("k.toml", "options = '-w'");
    sandbox.clreduce("lint k.cl").exits(4).says("nothing was run");
    sandbox.clreduce("lint k.cl --global 4").exits(2).says("no launch to change");
    sandbox.clreduce(&format!("check k.cl --driver {OCLGRIND}")).exits(1).says("no kernel was launched");
}

#[test]
fn a_mistyped_option_is_named_and_not_dropped() {
    let with = |options: &str| Sandbox::with(TILE, &format!("options = {options}\n{LAUNCH}"));
    with("'-DN=9'").clreduce("lint k.cl").exits(1);
    for options in ["N=9", "DN=9", "/DN=9", "–DN=9", "-DM=1,-DN=9", "[\"-DN=9\"]"] {
        for command in ["lint", "check"] {
            with(&format!("'{options}'")).clreduce(&format!("{command} k.cl")).exits(2).says("k.toml:1").says("N=9");
            with("''").clreduce(&format!("{command} k.cl --options '{options}'")).exits(2).says("N=9");
        }
    }
    with("''").clreduce("lint k.cl -D 'M=1 -DN=9'").exits(2).says("one macro");
    with("['-DN=9']").clreduce("lint k.cl").exits(2).says("Write: options = '-DN=9'");
    for options in ["-dN=9", "--DN=9", "-include n.h", "-cl-std=CL1.3", "-cl-fast-relaxed-maths"] {
        with(&format!("'{options}'")).clreduce("lint k.cl").exits(4).says(&format!("`{options}`"));
    }
}

#[test]
fn a_triage_that_checked_nothing_does_not_say_that_nothing_failed() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.cl", "#error unfinished");
    sandbox.clreduce(&format!("triage broken.cl --driver {OCLGRIND}")).exits(2).says("1 not runnable");
    sandbox.write("guessed.cl", "kernel void k(global int *o) { o[1 << 28] = 1; }");
    sandbox.clreduce(&format!("triage . --driver {OCLGRIND}")).exits(4).says("1 undecided");
    sandbox.clreduce(&format!("triage broken.cl --shard 1/2 --driver {OCLGRIND}")).exits(0).says("falls to this shard");
}

#[test]
fn sides_that_agree_on_what_the_interpreter_cannot_run_are_not_a_bare_pass() {
    let sandbox = Sandbox::with("kernel void k(global uint *o, int n) { __asm__ volatile(\"\"); *o = 1; }", LAUNCH);
    sandbox.clreduce("check k.cl").exits(1).says("the interpreter could not check them").says("k.cl:1");
    sandbox.clreduce("triage k.cl").exits(1).says("1 of those checked only in part");
}

#[test]
fn a_header_that_only_the_other_side_includes_is_no_build_error() {
    let source = "#ifdef POCL_DEVICE_ADDRESS_BITS\n#include \"a.h\"\n#else\n#include \"b.h\"\n#endif\n";
    let sandbox = Sandbox::with(&format!("{source}kernel void k(global uint *o, int n) {{ *o = ONE; }}"), LAUNCH);
    sandbox.shell("echo '#define ONE 1' | tee a.h b.h").exits(0);
    sandbox.clreduce(&format!("check k.cl --ref-driver {OCLGRIND}")).exits(1).says("no failure in 1");
}
