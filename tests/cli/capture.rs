//! From an application, or from the Intercept Layer's dump, to cases.

use crate::support::*;

fn with_application() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build_application("tests/fixtures/application.c");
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
fn the_caches_that_would_hide_a_source_are_off() {
    let sandbox = Sandbox::new();
    sandbox.write("app.sh", "echo $PYOPENCL_NO_CACHE $DISABLE_COMPILER_CACHE $CCACHE $OPENCV_OPENCL_CACHE_ENABLE");
    assert_eq!(sandbox.shell("CCACHE=1 clreduce capture -- sh app.sh").exits(0).out, "1 1 0 false\n");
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

#[test]
fn shared_memory_a_reloaded_binary_and_a_command_buffer_replay_too() {
    let sandbox = with_habits();
    for (habit, first) in [("shared", 14), ("binary", 10), ("command-buffer", 15)] {
        let ran = sandbox.clreduce(&format!("capture --out {habit} -- ./app {habit}")).exits(0);
        assert_eq!(ran.out, format!("{first}\n"));
        sandbox
            .clreduce(&format!("run {habit}/add/kernel.cl --driver interpreter"))
            .exits(0)
            .says(&format!("out = [{first},"));
    }
}

#[test]
fn a_null_kernel_gets_no_note() {
    // This driver dies of it, with or without the layer.
    assert_eq!(
        with_habits().clreduce("capture -- ./app null-kernel").exits(139).err,
        "clreduce: no launch was recorded\n"
    );
}

#[test]
fn a_buffer_s_flag_is_kept_and_notes_come_last() {
    let sandbox = with_habits();
    sandbox.clreduce("capture -- ./app read-only").exits(0);
    sandbox.clreduce("lint captured/add/kernel.cl").exits(1).says("read-only");
    let ran = sandbox.clreduce("capture --out none -- ./app user-event").exits(0);
    assert!(
        ran.err.lines().last().unwrap().starts_with("note: left out 1 launch of `add`: a user event"),
        "{}",
        ran.err
    );
}

#[test]
fn launches_are_spread_over_the_run_and_replayed_on_their_own_device() {
    let sandbox = with_habits();
    sandbox.write("both/a.icd", POCL);
    sandbox.write("both/b.icd", OCLGRIND);
    sandbox.write("one/b.icd", OCLGRIND);
    sandbox.shell("OCL_ICD_VENDORS=$PWD/one/ clreduce capture --per-kernel 4 -- ./app many").exits(0);
    let numbers = sandbox.shell("sed -n 's/^number = //p' captured/*/kernel.toml | sort -n | xargs").out;
    assert_eq!(numbers, "1 33 65 97\n");
    let triaged =
        sandbox.shell("OCL_ICD_VENDORS=$PWD/both/ clreduce triage captured").exits(1).says("4 without a failure");
    assert!(triaged.err.contains("tested:    Oclgrind") && !triaged.err.contains("Portable"), "{}", triaged.err);
    sandbox.clreduce("run captured/add/kernel.cl").exits(0).says("recorded on Oclgrind Simulator");
}

/// In the form that the Intercept Layer writes: the kernel's second argument is given by `files`.
fn imported(parameter: &str, expression: &str, files: &[(&str, &[u8])]) -> Ran {
    let sandbox = Sandbox::new();
    let source = format!("kernel void k(global int *o, {parameter}) {{ *o = {expression}; }}\0");
    let common: [(&str, &[u8]); 6] = [
        ("kernel.cl", source.as_bytes()),
        ("kernelName.txt", b"k"),
        ("worksizes.txt", b"1 \n1 \n0 \n"),
        ("Argument0.bin", &[8; 8]),
        ("Argument1.bin", &[9; 8]),
        ("Pre/Enqueue_0000_Kernel_k_Arg_0_Buffer_0000.bin", &[0; 4]),
    ];
    common.iter().chain(files).for_each(|(name, content)| sandbox.write(&format!("dump/{name}"), content));
    sandbox.shell("clreduce import dump && clreduce run captured/k/kernel.cl --driver interpreter")
}

#[test]
fn an_import_gives_the_application_s_values_or_says_what_the_dump_lacks() {
    let content: Vec<u8> = (0..24i32).flat_map(i32::to_le_bytes).collect();
    let buffer = ("Pre/Enqueue_0000_Kernel_k_Arg_1_Buffer_0001.bin", &content[..]);
    imported("global int *p", "*p", &[buffer, ("SVM_Arg_Offset_1.txt", b"20\n")]).exits(0).says("o = [5]");
    imported("global int *p", "p ? 1 : -1", &[buffer, ("Argument1.bin", &[0; 8])]).exits(0).says("o = [-1]");
    // Each pixel is one `int`. A 1D image is labelled as 2D, and the fourth number is a pixel's size.
    let image = |description: &'static str| [buffer, ("Image_MetaData_1.txt", description.as_bytes())];
    imported("image1d_t p", "read_imagei(p, 7).x", &image("24 1 1 4 96 0 4313 4272 4337")).exits(0).says("o = [7]");
    imported("image2d_array_t p", "read_imagei(p, (int4)(1, 1, 2, 0)).x", &image("4 2 3 4 16 32 4313 4272 4339"))
        .exits(0)
        .says("o = [21]");
    imported("image1d_array_t p", "read_imagei(p, (int2)(1, 2)).x", &image("8 3 1 4 32 0 4313 4272 4341"))
        .exits(0)
        .says("o = [17]");
    imported("int n", "n", &[("kernel.cl", b"\0")]).exits(2).says("has no source");
    imported("int n", "n", &[("kernel.cl", b"#include \"h.h\"\n")]).says("a relative -I");
}
