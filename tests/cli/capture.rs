//! From an application, or from the Intercept Layer's dump, to cases.

use crate::support::*;

fn with_application() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .shell(&format!("cc -Wall -Werror '{}' -lOpenCL -o app", project("tests/fixtures/application.c").display()))
        .exits(0);
    sandbox
}

#[test]
fn a_captured_launch_replays_to_what_the_application_got() {
    let sandbox = with_application();
    let application = sandbox.clreduce("capture -- ./app").exits(7);
    assert_eq!(
        sandbox.clreduce("run captured/blend/kernel.cl --json").exits(0).json()["buffers"][0]["values"],
        application.json()
    );
    assert!(sandbox.read("captured/blend/kernel.toml").contains("fields = [\"char\", \"float2\"]"));
    assert_eq!(sandbox.shell("ls -A captured").out, "blend\nother\nother-2\n");
}

#[test]
fn capture_outlives_a_crash_and_keeps_to_its_limits() {
    let sandbox = with_application();
    sandbox.clreduce("capture --kernel other --skip 1 -- ./app crash").exits(134);
    assert_eq!(sandbox.shell("ls -A captured").out, "other\n");
    sandbox
        .clreduce("capture --out small --max-mb 0 -- ./app")
        .exits(7)
        .says("--max-mb")
        .says("no launch was recorded");
    sandbox.clreduce("capture -- true").exits(0).says("never started");
    sandbox.clreduce("capture -- ./missing").exits(2).says("cannot run ./missing");
}

#[test]
fn an_intercept_layer_dump_is_imported() {
    let sandbox = Sandbox::new();
    for (name, content) in [
        ("kernel.cl", &b"kernel void k(global int *o, int n) {\r\n o[get_global_id(0)] += n * N; }\0"[..]),
        ("buildOptions.txt", b"-D N=2\r\n"),
        ("kernelName.txt", b"k"),
        ("worksizes.txt", b"2 \r\n0 \r\n0 \r\n"),
        ("Argument0.bin", &[9; 8]),
        ("Argument1.bin", &[5, 0, 0, 0]),
        ("Pre/Enqueue_0007_Kernel_k_Arg_0_Buffer_0003.bin", &[1, 0, 0, 0, 2, 0, 0, 0]),
    ] {
        sandbox.write(&format!("dump/Replay/Enqueue_7_k/{name}"), content);
    }
    sandbox.clreduce("import dump").exits(0);
    sandbox.clreduce(&format!("run captured/k/kernel.cl --driver {OCLGRIND}")).exits(0).says("o = [11, 12]");
    sandbox
        .shell("rm -r dump/Replay/Enqueue_7_k/Pre; clreduce import dump")
        .exits(2)
        .says("argument 0: its content before the launch");
    sandbox.clreduce("import captured").exits(2).says("holds no launch");
}
