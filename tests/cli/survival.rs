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
    sandbox.clreduce("k.cl --resume -j 1").exits(0).says("resuming");
    assert_eq!(sandbox.json("k-reduced/result.json")["stopped"], "fixpoint");
    sandbox.clreduce("k-reduced/reduced.cl --out k-reduced --force").exits(2).says("would be overwritten");
    assert_eq!(sandbox.read("k-reduced/notes.txt"), "mine");
    sandbox.write("k.cl", MISCOMPILED.replace('3', "4"));
    sandbox.clreduce("k.cl --resume").exits(2).says("input has changed");
}

#[test]
fn a_full_disk_leaves_the_saved_pair_whole() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    let mut child = start(&sandbox, "");
    let saved = sandbox.read("k-reduced/reduced.cl");
    std::os::unix::fs::symlink("/dev/full", sandbox.path("k-reduced/.reduced.toml.partial")).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_eq!(sandbox.read("k-reduced/reduced.cl"), saved);
    sandbox.clreduce("check k-reduced/reduced.cl").exits(0);
}
