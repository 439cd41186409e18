//! An application under `watch` is as it is alone, and ends with the watch.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use crate::support::*;

#[test]
fn its_descriptors_are_its_own() {
    let sandbox = with_habits();
    sandbox
        .clreduce(&format!("watch --driver {OCLGRIND} -- ./app descriptors"))
        .exits(1)
        .says("2 of 2 launches")
        .never_says("exited");
    assert_eq!(sandbox.read("own"), "x".repeat(30));
}

#[test]
fn a_daemon_is_followed_and_an_idle_helper_is_left() {
    let sandbox = with_habits();
    sandbox.clreduce(&format!("watch --driver {OCLGRIND} -- ./app daemon")).exits(1).says("1 of 1 launches");
    sandbox
        .clreduce(&format!("watch --driver {OCLGRIND} -- ./app helper"))
        .exits(1)
        .says("has left `app`")
        .never_says("None of them");
    assert_eq!(sandbox.processes().len(), 1);
    sandbox.write("dismissed", "");
    wait_until(|| sandbox.processes().is_empty());
}

#[test]
fn a_signal_ends_all_of_it_and_the_watch_says_what_it_has() {
    for (signal, code) in [("TERM", 130), ("INT", 1)] {
        for command in ["./app deaf", "sh -c './app deaf; true'"] {
            let sandbox = with_habits();
            let child = sandbox.start(&format!("watch --driver {OCLGRIND} -- {command}"));
            wait_until(|| sandbox.path("under-way").exists());
            sandbox.signal(&child, signal);
            finish(child).exits(code).says("launches were checked").says("The application was stopped");
            wait_until(|| sandbox.processes().is_empty());
            assert_eq!(sandbox.json("triaged/index.json")["application"]["ended"], "stopped");
        }
    }
}

#[test]
fn a_launch_that_never_ends_is_saved_and_named_after_a_signal() {
    for (signal, code) in [("TERM", 130), ("INT", 4)] {
        let sandbox = with_habits();
        let flags = sandbox.faulty("FAULT=hang FAULT_AT=launch FAULT_SOURCE=get_global_id");
        let child = sandbox.start(&format!("watch {flags} --timeout 9999 -- ./app announces"));
        wait_until(|| sandbox.path("launching").exists());
        std::thread::sleep(std::time::Duration::from_secs(2));
        sandbox.signal(&child, signal);
        let saved = finish(child).exits(code).says("stopped while it waited").says("saved as triaged/launches/add-");
        assert!(saved.out.contains(sandbox.shell("ls triaged/launches/*/kernel.cl").exits(0).out.trim()));
        wait_until(|| sandbox.processes().is_empty());
    }
}

#[test]
fn temporary_folders_are_private_and_go_even_after_a_kill() {
    let sandbox = with_habits();
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    let folders = || std::fs::read_dir(sandbox.path("tmp")).unwrap().flatten().map(|entry| entry.path());
    let mut command = sandbox.command(&format!(
        "watch --anonymize --driver {OCLGRIND} -- sh -c './app many; until [ -f done ]; do sleep 0.1; done'"
    ));
    let mut child = command.env("TMPDIR", sandbox.path("tmp")).spawn().unwrap();
    wait_until(|| sandbox.path("under-way").exists());
    let modes: Vec<u32> =
        folders().filter_map(|folder| Some(folder.metadata().ok()?.permissions().mode() & 0o777)).collect();
    assert!(modes.len() >= 3 && modes.iter().all(|mode| *mode == 0o700), "{modes:?}");
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until(|| folders().count() == 0);
    sandbox.write("done", "");
    // The shell would wait for ever in a folder that is gone.
    wait_until(|| sandbox.processes().is_empty());
}

#[test]
fn a_connection_that_says_nothing_holds_nothing_up() {
    let sandbox = with_habits();
    let script =
        "echo $CLREDUCE_CAPTURE_FOLDER > new; mv new folder; until [ -f connected ]; do sleep 0.01; done; ./app";
    let child = sandbox.start(&format!("watch --driver {OCLGRIND} -- sh -c '{script}'"));
    wait_until(|| sandbox.path("folder").exists());
    let _idle = UnixStream::connect(format!("{}/socket", sandbox.read("folder").trim())).unwrap();
    sandbox.write("connected", "");
    finish(child).exits(1).says("None of them failed").never_says("following");
}

#[test]
fn a_temporary_folder_s_path_may_be_longer_than_a_socket_s() {
    let long = "x".repeat(150);
    let line = format!("mkdir {long}; TMPDIR=$PWD/{long} clreduce watch --driver {OCLGRIND} -- ./app");
    with_habits().shell(&line).exits(1).says("1 of 1 launches");
}

#[test]
fn it_ignores_the_signals_that_it_would_alone() {
    let ignored = "grep SigIgn /proc/self/status";
    let ran = Sandbox::new().shell(&format!("trap '' INT XFSZ; nohup {ignored}; nohup clreduce capture -- {ignored}"));
    let mask = |line: &str| u64::from_str_radix(line.split_whitespace().last().unwrap(), 16).unwrap();
    let masks: Vec<u64> = ran.out.lines().map(mask).collect();
    let hangup = 1;
    assert!(masks.len() == 2 && masks[0] == masks[1] && masks[0] & hangup != 0, "{masks:x?}");
}

#[test]
fn a_process_that_is_left_keeps_its_driver() {
    let sandbox = with_habits();
    let late = "(until [ -f go ]; do sleep 0.1; done; ./app; echo $? > new; mv new status) > /dev/null 2>&1 &";
    sandbox
        .shell(&format!("TMPDIR=$PWD clreduce watch --driver {OCLGRIND} -- sh -c '{late}'"))
        .exits(4)
        .says("has left");
    sandbox.write("go", "");
    wait_until(|| sandbox.path("status").exists());
    assert_eq!(sandbox.read("status"), "0\n");
}
