//! What the first release wrote and accepted still works.

use serde_json::Value;

use crate::support::*;

fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cp -R '{}/.' .", project("tests/fixtures/released").display())).exits(0);
    sandbox
}

/// A side of a saved run.
struct Side<'a> {
    driver: Option<&'a str>,
    options: &'a str,
    env: &'a [(&'a str, &'a str)],
}

impl Side<'_> {
    /// The released formula. `facts` are the side's entry in `result.json`.
    fn digest(&self, facts: &Value) -> String {
        let [name, platform, version] =
            ["device", "platform", "driver_version"].map(|key| facts[key].as_str().unwrap());
        let parts = (self.driver, self.options, self.env, format!("{name} ({platform}, driver {version})"));
        blake3::hash(format!("{parts:?}").as_bytes()).to_hex()[..32].to_owned()
    }
}

/// Makes a folder one that was written on this machine, whose device has another name.
fn adopt(sandbox: &Sandbox, folder: &str, sides: [Side; 2]) {
    let driver = sides[0].driver.map_or(String::new(), |driver| format!("--driver {driver}"));
    let listed = sandbox.clreduce(&format!("devices {driver}")).exits(0).out;
    let name = listed.lines().find_map(|line| line.strip_prefix("0: ")).unwrap().trim_end_matches(" (chosen)");
    let path = format!("{folder}/.state.json");
    let mut result = sandbox.json(&format!("{folder}/result.json"));
    let mut state = sandbox.json(&path);
    for (which, side) in ["tested", "reference"].into_iter().zip(sides) {
        let saved = &mut state["identity"][format!("{which} side")];
        assert_eq!(*saved, side.digest(&result[which]));
        result[which]["device"] = name.into();
        *saved = side.digest(&result[which]).into();
    }
    sandbox.write(&path, state.to_string());
}

/// Every field of `old` is in `new`, with a value of the same kind. A list's first item stands for it.
#[track_caller]
fn assert_has_fields(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Null => {}
        // The keys here are the variables that the failure needs.
        Value::Object(_) if path.ends_with(".env") => assert!(new.is_object()),
        // The keys here are data: a pass that had nothing to try is not listed.
        Value::Object(passes) if path.ends_with(".passes") => {
            let first = new.as_object().and_then(|new| new.values().next()).unwrap_or(&Value::Null);
            passes.values().for_each(|account| assert_has_fields(first, account, &format!("{path}.*")));
        }
        Value::Object(fields) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                assert_has_fields(new.get(name).unwrap_or_else(|| panic!("{path} is gone")), value, &path);
            }
        }
        Value::Array(items) if !items.is_empty() => assert_has_fields(&new[0], &items[0], &format!("{path}[0]")),
        _ => assert_eq!(std::mem::discriminant(new), std::mem::discriminant(old), "{path} was {old}, and is {new}"),
    }
}

/// Goes on from the folder, and gives the new `result.json`.
fn resume(sandbox: &Sandbox, folder: &str, command: &str) -> Value {
    let path = format!("{folder}/result.json");
    let old = sandbox.json(&path);
    sandbox.shell(&format!("LD_LIBRARY_PATH=$PWD clreduce {command} -j 2 --resume --out {folder}")).exits(0);
    let new = sandbox.json(&path);
    assert_has_fields(&new, &old, "result");
    for kept in ["format", "oracle", "original"] {
        assert_eq!(new[kept], old[kept]);
    }
    assert!(new["builds"].as_u64() > old["builds"].as_u64());
    assert!(sandbox.read(&format!("{folder}/reduced.cl")).contains("abs_diff"));
    new
}

#[track_caller]
fn assert_finished(result: &Value) {
    assert_eq!(result["stopped"], "fixpoint");
    assert!(result["reduced"]["tokens"].as_u64() < result["original"]["tokens"].as_u64());
}

#[test]
fn an_interrupted_mismatch_resumes() {
    let sandbox = released();
    let options = [" -w  -cl-std=CL1.2", "-w  -cl-std=CL1.2 -cl-opt-disable"];
    adopt(&sandbox, "mismatch", options.map(|options| Side { driver: None, options, env: &[] }));
    let result = resume(&sandbox, "mismatch", &format!("k.cl --time-limit 0.01 --options '{}'", options[0]));
    assert_eq!(result["stopped"], "time-limit");
}

fn assert_crash_resumes(kernel: &str, folder: &str) {
    let env = [
        ("OPENCL_LAYERS", "layer.so"),
        ("FAULT", "assert"),
        ("FAULT_AT", "build"),
        ("FAULT_SOURCE", "abs_diff"),
        ("FAULT_SPARES", "opt-disable"),
    ];
    let sandbox = released();
    sandbox.build_layer();
    adopt(&sandbox, folder, ["", "-cl-opt-disable"].map(|options| Side { driver: Some(OCLGRIND), options, env: &env }));
    let flags = env.map(|(key, value)| format!("--env {key}={value}")).join(" ");
    assert_finished(&resume(&sandbox, folder, &format!("{kernel} --driver {OCLGRIND} {flags}")));
}

#[test]
fn a_crash_that_ran_out_of_time_resumes() {
    assert_crash_resumes("k.cl", "crash");
}

#[test]
fn a_clsmith_kernel_whose_launch_was_guessed_resumes() {
    assert_crash_resumes("generated.cl", "generated");
}

#[test]
fn a_reduction_by_script_resumes() {
    assert_finished(&resume(&released(), "script", "k.cl --test interesting"));
}

#[test]
fn a_capture_replays() {
    let replayed = released().clreduce("run captured/blend/kernel.cl --json").exits(0).json();
    assert_eq!(replayed["buffers"][0]["values"], serde_json::json!([710, 614, 518, 422]));
}

#[test]
fn a_triage_folder_is_taken_up_with_no_work_done_twice() {
    let sandbox = released();
    let command = "triage kernels --launch k.toml -j 2";
    let old = sandbox.json("triaged/index.json");
    let resumed = sandbox.clreduce(command).exits(0);
    assert!(!resumed.err.contains("reducing"), "{}", resumed.err);
    let new = sandbox.json("triaged/index.json");
    assert_has_fields(&new, &old, "index");
    assert_eq!((&new["counts"], &new["groups"][0]["reduced"]), (&old["counts"], &old["groups"][0]["reduced"]));
    assert_eq!(sandbox.shell("ls triaged/.kernels").out.lines().count(), 3);
}

#[test]
fn check_and_run_keep_their_fields() {
    let sandbox = released();
    for command in ["check", "run"] {
        let new = sandbox.clreduce(&format!("{command} k.cl --json")).exits(0).json();
        assert_has_fields(&new, &sandbox.json(&format!("{command}.json")), command);
    }
}

#[test]
fn every_flag_is_still_taken() {
    let sandbox = released();
    // A flag is read, with its value, before the request for help that follows it.
    sandbox.clreduce("--never-released --help").exits(2);
    for line in sandbox.read("flags.txt").lines() {
        let (command, flags) = line.split_once(':').unwrap();
        for flag in flags.split_whitespace() {
            sandbox.clreduce(&format!("{command} {flag} --help")).exits(0);
        }
    }
    for oracle in ["mismatch", "crash", "hang", "build-error", "error"] {
        sandbox.clreduce(&format!("--oracle {oracle} --help")).exits(0);
    }
}

/// The flags that `a22f42c/` was written with.
const LATER_FLAGS: &str = "--driver /usr/lib/oclgrind/liboclgrind-rt-icd.so --env OPENCL_LAYERS=layer.so --env FAULT=crash \
    --env FAULT_AT=launch --env FAULT_SOURCE=get_global_id --env TOKEN=zebra --no-cause";

fn in_later_release(sandbox: &Sandbox, command: &str) -> Ran {
    sandbox.shell(&format!("cd a22f42c; LD_LIBRARY_PATH=$SANDBOX clreduce {command}"))
}

#[test]
fn a_folder_of_a22f42c_resumes_and_keeps_an_edit() {
    let sandbox = released();
    sandbox.build_layer();
    sandbox.shell("echo notes >> a22f42c/crash/report.md").exits(0);
    in_later_release(&sandbox, &format!("k.cl {LATER_FLAGS} --out crash --resume --global 8"))
        .exits(2)
        .says("launch has changed");
    for _ in 0..2 {
        in_later_release(&sandbox, &format!("k.cl {LATER_FLAGS} --out crash --resume")).exits(0).says("resuming");
    }
    assert_finished(&sandbox.json("a22f42c/crash/result.json"));
    assert_eq!(sandbox.holding("a22f42c/crash", "zebra"), ["./edited-1-report.md"]);
    assert_eq!(sandbox.shell("cd a22f42c/crash; ls edited*; tail -1 edited*").out, "edited-1-report.md\nnotes\n");
}

#[test]
fn a_report_of_a22f42c_that_tells_too_much_is_written_again_in_its_place() {
    let sandbox = released();
    sandbox.build_layer();
    sandbox.build_application("tests/fixtures/habits.c");
    for (out, command) in [
        ("triaged", format!("triage k.cl {LATER_FLAGS}")),
        ("watched", format!("watch --out watched {LATER_FLAGS} -- ../app")),
    ] {
        let report = || sandbox.json(&format!("a22f42c/{out}/index.json"))["groups"][0]["reduced"]["report"].clone();
        let earlier = report();
        assert!(!sandbox.holding(&format!("a22f42c/{out}"), "zebra").is_empty());
        in_later_release(&sandbox, &command).exits(0).says("resuming");
        assert_eq!(report(), earlier);
        assert_eq!(sandbox.holding(&format!("a22f42c/{out}"), "zebra"), [""; 0]);
    }
}

#[test]
fn a_new_launch_joins_the_group_that_a22f42c_gave_its_kernel() {
    let sandbox = released();
    sandbox.build_layer();
    sandbox.shell("cd a22f42c; cp k.cl same.cl; cp k.toml same.toml").exits(0);
    in_later_release(&sandbox, &format!("triage k.cl same.cl {LATER_FLAGS}")).exits(0);
    let index = sandbox.json("a22f42c/triaged/index.json");
    assert_eq!(index["kernels"].as_array().unwrap().len(), 2);
    assert_eq!(index["groups"].as_array().unwrap().len(), 1);
}
