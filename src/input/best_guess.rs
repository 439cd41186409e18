//! Chooses among guessed launches, for the commands that take only one.

use super::{Candidate, Input};
use crate::events::Narrator;
use crate::interpreter::{FindingKind, Output, Outputs};
use crate::oracle::Timeouts;
use crate::problem::Problem;
use crate::sides::interpret;

/// The first guess with which the kernel has no fault and writes something; else the one that comes closest.
pub(crate) fn best_guess(mut input: Input, narrator: &dyn Narrator) -> Result<Candidate, Problem> {
    let mut flaws = Vec::new();
    for candidate in input.guesses() {
        let answer = interpret(&candidate.case, &Default::default(), false, Some(Timeouts::GUESS))?;
        let is_idle = |outputs: &Outputs| {
            outputs.printed.is_empty() && !outputs.memories.iter().flatten().any(Output::is_changed)
        };
        flaws.push(match &answer.ending {
            Err(finding) if finding.kind == FindingKind::Unfinished => Flaw::Endless,
            Err(finding) if finding.kind.is_gap() || !finding.kind.may_come_from_launch() => Flaw::None,
            Err(finding)
                if matches!(
                    finding.kind,
                    FindingKind::OutOfBounds | FindingKind::NullPointer | FindingKind::PointerArithmetic
                ) =>
            {
                Flaw::StrayAccess
            }
            Err(_) => Flaw::Fault,
            Ok(outputs) if is_idle(outputs) => Flaw::Idle,
            Ok(_) if answer.findings.iter().any(|finding| !finding.kind.is_gap()) => Flaw::Blemish,
            Ok(_) => Flaw::None,
        });
        if flaws.last() == Some(&Flaw::None) {
            break;
        }
    }
    let (index, flaw) = flaws.into_iter().enumerate().min_by_key(|(_, flaw)| *flaw).unwrap_or((0, Flaw::None));
    match flaw {
        Flaw::None => {}
        Flaw::Idle => narrator.say("note: with this launch the kernel writes nothing"),
        Flaw::Endless => narrator.say("note: with this launch the kernel may not end"),
        _ => narrator.say("note: with this launch the kernel meets a fault; `clreduce lint` shows it"),
    }
    Ok(input.candidates.swap_remove(index))
}

/// The least grave first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    None,
    /// A fault that lets the run go on.
    Blemish,
    Fault,
    Idle,
    Endless,
    StrayAccess,
}
