//! A patch for the user's own kernel, and the lines that a result comes from.

use crate::support::*;

const FOUR_ITEMS: &str =
    "kernel = 'k'\nglobal = [4]\nlocal = [4]\n[[arg]]\nbuffer = 'int'\ncount = 4\n[[arg]]\nscalar = 'int'\nvalue = 0\n";

/// Each changed line of a diff, with its sign.
fn changed(diff: &str) -> Vec<&str> {
    diff.lines()
        .filter(|line| line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---"))
        .collect()
}

#[test]
fn a_header_s_macro_is_patched_as_the_header_is_saved() {
    let kernel = "#include \"my parts/distance.h\"\nkernel void k(global int *o, int n) {\n  int i = get_global_id(0);\n  o[i] = DISTANCE(i << 30, n & 0) + DISTANCE(i, n);\n}\n";
    let header = "#ifndef DISTANCE_H\r\n#define DISTANCE_H\r\n\r\n#define DISTANCE(a, b) abs_diff(a, b)\r\nint twice(int a) {\r\n\treturn 2 * a;\r\n}\r\n#endif";
    let sandbox = Sandbox::with(kernel, FOUR_ITEMS);
    sandbox.write("my parts/distance.h", header);
    sandbox.clreduce("k.cl -j 2 --no-cause").exits(0).says("the result comes from these lines").says("`clreduce fix`");
    let lines = sandbox.json("k-reduced/result.json")["lines"].clone();
    assert!(lines.as_array().unwrap().contains(&serde_json::json!({"file": "k.cl", "line": 4})), "{lines}");

    let ran = sandbox.clreduce("fix k.cl -j 2 --no-cause").exits(0).says("its result is in k-reduced");
    ran.says("is right with it")
        .says("failed before, and none after")
        .says("kernel time")
        .says("patch -p1 < k-reduced/fix.diff");
    assert_eq!([sandbox.read("k.cl"), sandbox.read("my parts/distance.h")], [kernel, header]);
    assert_eq!(sandbox.holding("k-reduced", "plain_abs_diff").len(), 1);

    sandbox.clreduce("k.cl -j 2 --no-cause --resume").exits(0);
    assert_eq!(sandbox.json("k-reduced/result.json")["lines"], lines);
    sandbox.shell("patch -p1 < k-reduced/fix.diff").exits(0);
    let patched = sandbox.read("my parts/distance.h");
    assert!(
        patched.contains("#define DISTANCE(a, b) plain_abs_diff_int(a, b)\r\n") && patched.contains("{\r\n\treturn x"),
        "{patched}"
    );
    assert_eq!(patched.matches('\n').count(), patched.matches("\r\n").count());
    assert_eq!(patched.matches("Works around a compiler bug in Portable Computing Language, driver 3").count(), 1);
    sandbox.clreduce("check k.cl").exits(1).says("no-failure");
    sandbox.clreduce("fix k.cl --out again --runs 1").exits(1).says("no-failure");
}

#[test]
fn a_patch_must_hold_on_launches_that_reach_other_code() {
    // No edit can reach a `-D` option's text, so the calls stay, and each needs a cure of its own.
    let kernel = "kernel void k(global int *o, int n) {
  int i = get_global_id(0);
  int first = 0;
  int second = 0;
  if (n == 0)
    o[i] = DISTANCE(i << 30, first);
  else
    o[i] = DISTANCE(i << 30, second) >> 1;
}
";
    let sandbox = Sandbox::with(kernel, FOUR_ITEMS);
    let flags = "-j 2 --no-cause '-DDISTANCE(a,b)=abs_diff(a,b)'";
    sandbox.clreduce(&format!("fix k.cl {flags}")).exits(0);
    sandbox.shell("patch -p1 < k-reduced/fix.diff").exits(0);
    sandbox.write("other.toml", FOUR_ITEMS.replace("value = 0", "value = 7"));
    for launch in ["k.toml", "other.toml"] {
        sandbox
            .clreduce(&format!("check k.cl --launch {launch} '-DDISTANCE(a,b)=abs_diff(a,b)'"))
            .exits(1)
            .says("no-failure");
    }
    assert!(!sandbox.read("k-reduced/fix.diff").contains("plain_"));
}

#[test]
fn a_compiler_s_crash_is_patched() {
    let kernel = "kernel void k(global int *o, int n) {
  int i = get_local_id(0), round = 0;
  if (n > 2) goto middle;
top:
  i = i * 3 + 1;
  barrier(CLK_LOCAL_MEM_FENCE);
middle:
  o[get_global_id(0)] += i;
  if (++round < n) goto top;
}
";
    let sandbox = Sandbox::with(kernel, FOUR_ITEMS);
    sandbox.clreduce("fix k.cl -j 2 --no-cause").exits(0).says("found: crash").says("Before, the compiler did");
    assert!(changed(&sandbox.read("k-reduced/fix.diff")).len() <= 14);
    sandbox.shell("patch -p1 < k-reduced/fix.diff").exits(0);
    sandbox.clreduce("check k.cl").exits(1).says("no-failure");
}

#[test]
fn with_no_patch_it_says_what_was_tried_and_gives_the_fallback() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=build FAULT_SOURCE=abs_diff FAULT_SPARES=-cl-opt-disable");
    let ran = sandbox.clreduce(&format!("fix k.cl -j 2 --no-cause {flags}")).exits(4);
    ran.says("No patch was found")
        .says("making the private variables `volatile`")
        .says("fallback: `-cl-opt-disable` cures it");
    assert!(!sandbox.path("k-reduced/fix.diff").exists());
}

#[test]
fn it_needs_a_kernel_s_file() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.shell("clreduce fix - < k.cl").exits(2).says("a patch needs a file");
}

#[test]
fn the_user_s_other_builds_stay_as_they_were() {
    let kernel = "#define DISTANCE(a, b) abs_diff(a, b)
#define CHECK(c) if (!(c)) o[0] = __LINE__
kernel void k(global int *o, int n) {
  int i = get_global_id(0);
  CHECK(i < 9);
#ifdef WIDE
  o[i] = DISTANCE((long)i << 32, 0L) >> 32;
#else
  o[i] = DISTANCE(i << 30, 0);
#endif
}
";
    let sandbox = Sandbox::with(kernel, FOUR_ITEMS);
    sandbox.clreduce("fix k.cl -j 2 --no-cause -Dx=1").exits(0).says("#if !defined(WIDE)").says("int x_, int y");
    sandbox.shell("patch -p1 < k-reduced/fix.diff").exits(0);
    sandbox.clreduce("run k.cl -DWIDE --driver interpreter").exits(0).says("[0, 1, 2, 3]");
    sandbox.clreduce("fix k.cl --runs 1 -Dx=1").exits(1).says("no-failure");
}

#[test]
fn a_macro_of_several_types_gets_overloads_and_no_rerun_loses_the_patch() {
    let kernel = "#define DISTANCE(a, b) abs_diff(a, b)
kernel void k(global int *secret, int n) {
  int i = get_global_id(0);
  secret[i] = DISTANCE(i << 30, 0) + DISTANCE((long)n, 3L);
}
";
    let sandbox = Sandbox::with(kernel, FOUR_ITEMS);
    sandbox.clreduce("fix k.cl -j 2 --no-cause").exits(0).says("__attribute__((overloadable)) ulong plain_abs_diff(");
    sandbox.clreduce("fix k.cl -j 2 --no-cause --time-limit 0.01").exits(4).says("before the time limit");
    assert!(sandbox.path("k-reduced/fix.diff").exists());
    sandbox.clreduce("fix k.cl -j 2 --no-cause --anonymize").exits(0).says("Do not post it");
    assert!(sandbox.holding("k-reduced", "secret").iter().all(|name| name.ends_with(".diff")));
}
