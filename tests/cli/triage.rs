//! Many kernels at once.

use crate::support::*;

#[test]
fn shards_merge_into_one_index_with_one_report_for_each_signature() {
    let sandbox = Sandbox::new();
    let kernel = |body: &str| format!("kernel void k(global uint *o, int n) {{ {body} }}");
    for (name, text) in [
        ("a", MISCOMPILED.to_owned()),
        ("b", kernel("*o = abs_diff(n, 1) + 7;")),
        ("broken", kernel("*o = ;")),
        ("endless", kernel("while (n) *o = 1;")),
        ("faulty", kernel("o[2] = 1;")),
        ("fine", kernel("*o = 1;")),
    ] {
        sandbox.write(&format!("kernels/{name}.cl"), text);
    }
    sandbox.write("launch.toml", LAUNCH);
    let flags = format!(
        "triage kernels --launch launch.toml --timeout 5 {}",
        sandbox.faulty("FAULT=error FAULT_AT=launch FAULT_SOURCE=abs_diff FAULT_SPARES=opt-disable")
    );
    for shard in ["1/2", "2/2"] {
        sandbox.clreduce(&format!("{flags} --shard {shard}")).exits(0).says("3 kernels");
    }
    let merged = sandbox.clreduce(&flags).exits(0);
    assert!(!merged.err.contains("reducing"), "{}", merged.err);
    let index = sandbox.json("triaged/index.json");
    let verdicts: Vec<&str> =
        index["kernels"].as_array().unwrap().iter().map(|kernel| kernel["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["failure", "failure", "bad-input", "endless", "kernel-fault", "no-failure"]);
    assert_eq!(index["groups"][0]["kernels"], serde_json::json!(["kernels/a.cl", "kernels/b.cl"]));
    let report = index["groups"][0]["reduced"]["report"].as_str().unwrap();
    assert!(sandbox.read("triaged/index.md").contains(report) && sandbox.path(&format!("triaged/{report}")).exists());
}

#[test]
fn a_verdict_goes_stale_with_a_header_or_a_data_file() {
    let launch = LAUNCH.replace("count = 2", "file = 'in.bin'");
    let sandbox =
        Sandbox::with("#include \"at.h\"\nkernel void k(global uint *o, int n) { o[AT + o[0]] = 1; }", &launch);
    for (at, first, verdict) in [(1, 0, "no-failure"), (2, 0, "kernel-fault"), (1, 1, "kernel-fault")] {
        sandbox.write("at.h", format!("#define AT {at}"));
        sandbox.write("in.bin", [first, 0, 0, 0, 0, 0, 0, 0]);
        sandbox.clreduce(&format!("triage k.cl --driver {OCLGRIND}")).exits(1);
        assert_eq!(sandbox.json("triaged/index.json")["kernels"][0]["verdict"], verdict);
    }
}

#[test]
fn an_interrupted_triage_writes_what_it_knows() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.write("a.cl", "kernel void k(global uint *o, int n) { *o = 1; }");
    let flags = sandbox.faulty("FAULT=hang FAULT_AT=build FAULT_SOURCE=abs_diff");
    let mut child = sandbox.command(&format!("triage a.cl k.cl --launch k.toml -j 1 {flags}")).spawn().unwrap();
    wait_until(|| sandbox.shell("ls triaged/.kernels/*.json").code == Some(0));
    sandbox.shell(&format!("kill -INT {}", child.id())).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let index = sandbox.json("triaged/index.json");
    assert_eq!((&index["complete"], &index["unchecked"]), (&false.into(), &1.into()));
    assert_eq!(index["kernels"][0]["verdict"], "no-failure");
}

#[test]
fn every_kernel_of_a_file_is_taken() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "two.cl",
        "kernel void a(global int *o) { o[get_global_id(0)] = 1; } kernel void b(global int *o) { int x; *o = x; }",
    );
    sandbox.clreduce(&format!("triage two.cl --driver {OCLGRIND}")).exits(1).says("2 kernels").says("two.cl (b)");
    let kernels = &sandbox.json("triaged/index.json")["kernels"];
    assert_eq!([&kernels[0]["kernel"], &kernels[0]["verdict"], &kernels[1]["kernel"]], ["a", "no-failure", "b"]);
}

#[test]
fn kernels_that_reduce_to_the_same_share_one_report() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.write("other.cl", MISCOMPILED.replace("noise", "hum").replace("x * 3", "x * 5"));
    sandbox.write("other.toml", LAUNCH);
    sandbox.clreduce("triage k.cl other.cl -j 2 --no-cause --out out").exits(0);
    let groups = &sandbox.json("out/index.json")["groups"];
    let lengths =
        [groups, &groups[0]["kernels"], &groups[0]["other_reports"]].map(|list| list.as_array().unwrap().len());
    assert_eq!(lengths, [1, 2, 1], "{groups}");
}
