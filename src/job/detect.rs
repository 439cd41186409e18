//! Finds the candidate that shows the failure.

use super::{Candidate, Input, Narrator};
use crate::oracle::{Oracle, Question, Rig, Verdict};
use crate::problem::Problem;

pub(crate) struct Detection {
    pub candidate: Candidate,
    pub verdict: Verdict,
}

impl Detection {
    /// Whether the kernel's fault may be only that of a bad guess at its launch.
    pub fn blames_guess(&self) -> bool {
        let is_guessed = self.candidate.guess.is_some();
        matches!(&self.verdict, Verdict::KernelFault(inspection) if is_guessed && inspection.faults.iter().all(|fault| fault.may_come_from_launch()))
    }

    /// How much the verdict says. From [`FINAL`] up, no other candidate can say more.
    fn weight(&self) -> u8 {
        match &self.verdict {
            Verdict::Failure(failure) if failure.inspection.faults.is_empty() || self.candidate.guess.is_none() => 9,
            Verdict::Unexpected(..) => 9,
            Verdict::KernelFault(_) if !self.blames_guess() => 8,
            Verdict::Failure(_) => 6,
            Verdict::Unsure(_) => 5,
            Verdict::Allowed(_) => 4,
            Verdict::NoFailure { other, .. } => 2 + u8::from(other.is_some()),
            Verdict::KernelFault(_) => 1,
            Verdict::Endless => 0,
        }
    }
}

const FINAL: u8 = 8;
/// Each of these costs a whole timeout.
const MOST_ENDLESS: usize = 2;

pub(crate) fn detect(
    rig: &Rig,
    input: &Input,
    question: &Question,
    narrator: &dyn Narrator,
) -> anyhow::Result<Detection> {
    let (mut best, mut endless): (Option<Detection>, _) = (None, 0);
    for candidate in &input.candidates {
        // What is left open can only add a failure where there was none. The guard has seen this kernel already.
        let is_second_look = candidate.left_open.is_some() && best.is_some();
        let has_answer = best.as_ref().is_some_and(|best| !matches!(best.verdict, Verdict::NoFailure { .. }));
        let once = Question { runs: 1, allows_faults: question.allows_faults || is_second_look, ..question.clone() };
        let is_uneventful = || {
            matches!(
                rig.unguarded().examine(&candidate.case, &once, &candidate.map),
                Ok(Verdict::NoFailure { other: None, .. })
            )
        };
        if is_second_look && (has_answer || is_uneventful()) {
            continue;
        }
        match &candidate.guess {
            _ if best.is_none() => candidate.announce_guess(narrator),
            Some(guess) if candidate.left_open.is_none() => {
                narrator.say(&format!("trying another guess: {}", guess.summary))
            }
            _ => {}
        }
        let found = match examine(rig, candidate, &once) {
            Ok(found) => found,
            Err(error) if best.is_none() || error.is::<Problem>() => return Err(error),
            Err(_) => continue,
        };
        endless += usize::from(matches!(found.verdict, Verdict::Endless));
        let found = best.take().filter(|best| best.weight() >= found.weight()).unwrap_or(found);
        if found.weight() >= FINAL || endless == MOST_ENDLESS {
            return Ok(found);
        }
        best = Some(found);
    }
    let best = best.expect("an input has at least one candidate");
    if !matches!(best.verdict, Verdict::NoFailure { .. } | Verdict::Allowed(_)) || question.runs <= 1 {
        return Ok(best);
    }
    narrator.say(&format!("no failure in the first run; trying up to {} in all", question.runs));
    let mut again = examine(rig, &best.candidate, &Question { runs: question.runs - 1, ..question.clone() })?;
    match &mut again.verdict {
        Verdict::Failure(failure) => failure.rate.count(false),
        Verdict::NoFailure { runs, .. } => *runs += 1,
        _ => {}
    }
    Ok(again)
}

fn examine(rig: &Rig, candidate: &Candidate, question: &Question) -> anyhow::Result<Detection> {
    let verdict = match (rig.examine(&candidate.case, question, &candidate.map)?, candidate.left_open) {
        (Verdict::Failure(failure), Some(why))
            if failure.signature.oracle != Oracle::Crash && failure.signature.needs_witness() =>
        {
            Verdict::Unsure(format!("there is a {}, but {why}", failure.signature))
        }
        (verdict, _) => verdict,
    };
    Ok(Detection { candidate: candidate.clone(), verdict })
}
