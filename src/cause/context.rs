//! What all parts of the search for a cause share.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use regex::Regex;

use super::Behaviour;
use crate::case::Case;
use crate::launch::BuildOptions;
use crate::oracle::{Blame, Classification, Failure, Pair, Patience, Which, classify};
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose, Sides};
use crate::worker::{Limits, Outcome};

#[derive(Clone, Copy)]
pub(crate) struct Failing<'a> {
    pub case: &'a Case,
    pub failure: &'a Failure,
}

pub(crate) struct CauseSearch<'a> {
    pub sides: &'a Sides,
    pub result: Failing<'a>,
    pub original: Option<Failing<'a>>,
    /// Whether the failure shows in a trial, or only in a proof.
    pub shows_in_trials: bool,
    pub pattern: Option<&'a Regex>,
    pub also_drivers: &'a [PathBuf],
    pub jobs: usize,
    /// How long the job has taken so far. The original is slow to build, and gets only a share of that.
    pub spent: Duration,
    /// What `--time-limit` leaves.
    pub end: Option<Instant>,
}

impl CauseSearch<'_> {
    pub(super) fn limits(&self) -> Limits {
        let failure = self.result.failure;
        let oracle = failure.signature.oracle;
        // A switch may well make the kernel hang, which is worth a long wait only if a hang is what is looked for.
        let patience = if oracle.is_waited_out { Patience::Confirmation } else { Patience::Variant };
        failure.limits(self.sides.timeouts, patience)
    }

    pub(super) fn bisection_jobs(&self) -> usize {
        self.jobs.div_ceil(2)
    }

    /// The cheapest run that can show the failure after a change.
    pub(super) fn trial(&self) -> Purpose {
        if self.shows_in_trials { Purpose::TrialOfBuild } else { Purpose::Proof }
    }

    pub(super) fn deadline(&self, wanted: Duration) -> Instant {
        self.end.into_iter().fold(Instant::now() + wanted, Instant::min)
    }

    /// What hangs one driver may hang another.
    pub(super) fn may_run_on(&self, side: &DriverSide, failure: &Failure) -> bool {
        let may_hang = failure.signature.oracle.may_freeze && side.device.may_freeze() && !self.sides.may_hang_gpu;
        !may_hang && self.sides.may_launch(&side.device, &failure.prediction)
    }

    pub(super) fn behaviour(&self, failing: Failing, outcome: &Outcome) -> Behaviour {
        failing.behaviour(self.sides, self.pattern, self.limits(), outcome)
    }
}

impl Failing<'_> {
    /// Sets a run of this case, with something changed, beside its failure.
    pub fn behaviour(self, sides: &Sides, pattern: Option<&Regex>, limits: Limits, outcome: &Outcome) -> Behaviour {
        let Failing { case, failure } = self;
        let Failure { signature, differences, prediction, .. } = failure;
        let pair = Pair::alone(signature.side, outcome.clone());
        let has_values_of = |side| outcome.outputs().is_some_and(|outputs| failure.has_values_of(side, outputs));
        let is_right = match classify(sides.round(case, prediction, &pair, limits)) {
            Classification::NoAnswer => return Behaviour::NotRun("not run to its end".into()),
            Classification::Stopped(_) if signature.recurs_in(outcome, pattern) => return Behaviour::Same,
            Classification::Stopped(stops) => {
                let other = &stops[0].signature;
                return match other.oracle.is_waited_out {
                    // These limits are too short to call it a failure.
                    true => Behaviour::NotRun("not finished in time".into()),
                    false => Behaviour::Other(
                        format!("{} in the {} phase {}", other.oracle, other.phase, other.cause).trim_end().into(),
                    ),
                };
            }
            _ if !differences.is_empty() && differences.blame == Blame::Unknown => has_values_of(Which::Reference),
            Classification::Wrong(_) => false,
            Classification::Fine | Classification::Allowed { .. } => true,
        };
        if is_right {
            Behaviour::Fine
        } else if differences.is_empty() {
            Behaviour::Other("wrong values".into())
        } else if has_values_of(failure.side()) {
            Behaviour::Same
        } else {
            Behaviour::Other("other values".into())
        }
    }
}

/// Each setting is `KEY=VALUE` for the environment, or a build option.
pub(super) fn with_settings(side: &DriverSide, settings: &[&str]) -> DriverSide {
    side.varied(None, |spec| {
        for setting in settings {
            match setting.split_once('=').filter(|_| !setting.starts_with('-')) {
                Some((key, value)) => spec.env.push((key.into(), value.into())),
                None => spec.options = spec.options.with(&BuildOptions::parse(setting)),
            }
        }
    })
}

/// A setting that keeps a worker from starting costs only its own line of the report.
pub(super) fn surviving(outcome: Result<Outcome, Problem>) -> Result<Outcome, Problem> {
    outcome
        .or_else(|problem| if matches!(problem, Problem::Interrupted) { Err(problem) } else { Ok(Outcome::skipped()) })
}
