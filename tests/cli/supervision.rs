//! Drivers that misbehave in every phase, by way of injected faults.

use crate::support::*;

fn reduce(settings: &str, flags: &str) -> (Sandbox, serde_json::Value) {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.clreduce(&format!("k.cl -j 2 {} {flags}", sandbox.faulty(settings))).exits(0);
    let result = sandbox.json("k-reduced/result.json");
    sandbox.build_repro("k-reduced");
    assert!(!matches!(sandbox.repro_on(OCLGRIND).code, Some(0 | 2)), "{}", sandbox.read("unpacked/repro.c"));
    (sandbox, result)
}

#[test]
fn each_oracle_is_detected_and_keeps_its_trigger() {
    for (fault, oracle, phase) in [
        ("FAULT=crash FAULT_AT=read", "crash", "read"),
        ("FAULT=quit FAULT_AT=build", "crash", "build"),
        ("FAULT=hang FAULT_AT=launch", "hang", "launch"),
        ("FAULT=error FAULT_AT=build", "build-error", "build"),
        ("FAULT=error FAULT_AT=launch", "error", "launch"),
    ] {
        let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
        let flags = sandbox.faulty(&format!("{fault} FAULT_SOURCE=abs_diff FAULT_SPARES=opt-disable"));
        sandbox.clreduce(&format!("k.cl -j 2 {flags} {}", if oracle == "hang" { "--timeout 4" } else { "" })).exits(0);
        let result = sandbox.json("k-reduced/result.json");
        let reduced = sandbox.read("k-reduced/reduced.cl");
        assert_eq!((&result["oracle"], &result["failure"]["phase"]), (&oracle.into(), &phase.into()));
        assert!(reduced.contains("abs_diff") && !reduced.contains("scaled"), "{reduced}");
        sandbox.build_repro("k-reduced");
    }
}

#[test]
fn a_crash_in_one_run_of_four_is_reduced_and_its_rate_reported() {
    let (sandbox, result) = reduce("FAULT=crash FAULT_AT=build FAULT_SOURCE=abs_diff FAULT_ONE_IN=4", "--runs 60");
    assert!(result["reproduced"][0].as_u64() < result["reproduced"][1].as_u64());
    assert!(result["reduced"]["tokens"].as_u64().unwrap() < 30, "{}", sandbox.read("k-reduced/reduced.cl"));
}

#[test]
fn failures_that_need_no_kernel_are_reported_as_that() {
    for (settings, flags, phase) in [
        ("FAULT=hang FAULT_AT=context FAULT_ONE_IN=4", "--runs 60 --timeout 2", "context"),
        ("FAULT=crash FAULT_AT=release", "", "release"),
        ("FAULT=crash FAULT_AT=exit", "", "exit"),
    ] {
        let (sandbox, result) = reduce(settings, flags);
        assert_eq!((&result["needs_kernel"], &result["failure"]["phase"]), (&false.into(), &phase.into()));
        assert_eq!(result["reproduced"][0] == result["reproduced"][1], phase != "context");
        assert!(sandbox.read("k-reduced/report.md").contains("needs no kernel"));
        assert!(!sandbox.read("k-reduced/repro.c").contains("clCreateCommandQueue"));
    }
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox
        .clreduce(&format!("k.cl {}", sandbox.faulty("FAULT=crash FAULT_AT=platform")))
        .exits(3)
        .says("platform phase")
        .says("needs no kernel");
}

#[test]
fn match_pins_the_message() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    let flags = sandbox.faulty("FAULT=error FAULT_AT=launch FAULT_SPARES=opt-disable");
    sandbox.clreduce(&format!("check k.cl {flags} --match OUT_OF_RESOURCES")).exits(0);
    sandbox.clreduce(&format!("check k.cl {flags} --match OUT_OF_HOST")).exits(1).says("something else was seen");
}

#[test]
fn a_driver_that_prints_or_eats_memory_corrupts_nothing() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    let chatty = sandbox.faulty("FAULT=print FAULT_AT=launch");
    assert_eq!(sandbox.clreduce(&format!("check k.cl --json {chatty}")).exits(1).json()["verdict"], "no-failure");
    let greedy = sandbox.faulty("FAULT=memory FAULT_AT=build");
    sandbox.shell(&format!("CLREDUCE_WORKER_MEMORY_MB=500 clreduce k.cl {greedy}")).exits(4).says("too much memory");
    wait_until(|| sandbox.processes().is_empty());
}

#[test]
fn a_lost_link_is_retried_and_is_no_crash() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    // Each link is cut after a few requests.
    sandbox.script("link", "echo Welcome; dd bs=1 count=1500 2>/dev/null | \"$@\"");
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=build FAULT_SOURCE=abs_diff");
    sandbox
        .clreduce(&format!("check k.cl --driver {OCLGRIND} --runner ./link --runs 12"))
        .exits(1)
        .says("no failure in 12");
    sandbox.clreduce(&format!("k.cl -j 2 {flags} --runner ./link")).exits(0).says("SIGSEGV");
    sandbox.script("old", "echo clreduce worker 0.0.1; sleep 1");
    sandbox.clreduce("devices --runner ./old").exits(3).says("the worker is clreduce 0.0.1");
    sandbox.clreduce("devices --runner env --runner-exe /no/such").exits(3).says("/no/such");
}
