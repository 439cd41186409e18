//! An application that does something unusual, and gets the right values, is not accused.

use crate::support::*;

const STORES_N: &str = "kernel void k(global int *out) { out[get_global_id(0)] = N; }";

fn with_application() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build_application("tests/fixtures/innocent.c");
    sandbox.write("include/outer.h", "#pragma once\n#include \"tile.h\"\n");
    sandbox
}

/// The application's command, for a kernel that gets `N` through `directives` from the `header` that it rewrites.
fn tuner(directives: &str, header: &str) -> String {
    format!("./app tuner '{directives}\n{STORES_N}' {header}")
}

#[test]
fn each_build_is_checked_with_the_headers_that_it_read() {
    let sandbox = with_application();
    let absolute = format!("#include \"{}\"", sandbox.path("include/tile.h").display());
    for directives in [
        "#include <outer.h>",
        "#define NAME <tile.h>\n#include NAME",
        "#ifdef POCL_DEVICE_ADDRESS_BITS\n#include \"tile.h\"\n#endif",
        &absolute,
    ] {
        let ran = sandbox.clreduce(&format!("watch -- {}", tuner(directives, "include/tile.h"))).exits(1);
        ran.says("got 8\ngot 4\n").says("2 of 2 launches were checked").says("None of them failed");
    }
}

#[test]
fn a_saved_launch_keeps_a_header_that_the_application_has_changed() {
    let sandbox = with_application();
    sandbox.clreduce(&format!("capture -- {}", tuner("#include <outer.h>", "include/tile.h"))).exits(0);
    sandbox.clreduce("run captured/k/kernel.cl --driver interpreter").exits(0).says("out = [8,");
    sandbox.clreduce("run captured/k-2/kernel.cl --driver interpreter").exits(0).says("out = [4,");

    // With N = 8, this writes past the buffer.
    let source = "#include <outer.h>\nkernel void k(global int *out) { if (!get_global_id(0)) out[N] = 1; }";
    sandbox.clreduce(&format!("watch -- ./app tuner '{source}' include/tile.h")).exits(1).says("launch 1 of 2");
    let kernels = &sandbox.json("triaged/index.json")["kernels"];
    assert_eq!(kernels.as_array().unwrap().len(), 1);
    assert_eq!(kernels[0]["verdict"], "kernel-fault");
}

#[test]
fn a_private_file_is_not_copied_into_a_saved_launch() {
    let sandbox = with_application();
    sandbox.write("include/.secret", "#define PASSWORD zebra\n");
    let application = tuner("#include <.secret>\n#include <tile.h>", "include/tile.h");
    sandbox.clreduce(&format!("capture -- {application}")).exits(0).says("a header has changed since its build");
    sandbox.shell("grep -rs zebra captured || ls captured/*/kernel.cl").exits(2).never_says("zebra");
}

#[test]
fn a_build_that_failed_for_want_of_a_header_is_not_replayed_with_it() {
    let ran = with_application().clreduce("watch -- ./app late-header").says("got 3").says("1 of 1 launches");
    ran.says("a header has changed since its build").never_says("host code");
}

#[test]
fn a_refused_build_compile_or_link_changes_nothing() {
    let ran = with_application().clreduce("watch -- ./app refused");
    ran.says("got 1\ngot 3\ngot 3\n").exits(1).says("3 of 3 launches were checked").says("None of them failed");
}

#[test]
fn a_program_is_known_for_just_as_long_as_it_lives() {
    let sandbox = with_application();
    sandbox.build_layer();
    let ran = sandbox.shell("OPENCL_LAYERS=$PWD/layer.so clreduce watch -- ./app reused-handle").says("got 2").exits(4);
    ran.says("its program was made by a call that clreduce does not know").never_says("host code");
    sandbox.clreduce("watch -- ./app program-of-a-kernel").says("got 6").exits(1).says("None of them failed");
}

#[test]
fn what_another_command_writes_is_not_taken_for_the_kernel_s_output() {
    for habit in ["out-of-order", "other-queue", "other-thread"] {
        let ran = with_application().clreduce(&format!("watch -- ./app {habit}")).says("got 1").exits(1);
        ran.says("1 of 1 launches were checked").says("None of them failed");
    }
}

#[test]
fn wrong_values_still_show_after_a_write_on_a_queue_that_is_gone() {
    let sandbox = with_application();
    sandbox.build_layer();
    let ran = sandbox.shell("OPENCL_LAYERS=$PWD/layer.so clreduce watch -- env FAULT=skip ./app passing-queue");
    ran.exits(1).says("out[0]: application 5, replay 1");
}

#[test]
fn a_queue_that_is_flushed_only_after_the_launch_causes_no_deadlock() {
    let sandbox = with_application();
    sandbox.build_layer();
    for (command, code) in [("watch", 1), ("capture", 0)] {
        let line =
            format!("OPENCL_LAYERS=$PWD/layer.so clreduce {command} -- timeout 120 env FAULT=lazy ./app late-flush");
        sandbox.shell(&line).says("got 6").exits(code);
    }
    sandbox.clreduce("run captured/k/kernel.cl --driver interpreter").exits(0).says("out = [6,");
}

#[test]
fn a_launch_that_follows_addresses_is_passed_over_with_the_reason() {
    let sandbox = with_application();
    for (habit, why) in [
        ("listed", "it reaches memory that no argument points to"),
        ("address", "an argument that is passed by value is an address"),
        ("pointer-table", "its data holds pointers into shared memory"),
    ] {
        sandbox.clreduce(&format!("watch -- ./app {habit}")).says("got 5").exits(4).says(why).never_says("at fault");
    }
}
