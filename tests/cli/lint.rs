//! `lint` on a machine with no driver and no compiler.

use std::fs;

use serde_json::json;

use crate::support::*;

/// The kind of the one finding, for the fixtures whose names start with any of these. The first that fits counts.
#[rustfmt::skip]
const KINDS: &[(&str, &str)] = &[
    ("compare-and-swap-read", "bug_i_cas_idiom"),
    ("same-value-race", "race_ww_same"),
    ("unfinished", "infinite_loop"),
    ("possible-fault", "path_open_group_size varies_wide_sub_group"),
    ("unsupported", "align_value malloc_ overrun_after_asm pragma_assume unsequenced_stmt_jump ok_block_ ok_int128"),
    ("unsupported", "varies_constant_p varies_long_long"),
    ("stray-pointer", "null_member null_plus pointer_"),
    ("race", "barrier_scope fence_ image_global_fence image_no_self_fence"),
    ("aliasing", "alias_ may_alias"),
    ("builtin-misuse", "barrier_flags image_int_ image_none_ image_read_ image_repeat_ image_wrong_ printf_"),
    ("dangling-pointer", "dangling_ generic_dangling compound_literal returned_struct"),
    ("divergence", "barrier_ async_divergent subgroup_divergent"),
    ("false-assumption", "assume_ nonnull_"),
    ("impure", "pure_"),
    ("invalid-bool", "bool_"),
    ("misaligned", "misaligned private_misaligned"),
    ("missing-return", "missing_return"),
    ("not-finite", "fast_math_ finite_math_"),
    ("null-pointer", "null_"),
    ("out-of-bounds", "oob_ cl30_overrun half_oob struct_"),
    ("overflow", "overflow_ abs_ builtin_result_ ext_vector_ hash_ inc_ lcg_ overloadable_ swizzle_"),
    ("race", "race_ async_nobarrier atomic_plain_read image_write_race mem_fence wrong_fence"),
    ("read-only", "write_"),
    ("restrict", "restrict_"),
    ("unrelated-pointers", "ptr_compare"),
    ("unsequenced", "unsequenced"),
    ("unspecified-value", "float_arg_ max_nan uninit_branch uninit_builtin_arg uninit_hit_ uninit_volatile_"),
    ("unspecified-output", "clamp_ convert_ div_ float_to_ mix_ nan_to_ padding_ rem_ shuffle_ uninit_ vec3_pad"),
];

const GAPS: [&str; 3] = ["unfinished", "unsupported", "possible-fault"];

/// These vary only between devices that differ from the assumed one, in the order of their lines, or by a
/// store that the one run of `lint` does not make.
const NEED_NO_NOTE: &[&str] =
    &["varies_as_type_lanes", "varies_printf_order", "varies_doubtful_mixed_pattern", "varies_three_doubtful_tests"];

fn bare(sandbox: &Sandbox, arguments: &str) -> Ran {
    sandbox.write("no-drivers/.keep", "");
    let mut command = sandbox.command(arguments);
    command.env("PATH", "").env("OCL_ICD_VENDORS", sandbox.path("no-drivers/")).output().unwrap().into()
}

fn check_fixtures(folder: &str, count: usize) {
    let paths = fs::read_dir(project("tests/fixtures").join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let kernels: Vec<_> = paths.filter(|path| path.extension().unwrap() == "cl").collect();
    assert_eq!(kernels.len(), count);
    let sandbox = Sandbox::new();
    for kernel in kernels {
        let name = kernel.file_stem().unwrap().to_str().unwrap();
        let launch = Some(kernel.with_extension("toml")).filter(|own| own.exists());
        let launch = launch.unwrap_or(kernel.with_file_name("launch.toml"));
        let flags = match name {
            "infinite_loop" => "--timeout 1",
            "ok_wide_group" => "--global 256 --local 256",
            _ => "",
        };
        let ran =
            bare(&sandbox, &format!("lint '{}' --launch '{}' --json {flags}", kernel.display(), launch.display()));
        let is_named = |starts: &str| starts.split(' ').any(|start| name.trim_start_matches("bad_").starts_with(start));
        if is_named("invalid_") {
            ran.exits(2).says("not valid OpenCL C");
            continue;
        }
        let kind = KINDS.iter().find(|(_, starts)| is_named(starts)).map(|(kind, _)| *kind);
        assert!(kind.is_some() || is_named("ok_ varies_ bug_"), "{name} has no kind");
        let code = kind.map_or(0, |kind| if GAPS.contains(&kind) { 4 } else { 1 });
        assert_eq!(ran.code, Some(code), "{name}: {}{}", ran.err, ran.out);
        let answer = ran.json();
        let mut kinds: Vec<_> = answer["findings"].as_array().unwrap().iter().map(|finding| &finding["kind"]).collect();
        kinds.dedup();
        assert_eq!(kinds, Vec::from_iter(kind), "{name}");
        if is_named("varies_") && kind.is_none() {
            assert_eq!(answer["notes"] == json!([]), NEED_NO_NOTE.contains(&name), "{name}");
        }
    }
}

#[test]
fn the_plain_fixtures_get_their_verdicts() {
    check_fixtures("undefined", 77);
}

#[test]
fn the_subtle_fixtures_get_their_verdicts() {
    check_fixtures("verdicts", 113);
}

#[test]
fn the_fixtures_aimed_at_blind_spots_get_their_verdicts() {
    check_fixtures("blind-spots", 55);
}

const FOUR_ITEMS: &str = "kernel = 'k'\nglobal = [4]\nlocal = [2]\n[[arg]]\nbuffer = 'int'\ncount = 4\n";

const OVERRUN: &str = "#define AT(p, i) p[i + 1]
void put(global int *row, int i) {
  AT(row, i) = 1;
}
kernel void k(global int *o) {
  put(o, get_global_id(0));
}";

#[track_caller]
fn prints(kernel: &str, code: i32, expected: &str) {
    assert_eq!(bare(&Sandbox::with(kernel, FOUR_ITEMS), "lint k.cl").exits(code).out.trim(), expected.trim());
}

#[test]
fn a_fault_is_shown_on_the_users_own_lines() {
    prints(
        OVERRUN,
        1,
        "
kernel-fault
error: element 4 is out of bounds: `o` has 4 elements
 --> k.cl:3:3
  |
3 |   AT(row, i) = 1;
  |   ^^^^^^^^^^ in work-item (3, 0, 0)
  |
 ::: k.cl:5:27
  |
5 | kernel void k(global int *o) {
  |                           - declared here
  |
  = note: called from k.cl:6
  = note: a pointer reaches only the array or object that it was taken from (C99 6.5.6)",
    );
}

#[test]
fn a_race_shows_both_accesses() {
    prints(
        "kernel void k(global int *o) {\n  int g = get_global_id(0);\n  o[g] = g;\n  o[g] += o[g / 2];\n}",
        1,
        "
kernel-fault
error: data race: `o[0]` is read
 --> k.cl:4:11
  |
4 |   o[g] += o[g / 2];
  |   ----    ^^^^^^^^ in work-item (1, 0, 0)
  |   |
  |   written by work-item (0, 0, 0)
  |
  = note: accesses by two work-items, of which one writes, need a barrier with the right fence, or atomics",
    );
}

#[test]
fn an_unspecified_output_shows_its_store_and_its_origin() {
    prints(
        "kernel void k(global int *o) {\n  int g = get_global_id(0);\n  int share = 12 / (g % 2);\n  o[g] = share;\n}",
        1,
        "
kernel-fault
error: an unspecified value is left in `o[0]` and 1 other component: it comes from an integer division by zero or with overflow
 --> k.cl:4:3
  |
4 |   o[g] = share;
  |   ^^^^
  |
 ::: k.cl:3:15
  |
3 |   int share = 12 / (g % 2);
  |               ------------ this is 12 / 0
  |
  = note: drivers may rightly give any value here, so it is left out of comparisons",
    );
}

#[test]
fn a_gap_is_neither_clean_nor_a_fault() {
    prints(
        "kernel void k(global int *o) {\n  intel_await(o);\n}",
        4,
        "
could not check in full
gap: the function `intel_await` is not known
 --> k.cl:2:3
  |
2 |   intel_await(o);
  |   ^^^^^^^^^^^^^^ in work-item (0, 0, 0)

note: 0 of 2 work-groups were interpreted",
    );
}

#[test]
fn json_has_every_part_of_a_finding() {
    let answer = bare(&Sandbox::with(OVERRUN, FOUR_ITEMS), "lint k.cl --json").exits(1).json();
    let finding = json!({
        "message": "element 4 is out of bounds: `o` has 4 elements",
        "file": "k.cl", "line": 3, "column": 3,
        "kind": "out-of-bounds",
        "work_item": [3, 0, 0],
        "related": { "message": "declared here", "file": "k.cl", "line": 5, "column": 27 },
        "calls": [{ "file": "k.cl", "line": 6, "column": 3 }],
        "rule": "a pointer reaches only the array or object that it was taken from (C99 6.5.6)",
    "kernel": "k",
    });
    let groups = json!({ "interpreted": 1, "total": 2 });
    let whole =
        json!({ "verdict": "kernel-fault", "findings": [finding], "notes": [], "guessed": false, "groups": groups });
    assert_eq!(answer, whole);
}

#[test]
fn a_result_that_depends_on_an_open_group_size_gets_a_note() {
    let lint = |value: &str| {
        let kernel = format!("kernel void k(global int *o) {{ o[get_global_id(0)] = {value}; }}");
        bare(&Sandbox::with(&kernel, &FOUR_ITEMS.replace("local = [2]\n", "")), "lint k.cl").exits(0)
    };
    lint("get_local_id(0)").says("because of the group size, which the launch leaves to the driver");
    assert_eq!(lint("1").out.trim(), "clean");
}

#[test]
fn run_says_how_far_each_component_can_be_trusted() {
    let kernel = "kernel void k(global int *o) { int g = get_global_id(0); o[g] = g < 2 ? 7 / g : g; }";
    let answer = bare(&Sandbox::with(kernel, FOUR_ITEMS), "run k.cl --driver interpreter --json").exits(0).json();
    let buffer = &answer["buffers"][0];
    assert_eq!((&buffer["values"][1], &buffer["unspecified"]), (&json!(7), &json!([0])));
    assert_eq!((&buffer["error"][0], &buffer["error"][1]), (&json!(null), &json!(0)));
}
