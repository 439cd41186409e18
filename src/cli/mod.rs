//! The command line: flags in, messages and exit codes out.

mod arguments;
mod collect;
mod flags;
mod inspect;
mod lint;
mod log;
mod progress;
mod reduce;
mod run;
mod values;

use std::io::Write;
use std::process::ExitCode;

use clap::CommandFactory;

use crate::job::{Answer, Conclusion};
use crate::problem::Problem;
use crate::{os, worker};
use arguments::{Arguments, Command};

#[derive(Clone, Copy)]
enum Exit {
    Done,
    NothingToReduce,
    BadInput,
    NoDriver,
    Undecided,
    Interrupted,
    /// Another program's exit code.
    Passed(u8),
}

impl From<Answer> for Exit {
    fn from(answer: Answer) -> Exit {
        match answer {
            Answer::Failure => Exit::Done,
            Answer::NoFailure | Answer::KernelFault | Answer::AllowedDifference => Exit::NothingToReduce,
            Answer::Unsure => Exit::Undecided,
        }
    }
}

pub(crate) fn main() -> ExitCode {
    let exit = Arguments::read().and_then(dispatch).unwrap_or_else(|error| {
        progress::diagnose(&format!("error: {error:#}"));
        match error.downcast_ref::<Problem>() {
            Some(Problem::NoDriver(_) | Problem::Machine(_)) => Exit::NoDriver,
            Some(Problem::Undecided(_)) => Exit::Undecided,
            Some(Problem::Interrupted) => Exit::Interrupted,
            None => Exit::BadInput,
        }
    });
    ExitCode::from(match exit {
        Exit::Done => 0,
        Exit::NothingToReduce => 1,
        Exit::BadInput => 2,
        Exit::NoDriver => 3,
        Exit::Undecided => 4,
        Exit::Interrupted => 130,
        Exit::Passed(code) => code,
    })
}

fn dispatch(arguments: Arguments) -> anyhow::Result<Exit> {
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
    match arguments.command {
        None => reduce::reduce(arguments.reduce),
        Some(Command::Watch(arguments)) => collect::watch(arguments),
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
            clap_complete::generate(shell, &mut Arguments::command(), "clreduce", &mut script);
            Ok(answer(&os::decode_text(&script), Exit::Done))
        }
        Some(Command::Man) => {
            let mut page = Vec::new();
            clap_mangen::Man::new(Arguments::command()).render(&mut page)?;
            Ok(answer(&os::decode_text(&page), Exit::Done))
        }
        Some(Command::Worker { .. }) => unreachable!("workers have returned above"),
    }
}

/// Prints a result. A reader that has gone away, as `head` does, changes nothing.
fn answer(text: &str, exit: Exit) -> Exit {
    match writeln!(std::io::stdout().lock(), "{}", progress::harmless(text.trim_end())) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            progress::diagnose(&format!("error: cannot write to standard output: {error}"));
            Exit::BadInput
        }
        _ => exit,
    }
}

fn conclude(conclusion: &Conclusion) -> Exit {
    let lines = [format!("{}: {}", conclusion.verdict, conclusion.reason)]
        .into_iter()
        .chain(conclusion.details.iter().cloned());
    answer(&lines.collect::<Vec<_>>().join("\n  "), conclusion.verdict.into())
}
