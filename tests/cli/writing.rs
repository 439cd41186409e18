//! clreduce replaces only what it wrote itself, never an input, and never through a link.

use crate::support::*;

fn with_script() -> Sandbox {
    let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
    sandbox.script("keeps", "grep -q abs_diff k.cl");
    sandbox.write("precious", "mine");
    sandbox
}

#[test]
fn a_log_replaces_only_a_log() {
    let sandbox = with_script();
    sandbox.write("events", "{\"event\":\"stage\",\"name\":\"my deploy\"}\n");
    sandbox.shell("ln -s precious link; ln -s missing dangling; ln k.cl twin").exits(0);
    for command in ["", "check k.cl", "triage k.cl", "watch"] {
        for log in ["k.cl", "k.toml", "new.toml", "precious", "events", "link", "dangling", "twin"] {
            let application = if command == "watch" { "-- true" } else { "" };
            sandbox.clreduce(&format!("{command} --log {log} {application}")).exits(2).says(log);
        }
    }
    assert_eq!(
        sandbox.shell("cat k.cl k.toml precious; ls missing new.toml").out,
        format!("{MISCOMPILED}{LAUNCH}mine")
    );
    let check = format!("check k.cl --driver {OCLGRIND} --log");
    for _ in 0..2 {
        sandbox.clreduce(&format!("{check} run.log")).exits(1);
        assert_eq!(sandbox.read("run.log").matches("\"load\"").count(), 1);
    }
    sandbox.clreduce(&format!("{check} /dev/stderr")).exits(1).says("\"load\"");
}

#[test]
fn a_file_of_the_user_s_is_in_the_way_even_of_force() {
    let sandbox = with_script();
    for name in ["report.md", "result.json", "repro.c", "reduced.cl", ".state.json"] {
        sandbox.write(&format!("with{name}/{name}"), "mine");
        for flag in ["--force", "--resume"] {
            sandbox
                .clreduce(&format!("k.cl --test keeps --out with{name} {flag}"))
                .exits(2)
                .says("clreduce did not write it");
        }
        assert_eq!(sandbox.shell(&format!("cd with{name}; ls -A; cat {name}")).out, format!("{name}\nmine"));
    }
    sandbox.write("locked/.lock", "mine");
    sandbox.script("never", "exit 1");
    sandbox
        .shell("mkdir empty; clreduce k.cl --test never --out empty; clreduce k.cl --test never --out locked")
        .exits(1);
    assert!(sandbox.path("empty").is_dir() && sandbox.read("locked/.lock") == "mine");
}

#[test]
fn an_index_replaces_only_an_index_and_an_edited_one_is_kept() {
    let sandbox = with_script();
    let triage = format!("triage k.cl --driver {OCLGRIND}");
    for name in ["index.md", "index.json"] {
        sandbox.write(&format!("with{name}/{name}"), "# Triage of my own");
        sandbox.clreduce(&format!("{triage} --out with{name}")).exits(2).says("clreduce did not write it");
        sandbox.clreduce(&format!("watch --out with{name} -- touch ran")).exits(2).says(name);
        assert_eq!(sandbox.read(&format!("with{name}/{name}")), "# Triage of my own");
    }
    assert!(!sandbox.path("ran").exists());
    sandbox
        .shell(&format!(
            "clreduce {triage}; clreduce {triage}; sed -i '$s/.*/notes/' triaged/index.md; clreduce {triage}"
        ))
        .exits(1);
    assert_eq!(
        sandbox.shell("ls triaged; tail -1 triaged/edited-*").out,
        "edited-1-index.md\nindex.json\nindex.md\nnotes\n"
    );
}

#[test]
fn nothing_is_written_through_a_link() {
    let sandbox = with_script();
    let triage = format!("triage k.cl --driver {OCLGRIND}");
    sandbox.shell("mkdir mine").exits(0);
    for (link, target, command) in [
        ("k-reduced", "mine", "k.cl --test keeps"),
        ("a/reduced.cl", "../precious", "k.cl --test keeps --out a --force"),
        ("b/.lock", "../made", "k.cl --test keeps --out b"),
        ("triaged", "mine", &triage),
        ("c/index.md", "../precious", &format!("{triage} --out c")),
        ("d/.kernels", "../mine", &format!("{triage} --out d")),
        ("e/launches", "../mine", "watch --out e -- true"),
        ("captured", "mine", "capture -- true"),
        ("new.toml", "made", "init k.cl --launch new.toml --force"),
    ] {
        sandbox
            .shell(&format!("mkdir -p $(dirname {link}); ln -s {target} {link}; clreduce {command}"))
            .exits(2)
            .says("is a link");
    }
    assert_eq!(sandbox.shell("cat precious; ls -A mine made").out, "minemine:\n");
}

#[test]
fn init_replaces_only_a_launch_file() {
    let sandbox = with_script();
    for name in ["k.cl", "./k.cl", "precious"] {
        sandbox.clreduce(&format!("init k.cl --force --launch {name}")).exits(2).says("cannot write");
    }
    assert_eq!(sandbox.shell("cat k.cl precious").out, format!("{MISCOMPILED}mine"));
    sandbox.clreduce("init k.cl --force").exits(0);
    assert_ne!(sandbox.read("k.toml"), LAUNCH);
}

#[test]
fn a_second_triage_is_refused_and_a_second_capture_loses_nothing() {
    let sandbox = with_habits();
    sandbox.write("k.cl", MISCOMPILED);
    let first = sandbox.start("watch -- sh -c 'touch begun; until [ -f done ]; do sleep 0.01; done'");
    wait_until(|| sandbox.path("begun").exists());
    for command in ["triage k.cl", "triage k.cl --shard 1/2", "watch -- true"] {
        sandbox.clreduce(command).exits(2).says("another clreduce is working");
    }
    sandbox.write("done", "");
    finish(first).exits(4);

    sandbox.write("one/driver.icd", OCLGRIND);
    let capture = "OCL_ICD_VENDORS=$PWD/one/ clreduce capture --per-kernel 100 -- ./app many";
    sandbox.shell(&format!("{capture} & {capture} & {capture}; wait")).never_says("left out");
    assert_eq!(sandbox.shell("ls captured/*/kernel.toml").out.lines().count(), 300);
}
