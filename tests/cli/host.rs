//! Mistakes in an application's own calls.

use serde_json::Value;

use crate::support::*;

const SOURCE: &str = "tests/fixtures/mistakes.c";

fn with_mistakes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("cc -g -Wall -Werror -pthread '{}' -lOpenCL -o app", project(SOURCE).display())).exits(0);
    sandbox
}

/// Each mistake is found at its line as one of the kinds, and the same without the mistake is clean.
fn finds(mistakes: &[(&str, &str)]) {
    let sandbox = with_mistakes();
    let source = std::fs::read_to_string(project(SOURCE)).unwrap();
    for (name, kinds) in mistakes {
        let line = source.lines().position(|line| line.ends_with(&format!("/* {name} */"))).unwrap() + 1;
        let json = sandbox.clreduce(&format!("lint --json -- ./app {name}")).exits(1).json();
        let is_it = |finding: &Value| {
            kinds.split(' ').any(|kind| finding["kind"] == kind) && finding["host_calls"][0]["line"] == line
        };
        assert!(json["findings"].as_array().unwrap().iter().any(is_it), "{name}: {json:#}");
        let right = sandbox.clreduce(&format!("lint --json -- ./app {name} right")).exits(0).json();
        assert_eq!(right["application"]["exit_code"], 0, "{name}");
    }
}

#[test]
fn objects_that_are_gone_or_foreign() {
    finds(&[
        ("released_argument", "use-after-release"),
        ("released_program", "use-after-release"),
        ("extra_release", "extra-release"),
        ("other_context", "other-context"),
        ("early_release", "release-while-waiting"),
    ]);
}

#[test]
fn commands_with_no_order() {
    finds(&[("overlapping_halves", "command-race"), ("polled", "command-race"), ("still_mapped", "used-while-mapped")]);
}

#[test]
fn host_memory_that_is_the_driver_s() {
    finds(&[
        ("reused_source", "host-memory-in-use"),
        ("freed_source", "host-memory-in-use"),
        ("early_result", "host-memory-in-use exit-in-flight"),
        ("read_map", "write-through-read-map"),
        ("host_pointer", "host-pointer"),
    ]);
}

#[test]
fn data_that_nothing_has_set() {
    finds(&[("unset_sum", "unset-data"), ("unset_condition", "unset-data"), ("unset_read", "unset-data")]);
}

#[test]
fn arguments_that_do_not_fit() {
    finds(&[
        ("small_buffer", "out-of-bounds"),
        ("struct_size", "argument-size ignored-error"),
        ("shared_kernel", "shared-kernel"),
    ]);
}

#[test]
fn errors_waits_and_exits() {
    finds(&[
        ("refused_launch", "ignored-error"),
        ("refused_read", "failed-call"),
        ("endless_wait", "endless-wait"),
        ("blocking_callback", "blocking-in-callback"),
        ("early_exit", "exit-in-flight"),
    ]);
}

#[test]
fn a_finding_shows_its_lines_and_without_those_its_calls() {
    let sandbox = with_mistakes();
    let ran = sandbox.clreduce("lint -- ./app polled").exits(1).says("host-fault").says("READ(sums, CL_TRUE);");
    ran.says("^^^^ clEnqueueReadBuffer, call").says("polling an event does not wait").says("help: put the other");
    sandbox.shell("strip app").exits(0);
    sandbox.clreduce("lint -- ./app polled").exits(1).says("clEnqueueCopyBuffer (call 10, from app)");
}

#[test]
fn watch_says_whose_fault_it_is() {
    let sandbox = with_mistakes();
    let ran = sandbox.clreduce("watch -- ./app overlapping_halves").exits(1).never_says("None of them");
    ran.says("the host code is at fault").says("bytes 508..512");
    assert_eq!(sandbox.json("triaged/index.json")["findings"][0]["kind"], "command-race");
    let ran = sandbox.clreduce("watch -- ./app small_buffer").exits(1).says("or the host code");
    ran.says("`from` was made here, with 1020 bytes");
    sandbox.clreduce("watch --anonymize --out private -- ./app polled").exits(1);
    assert!(sandbox.holding("private", "mistakes.c").is_empty());
}

#[test]
fn a_death_names_its_call_and_is_no_pass() {
    let sandbox = with_habits();
    sandbox.build_layer();
    let ran = sandbox.shell("OPENCL_LAYERS=$PWD/layer.so clreduce lint -- env FAULT=assert FAULT_AT=build ./app");
    ran.exits(4).says("died: SIGABRT").says("It was in clBuildProgram (call").says("  clCreateProgramWithSource (call");
    sandbox.clreduce("lint -- true").exits(4).says("never started");
    sandbox.clreduce("lint -- ./missing").exits(2).says("cannot run ./missing");
}

#[test]
fn what_is_not_followed_is_a_gap() {
    let sandbox = with_habits();
    sandbox.clreduce("lint -- ./app command-buffer").exits(4).says("does not follow this call");
    sandbox
        .clreduce("lint --budget 0.000001 -- ./app many")
        .exits(4)
        .says("of 100 launches were not interpreted whole");
    sandbox.clreduce("lint -- ./app threads").exits(0).says("103 of 103 launches");
}

#[test]
fn what_only_looks_like_a_mistake_is_clean() {
    let sandbox = Sandbox::new();
    sandbox.build_application("tests/fixtures/lookalikes.c");
    for way in [
        "fallback",
        "nothing_passes_the_filter",
        "in_place_on_host_memory",
        "queue_from_event",
        "cancelled_elsewhere",
        "woken_by_a_timer",
    ] {
        let json = sandbox.clreduce(&format!("lint --json -- ./app {way}")).exits(0).json();
        assert_eq!(json["application"]["exit_code"], 0, "{way}");
    }
    sandbox.clreduce("lint -- ./app many_transfers").exits(0).says("not watched during 4 transfers");
}
