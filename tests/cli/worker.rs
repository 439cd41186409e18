//! What a worker makes of its driver and of its machine.

use crate::support::*;

fn run_with(settings: &str) -> Ran {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.clreduce(&format!("run k.cl --timeout 1 {}", sandbox.faulty(settings)))
}

#[test]
fn a_kernel_whose_event_failed_has_failed() {
    run_with("FAULT=error FAULT_AT=event").says("the kernel's event returned CL_OUT_OF_RESOURCES");
}

#[test]
fn a_worker_that_spins_or_sleeps_hangs_but_one_that_may_not_run_does_not() {
    run_with("FAULT=spin FAULT_AT=launch").says("hang in the launch phase");
    run_with("FAULT=hang FAULT_AT=launch").says("hang in the launch phase");
    let stopped = run_with("FAULT=stop FAULT_AT=launch");
    assert!(stopped.code != Some(0) && !format!("{}{}", stopped.out, stopped.err).contains("hang"), "{}", stopped.err);
}

#[test]
fn only_the_named_driver_s_devices_are_used() {
    let sandbox = Sandbox::new();
    sandbox.write("both/pocl.icd", POCL);
    let command = format!("devices --driver {OCLGRIND} --env OCL_ICD_VENDORS={}", sandbox.path("both/").display());
    sandbox.clreduce(&command).exits(3).says("--driver did not take effect");
    sandbox.write("both/oclgrind.icd", OCLGRIND);
    let listed = sandbox.clreduce(&command).exits(0).says("0: Oclgrind Simulator");
    assert!(!listed.out.contains("Portable"), "{}", listed.out);
}

#[test]
fn a_temporary_folder_that_cannot_be_used_is_named() {
    let sandbox = Sandbox::new();
    sandbox.shell("TMPDIR=$PWD/gone clreduce devices").exits(3).says("/gone (name another with TMPDIR)");
    sandbox.shell("TMPDIR=$PWD/gone clreduce devices --env TMPDIR=$PWD").exits(0);
}

#[test]
fn a_kernel_that_crashes_at_once_is_not_taken_for_its_compiler() {
    let sandbox = Sandbox::with("kernel void k(global uint *o, int n) { o[(long)n << 16] = 1; }", LAUNCH);
    sandbox.clreduce("k.cl --no-guard --time-limit 0.01").exits(0);
    let failure = &sandbox.json("k-reduced/result.json")["failure"];
    assert_eq!((&failure["phase"], &failure["in_compiler"]), (&"launch".into(), &false.into()));
}

#[test]
fn a_variant_that_crashes_costs_no_new_process() {
    let sandbox = Sandbox::new();
    let kernel = project("corpus/demo/kernel.cl");
    let tally = sandbox.path("told/tally");
    let flags = sandbox
        .faulty_on(POCL, &format!("FAULT=crash FAULT_AT=launch FAULT_SOURCE=abs_diff FAULT_TALLY={}", tally.display()));
    sandbox.clreduce(&format!("'{}' {flags} -j 1 --no-cause --log log --out out", kernel.display())).exits(0);
    // The first run, a confirmation or two, the final check and `repro.c` each have a fresh process.
    let crashes = sandbox.read("log").matches("\"accept\"").count();
    let processes = sandbox.read("told/tally").len();
    assert!(3 * processes < 2 * crashes, "{processes} processes for {crashes} crashes");
}

#[test]
fn memory_that_our_own_workers_have_used_up_is_not_the_driver_s_fault() {
    let sandbox = Sandbox::new();
    for index in 0..12 {
        sandbox
            .write(&format!("many/k{index}.cl"), format!("kernel void k(global uint *o, int n) {{ *o = {index}; }}"));
        sandbox.write(&format!("many/k{index}.toml"), LAUNCH);
    }
    let flags =
        sandbox.faulty(&format!("FAULT=error FAULT_AT=launch FAULT_ROOM={}", sandbox.path("told/room").display()));
    sandbox.clreduce(&format!("triage many -j 16 {flags}")).exits(1).says("12 kernels: 12 without a failure");
}
