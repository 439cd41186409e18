//! A driver is accused only of what it has no right to do, and the report says all that the accusation rests on.

use crate::support::*;

const FLOATS: &str = "kernel = 'k'\nglobal = [2]\nlocal = [2]\n[[arg]]\nbuffer = 'float'\ncount = 2\nfill = 'iota'\n";

#[test]
fn code_that_only_a_lax_driver_builds_is_run_but_is_not_called_valid() {
    let sandbox = Sandbox::with("kernel void k(global float *o) { o[get_global_id(0)] = ctz(4); }", FLOATS);
    sandbox.clreduce("lint k.cl").exits(2).says("`ctz` is not part of OpenCL C 1.2");
    sandbox.clreduce(&format!("check k.cl --driver {POCL}")).exits(1).says("could not check").says("-cl-std=CL2.0");
    let across = format!("check k.cl --driver {OCLGRIND} --ref-driver {POCL}");
    sandbox.clreduce(&across).exits(2).never_says("failure:");
}

#[test]
fn the_devices_limits_are_held_against_the_kernel() {
    for (space, why) in [("local", "bytes of local memory"), ("private", "bytes of private memory")] {
        let kernel =
            format!("kernel void k(global float *o) {{ {space} int big[1 << 23]; big[get_local_id(0)] = 1; }}");
        let sandbox = Sandbox::with(&kernel, FLOATS);
        for command in ["check", "lint"] {
            sandbox.clreduce(&format!("{command} k.cl --driver {POCL}")).exits(2).says(why);
        }
    }
}

#[test]
fn a_fault_under_another_group_size_is_a_gap_for_lint_and_check_alike() {
    let kernel = "kernel void k(global float *o) { int tile[64] = {0}; o[get_global_id(0)] = tile[get_local_id(0)]; }";
    let sandbox = Sandbox::with(kernel, "kernel = 'k'\nglobal = [256]\n[[arg]]\nbuffer = 'float'\ncount = 256\n");
    sandbox.clreduce("lint k.cl").exits(4).says("with groups of 256, which the driver may choose");
    let checked = sandbox.clreduce(&format!("check k.cl --driver {POCL} --json"));
    assert_ne!(checked.json()["verdict"], "failure");
    checked.says("with groups of 256");
}

#[test]
fn the_report_tells_the_size_of_the_error_and_how_the_kernel_was_changed() {
    let kernel = "kernel void k(global float *o, int n) { o[0] = native_exp(o[0]) + (abs_diff(n, (int){0}) >> 31); }";
    let sandbox = Sandbox::with(kernel, &LAUNCH.replace("'uint'", "'float'"));
    sandbox.clreduce("k.cl --out out --no-cause -j 2").exits(0);
    let report = sandbox.read("out/report.md");
    assert!(report.contains("the kernel was changed: contraction is off"), "{report}");
    assert!(report.contains("The largest error is"), "{report}");
}
