//! Files from a stranger do nothing but what a kernel does.

use crate::support::*;

#[test]
fn options_that_load_or_write_need_the_users_word() {
    for options in ["-D@notes.txt", "@notes.txt", "-Xclang -load -Xclang ./a.so", "-o out"] {
        let sandbox = Sandbox::with(MISCOMPILED, &format!("options = '{options}'\n{LAUNCH}"));
        for command in ["", "check", "run"] {
            sandbox.clreduce(&format!("{command} k.cl")).exits(2).says("k.toml:1").says("--trust-options");
        }
    }
    let sandbox = Sandbox::with(MISCOMPILED, &format!("options = '-fno-builtin'\n{LAUNCH}"));
    sandbox.clreduce(&format!("run k.cl --trust-options --driver {OCLGRIND}")).exits(0);
}

#[test]
fn lint_gives_no_driver_the_kernel_or_its_options() {
    let source = format!("#if defined(cl_khr_fp64) && __OPENCL_VERSION__\n#endif\n{MISCOMPILED}");
    let sandbox = Sandbox::with(&source, &format!("options = '-Xclang -load'\n{LAUNCH}"));
    sandbox
        .clreduce(&format!("lint k.cl {}", sandbox.faulty("FAULT=hang FAULT_AT=context")))
        .exits(4)
        .says("`-Xclang`");
}

#[test]
fn no_text_of_a_launch_file_reaches_the_host_s_compiler() {
    let sandbox = Sandbox::with(MISCOMPILED, &format!("options = '-DMARK=1 -Wmark'\n{LAUNCH}"));
    for name in ["cc", "clang", "cpp"] {
        sandbox.script(&format!("bin/{name}"), "echo \"$@\" >> \"$SANDBOX/called\"; exit 1");
    }
    sandbox.shell(&format!("PATH=$PWD/bin:$PATH clreduce k.cl {}", sandbox.faulty(CRASH))).exits(0);
    assert!(sandbox.read("called").lines().all(|line| line == "repro.c -lOpenCL -o repro.exe"));
}

#[test]
fn a_runner_s_executable_is_one_word_and_one_worker() {
    let sandbox = Sandbox::new();
    sandbox.script("ssh", "shift; exec sh -c \"$*\"");
    sandbox.script("my $(touch pwned)/exe", "exec clreduce \"$@\"");
    let flags = format!("--driver {OCLGRIND} --runner './ssh host' --runner-exe './my $(touch pwned)/exe'");
    sandbox.clreduce(&format!("devices {flags}")).exits(0).says("Oclgrind");
    assert!(!sandbox.path("pwned").exists());

    sandbox.script("twice", "\"$@\" < /dev/null; exec \"$@\"");
    sandbox.clreduce("devices --runner ./twice").exits(3).says("--ntasks=1");
}
