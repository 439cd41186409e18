//! One run of a variant: does it show the failure?

use super::{Pursuit, Warmth};
use crate::case::Case;
use crate::oracle::explain::{Explanation, prints};
use crate::oracle::guard::Inspection;
use crate::oracle::{Differences, Oracle, Pair, Signature, Which, side_by_side};
use crate::problem::Problem;
use crate::worker::{Fate, Limits, Outcome, Phase, Start};

const MOST_SIDE_FINDINGS: usize = 3;

/// A run that showed the failure.
#[derive(Clone)]
pub(crate) struct Hit {
    pub pair: Pair,
    pub differences: Differences,
}

/// One run's answer.
pub(super) enum Sight {
    Hit(Box<Hit>),
    Miss,
    /// It ran out of time or memory.
    Blind,
}

impl Sight {
    fn missed_by(outcome: &Outcome) -> Sight {
        if matches!(outcome.fate, Fate::TimedOut | Fate::Exhausted | Fate::Killed | Fate::Starved) {
            Sight::Blind
        } else {
            Sight::Miss
        }
    }
}

impl Pursuit<'_> {
    /// One run, of as few sides as can settle it.
    pub(super) fn look(
        &self,
        case: &Case,
        start: Start,
        limits: Limits,
        inspection: Option<&Inspection>,
    ) -> Result<Sight, Problem> {
        let built_only = (self.signature.phase == Phase::Build).then(|| case.without_call());
        let run =
            |which: Which, start, limits| self.rig.side(which).run(built_only.as_ref().unwrap_or(case), start, limits);
        let outlier = self.state().outlier;
        let first_side = outlier.unwrap_or(self.signature.side);
        let run_second = || match self.signature.oracle {
            _ if !self.signature.needs_witness() => Ok(Outcome::skipped()),
            // Either side's value may hang on what its process did before, so both start alike.
            Oracle::Mismatch => run(first_side.other(), start, limits),
            oracle => {
                let patience = if oracle == Oracle::Hang { 3 } else { 1 };
                let limits = Limits { build: limits.build * patience, launch: limits.launch * patience, ..limits };
                run(first_side.other(), if start == Start::Fresh { Start::Built } else { start }, limits)
            }
        };
        // A fresh run of what has shown in a warm one nearly always needs its second side.
        let is_expected = start == Start::Fresh && !self.rate().is_flaky() && self.state().warmth != Warmth::Hides;
        let (first, second) = side_by_side(|| run(first_side, start, limits), || is_expected.then(run_second));
        let first = first?;
        self.note_other_crash(case, first_side, &first, inspection);
        let is_promising = match (self.signature.oracle, first.outputs()) {
            (Oracle::Mismatch, Some(outputs)) => {
                let predicted = inspection.and_then(Inspection::outputs).filter(|_| outlier.is_some());
                predicted.is_none_or(|predicted| {
                    !Differences::between(&case.launch, [outputs, predicted], prints(case)).is_empty()
                })
            }
            _ => self.signature.recurs_in(&first, self.pattern.as_ref()),
        };
        if !is_promising {
            return Ok(Sight::missed_by(&first));
        }
        let second = second.unwrap_or_else(run_second)?;
        if self.signature.needs_witness() && second.outputs().is_none() {
            return Ok(Sight::missed_by(&second));
        }
        let pair = if first_side == Which::Tested {
            Pair { tested: first, reference: second }
        } else {
            Pair { tested: second, reference: first }
        };
        let differences = match (pair.tested.outputs(), pair.reference.outputs()) {
            (Some(tested), Some(reference)) => match self.rig.explain(case, [tested, reference], limits)? {
                Some(Explanation::Real(differences)) => differences,
                _ => return Ok(Sight::Miss),
            },
            _ => Differences::default(),
        };
        // Once one side is known to be right, a variant on which both are wrong is another bug, and a worse report.
        let third_opinion = inspection.filter(|inspection| outlier.is_some() && inspection.outputs().is_some());
        if third_opinion.is_some_and(|third| third.agrees_with(&differences) != Some(first_side.other())) {
            return Ok(Sight::Miss);
        }
        Ok(Sight::Hit(Box::new(Hit { pair, differences })))
    }

    fn note_other_crash(&self, case: &Case, which: Which, outcome: &Outcome, inspection: Option<&Inspection>) {
        let is_other = |new: &Signature| {
            new.oracle == Oracle::Crash
                && new.is_in_compiler()
                && !self.signature.recurs_in(outcome, self.pattern.as_ref())
        };
        if let Some(new) = Signature::of(which, outcome)
            .filter(|new| is_other(new) && inspection.is_some_and(|inspection| inspection.faults.is_empty()))
        {
            let findings = &mut self.state().side_findings;
            match findings.iter().position(|(known, _)| known.recurs_in(outcome, None)) {
                Some(index) if case.size() < findings[index].1.size() => findings[index].1 = case.clone(),
                None if findings.len() < MOST_SIDE_FINDINGS => findings.push((new, case.clone())),
                _ => {}
            }
        }
    }
}
