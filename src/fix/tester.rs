//! Whether a failing case is right once it is patched.

use std::time::{Duration, Instant};

use regex::Regex;

use super::launches::OtherLaunch;
use crate::case::Case;
use crate::cause::{Behaviour, Failing};
use crate::oracle::{Blame, Pair, Patience, Prediction, Rate, wrong_values};
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose, Side, Sides, as_outputs};
use crate::worker::Limits;

/// For running the other launches unpatched, each of which may crash or hang.
const TIME_BEFORE: Duration = Duration::from_secs(4);
/// Launches that need a new process each.
const MAX_PROOFS: usize = 8;

pub(super) struct Tester<'a> {
    pub sides: &'a Sides,
    pub failing: Failing<'a>,
    pattern: Option<&'a Regex>,
    /// Those that are wrong, the failing one first.
    pub drivers: Vec<DriverSide>,
    purpose: Purpose,
    limits: Limits,
}

impl<'a> Tester<'a> {
    pub fn new(sides: &'a Sides, failing: Failing<'a>, pattern: Option<&'a Regex>) -> Result<Tester<'a>, Problem> {
        let Failing { failure, .. } = failing;
        let are_both_wrong = matches!(failure.differences.blame, Blame::Both | Blame::BothAlike);
        let wrong = [failure.side()].into_iter().chain(are_both_wrong.then(|| failure.side().other()));
        let drivers = wrong.filter_map(|which| sides.side(which).driver().cloned()).collect();
        let must_rebuild = failure.rate.is_flaky() && failure.signature.is_in_compiler;
        let purpose = if must_rebuild { Purpose::TrialOfBuild } else { Purpose::Replay };
        // A patch that makes the build several times slower is no cure.
        let build = failure.limits(sides.timeouts, Patience::Variant).build;
        let limits = Limits { build, ..failure.limits(sides.timeouts, Patience::Confirmation) };
        Tester { sides, failing, pattern, drivers, purpose, limits }.calibrated()
    }

    /// Some failures show only in a fresh process. Without this, any patch would seem to cure them.
    fn calibrated(self) -> Result<Tester<'a>, Problem> {
        let is_hidden = !self.failing.failure.signature.oracle.is_waited_out && self.cures(self.failing.case)?;
        Ok(if is_hidden { Tester { purpose: Purpose::Proof, ..self } } else { self })
    }

    /// The same, with other settings of the failing side.
    pub fn on(&self, side: DriverSide) -> Tester<'a> {
        Tester { drivers: vec![side], ..*self }
    }

    pub fn max_other_launches(&self) -> usize {
        if self.purpose == Purpose::Replay { usize::MAX } else { MAX_PROOFS }
    }

    /// Whether the launch that failed is right with this source.
    pub fn cures(&self, patched: &Case) -> Result<bool, Problem> {
        let failure = self.failing.failure;
        if !self.keeps_meaning(patched, &failure.prediction)? {
            return Ok(false);
        }
        for side in &self.drivers {
            for _ in 0..runs_to_rule_out(failure.rate) {
                let outcome = side.run(patched, self.purpose, self.limits)?;
                if self.failing.behaviour(self.sides, self.pattern, self.limits, &outcome) != Behaviour::Fine {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub fn holds_on(&self, patched: &Case, other: &OtherLaunch) -> Result<bool, Problem> {
        let case = patched.with_launch(other.launch.clone());
        Ok(self.keeps_meaning(&case, &other.prediction)? && self.is_right(&case, &other.prediction)?)
    }

    /// Which of the other launches fail unpatched, and how many there was time to try.
    pub fn failing_unpatched(&self, others: &[OtherLaunch]) -> Result<(Vec<usize>, usize), Problem> {
        let started = Instant::now();
        let mut failing = Vec::new();
        for (index, OtherLaunch { launch, prediction }) in others.iter().enumerate() {
            if self.failing.failure.signature.is_in_compiler || started.elapsed() > TIME_BEFORE {
                return Ok((failing, index));
            }
            if !self.is_right(&self.failing.case.with_launch(launch.clone()), prediction)? {
                failing.push(index);
            }
        }
        Ok((failing, others.len()))
    }

    fn is_right(&self, case: &Case, prediction: &Prediction) -> Result<bool, Problem> {
        for side in &self.drivers {
            let pair = Pair::alone(self.failing.failure.side(), side.run(case, self.purpose, self.limits)?);
            if !self.sides.is_right(case, prediction, &pair, self.limits) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the interpreter computes with the patch what the kernel may compute without. It also screens for a GPU.
    fn keeps_meaning(&self, patched: &Case, unpatched: &Prediction) -> Result<bool, Problem> {
        let own = self.sides.guard().predict(patched)?;
        Ok(match (unpatched.outputs(), own.outputs()) {
            (Some(before), Some(after)) => {
                before.printed.len() == after.printed.len()
                    && wrong_values(patched, &as_outputs(after), unpatched).is_empty()
            }
            (Some(_), None) => false,
            (None, _) => self.sides.may_launch_on_both(&own),
        })
    }
}

/// So many runs miss a failure with this rate one time in a hundred.
pub(super) fn runs_to_rule_out(rate: Rate) -> u32 {
    const MAX_RUNS: f64 = 60.0;
    let misses = 1.0 - f64::from(rate.hits) / f64::from(rate.runs.max(1));
    if rate.is_flaky() { (0.01f64.ln() / misses.ln()).ceil().clamp(4.0, MAX_RUNS) as u32 } else { 1 }
}

#[test]
fn a_rarer_failure_needs_more_runs() {
    assert_eq!(
        [(1, 1), (6, 24), (23, 24), (1, 200)].map(|(hits, runs)| runs_to_rule_out(Rate { hits, runs })),
        [1, 17, 4, 60]
    );
}
