//! No work is lost, and no process left behind.

use std::process::{Child, Stdio};

use crate::support::*;

/// A reduction that is sure to be unfinished when it has saved its first case.
fn start(sandbox: &Sandbox, flags: &str) -> Child {
    let child =
        sandbox.command(&format!("k.cl -j 2 {flags}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| sandbox.path("k-reduced/reduced.toml").exists());
    child
}

#[test]
fn every_way_of_ending_leaves_a_case_to_resume() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    for (signal, code) in [("INT", Some(130)), ("TERM", Some(130)), ("KILL", None)] {
        let _ = std::fs::remove_file(sandbox.path("k-reduced/reduced.toml"));
        let mut child = start(&sandbox, "--resume");
        sandbox.clreduce("k.cl --force").exits(2).says("another clreduce is working");
        sandbox.shell(&format!("kill -{signal} {}", child.id())).exits(0);
        assert_eq!(child.wait().unwrap().code(), code);
        wait_until(|| sandbox.processes().is_empty());
        assert!(code.is_none() || sandbox.json("k-reduced/result.json")["stopped"] == "interrupt");
    }
    sandbox.clreduce("check k-reduced/reduced.cl").exits(0);
    sandbox.clreduce("k.cl").exits(2).says("already holds results");
    sandbox.clreduce("k.cl --resume --options -w").exits(2).says("side has changed");
    sandbox.clreduce("k.cl --resume --global 2").exits(2).says("launch has changed");
    sandbox.clreduce("k.cl --resume --oracle crash").exits(2).says("oracle has changed");

    sandbox.write("k-reduced/reduced.cl", "cut between the two files");
    sandbox.write("k-reduced/notes.txt", "mine");
    sandbox.clreduce("k.cl --resume --global 2").exits(2);
    assert_eq!(sandbox.read("k-reduced/reduced.cl"), "cut between the two files");
    sandbox.clreduce("k.cl --resume -j 1").exits(0).says("resuming");
    assert_eq!(sandbox.json("k-reduced/result.json")["stopped"], "fixpoint");
    sandbox.clreduce("k-reduced/reduced.cl --out k-reduced --force").exits(2).says("would be overwritten");
    assert_eq!(sandbox.read("k-reduced/notes.txt"), "mine");
    assert_eq!(sandbox.read("k-reduced/edited-1-reduced.cl"), "cut between the two files");
    sandbox.write("k.cl", MISCOMPILED.replace('3', "4"));
    sandbox.clreduce("k.cl --resume").exits(2).says("input has changed");
}

#[test]
fn a_failed_write_leaves_the_saved_pair_whole() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    let mut child = start(&sandbox, "");
    sandbox.write("k-reduced/report.md/in-the-way", "");
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_eq!(sandbox.json("k-reduced/.state.json")["source"], sandbox.read("k-reduced/reduced.cl"));
    assert_eq!(sandbox.shell("ls -A k-reduced").out, ".state.json\nreduced.cl\nreduced.toml\nreport.md\n");
    sandbox.clreduce("check k-reduced/reduced.cl").exits(0);
}

#[test]
fn an_interrupt_saves_the_best_case_and_not_the_last_checkpoint() {
    let sandbox = Sandbox::with(MISCOMPILED, "");
    // It stops the run once, as soon as a variant has been accepted.
    sandbox.script(
        "keeps",
        "cd \"$SANDBOX\"; if grep -qs accept log && mkdir stopped; then kill -INT \"$(cat pid)\"; sleep 1; fi; grep -q abs_diff \"$OLDPWD/k.cl\"",
    );
    sandbox.shell("echo $$ > pid; exec clreduce k.cl --test keeps -j 1 --log log").exits(130);
    let events = sandbox.read("log");
    let events = events.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let best = events.filter(|event| event["decision"] == "accept").filter_map(|event| event["tokens"].as_u64()).min();
    assert_eq!(sandbox.json("k-reduced/result.json")["reduced"]["tokens"].as_u64(), best);
}

#[test]
fn termination_ends_phases_that_would_never_end() {
    let sandbox = Sandbox::with("kernel void k(global uint *o, int n) { while (n) *o += 1; }", LAUNCH);
    sandbox.shell("mkfifo pipe.cl").exits(0);
    let hanging = format!("check k.cl --no-guard --timeout 9999 {}", sandbox.faulty("FAULT=hang FAULT_AT=build"));
    for command in ["lint pipe.cl", "lint k.cl --timeout 9999", &hanging, "capture -- sleep 9999"] {
        let mut child = sandbox.command(command).stderr(Stdio::null()).spawn().unwrap();
        // The second thread is the one that waits for signals.
        wait_until(|| std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count() > 1);
        sandbox.shell(&format!("sleep 0.3; kill -TERM {}", child.id())).exits(0);
        assert_eq!(child.wait().unwrap().code(), Some(130), "{command}");
        wait_until(|| sandbox.processes().is_empty());
    }
}

#[test]
fn a_result_that_cannot_be_printed_is_an_error() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox
        .shell("clreduce run k.cl --driver interpreter > /dev/full")
        .exits(2)
        .says("cannot write to standard output");
}

#[test]
fn force_removes_only_what_clreduce_wrote() {
    let launch = LAUNCH.replace("count = 2", "file = 'data-0123456789ab.bin'");
    let sandbox = Sandbox::with(MISCOMPILED, &launch);
    for name in ["data-0123456789ab.bin", "data-ffffffffffff.bin"] {
        sandbox.write(name, [0; 8]);
    }
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=build FAULT_SOURCE=abs_diff");
    for _ in 0..2 {
        sandbox.clreduce(&format!("k.cl --force --out . {flags}")).exits(0);
        assert_eq!(sandbox.shell("ls data-*").out, "data-0123456789ab.bin\ndata-ffffffffffff.bin\n");
    }
}

#[test]
fn a_run_outlives_an_update_of_its_executable() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.script("keeps", "rm -f \"$SANDBOX/own\"; echo broken > \"$SANDBOX/own\"; grep -q abs_diff k.cl");
    sandbox.shell("cp \"$(which clreduce)\" own; ./own k.cl --test keeps -j 4").exits(0);

    let flags = sandbox.faulty(CRASH);
    let update = "until [ -f out/reduced.cl ]; do sleep 0.01; done; echo broken > new; mv new own";
    sandbox
        .shell(&format!("cp \"$(which clreduce)\" new; mv new own; ./own k.cl --out out {flags} & {update}; wait $!"))
        .exits(0);
    assert_eq!(sandbox.json("out/result.json")["stopped"], "fixpoint");
}
