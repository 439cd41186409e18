//! Chooses among guessed launches, for the commands that take only one.

use std::cell::LazyCell;
use std::time::Duration;

use super::{Candidate, Input, Narrator};
use crate::oracle::guard::{Depth, Guard};
use crate::problem::Problem;

const PATIENCE: Duration = Duration::from_secs(10);

/// The first guess with which the kernel has no fault and writes something; else the one that comes closest.
pub(crate) fn best_guess(mut input: Input, narrator: &dyn Narrator) -> Result<Candidate, Problem> {
    let (guard, mut flaws) = (LazyCell::new(|| Guard::new(None, false, Some(PATIENCE))), Vec::new());
    for candidate in input.guesses() {
        let inspection = guard.inspect(&candidate.case, Depth::Full)?;
        let from_launch = || inspection.faults.iter().filter(|fault| fault.may_come_from_launch());
        flaws.push(match () {
            () if from_launch().any(|fault| fault.is_stray_access()) => Flaw::StrayAccess,
            () if inspection.has_output(&candidate.case) == Some(false) => Flaw::Idle,
            () if from_launch().next().is_some() => Flaw::Fault,
            () => Flaw::None,
        });
        if flaws.last() == Some(&Flaw::None) {
            break;
        }
    }
    let (index, flaw) = flaws.into_iter().enumerate().min_by_key(|(_, flaw)| *flaw).unwrap_or((0, Flaw::None));
    match flaw {
        Flaw::None => {}
        Flaw::Idle => narrator.say("note: with this launch the kernel writes nothing"),
        _ => narrator.say("note: with this launch the kernel meets a fault; `clreduce lint` shows it"),
    }
    Ok(input.candidates.swap_remove(index))
}

/// The least grave first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    None,
    Fault,
    Idle,
    StrayAccess,
}
