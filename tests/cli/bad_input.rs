//! Wrong input gets its cause and the next step; untidy input gets the clean file's result.

use crate::support::*;

#[test]
fn each_mistake_is_named() {
    let sandbox = Sandbox::new();
    sandbox.clreduce("").exits(2).says("no .cl file");
    sandbox.clreduce("missing.cl").exits(2).says("cannot read missing.cl");
    sandbox.write("none.cl", "int f(void) { return 1; }");
    sandbox.write("two.cl", "kernel void a() {} kernel void b() {}");
    sandbox.clreduce("").exits(2).says("several .cl files").says("two.cl");
    sandbox.clreduce("none.cl").exits(2).says("defines no kernel");
    sandbox.clreduce("two.cl").exits(2).says("several kernels: a, b");
    sandbox.clreduce("two.cl --kernel a --local 3 --global 4").exits(2).says("does not divide");
    sandbox.clreduce("two.cl --kernel a --device abacus").exits(2).says("no device matches");
    sandbox.clreduce("two.cl --driver /no/such.so").exits(3).says("gives no OpenCL device");
    sandbox.shell("mkdir empty; OCL_ICD_VENDORS=$PWD/empty/ clreduce two.cl").exits(3).says("pocl-opencl-icd");
    sandbox
        .shell("touch empty/libOpenCL.so empty/libOpenCL.so.1; LD_LIBRARY_PATH=$PWD/empty clreduce two.cl")
        .exits(3)
        .says("no OpenCL loader")
        .says("ocl-icd-libopencl1");
    sandbox
        .clreduce(&format!("two.cl --kernel a --driver {OCLGRIND}"))
        .exits(1)
        .says("no failure in 12 fresh runs")
        .says("also installed");

    sandbox.write("pipe.cl", "kernel void k(read_only pipe int p) {}");
    sandbox.clreduce("pipe.cl").exits(2).says("pipes are not supported");
    sandbox.write("deep.cl", "(".repeat(5000));
    sandbox.clreduce("deep.cl").exits(2).says("limit of 4096");
    sandbox.write("k.cl", MISCOMPILED);
    sandbox.write("k.toml", LAUNCH.replace("scalar = 'int'\nvalue = -2147483648", "local = 4"));
    sandbox.clreduce("k.cl").exits(2).says("k.toml:7: argument 1 does not fit `int n`");
    sandbox.write("k.toml", "");
    sandbox.clreduce("check k.cl").exits(1).says("k.toml names no kernel, so the source is built and not run");
}

#[test]
fn a_build_log_points_into_the_users_files() {
    let sandbox = Sandbox::with("#include \"inc/a.h\"\nkernel void k(global uint *o, int n) { *o = f(); }", LAUNCH);
    sandbox.write("inc/a.h", "// one\n\n#if __OPENCL_VERSION__ >= 120\nint f() { return nonsense; }\n#endif\n");
    sandbox.clreduce("check k.cl").exits(2).says("does not build").says("inc/a.h:4:").says("nonsense");
}

#[test]
fn files_as_people_save_them_give_one_result() {
    let kernel = "// caf\u{e9}\n#define SIZE \\\n 2\nkernel void k(global uint *o, int n) {\n#pragma unroll SIZE\n  for (int i = 0; i < SIZE; i++) o[i] = i + __LINE__;\n}\n";
    let launch = format!("# caf\u{e9}\n{LAUNCH}");
    let forms: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.chars().map(|c| c as u8).collect(),
        |text| text.trim_end().into(),
        |text| format!("{text}\0").into(),
    ];
    let sandbox = Sandbox::new();
    for form in forms {
        sandbox.write("mon dossier \u{e9}/k.cl", form(kernel));
        sandbox.write("mon dossier \u{e9}/k.toml", form(&launch));
        let ran = sandbox.clreduce(&format!("run 'mon dossier \u{e9}/k.cl' --json --driver {OCLGRIND}")).exits(0);
        assert_eq!(ran.json()["buffers"][0]["values"], serde_json::json!([6, 7]));
    }
}

#[test]
fn init_writes_the_guess_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cl",
        "kernel void k(global ulong *o, global const float *in) { o[get_global_id(0)] = -(in[0] == in[0]); }",
    );
    let guessed = sandbox.shell(&format!("clreduce run - --json --driver {OCLGRIND} < k.cl")).exits(0).json();
    assert_eq!(guessed["buffers"][0]["values"][0], "18446744073709551615");
    sandbox.clreduce("init k.cl").exits(0);
    assert_eq!(sandbox.clreduce(&format!("run k.cl --json --driver {OCLGRIND}")).json(), guessed);
    sandbox.clreduce("init k.cl").exits(2).says("--force");
}
