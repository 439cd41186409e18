//! Launches that are too large to interpret whole.

use crate::support::*;

/// 65,536 groups, which would take the interpreter minutes. `last` may change `h` before it is stored, back to front.
fn large(last: &str) -> Sandbox {
    let kernel = format!(
        "kernel void k(global uint *o, int n) {{
  uint i = get_global_id(0), h = i;
  for (int j = 0; j < 200; j++) h = h * 31 + j;
  {last}
  o[get_global_size(0) - 1 - i] = h;
}}"
    );
    let launch = LAUNCH.replace("global = [1]", "global = [4194304]").replace("local = [1]", "local = [64]");
    Sandbox::with(&kernel, &launch.replace("count = 2", "count = 4194304"))
}

#[test]
fn a_verdict_says_what_share_was_interpreted() {
    let sandbox = large("");
    let checked = sandbox.clreduce("check k.cl --json").exits(1).json();
    assert_eq!((&checked["verdict"], &checked["groups"]["total"]), (&"no-failure".into(), &65536.into()));
    assert!((2..65536).contains(&checked["groups"]["interpreted"].as_u64().unwrap()), "{checked}");
    sandbox.clreduce("triage k.cl").exits(1).says("1 of those checked only in part");
    sandbox.clreduce("lint k.cl --timeout 1").exits(4).says("of 65,536 work-groups were interpreted");
}

#[test]
fn an_overrun_in_the_last_group_is_found_at_once() {
    let sandbox = large("if (i + 1 == get_global_size(0)) h += o[i + 1];");
    sandbox.clreduce("lint k.cl --timeout 5").exits(1).says("out of bounds");
    sandbox.clreduce("check k.cl").exits(1).says("kernel-fault").never_says("hang");
}

#[test]
fn the_group_that_goes_wrong_is_found_and_keeps_its_ids() {
    let sandbox = large("if (get_group_id(0) == 12345 && get_num_groups(0) == 65536) h = abs_diff(n, (int){0}) >> 31;");
    let checked = sandbox.clreduce("check k.cl --json").exits(0).says("work-group [12345] was examined alone").json();
    assert_eq!((&checked["verdict"], &checked["guard"]), (&"failure".into(), &"clean".into()));
}

#[test]
fn a_heavy_launch_that_was_interpreted_whole_is_cut_too() {
    let sandbox = large("if (get_group_id(0) == 1234) h = abs_diff(n, (int){0}) >> 31;");
    sandbox.write("k.toml", sandbox.read("k.toml").replace("4194304", "393216"));
    sandbox.clreduce("check k.cl --timeout 900").exits(0).says("work-group [1234] was examined alone");
}
