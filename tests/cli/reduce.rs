//! Real bugs, from the first command to the bundle.

use crate::corpus::most_tokens;
use crate::support::*;

#[test]
fn a_miscompile_ends_small_clean_and_reproducible() {
    let sandbox = Sandbox::new();
    let kernel = project("corpus/abs-diff/kernel.cl");
    sandbox
        .clreduce(&format!("'{}' --out out -j 2 --timeout 200 --also-driver {OCLGRIND}", kernel.display()))
        .exits(0)
        .says("abs_diff(")
        .says("The interpreter agrees with the reference");
    let result = sandbox.json("out/result.json");
    assert_eq!(
        (&result["oracle"], &result["guard"], &result["stopped"]),
        (&"mismatch".into(), &"clean".into(), &"fixpoint".into())
    );
    assert_eq!(result["original"]["tokens"], 9201);
    assert!(result["reduced"]["tokens"].as_u64().unwrap() <= most_tokens("abs-diff"), "{result}");
    assert!(result["passes"]["slice"]["tokens_won"].as_u64().unwrap() > 5000);
    let report = sandbox.read("out/report.md");
    for words in [
        "It has been compiled and run",
        "| **fails** | fine |",
        "21.10)` | fine | fine |",
        "It cures the original kernel too",
        "Oclgrind, as a second opinion: `finds no fault, and agrees with the interpreter`",
    ] {
        assert!(report.contains(words), "{report}");
    }
    assert_eq!(sandbox.clreduce("check out/reduced.cl --json").exits(0).json()["verdict"], "failure");
    sandbox.build_repro("out");
    sandbox.repro_on(POCL).exits(1).says("the failure shows").never_says("not the driver that failed");
    sandbox.repro_on(OCLGRIND).exits(0).says("not the driver that failed");
    let test = sandbox.read("unpacked/piglit.cl");
    assert!(
        test.starts_with("/*!\n[config]")
            && test.contains("\narg_out: 0 buffer int[")
            && test.ends_with(&sandbox.read("out/reduced.cl")),
        "{test}"
    );

    // Both builds are now wrong alike.
    sandbox.shell("sed s/-cl-opt-disable//g out/repro.c | cc -xc - -lOpenCL -o repro").exits(0);
    sandbox.repro_on(POCL).exits(1).says("(expected)");
}

#[test]
fn a_crash_is_reduced_with_a_guessed_launch() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "only.cl",
        "kernel void k(global int *o, int n) {
           int i = 0, total = o[get_global_id(0)] & 7;
           if (n > 9) goto inside;
           for (; i < 2; i++) { total += i; inside: barrier(CLK_LOCAL_MEM_FENCE); total ^= n; }
           if (n) { top: barrier(CLK_LOCAL_MEM_FENCE); }
           if (++i < 4) goto top;
           o[get_global_id(0)] = total;
         }",
    );
    sandbox.clreduce("--oracle crash -j 2").exits(0).says("this is a guess").says("SIGABRT: Assertion");
    assert!(sandbox.json("only-reduced/result.json")["reduced"]["tokens"].as_u64().unwrap() <= 50);
    sandbox.build_repro("only-reduced");
    assert!(!matches!(sandbox.repro_on(POCL).code, Some(0 | 2)));
    sandbox.repro_on(OCLGRIND).exits(0);
}

#[test]
fn another_driver_as_reference_puts_expected_values_in_the_repro() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.clreduce(&format!("k.cl --ref-driver {OCLGRIND} --time-limit 0.001")).exits(0);
    sandbox.build_repro("k-reduced");
    sandbox.repro_on(POCL).exits(1).says("(expected)");
    sandbox.repro_on(OCLGRIND).exits(0);
}

#[test]
fn an_anonymized_miscompile_still_reproduces() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.clreduce("k.cl --anonymize --out out --time-limit 0.001").exits(0).says("may come from the original");
    sandbox.build_repro("out");
    sandbox.shell("grep -r scaled out unpacked").exits(1);
    sandbox.repro_on(POCL).exits(1);
}

#[test]
fn hostile_text_stays_text() {
    let sandbox = Sandbox::new();
    let name = "a ``` $(touch pwned) %n ??.cl";
    let text = "``` */ %n ??/ $(touch pwned) \\\" |";
    sandbox.write(name, format!("constant char s[] = \"{text}\";\nkernel void k(global uint *o, int n) {{ o[1] = abs_diff(n, (int){{0}}) >> 31; o[0] = s[n & 3]; }}"));
    sandbox.write("k.toml", LAUNCH);
    sandbox
        .command("--launch k.toml --out out --time-limit 0.001 --env 'K=*/ ` \"'")
        .arg(name)
        .output()
        .map(Ran::from)
        .unwrap()
        .exits(0);
    assert_eq!(sandbox.json("out/result.json")["stopped"], "time-limit");
    // OpenCL C has trigraphs.
    let text = text.replace("??/", "\\");
    assert!(sandbox.read("out/report.md").contains(&format!("````c\nconstant char s[] = \"{text}\";")));
    sandbox.build_repro("out");
    sandbox.repro_on(POCL).exits(1);
    assert!(!sandbox.path("pwned").exists());
}

#[test]
fn every_kind_of_argument_reaches_the_repro() {
    let kernel = "typedef struct { char c; int n; } S;
        kernel void k(global uint *o, global uint *same, global int *none, local int *l, S s, double2 d, constant half *h,
                      read_only image3d_t in, write_only image2d_t out, sampler_t sampler) {
          *l = read_imagei(in, sampler, (int4)(1, 0, 1, 0)).x + d.y + vload_half(1, h) + (none == 0);
          write_imagef(out, (int2)(0), (float4)(*l));
          same[1] = abs_diff(s.n, (int){0}) >> 31;
          same[1] *= *l == 341;
          printf(\"%d\\n\", *l);
        }";
    let args = [
        "buffer = 'uint'\ncount = 2",
        "same_as = 0",
        "null = true",
        "local = 4",
        "scalar = 'struct'\nfields = ['char', 'int']\nvalue = [1, -2147483648]",
        "scalar = 'double2'\nvalue = [0.5, 20]",
        "buffer = 'half'\nvalues = [1.5, 300]",
        "image = '3d'\nsize = [2, 2, 2]\nchannel = 'signed_int32'\nfill = 'iota'",
        "image = '2d'\nsize = [1, 1]",
        "sampler = { addressing = 'clamp' }",
    ];
    let sandbox = Sandbox::with(kernel, &format!("kernel = 'k'\nglobal = [1]\n[[arg]]\n{}", args.join("\n[[arg]]\n")));
    let ran = sandbox.clreduce("run k.cl --json").exits(0).json();
    assert_eq!((&ran["printed"], &ran["buffers"][3]["values"][0]), (&"341\n".into(), &341.0.into()));
    sandbox.clreduce("k.cl --time-limit 0.001").exits(0);
    sandbox.build_repro("k-reduced");
    sandbox.repro_on(POCL).exits(1).says("341");
}

#[test]
fn the_repro_of_a_depth_image_compiles_with_old_and_new_headers() {
    let sandbox = Sandbox::with(
        "kernel void k(global float *o, read_only image2d_t depth) { *o = read_imagef(depth, (int2)(0, 0)).x; }",
        "kernel = 'k'\nglobal = [1]\n[[arg]]\nbuffer = 'float'\ncount = 1\n\
         [[arg]]\nimage = '2d'\nsize = [1, 1]\norder = 'depth'\nchannel = 'float'",
    );
    let flags = sandbox.faulty("FAULT=crash FAULT_AT=launch FAULT_SOURCE=read_imagef");
    sandbox.clreduce(&format!("k.cl {flags} --time-limit 0.001")).exits(0);
    sandbox.build_repro("k-reduced");
    assert!(sandbox.read("unpacked/repro.c").contains("{CL_DEPTH, CL_FLOAT}"));
    // As Khronos's newer headers are for OpenCL 1.2.
    sandbox.write("newer/CL/cl.h", "#include_next <CL/cl.h>\n#undef CL_DEPTH\n");
    sandbox.shell("cc -std=c99 -Wall -Werror -isystem newer unpacked/repro.c -lOpenCL -o repro").exits(0);
    assert!(!matches!(sandbox.repro_on(OCLGRIND).code, Some(0 | 2)));
}

#[test]
fn printed_text_is_compared() {
    let sandbox = Sandbox::with(
        "kernel void k(global uint *o, int n) { printf(\"%u\\n\", abs_diff(n, (int){0}) >> 31); }",
        LAUNCH,
    );
    sandbox.clreduce("k.cl --time-limit 0.001").exits(0).says("printed: tested \"0\", reference \"1\"");
    sandbox.build_repro("k-reduced");
    sandbox.repro_on(POCL).exits(1);
    sandbox.repro_on(OCLGRIND).exits(0);
}

#[test]
fn without_oclgrind_it_ends_clean_and_logs_each_decision() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox
        .shell("CLREDUCE_OCLGRIND= clreduce check k.cl")
        .exits(0)
        .says("The interpreter agrees with the reference side.");
    let ran = sandbox
        .shell("CLREDUCE_OCLGRIND= clreduce k.cl -j 2 -v --log log")
        .exits(0)
        .says("stage search took")
        .says("Post ");
    assert!(ran.err.contains(": reject ") && ran.err.contains(": accept "), "{}", ran.err);
    assert_eq!(sandbox.json("k-reduced/result.json")["guard"], "clean");
    assert!(
        !sandbox.read("k-reduced/reduced.cl").contains("scaled")
            && !sandbox.read("k-reduced/report.md").contains("Oclgrind")
    );
    let log: Vec<serde_json::Value> =
        sandbox.read("log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        log.iter()
            .any(|event| event["decision"] == "reject" && event["reason"] == "no-failure" && event["pass"].is_string())
    );
    assert!(
        log.iter().any(|event| event["event"] == "stage" && event["name"] == "detect" && event["seconds"].is_f64())
    );
}

#[test]
fn one_driver_that_is_wrong_on_both_sides_is_reduced_against_the_interpreter() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.clreduce("check k.cl --ref-driver interpreter").exits(0).says("The interpreter is the only witness.");
    sandbox.clreduce("check k.cl --driver interpreter").exits(1).says("no-failure");
    sandbox.clreduce("k.cl --ref-options '' -j 2").exits(0).says("the interpreter is the only witness");
    assert!(sandbox.read("k-reduced/report.md").contains("| Interpreter (expected) |"));
    sandbox.build_repro("k-reduced");
    sandbox.repro_on(POCL).exits(1).says("(expected)");
    sandbox.repro_on(OCLGRIND).exits(0);
}

#[test]
fn a_result_that_is_not_clean_is_not_simply_to_be_posted() {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    let ran =
        sandbox.clreduce("k.cl --no-guard --time-limit 0.001").exits(0).says("This is not known to be a driver's bug.");
    assert!(!ran.out.contains("Post "));
}

#[test]
fn a_script_gets_the_driver_the_environment_and_the_runner() {
    let sandbox = Sandbox::with(MISCOMPILED, "");
    sandbox.script(
        "keeps",
        "test \"$COLOUR$RUNNER\" = redyes && grep -q liboclgrind \"$OCL_ICD_VENDORS\"/*.icd && grep -q abs_diff k.cl",
    );
    let flags = format!("k.cl --test keeps --force --time-limit 0.001 --runs 1 --driver {OCLGRIND}");
    sandbox.clreduce(&format!("{flags} --env COLOUR=red")).exits(1);
    sandbox.clreduce(&format!("{flags} --env COLOUR=red --runner 'env RUNNER=yes'")).exits(0);
}

#[test]
fn a_script_never_sees_a_name_saved_under_anonymize() {
    let sandbox = Sandbox::with(MISCOMPILED, "");
    let saved = sandbox.path("k-reduced").display().to_string();
    sandbox.script("keeps", &format!("grep -rs scaled '{saved}' >> '{saved}.leak'; grep -q abs_diff k.cl"));
    sandbox.clreduce("k.cl --test keeps --anonymize").exits(0);
    assert_eq!(sandbox.read("k-reduced.leak"), "");
}

#[test]
fn a_script_judges_kernels_and_c_programs() {
    let sandbox = Sandbox::with(&format!("// -g 1\n{MISCOMPILED}"), "");
    sandbox.script("keeps", "grep -q abs_diff k.cl && grep -q -- '-g 1' k.cl");
    sandbox.clreduce("k.cl --test keeps").exits(0);
    assert!(
        sandbox.read("k-reduced/reduced.cl").starts_with("// -g 1")
            && !sandbox.read("k-reduced/reduced.cl").contains("noise")
    );

    sandbox.write("host.c", "#include <stdio.h>\n#include <stdlib.h>\nstatic int twice(int x) { return 2 * x; }\nint main(void) { int local = twice(3); puts(\"hi\"); return local + 1; }\n");
    sandbox.script("greets", "cc -Werror=implicit host.c && ./a.out | grep -q hi");
    sandbox.clreduce("host.c --test greets").exits(0);
    assert!(
        sandbox.read("host-reduced/reduced.c").contains("puts")
            && !sandbox.read("host-reduced/reduced.c").contains("twice")
    );
    sandbox.script("never", "echo nope; exit 1");
    sandbox.clreduce("k.cl --test never --force").exits(1).says("nope");
}
