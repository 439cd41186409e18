//! Failures of a driver's runtime, from an application's calls to a short C program.

use serde_json::Value;

use crate::support::*;

fn with_sequences() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build_application("tests/fixtures/sequences.c");
    sandbox
}

/// The result's `result.json`. Its `repro.c` is built, fails on the driver, and makes no mistake on a sound one.
fn reduces(sandbox: &Sandbox, driver: &str, arguments: &str, kind: &str, calls: u64) -> Value {
    sandbox.clreduce(&format!("watch {arguments}")).exits(0).says("the driver is at fault");
    let folder = format!("triaged/calls-{kind}");
    let result = sandbox.json(&format!("{folder}/result.json"));
    assert!(result["reduced"]["calls"].as_u64().unwrap() <= calls, "{}", sandbox.read(&format!("{folder}/report.md")));
    assert_eq!(sandbox.json("triaged/index.json")["calls"]["report"], format!("calls-{kind}/report.md"));
    sandbox.build_repro(&folder);
    assert!(!matches!(sandbox.repro_on(driver).code, Some(0 | 2)), "{}", sandbox.read("unpacked/repro.c"));
    let other = if driver == POCL || kind == "crash" { OCLGRIND } else { POCL };
    sandbox.clreduce(&format!("lint --driver {other} -- ./repro")).exits(0);
    result
}

#[test]
fn valid_calls_on_a_sound_driver_pass() {
    let sandbox = with_sequences();
    for (driver, words) in [(POCL, "callbacks"), (OCLGRIND, "views")] {
        let ran = sandbox.clreduce(&format!("watch --json --driver {driver} -- ./app 1 3 {words}")).exits(1);
        let calls = &ran.json()["calls"];
        assert!(calls["replayed"] == calls["recorded"] && calls["replayed"].as_u64() > Some(300), "{calls}");
    }
}

#[test]
fn a_real_hang_is_met_and_reduced() {
    let arguments = format!("--driver {POCL} --also-driver {OCLGRIND} --timeout 0.5 -- ./app 2 1 cancel");
    let sandbox = with_sequences();
    reduces(&sandbox, POCL, &arguments, "hang", 6);
    assert!(sandbox.read("triaged/calls-hang/report.md").contains("` | passes |"));
}

#[test]
fn wrong_data_that_the_application_never_notices_is_found() {
    let sandbox = with_sequences();
    let arguments = format!("--anonymize {} --env SECRET=1 -- ./app 3 2 views", sandbox.faulty("FAULT=view"));
    reduces(&sandbox, OCLGRIND, &arguments, "wrong-data", 7);
    sandbox.repro_on(OCLGRIND).exits(1).says(", expected ");
    assert!(sandbox.holding("triaged", "secret").is_empty() && sandbox.holding("triaged", "SECRET").is_empty());
}

#[test]
fn a_crash_at_release_needs_two_calls() {
    let sandbox = with_sequences();
    let arguments = format!("{} -- ./app 4 1", sandbox.faulty("FAULT=crash FAULT_AT=release"));
    assert_eq!(reduces(&sandbox, OCLGRIND, &arguments, "crash", 2)["reproduced"], serde_json::json!([4, 4]));
}

#[test]
fn a_context_that_hangs_now_and_then_gets_its_rate() {
    let sandbox = with_sequences();
    // The application makes contexts until one hangs.
    let faulty = sandbox.faulty("FAULT=hang FAULT_AT=context FAULT_ONE_IN=4");
    let result = reduces(
        &sandbox,
        OCLGRIND,
        &format!("{faulty} --timeout 0.3 -- sh -c 'while ./app 5 0; do :; done'"),
        "hang",
        1,
    );
    let [hits, runs] = [0, 1].map(|index| result["reproduced"][index].as_u64().unwrap());
    assert!(hits < runs || runs == 4, "{result}");
}

#[test]
fn a_real_callback_that_never_comes_is_a_failure() {
    // Oclgrind does not call back for an event that has ended already.
    let arguments = format!("--driver {OCLGRIND} --timeout 0.3 -- ./app 1 3 callbacks");
    reduces(&with_sequences(), OCLGRIND, &arguments, "missing-callback", 6);
}

#[test]
fn what_cannot_be_replayed_is_named() {
    let ran = with_sequences().clreduce(&format!("watch --driver {POCL} -- sh -c './app 7 1 native; exit 1'"));
    ran.says("clEnqueueNativeKernel cannot be replayed").never_says("the driver is at fault");
}

#[test]
fn a_binary_is_published_only_if_that_is_allowed() {
    let sandbox = with_sequences();
    let faulty = sandbox.faulty("FAULT=crash FAULT_AT=binary");
    sandbox.clreduce(&format!("watch {faulty} -- ./app 8 0 binary")).exits(4).says("--publish-binaries");
    assert!(!sandbox.path("triaged/calls-crash").exists());
    reduces(&sandbox, OCLGRIND, &format!("--publish-binaries {faulty} -- ./app 8 0 binary"), "crash", 2);
}

fn with_threads() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build_application("tests/fixtures/concurrent.c");
    sandbox
}

#[test]
fn threads_and_callbacks_on_a_sound_driver_pass() {
    let sandbox = with_threads();
    for words in ["3 20 kernels", "3 20 shared kernels", "1 20 callbacks kernels", "2 20 shared callbacks kernels"] {
        let calls =
            &sandbox.clreduce(&format!("watch --json --driver {POCL} -- ./app {words}")).exits(1).json()["calls"];
        assert!(calls["replayed"] == calls["recorded"] && calls["replayed"].as_u64() > Some(100), "{calls}");
    }
}

#[test]
fn a_crash_that_takes_two_threads_keeps_them() {
    let sandbox = with_threads();
    let arguments = format!("{} -- ./app 3 200", sandbox.faulty_on(POCL, "FAULT=assert FAULT_AT=overlap"));
    assert_eq!(reduces(&sandbox, POCL, &arguments, "crash", 13)["signature"], "Crash (SIGABRT) in clEnqueueFillBuffer");
    assert!(sandbox.read("unpacked/repro.c").contains("run_together(2, "));
}

#[test]
fn a_crash_in_a_callback_keeps_its_call_there() {
    let sandbox = with_threads();
    let arguments = format!("{} -- ./app 1 5 callbacks", sandbox.faulty_on(POCL, "FAULT=assert FAULT_AT=callback"));
    assert_eq!(reduces(&sandbox, POCL, &arguments, "crash", 7)["signature"], "Crash (SIGABRT) in clReleaseEvent");
    assert!(sandbox.read("unpacked/repro.c").contains("static void CL_CALLBACK callback("));
}

#[test]
fn a_header_is_replayed_as_it_was_at_the_build() {
    let sandbox = with_threads();
    sandbox.write("include/add.h", "#pragma once\nkernel void add(global uint *a) { a[get_global_id(0)] += 3; }\n");
    let ran = sandbox.clreduce(&format!("watch --json --driver {POCL} -- sh -c './app 1 3 header; rm include/add.h'"));
    let calls = &ran.exits(1).json()["calls"];
    assert!(calls["replayed"] == calls["recorded"] && calls["replayed"].as_u64() > Some(20), "{calls}");
}

#[test]
fn a_search_that_was_cut_short_goes_on() {
    let sandbox = with_sequences();
    let arguments = format!("{} -- ./app 4 1", sandbox.faulty("FAULT=crash FAULT_AT=release"));
    sandbox.clreduce(&format!("watch --anonymize --time-limit 0.001 {arguments}")).says("cut short");
    assert!(!sandbox.path("triaged/.calls.json").exists());
    sandbox.clreduce(&format!("watch --time-limit 0.001 {arguments}")).says("The same command goes on");
    sandbox.clreduce(&format!("watch {arguments}")).exits(0).says("resuming from");
    assert_eq!(sandbox.json("triaged/calls-crash-3/result.json")["reduced"]["calls"], 2);
    assert!(!sandbox.path("triaged/.calls.json").exists());
}
