//! The commands in `--help`, grouped by what a user wants to do.

use clap::Command;

const TASKS: [(&str, &[&str]); 5] = [
    ("Find out whose fault it is", &["watch", "lint", "check"]),
    ("Get a patch to ship today", &["fix"]),
    ("Work with many kernels", &["capture", "import", "triage"]),
    ("Look at one kernel", &["run", "init", "format"]),
    ("Set up", &["devices", "completions", "man"]),
];

const USAGE: &str = "clreduce [OPTIONS] [KERNEL]    Reduce a kernel that breaks a driver\n       clreduce <COMMAND>";

/// clap has only one list of commands, so that is hidden, and these lists take its place.
pub(super) fn by_task(command: Command) -> Command {
    let line = |name: &&str| {
        let about = command.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
        format!("  {name:<12} {}\n", about.unwrap_or_default())
    };
    let lists: String = TASKS
        .iter()
        .map(|(task, names)| format!("{task}:\n{}\n", names.iter().map(line).collect::<String>()))
        .collect();
    let template = format!("{{about}}\n\n{{usage-heading}} {USAGE}\n\n{lists}{{all-args}}{{after-help}}");
    command.mut_subcommands(|own| own.hide(true)).help_template(template)
}
