//! Exit codes, and standard output.

use std::io::Write;
use std::process::ExitCode;

use super::progress;
use crate::problem::Problem;
use crate::report::{Conclusion, VerdictName};
use crate::triage::BatchResult;

#[derive(Clone, Copy)]
pub(super) enum Exit {
    Done,
    NothingToReduce,
    BadInput,
    NoDriver,
    Undecided,
    Interrupted,
    /// Another program's exit code.
    Passed(u8),
}

impl From<VerdictName> for Exit {
    fn from(answer: VerdictName) -> Exit {
        match answer {
            VerdictName::Failure => Exit::Done,
            VerdictName::NoFailure | VerdictName::KernelFault | VerdictName::AllowedDifference => Exit::NothingToReduce,
            VerdictName::Unsure => Exit::Undecided,
        }
    }
}

impl From<BatchResult> for Exit {
    fn from(outcome: BatchResult) -> Exit {
        match outcome {
            BatchResult::Failures => Exit::Done,
            BatchResult::NothingToReduce => Exit::NothingToReduce,
            BatchResult::BadInput => Exit::BadInput,
            BatchResult::Undecided => Exit::Undecided,
        }
    }
}

impl From<&anyhow::Error> for Exit {
    fn from(error: &anyhow::Error) -> Exit {
        match error.downcast_ref::<Problem>() {
            Some(Problem::NoDriver(_) | Problem::Machine(_)) => Exit::NoDriver,
            Some(Problem::Undecided(_)) => Exit::Undecided,
            Some(Problem::Interrupted) => Exit::Interrupted,
            None => Exit::BadInput,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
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
}

/// Prints a result. A reader that has gone away, as `head` does, changes nothing.
pub(super) fn answer(text: &str, exit: Exit) -> Exit {
    match writeln!(std::io::stdout().lock(), "{}", progress::harmless(text.trim_end())) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            progress::diagnose(&format!("error: cannot write to standard output: {error}"));
            Exit::BadInput
        }
        _ => exit,
    }
}

pub(super) fn conclude(conclusion: &Conclusion) -> Exit {
    let lines = [format!("{}: {}", conclusion.verdict, conclusion.reason)]
        .into_iter()
        .chain(conclusion.details.iter().cloned());
    answer(&lines.collect::<Vec<_>>().join("\n  "), conclusion.verdict.into())
}
