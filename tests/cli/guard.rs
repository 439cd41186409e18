//! Whose fault it is.

use crate::support::*;

fn in_kernel(body: &str) -> Sandbox {
    Sandbox::with(&format!("kernel void k(global uint *o, int n) {{\n{body}\n}}"), LAUNCH)
}

#[test]
fn a_guess_of_one_work_item_does_not_hide_a_race() {
    let sandbox = Sandbox::new();
    sandbox.write("many.cl", "kernel void k(global int *o) { o[0] = get_global_id(0); }");
    let linted = sandbox.clreduce("lint many.cl --json").exits(4).json();
    assert_eq!(linted["findings"][0]["kind"], "race");
    sandbox.write("one.cl", "kernel void k(global int *o) { o[0]++; }");
    sandbox.clreduce("lint one.cl").exits(0);
}

#[test]
fn init_takes_the_first_guess_that_works() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "kernel void k(global int *o, global int *at) { o[get_global_id(0)] = at[at[0]]; }");
    sandbox.clreduce("init k.cl").exits(0).says("small inputs");
    sandbox.clreduce("lint k.cl").exits(0);
}

#[test]
fn a_faulty_original_is_the_verdict_and_a_reduction_goes_past_it() {
    let sandbox = in_kernel("o[0] = n - 1;\no[1] = abs_diff(n, (int){0}) >> 31;");
    let fault = "k.cl:2: signed integer overflow";
    sandbox.clreduce("check k.cl").exits(1).says("kernel-fault").says(fault).says("The sides differ too");
    sandbox.clreduce("triage k.cl").exits(1);
    assert_eq!(sandbox.json("triaged/index.json")["kernels"][0]["sides_differ"], true);
    sandbox.clreduce("k.cl -j 2 --no-cause").exits(0).says(&format!("a fault of its own, which was cut away: {fault}"));
    assert_eq!(sandbox.json("k-reduced/result.json")["guard"], "clean");
    sandbox.clreduce("k.cl --allow-existing-faults -j 2 --no-cause --out allowed").exits(0).says("cut away");
    assert_eq!(sandbox.json("allowed/result.json")["guard"], "clean");
}

#[test]
fn a_difference_that_goes_away_with_the_fault_is_the_kernel_s() {
    let sandbox = in_kernel("o[0] = n - 1 < n;");
    sandbox.clreduce("k.cl").exits(1).says("kernel-fault").says("The sides differ too");
    assert!(!sandbox.path("k-reduced").exists());
}

#[test]
fn every_fault_is_listed_once() {
    let kernel = "kernel void k(global uint *o, int n) {\no[0] += get_global_id(0);\nif (get_global_id(0) == 2) o[1] = o[9];\nif (get_global_id(0) == 3) n--;\n}";
    let sandbox = Sandbox::with(kernel, &LAUNCH.replace("global = [1]", "global = [4]"));
    let linted = sandbox.clreduce("lint k.cl --json").exits(1).json();
    let kinds: Vec<_> = linted["findings"].as_array().unwrap().iter().map(|finding| &finding["kind"]).collect();
    assert_eq!(kinds, ["race", "out-of-bounds", "overflow"]);
    sandbox.clreduce("check k.cl --allow-existing-faults --oracle crash").says("data race").says("out of bounds");
}

#[test]
fn a_machine_that_cannot_run_any_kernel_is_no_drivers_bug() {
    let sandbox = in_kernel("*o = n;");
    sandbox.shell("ulimit -f 1; clreduce check k.cl 2>&1 | cat; exit 0").exits(0).says("ulimit");
    sandbox.shell("TMPDIR=/no/such clreduce check k.cl").exits(3).says("TMPDIR");
}

#[test]
fn a_fault_that_may_come_from_a_guess_is_not_blamed_on_the_kernel() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "kernel void k(global int *o) { o[get_global_id(0) + 5000] = 1; }");
    sandbox.clreduce("lint k.cl").exits(4).says("may come from the guess");
    sandbox.clreduce(&format!("check k.cl --driver {OCLGRIND}")).exits(4).says("may come from the guess");
}

#[test]
fn differences_that_the_specification_allows_are_named() {
    let launch = "kernel = 'k'\nglobal = [64]\nlocal = [4]\n[[arg]]\nbuffer = 'float'\ncount = 64\nfill = 'random'";
    for (body, options, words) in [
        ("*p = tan(*p) + pow(fabs(*p), 1.7f);", "", "rounding"),
        ("*p = *p / 3.0f + 1e8f - 1e8f;", "-cl-fast-relaxed-math", "fast-math"),
        ("*p = (uint)(size_t)p >> 8;", "", "addresses"),
    ] {
        let sandbox =
            Sandbox::with(&format!("kernel void k(global float *p) {{ p += get_global_id(0); {body} }}"), launch);
        sandbox
            .clreduce(&format!(
                "check k.cl --ref-driver {OCLGRIND} --options '{options}' --ref-options -cl-opt-disable"
            ))
            .exits(1)
            .says("allowed-difference")
            .says(words)
            .says("at k.cl:1")
            .says(": tested ");
    }
}

#[test]
fn padding_is_no_failure() {
    let folder = project("tests/fixtures/undefined");
    let flags = format!("'{0}/ok_struct_global.cl' --launch '{0}/launch.toml'", folder.display());
    Sandbox::new().clreduce(&format!("check {flags}")).exits(1).says("no-failure");
}

#[test]
fn a_miscompile_in_float_output_is_still_found() {
    let kernel = "kernel void k(global float *o, int n) { o[0] = sin(1.0f + (n >> 30)); int zero = 0; o[1] = (abs_diff(n, zero) >> 31) / 3.0f; }";
    Sandbox::with(kernel, &LAUNCH.replace("uint", "float")).clreduce("check k.cl").exits(0).says("o[1]: tested 0.0");
}

#[test]
fn expected_output_serves_check() {
    let sandbox = in_kernel("o[1] = 5;");
    sandbox.write("right.toml", LAUNCH.replace("count = 2", "count = 2\nexpect = [0, 5]"));
    sandbox.write("wrong.toml", LAUNCH.replace("count = 2", "count = 2\nexpect = [0, 6]\nexpect_any = [0]"));
    sandbox.write("free.toml", LAUNCH.replace("count = 2", "count = 2\nexpect = [0, 6]\nexpect_any = [1]"));
    sandbox.clreduce("check k.cl --launch free.toml").exits(1).says("no-failure");
    sandbox.clreduce("check k.cl --launch right.toml").exits(1).says("no failure in 1 fresh run");
    sandbox
        .clreduce("check k.cl --launch wrong.toml")
        .exits(4)
        .says("o[1]: actual 5, expected 6")
        .says("check the expected ones");
}

#[test]
fn sides_that_preprocess_differently_prove_nothing() {
    in_kernel("#ifdef __OPTIMIZE__\n*o = 1;\n#endif")
        .clreduce("check k.cl")
        .exits(4)
        .says("preprocesses the source itself");
}
