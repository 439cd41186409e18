//! The report names the pass, the switch and the version.

use crate::support::*;

fn zipped(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let archive =
        zip::ZipArchive::new(std::fs::File::open(sandbox.path(&format!("{folder}/reproducer.zip"))).unwrap()).unwrap();
    archive.file_names().filter_map(|name| Some(name.ok()?.strip_prefix("compiler/")?.to_owned())).collect()
}

fn with_small_bug() -> Sandbox {
    let kernel = "kernel void k(global int *o) { int i = get_global_id(0); o[i] = abs_diff(i << 30, 0); }";
    Sandbox::with(kernel, "kernel = 'k'\nglobal = [4]\nlocal = [4]\n[[arg]]\nbuffer = 'int'\ncount = 4")
}

#[test]
fn a_switch_that_crashes_or_hangs_the_driver_costs_only_its_own_line() {
    for fault in ["crash", "hang"] {
        let sandbox = with_small_bug();
        let flags =
            sandbox.faulty_on(POCL, &format!("FAULT={fault} FAULT_AT=context FAULT_UNDER=POCL_WORK_GROUP_METHOD"));
        sandbox.clreduce(&format!("k.cl {flags} -j 2 --out out")).exits(0);
        let cause = &sandbox.json("out/result.json")["cause"];
        let cures = cause["cures"].to_string();
        assert!(
            cause["pass"].is_string() && cures.contains("-cl-opt-disable") && !cures.contains("POCL_WORK"),
            "{cause}"
        );
    }
}

#[test]
fn the_report_s_own_commands_show_the_pass() {
    let sandbox = with_small_bug();
    sandbox
        .clreduce("k.cl -j 2 --out out")
        .exits(0)
        .says("cause: The first pass with which it shows")
        .says("pocl/pocl/issues");
    let report = sandbox.read("out/report.md");
    let cause = &sandbox.json("out/result.json")["cause"];
    assert!(
        report.contains(cause["pass"].as_str().unwrap())
            && cause["cures"].as_array().unwrap().contains(&"-cl-opt-disable".into())
    );
    assert!(report.lines().nth(2).unwrap().starts_with("**Workaround:**") && report.contains("LLVM 15"), "{report}");
    assert!(report.contains("`i << 30` is -2147483648, `abs_diff(i << 30, 0)` is 2147483648"), "{report}");
    assert!(report.lines().count() <= 60, "{report}");
    assert!(["before", "after"].iter().all(|when| zipped(&sandbox, "out").contains(&format!("{when}/parallel.bc"))));

    sandbox.build_repro("out");
    let commands: Vec<&str> = report.lines().filter(|line| line.contains("-opt-bisect-limit")).collect();
    assert_eq!(commands.len(), 2);
    for (command, code) in commands.into_iter().zip([0, 1]) {
        sandbox.shell(&command.replace("a.out", "repro")).exits(code);
    }
}

#[test]
fn a_crash_has_its_stack_and_no_cause_skips_the_search() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    let flags = sandbox.faulty("FAULT=assert FAULT_AT=build FAULT_SOURCE=abs_diff FAULT_SPARES=opt-disable");
    sandbox.clreduce(&format!("k.cl {flags} --out with")).exits(0).says("No pass is named: this driver offers no way");
    assert!(sandbox.read("with/report.md").contains("#0 layer.so+0x"));
    sandbox.clreduce(&format!("k.cl {flags} --out without --no-cause")).exits(0);
    let cause = &sandbox.json("without/result.json")["cause"];
    assert!(
        cause["pass"].is_null()
            && cause["cures"] == serde_json::json!([])
            && !sandbox.read("without/report.md").contains("## Cause")
    );
    sandbox.clreduce(&format!("k.cl {flags} --out short --time-limit 0.001")).exits(0);
    assert!(sandbox.read("short/report.md").contains("until a time limit stopped it"));
}
