//! The interpreter alone: is the kernel valid, with this launch?

use std::time::Duration;

use crate::case::Case;
use crate::events::Reporter;
use crate::input::{Candidate, Input};
use crate::interpreter::{FindingKind, Interpretation, Target, Wanted};
use crate::problem::Problem;
use crate::sides::interpret;
use crate::syntax::Node;

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Validity {
    Clean,
    KernelFault,
    /// There is a fault, but the launch was guessed and may be its cause.
    FaultUnderGuess,
    Gap,
}

pub(crate) struct Linted<'a> {
    pub candidate: &'a Candidate,
    pub answer: Interpretation,
    pub validity: Validity,
    /// What was asked for, and not done.
    pub left_out: Option<String>,
}

fn asks_for_an_id(case: &Case) -> bool {
    let functions = case.kernel().map(Node::reachable_functions).unwrap_or_default();
    let mut calls = functions.iter().flat_map(|function| function.subtree()).filter_map(Node::builtin);
    calls.any(|name| name.starts_with("get_") && name.ends_with("_id"))
}

/// With a guessed launch, a fault counts against the kernel only if no launch could be its cause.
pub(crate) fn lint<'a>(
    input: &'a Input,
    target: &Target,
    timeout: Option<Duration>,
    reporter: &dyn Reporter,
) -> Result<Linted<'a>, Problem> {
    let lint = |candidate: &'a Candidate| {
        // What follows a fault of the guess says nothing of the kernel.
        let wanted = if candidate.guess.is_some() { Wanted::OneRun } else { Wanted::AllFaults };
        let answer = interpret(&candidate.case, &Default::default(), target, wanted, timeout, reporter)?;
        let (gaps, faults): (Vec<_>, Vec<_>) = answer.all_findings().partition(|finding| finding.kind.is_gap());
        let is_unlaunched = candidate.case.launch.call.is_none();
        let left_out = is_unlaunched.then(|| "the launch file names no kernel, so nothing was run".into());
        let validity = if faults.iter().any(|fault| candidate.guess.is_none() || !fault.may_come_from_launch) {
            Validity::KernelFault
        } else if !faults.is_empty() {
            Validity::FaultUnderGuess
        } else if !gaps.is_empty() || left_out.is_some() {
            Validity::Gap
        } else {
            Validity::Clean
        };
        Ok(Linted { candidate, answer, validity, left_out })
    };
    // With the group size left open as the launch has it, what depends on that size gets a note.
    let is_open =
        |candidate: &&Candidate| candidate.case.launch.call.as_ref().is_some_and(|call| call.range.local.is_none());
    let mut linted = lint(input.candidates.iter().find(is_open).unwrap_or(&input.candidates[0]))?;
    if linted.validity == Validity::FaultUnderGuess {
        // One work-item cannot race, so that guess would only hide the race of a kernel that is written for many.
        let has_race = linted.answer.all_findings().any(|finding| finding.kind == FindingKind::Race);
        let hides_race = |case: &Case| has_race && case.launch.items() == 1 && asks_for_an_id(case);
        let mut others = input.guesses().skip(1).filter(|other| !hides_race(&other.case)).map(lint);
        linted = others
            .find(|other| !matches!(other, Ok(Linted { validity: Validity::FaultUnderGuess, .. })))
            .unwrap_or(Ok(linted))?;
    }
    linted.candidate.announce_guess(reporter);
    Ok(linted)
}
