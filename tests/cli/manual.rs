//! The commands and launch files that the manual shows.

use std::fs;

use crate::support::*;

/// The contents of the fenced blocks with this tag, in all pages.
fn blocks(tag: &str) -> Vec<String> {
    let pages = fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([project("README.md")]);
    let pages: Vec<String> = pages
        .filter(|page| page.extension().is_some_and(|end| end == "md"))
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    pages
        .iter()
        .flat_map(|page| page.split("```").skip(1).step_by(2))
        .filter_map(|block| Some(block.strip_prefix(tag)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

/// A `console` block is run as it stands, beside the demo's files, and must print the lines that it shows.
#[test]
fn console_blocks_print_what_they_show() {
    let sessions = blocks("console");
    assert!(sessions.len() >= 3);
    for session in sessions {
        let sandbox = Sandbox::new();
        sandbox
            .shell(&format!(
                "cp '{}'/kernel.* . && cc '{}' -lOpenCL -o my-app",
                project("corpus/demo").display(),
                project("tests/fixtures/application.c").display()
            ))
            .exits(0);
        // A command must exit with 0, unless the next one shows its code.
        let mut steps = session.split("$ ").skip(1).map(|step| step.split_once('\n').unwrap()).peekable();
        while let Some((command, shown)) = steps.next() {
            let code =
                steps.next_if(|(next, _)| *next == "echo $?").map_or(0, |(_, code)| code.trim().parse().unwrap());
            shown
                .lines()
                .filter(|line| *line != "...")
                .fold(sandbox.shell(command).exits(code), |ran, line| ran.says(line));
        }
    }
}

/// The others need a cluster or a driver that may not be here, so only their flags can be checked.
#[test]
fn other_commands_parse() {
    let sandbox = Sandbox::new();
    let text = blocks("sh").concat();
    let commands: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("clreduce ")).collect();
    assert!(commands.len() >= 5);
    for line in commands {
        let flags = line.split(" #").next().unwrap().split(" > ").next().unwrap().split(" -- ").next().unwrap();
        sandbox.clreduce(&format!("{} --help", flags.replace("$SLURM_ARRAY_TASK_ID", "1"))).exits(0).says("Usage");
    }
}

#[test]
fn the_launch_file_runs_with_its_kernel() {
    let kernel = blocks("c").into_iter().find(|block| block.contains("kernel void step")).unwrap();
    Sandbox::with(&kernel, &blocks("toml")[0]).clreduce("lint k.cl").exits(0);
}

#[test]
fn it_describes_itself() {
    let sandbox = Sandbox::new();
    sandbox.clreduce("--version").exits(0).says(env!("CARGO_PKG_VERSION"));
    sandbox.clreduce("completions bash").exits(0).says("--ref-driver");
    let page = sandbox.clreduce("man").exits(0).says(".TH clreduce 1").out;
    let commands = regex::regex!(r"(?m)^clreduce\\-(\w+)\(1\)").captures_iter(&page).map(|found| found[1].to_owned());
    let commands: Vec<String> = commands.filter(|name| name != "help").collect();
    assert!(commands.len() > 10);
    commands.iter().fold(sandbox.clreduce("--help").exits(0), |help, name| help.says(&format!("\n  {name} ")));
    sandbox.clreduce("devices").exits(0).says("Portable Computing Language").says("liboclgrind");
}
