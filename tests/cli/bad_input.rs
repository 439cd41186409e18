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
    sandbox.write("k.toml", "options = ''");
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

#[test]
fn a_launch_file_s_mistake_gets_its_own_cause() {
    for (launch, cause) in [
        (LAUNCH.replace("count = 2", "size = 8"), "in elements and not in bytes"),
        (LAUNCH.replace("count = 2", "size = [8]"), "in elements and not in bytes"),
        (format!("```toml\n{LAUNCH}```\n"), "Markdown fence"),
        (format!("{LAUNCH}options = '-w'\n"), "`options` stands below an [[arg]]"),
        (format!("{LAUNCH}local = [1]\n"), "`local` stands below an [[arg]]"),
        (format!("{LAUNCH}local = 1\n"), "`local` stands below an [[arg]]"),
    ] {
        Sandbox::with(MISCOMPILED, &launch).clreduce("lint k.cl").exits(2).says(cause).never_says("Write:");
    }
}

#[test]
fn a_kernel_that_is_defined_twice_or_is_cpp_is_called_that() {
    let sandbox = Sandbox::new();
    sandbox.write("twice.cl", "kernel void k() {}\nkernel void k() {}");
    sandbox.write("k.cl", "template <class T> struct S { static T f() { return 1; } };\nkernel void k(global uint *o, int n) { *o = S<int>::f(); }");
    sandbox.write("k.toml", format!("options = '-cl-std=CLC++'\n{LAUNCH}"));
    for command in ["", "lint"] {
        sandbox.clreduce(&format!("{command} twice.cl")).exits(2).says("defines the kernel `k` twice");
        sandbox.clreduce(&format!("{command} k.cl")).exits(2).says("C++ for OpenCL is not supported");
    }
}

#[test]
fn a_pipe_that_nobody_named_is_refused() {
    let sandbox = Sandbox::with(MISCOMPILED, &LAUNCH.replace("count = 2", "count = 2\nfile = 'pipe'"));
    sandbox.shell("mkfifo pipe other.toml; cp k.cl other.cl").exits(0);
    for kernel in ["k.cl", "other.cl"] {
        sandbox.clreduce(&format!("lint {kernel}")).exits(2).says("not a regular file");
    }
    sandbox.shell("sed s/pipe/\\\\/dev\\\\/zero/ k.toml | clreduce lint k.cl --launch /dev/stdin").exits(0);
}

#[test]
fn under_a_cap_of_4_gb_large_input_is_refused_or_done() {
    let kernel =
        |body: String| format!("#define TEN(x) x x x x x x x x x x\nkernel void k(global uint *o, int n) {{ {body} }}");
    let listed = |count: usize| LAUNCH.replace("count = 2", &format!("values = [{}]", "1,".repeat(count)));
    for (source, launch, code) in [
        (kernel(format!("o[0] = 1{};", "+o[1]".repeat(2_000_000))), LAUNCH.to_owned(), 2),
        (kernel("o[0] = 1;\n".repeat(2_500_000)), LAUNCH.to_owned(), 2),
        (kernel("TEN(TEN(TEN(TEN(n++;))))\n".repeat(40)), LAUNCH.to_owned(), 2),
        (kernel(format!("o[0] = {}n;", "!".repeat(1_040_000))), LAUNCH.to_owned(), 0),
        (kernel(String::new()), listed(7_500_000), 2),
        (kernel(String::new()), listed(2_000_000), 0),
    ] {
        let ran = Sandbox::with(&source, &launch)
            .shell("ulimit -v 4194304; clreduce lint k.cl --driver interpreter")
            .exits(code);
        ran.says(if code == 0 { "clean" } else { "clreduce's limit" });
    }
}
