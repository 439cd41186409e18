//! `lint` on a whole project: many files, a baseline, and SARIF.

use serde_json::{Value, json};

use crate::support::*;

const CLEAN: &str = "kernel void clean(global int *o) { o[get_global_id(0)] = 1; }\n";
const OVERRUN: &str = "kernel void overrun(global int *o) {\n  int t[4] = {0};\n  int x = t[4 + get_global_id(0)];\n  o[get_global_id(0)] = x;\n}\n";
const UNSEQUENCED: &str = "kernel void twice(global int *o) { int i = 0; o[get_global_id(0)] = i++ + i++; }\n";
const GAP: &str = "kernel void vendor(global int *o) { intel_await(o); }\n";
const LAUNCH: &str = "kernel = 'overrun'\nglobal = [4]\n[[arg]]\nbuffer = 'int'\ncount = 4\n";

fn project_with(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("src")).unwrap();
    files.iter().for_each(|(name, text)| sandbox.write(&format!("src/{name}"), text));
    sandbox
}

#[test]
fn the_exit_code_is_the_worst_of_all_kernels() {
    let sandbox = project_with(&[
        ("a.cl", &format!("{CLEAN}{}", CLEAN.replace("clean", "other"))),
        ("helpers.cl", "int f() { return 1; }"),
    ]);
    sandbox.clreduce("lint src/a.cl").exits(0).says("of 2 kernels, 2 clean");
    sandbox.clreduce("lint src").exits(0).says("helpers.cl has no kernel");
    sandbox.clreduce("lint src/helpers.cl").exits(2).says("defines no kernel");
    sandbox.clreduce("lint src --kernel missing").exits(2).says("no file defines a kernel named `missing`");
    sandbox.write("src/b.cl", GAP);
    sandbox.clreduce("lint src").exits(4).says("src/b.cl, `vendor`");
    sandbox.write("src/c.cl", format!("{CLEAN}{UNSEQUENCED}"));
    let json = sandbox.clreduce("lint --json src").exits(1).json();
    let verdicts: Vec<&Value> = json["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["verdict"]).collect();
    assert_eq!(json!(verdicts), json!(["clean", "clean", "gap", "clean", "kernel-fault"]));
    sandbox.write("src/d.cl", "#include \"missing.h\"\n");
    sandbox.clreduce("lint src/d.cl src/c.cl").exits(2).says("missing.h").says("`twice`");
    sandbox.clreduce("lint src gone").exits(2).says("cannot read gone");
}

#[test]
fn a_baseline_survives_moved_lines_and_hides_nothing_new() {
    for launch in [LAUNCH, ""] {
        let sandbox = project_with(&[("a.cl", OVERRUN), ("b.cl", GAP), ("broken.cl", "#error no\n")]);
        if !launch.is_empty() {
            sandbox.write("src/a.toml", launch);
        }
        sandbox.clreduce("lint src --write-baseline accepted.json").exits(0).says("now accepts");
        sandbox.write(
            "src/a.cl",
            format!("// Moved.\n\n{}", OVERRUN.replace("4 + get_global_id(0)];", "4+get_global_id(0)]; // known")),
        );
        sandbox
            .shell("cd src && clreduce lint . --baseline ../accepted.json")
            .exits(0)
            .says("nothing-new")
            .never_says("no longer");
        sandbox.clreduce("lint src/broken.cl --baseline accepted.json").exits(0).never_says("no longer");

        // Every work-item has ended at the accepted fault by the time that it would get here.
        sandbox.write("src/a.cl", OVERRUN.replace("= x;", "= x;\n  t[9] = 1;"));
        sandbox.clreduce("lint src --baseline accepted.json").exits(1).says("5 |   t[9] = 1;").never_says("3 |");
        sandbox.write("src/a.cl", OVERRUN.replace("  o[", "  { int x = t[4 + get_global_id(0)]; }\n  o["));
        sandbox.clreduce("lint src/a.cl --baseline accepted.json").exits(1);

        sandbox.write("src/a.cl", OVERRUN.replace("4 + get_global_id(0)", "0"));
        sandbox
            .clreduce("lint src --baseline accepted.json")
            .exits(0)
            .says("no longer needed: src/a.cl: overrun: out-of-bounds");
        sandbox.clreduce("lint src/a.cl --write-baseline accepted.json").exits(0);
        sandbox.clreduce("lint src --baseline accepted.json").exits(0).never_says("no longer");
    }
}

#[test]
fn only_a_baseline_or_a_log_is_replaced() {
    let sandbox = project_with(&[("a.cl", CLEAN)]);
    sandbox.clreduce("lint src --write-baseline src/a.cl").exits(2).says("only a baseline is replaced");
    sandbox.clreduce("lint src --sarif src/a.cl").exits(2).says("not replaced");
    sandbox.clreduce("lint src --baseline none.json").exits(2).says("cannot read the baseline");
    assert_eq!(sandbox.read("src/a.cl"), CLEAN);
}

#[test]
fn sarif_places_each_finding() {
    let sandbox = project_with(&[("my file #1.cl", UNSEQUENCED)]);
    for _ in 0..2 {
        sandbox.clreduce("lint ./src --sarif out/lint.sarif").exits(1);
    }
    let result = &sandbox.json("out/lint.sarif")["runs"][0]["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["unsequenced", "error"]);
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        [&place["artifactLocation"]["uri"], &place["region"]["startLine"]],
        [&json!("src/my%20file%20%231.cl"), &json!(1)]
    );
}

#[test]
fn an_application_s_findings_go_the_same_way() {
    let sandbox = Sandbox::new();
    let source = std::fs::read_to_string(project("tests/fixtures/mistakes.c")).unwrap();
    let build = |text: &str| {
        sandbox.write("app.c", text);
        sandbox.shell("cc -g -pthread app.c -lOpenCL -o app").exits(0);
    };
    build(&source);
    sandbox.clreduce("lint --sarif lint.sarif -- ./app polled").exits(1);
    let result = &sandbox.json("lint.sarif")["runs"][0]["results"][0];
    assert_eq!(
        [&result["ruleId"], &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]],
        ["command-race", "app.c"]
    );
    sandbox.clreduce("lint --write-baseline accepted.json -- ./app polled").exits(0);
    build(&format!("\n\n{source}"));
    sandbox.clreduce("lint --write-baseline accepted.json -- true").exits(4);
    sandbox.clreduce("lint --baseline accepted.json -- ./app polled").exits(0).says("nothing-new");
    sandbox.clreduce("lint --baseline accepted.json -- ./app overlapping_halves").exits(1).says("no longer needed");
}

#[test]
fn neither_many_faults_nor_a_faulty_helper_hide_a_new_one() {
    let kernel = |calls: std::ops::Range<usize>| {
        let calls: String = calls.map(|index| format!("  o[0] += at(t,\n {index});\n")).collect();
        format!(
            "int at(int *t, int i) {{ return t[i]; }}\nkernel void overrun(global int *o) {{\n  int t[4] = {{0}};\n{calls}}}\n"
        )
    };
    let sandbox = project_with(&[("a.cl", &kernel(5..25)), ("a.toml", &LAUNCH.replace("[4]", "[1]"))]);
    sandbox.clreduce("lint src --write-baseline accepted.json").exits(0).says("20 findings");
    sandbox.write("src/a.cl", kernel(5..25).replace(",\n", ", /* joined */"));
    sandbox.clreduce("lint src src/a.cl ./src/a.cl --baseline accepted.json").exits(0);
    sandbox.write("src/a.cl", kernel(5..26));
    sandbox.clreduce("lint src --baseline accepted.json").exits(1);
}

#[test]
fn a_file_that_does_not_parse_is_no_file_without_kernels() {
    let sandbox = project_with(&[
        ("a.cl", CLEAN),
        ("b.cl", &format!("void f() {{ (\n{CLEAN}")),
        ("c.cl", "int f();"),
        ("d.cl", ""),
    ]);
    sandbox.clreduce("lint src --sarif lint.sarif").exits(2);
    sandbox.clreduce("lint src/c.cl src/d.cl").exits(0).says("of 0 kernels");
    sandbox.clreduce("lint src/b.cl --sarif lint.sarif").exits(2);
    assert!(!sandbox.path("lint.sarif").exists());
}
