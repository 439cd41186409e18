//! Launches that come from a kernel's first line, and the flags of buffers.

use crate::support::*;

const RECORDED: &str = "// ---fake_divergence ---inter_thread_comm -g 4,1,1 -l 2,1,1
kernel void entry(global ulong *result, global int *sequence, global long *shared) {
  size_t i = get_global_id(0);
  result[i] = sequence[i] * 10 + shared[i];
}";

#[test]
fn a_launch_on_the_first_line_is_no_guess() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", RECORDED);
    let run = || sandbox.clreduce(&format!("run k.cl --json --driver {OCLGRIND}")).exits(0).json();
    let recorded = run();
    assert_eq!(recorded["buffers"][0]["values"], serde_json::json!([101, 111, 121, 131]));
    sandbox.write("far.cl", RECORDED.replace("shared[i]", "shared[i + 1]"));
    sandbox.clreduce("lint far.cl").exits(1);
    sandbox.clreduce("init k.cl").exits(0).says("CLSmith's launch");
    assert_eq!(run(), recorded);
}

#[test]
fn the_driver_is_told_that_a_buffer_is_read_only() {
    let launch = "kernel = 'k'\nglobal = [1]\n[[arg]]\nbuffer = 'int'\ncount = 1\naccess = 'read_only'";
    let sandbox = Sandbox::with("kernel void k(global int *o) { *o = 1; }", launch);
    let log = sandbox.path("told/log");
    sandbox.clreduce(&format!("run k.cl --driver {OCLGRIND} --env OCLGRIND_LOG={}", log.display())).exits(0);
    assert!(sandbox.read("told/log").contains("read-only buffer"));
}
