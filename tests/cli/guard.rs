//! Whose fault it is.

use crate::support::*;

fn in_kernel(body: &str) -> Sandbox {
    Sandbox::with(&format!("kernel void k(global uint *o, int n) {{\n{body}\n}}"), LAUNCH)
}

#[test]
fn lint_passes_valid_kernels_and_names_each_real_fault() {
    let faults = [
        ("barrier_", "barrier divergence"),
        ("clamp_", "clamp"),
        ("convert_range", "out of range"),
        ("float_to_int", "out of range"),
        ("dangling_return", "no longer exists"),
        ("div_min", "overflow"),
        ("div_zero", "division by zero"),
        ("misaligned", "misaligned"),
        ("missing_return", "does not return"),
        ("mul24", "24 bits"),
        ("null_", "null pointer"),
        ("oob_", "out of bounds"),
        ("overflow_", "overflow"),
        ("padding_", "uninitialized"),
        ("ptr_compare", "different objects"),
        ("race_", "data race"),
        ("uninit_", "uninitialized"),
        ("unsequenced.", "unsequenced"),
        ("vec3_pad", "uninitialized"),
        ("write_const", "const"),
    ];
    let doubts = [
        ("alias_pun", "aliasing"),
        ("dangling_scope", "past the end of its block"),
        ("eval_order", "order"),
        ("unsequenced_ptr", "order"),
        ("ptr_value", "addresses"),
        ("varies_", "may legally vary"),
        ("ok_", "clean"),
    ];
    let (sandbox, folder, mut rejected) = (Sandbox::new(), project("tests/fixtures/undefined"), 0);
    for name in std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        let lint = || sandbox.clreduce(&format!("lint '{0}/{name}' --launch '{0}/launch.toml'", folder.display()));
        if let Some((_, words)) =
            faults.iter().find(|(prefix, _)| name.starts_with(prefix) && name != "oob_struct_ptr.cl")
        {
            lint().exits(1).says(words).says(&format!("{name}:"));
            rejected += 1;
        } else if let Some((_, words)) = doubts.iter().find(|(prefix, _)| name.starts_with(prefix)) {
            lint().exits(0).says(words);
        }
    }
    assert_eq!(rejected, 46);
}

#[test]
fn a_flaw_counts_only_where_the_kernel_can_reach_it() {
    let file =
        |body: &str| format!("int flawed() {{ int x; return x; }}\nkernel void k(global uint *o, int n) {{ {body} }}");
    Sandbox::with(&file("*o = 1;"), LAUNCH).clreduce("lint k.cl").exits(0);
    Sandbox::with(&file("if (n > 0) *o = flawed();"), LAUNCH).clreduce("lint k.cl").exits(1).says("k.cl:1: variable");
}

#[test]
fn a_warning_about_a_path_counts_only_if_the_launch_takes_it() {
    let lint = |test: &str| in_kernel(&format!("uint x; if ({test}) x = 1; *o = x;")).clreduce("lint k.cl");
    lint("n < 0").exits(0);
    lint("n > 0").exits(1).says("uninitialized");
}

#[test]
fn an_unset_lane_that_goes_into_an_image_is_found() {
    let lint = |store: &str| {
        let sandbox = Sandbox::new();
        let body = "float spare;\nfloat4 pixel;\nint2 at = (int2)(get_global_id(0), 0); spare = read_imagef(in, at).x;";
        let signature = "kernel void k(read_only image2d_t in, write_only image2d_t out)";
        sandbox.write(
            "k.cl",
            format!("{signature} {{ {body} {store} = spare; write_imagef(out, at, fmax(pixel, 0.0f)); }}"),
        );
        sandbox.clreduce("init k.cl").exits(0);
        sandbox.clreduce("lint k.cl")
    };
    lint("pixel").exits(0);
    lint("pixel.x").exits(1).says("k.cl:2: `pixel` is uninitialized");
}

#[test]
fn init_takes_the_first_guess_that_works() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "kernel void k(global int *o, global int *at) { o[get_global_id(0)] = at[at[0]]; }");
    sandbox.clreduce("init k.cl").exits(0).says("small inputs");
    sandbox.clreduce("lint k.cl").exits(0);
}

#[test]
fn a_faulty_original_is_the_answer_unless_allowed() {
    let sandbox = in_kernel("o[0] = n - 1;\no[1] = abs_diff(n, (int){0}) >> 31;");
    sandbox
        .clreduce("k.cl")
        .exits(1)
        .says("kernel-fault")
        .says("k.cl:2: signed integer overflow, in work-item (0, 0, 0)");
    assert!(!sandbox.path("k-reduced").exists());
    sandbox.clreduce("k.cl --allow-existing-faults -j 2").exits(0);
    assert_eq!(sandbox.json("k-reduced/result.json")["guard"], "clean");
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
            .says(words);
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
