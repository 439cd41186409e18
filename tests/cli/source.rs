//! Preprocessing needs no other program, and gives both sides the tested driver's macros.

use crate::support::*;

#[test]
fn a_bare_machine_preprocesses() {
    let sandbox = Sandbox::new();
    sandbox.write("inc/size.h", "#if defined cl_khr_fp64 && INT_MAX > 65535\n#define SIZE (N * 2)\n#endif\n");
    sandbox.write("k.cl", "#include <size.h>\n#warning look\nconstant int size = SIZE;\n");
    sandbox
        .shell("mkdir empty; it=$(command -v clreduce); PATH=$PWD/empty OCL_ICD_VENDORS=$PWD/empty/ $it format k.cl -I inc -D N=3")
        .exits(0)
        .says("size = (3 * 2);")
        .says("k.cl:2:1");
}

#[test]
fn conditionals_see_the_drivers_macros() {
    let sandbox = Sandbox::new();
    let tests =
        "#if __OPENCL_VERSION__ == 120 && !defined __has_nothing\nconstant int version = __OPENCL_VERSION__;\n#endif\n";
    sandbox.write("k.cl", tests);
    sandbox.clreduce(&format!("format k.cl --driver {OCLGRIND}")).exits(0).says("version = 120;");
}

#[test]
fn no_break_spaces_and_names_beyond_ascii_reach_the_driver() {
    let kernel = "#define N 5\nkernel void k(global uint *o, int n) { int größe = N; o[0] = o[1] = größe; }\n";
    let sandbox = Sandbox::with(&kernel.replace(' ', "\u{a0}"), LAUNCH);
    let ran = sandbox.clreduce(&format!("run k.cl --json --driver {OCLGRIND}")).exits(0);
    assert_eq!(ran.json()["buffers"][0]["values"], serde_json::json!([5, 5]));
}
