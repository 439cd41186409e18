//! From an application to the post, in one command.

use std::process::Stdio;

use crate::support::*;

#[test]
fn a_late_wrong_launch_on_the_application_s_own_device_ends_in_one_report() {
    let sandbox = Sandbox::new();
    sandbox.build_application("corpus/demo/encoder.c");
    let kernel = project("corpus/demo/kernel.cl");
    let ran = sandbox.clreduce(&format!("watch -j 2 --no-cause -- ./app '{}'", kernel.display())).exits(0);
    let ran = ran.says("encoded 60 frames").says("60 of 60 launches were checked");
    ran.says("launch 40 of 60, the 40th of `estimate_motion` (and 20 more like it): mismatch").says("Post triaged/");
    assert_eq!(sandbox.shell("grep -l abs_diff triaged/*/reduced.cl").out.lines().count(), 1);
}

#[test]
fn threads_and_child_processes_are_all_checked() {
    // Oclgrind is not thread-safe.
    let ran = with_habits().clreduce("watch -- ./app threads").exits(1);
    assert_eq!(ran.out.lines().filter(|line| ["10", "109"].contains(line)).count(), 4, "{}", ran.out);
    ran.says("103 of 103 launches were checked").says("None of them failed");
}

#[test]
fn a_loader_without_layers_is_no_obstacle() {
    let (sandbox, loader) = (with_habits(), project("target/nvidia-loader/nvidia/cuda_opencl/lib"));
    assert!(loader.is_dir(), "scripts/test fetches NVIDIA's loader");
    for named in [String::new(), format!("OCL_ICD_FILENAMES={OCLGRIND}:{POCL}")] {
        let environment = format!("LD_LIBRARY_PATH='{}' {named}", loader.display());
        let ran = sandbox.shell(&format!("{environment} clreduce watch -- ./app many")).exits(1);
        ran.says("109\n").says("100 of 100 launches were checked").says("None of them failed");
    }
}

#[test]
fn it_says_what_was_not_checked_and_shows_a_kernel_s_own_fault() {
    let (sandbox, watch) = (with_habits(), format!("watch --driver {OCLGRIND}"));
    let ran = sandbox.clreduce(&format!("{watch} -- ./app user-event")).exits(1).says("0 of 1 launches");
    assert!(!ran.says("1 launch of `add`: a user event was pending").out.contains("None of them failed"));
    sandbox.clreduce(&format!("{watch} --max-mb 0 -- ./app")).exits(1).says("--max-mb");
    sandbox
        .clreduce("watch -- ./app read-only")
        .exits(1)
        .says("the kernel itself is at fault")
        .says("2 |   out[get_global_id(0)] =");
    sandbox.clreduce("watch -- true").exits(1).says("never started");
    sandbox.clreduce("watch -- ./missing").exits(2).says("cannot run ./missing");
}

#[test]
fn ctrl_c_ends_the_application_and_not_the_watch() {
    let sandbox = with_habits();
    let child = sandbox
        .command(&format!("watch --driver {OCLGRIND} -- ./app endless"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| sandbox.path("under-way").exists());
    sandbox.shell(&format!("kill -INT {}", child.id())).exits(0);
    Ran::from(child.wait_with_output().unwrap()).exits(1).says("None of them failed");
    wait_until(|| sandbox.processes().is_empty());
}

#[test]
fn the_build_or_launch_that_the_application_dies_or_hangs_in_is_reduced() {
    for (fault, found) in [
        ("FAULT=assert FAULT_AT=build", "a build: crash in the build phase"),
        ("FAULT=crash FAULT_AT=launch", "the 1st of `add`: crash in the launch phase"),
        ("FAULT=hang FAULT_AT=launch", "the 1st of `add`: hang in the launch phase"),
    ] {
        let sandbox = with_habits();
        let flags = sandbox.faulty(&format!("{fault} FAULT_SOURCE=get_global_id FAULT_SPARES=opt-disable"));
        sandbox.clreduce(&format!("watch {flags} --timeout 2 --time-limit 1 -- ./app")).exits(0).says(found);
        assert_eq!(sandbox.shell("ls triaged/*/report.md").out.lines().count(), 1);
    }
}

#[test]
fn wrong_values_that_no_replay_gives_point_elsewhere() {
    let sandbox = with_habits();
    sandbox.build_layer();
    let application = "env FAULT=skip ./app many";
    let ran = sandbox.clreduce(&format!(
        "watch --driver {OCLGRIND} --env OPENCL_LAYERS={} -- {application}",
        sandbox.path("layer.so").display()
    ));
    ran.exits(1).says("but a replay is right").says("out[0]: application 10, replay 11").says("host code");
}

#[test]
fn anonymize_keeps_the_application_s_source_out_of_the_folder() {
    let sandbox = with_habits();
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=launch FAULT_SOURCE=get_global_id");
    sandbox.clreduce(&format!("watch {flags} --anonymize --time-limit 1 -- ./app")).exits(0);
    sandbox.shell("grep -rw add triaged || find triaged -name 'add*' | grep .").exits(1);
}
