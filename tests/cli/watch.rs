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

    let first = "$(grep -l 'number = 40' triaged/launches/*/kernel.toml | sed s/toml$/cl/)";
    let fixed = sandbox.shell(&format!("clreduce fix {first} -j 2 --out triaged/estimate_motion-*")).exits(0);
    fixed.says("its result is in").says("plain_abs_diff").says("3 more of the application's own launches: none failed");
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
    let sandbox = with_habits();
    let loader = project("target/nvidia-loader/nvidia/cuda_opencl/lib");
    assert!(loader.is_dir(), "scripts/test fetches NVIDIA's loader");
    for named in [String::new(), format!("OCL_ICD_FILENAMES={OCLGRIND}:{POCL}")] {
        let environment = format!("LD_LIBRARY_PATH='{}' {named}", loader.display());
        let ran = sandbox.shell(&format!("{environment} clreduce watch -- ./app many")).exits(1);
        ran.says("109\n").says("100 of 100 launches were checked").says("None of them failed");
    }
}

#[test]
fn it_says_what_was_not_checked_and_shows_a_kernel_s_own_fault() {
    let sandbox = with_habits();
    let watch = format!("watch --driver {OCLGRIND}");
    let ran = sandbox.clreduce(&format!("{watch} -- ./app user-event")).exits(4).says("0 of 1 launches");
    assert!(!ran.says("1 launch of `add`: a user event was pending").out.contains("None of them failed"));
    sandbox.clreduce(&format!("{watch} --max-mb 0 -- ./app")).exits(4).says("--max-mb");
    sandbox
        .clreduce("watch -- ./app read-only")
        .exits(1)
        .says("the kernel itself is at fault")
        .says("2 |   out[get_global_id(0)] =")
        .says("0 interpreted whole, 1 in part");
    let launches = &sandbox.clreduce("lint --json -- ./app read-only").exits(1).json()["launches"];
    assert_eq!([&launches["interpreted_whole"], &launches["interpreted_in_part"]], [0, 1]);
    sandbox.clreduce("watch -- true").exits(4).says("never started");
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
    Ran::from(child.wait_with_output().unwrap()).exits(1).says("was stopped").says("None of th");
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

#[test]
fn the_index_says_how_the_application_ended_and_how_much_was_checked() {
    let sandbox = with_habits();
    let ran = sandbox.clreduce(&format!("watch --json --driver {OCLGRIND} -- ./app many")).exits(1);
    let index = ran.json();
    assert!(ran.err.contains("109\n"));
    assert_eq!(index, sandbox.json("triaged/index.json"));
    assert_eq!(index["application"], serde_json::json!({ "ended": "exited", "exit_code": 0, "left_running": 0 }));
    let launches = &index["launches"];
    assert_eq!([&launches["seen"], &launches["compared"], &launches["interpreted_in_part"]], [100, 100, 0]);
    assert!((1..=100).contains(&launches["interpreted_whole"].as_u64().unwrap()));
    assert!(sandbox.read("triaged/index.md").contains("No kernel was examined.\n\n100 of 100 launches were checked"));
}

#[test]
fn nothing_passes_if_the_application_died_or_no_launch_was_checked() {
    let sandbox = with_habits();
    let watch =
        |command: &str| sandbox.clreduce(&format!("watch --driver {OCLGRIND} -- {command}")).never_says("None of");
    watch("./app dies").exits(4).says("1 of 1 launches").says("died: SIGSEGV");
    assert_eq!(sandbox.json("triaged/index.json")["application"]["ended"], "died");
    watch("sh -c './app dies; exit $?'").exits(4).says("died");
    watch("sh -c './app; exit 3'").exits(1).says("exited with 3");
    watch("true").exits(4);
    assert!(sandbox.read("triaged/index.md").contains("Nothing was checked"));
}

#[test]
fn a_suspect_that_cannot_be_saved_is_an_error() {
    let sandbox = with_habits();
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=launch FAULT_SOURCE=get_global_id");
    let application = "sh -c 'rmdir triaged/launches; touch triaged/launches; exec ./app'";
    let ran = sandbox.clreduce(&format!("watch {flags} -- {application}")).exits(2).never_says("None of");
    ran.says("the 1st of `add`: the application ended in it")
        .says("could not be saved")
        .says("cannot write to triaged/launches");
}

#[test]
fn a_second_watch_finishes_what_a_time_limit_cut_short() {
    let sandbox = with_habits();
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=launch FAULT_SOURCE=get_global_id");
    let tokens = || sandbox.json("triaged/index.json")["groups"][0]["reduced"]["tokens"].as_u64().unwrap();
    sandbox
        .clreduce(&format!("watch {flags} --time-limit 0.001 -- ./app"))
        .exits(0)
        .says("time limit cut")
        .never_says("Post ");
    let first = tokens();
    sandbox.clreduce(&format!("watch {flags} -- ./app")).exits(0).says("resuming").says("Post ");
    assert!(tokens() < first);
}

#[test]
fn a_program_in_spir_v_is_called_that() {
    let sandbox = with_habits();
    let flags = sandbox.faulty("FAULT=il");
    sandbox.clreduce(&format!("watch {flags} -- ./app il")).exits(4).says("its program is SPIR-V").never_says("cache");
}

#[test]
fn a_saved_launch_that_the_user_has_edited_is_not_taken_for_the_application_s() {
    let sandbox = with_habits();
    sandbox.clreduce("watch -- ./app read-only").exits(1);
    sandbox.shell("sed -i 's/read_only/read_write/' triaged/launches/*/kernel.toml").exits(0);
    for _ in 0..2 {
        sandbox.clreduce("watch -- ./app read-only").exits(1).says("-2/kernel.cl");
        assert_eq!(sandbox.json("triaged/index.json")["kernels"][0]["verdict"], "kernel-fault");
    }
}
