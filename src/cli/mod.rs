//! The command line: flags in, messages and exit codes out.

mod arguments;
mod collect;
mod exit;
mod fix;
mod flags;
mod gate;
mod help;
mod inspect;
mod lint;
mod lint_application;
mod log;
mod progress;
mod reduce;
mod run;
mod values;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::{os, worker};
use arguments::{Command, CommandLine};
use exit::{Exit, answer};

pub(crate) fn main() -> ExitCode {
    let exit = CommandLine::read().and_then(dispatch).unwrap_or_else(|error| {
        progress::diagnose(&format!("error: {error:#}"));
        Exit::from(&error)
    });
    exit.into()
}

fn dispatch(arguments: CommandLine) -> anyhow::Result<Exit> {
    if let Some(Command::Worker { child, confined, folder }) = &arguments.command {
        os::name_process();
        match confined {
            Some(program) => std::process::exit(worker::run_confined(program)?),
            None if *child => worker::run_child()?,
            None if *folder => os::GuardedFolder::serve()?,
            None => worker::run_supervisor()?,
        }
        return Ok(Exit::Done);
    }
    os::catch_interrupts()?;
    os::survive_write_errors();
    os::map_large_blocks();
    match arguments.command {
        None => reduce::reduce(arguments.reduce),
        Some(Command::Watch(arguments)) => collect::watch(arguments),
        Some(Command::Fix(arguments)) => fix::fix(arguments),
        Some(Command::Check(arguments)) => inspect::check(arguments),
        Some(Command::Lint(arguments)) => lint::lint(arguments),
        Some(Command::Run(arguments)) => run::run(arguments),
        Some(Command::Init(arguments)) => inspect::init(arguments),
        Some(Command::Format(arguments)) => inspect::format(arguments),
        Some(Command::Devices(arguments)) => inspect::devices(arguments),
        Some(Command::Capture(arguments)) => collect::capture(arguments),
        Some(Command::Import(arguments)) => collect::import(arguments),
        Some(Command::Triage(arguments)) => collect::triage(arguments),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "clreduce", &mut script);
            Ok(answer(&os::decode_text(&script), Exit::Done))
        }
        Some(Command::Man) => {
            let mut page = Vec::new();
            clap_mangen::Man::new(CommandLine::command()).render(&mut page)?;
            Ok(answer(&os::decode_text(&page), Exit::Done))
        }
        Some(Command::Worker { .. }) => unreachable!("workers have returned above"),
    }
}
