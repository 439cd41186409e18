//! Chooses among guessed launches, for the commands that take only one.

use super::{Candidate, Input};
use crate::events::{Reporter, SilentReporter};
use crate::interpreter::Wanted;
use crate::interpreter::{FindingKind, OutputMemory, Outputs};
use crate::oracle::Timeouts;
use crate::problem::Problem;
use crate::sides::interpret;

/// The first guess with which the kernel has no fault and writes something; else the one that comes closest.
pub(crate) fn best_guess(mut input: Input, reporter: &dyn Reporter) -> Result<Candidate, Problem> {
    let mut flaws = Vec::new();
    for candidate in input.guesses() {
        let answer = interpret(
            &candidate.case,
            &Default::default(),
            &Default::default(),
            Wanted::OneRun,
            Some(Timeouts::GUESS),
            &SilentReporter,
        )?;
        let is_idle = |outputs: &Outputs| {
            outputs.printed.is_empty() && !outputs.memories.iter().flatten().any(OutputMemory::is_changed)
        };
        flaws.push(match &answer.ending {
            Err(finding) if finding.kind == FindingKind::Unfinished => GuessDefect::Endless,
            Err(finding) if finding.kind.is_gap() || !finding.may_come_from_launch => GuessDefect::None,
            Err(finding)
                if matches!(
                    finding.kind,
                    FindingKind::OutOfBounds | FindingKind::NullPointer | FindingKind::PointerArithmetic
                ) =>
            {
                GuessDefect::StrayAccess
            }
            Err(_) => GuessDefect::Fault,
            Ok(outputs) if is_idle(outputs) => GuessDefect::Idle,
            Ok(_) if answer.findings.iter().any(|finding| !finding.kind.is_gap()) => GuessDefect::HarmlessFault,
            Ok(_) => GuessDefect::None,
        });
        if flaws.last() == Some(&GuessDefect::None) {
            break;
        }
    }
    let (index, flaw) = flaws.into_iter().enumerate().min_by_key(|(_, flaw)| *flaw).unwrap_or((0, GuessDefect::None));
    match flaw {
        GuessDefect::None => {}
        GuessDefect::Idle => reporter.say("note: with this launch the kernel writes nothing"),
        GuessDefect::Endless => reporter.say("note: with this launch the kernel may not end"),
        _ => reporter.say("note: with this launch the kernel meets a fault; `clreduce lint` shows it"),
    }
    Ok(input.candidates.swap_remove(index))
}

/// The least grave first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GuessDefect {
    None,
    /// A fault that lets the run go on.
    HarmlessFault,
    Fault,
    Idle,
    Endless,
    StrayAccess,
}
