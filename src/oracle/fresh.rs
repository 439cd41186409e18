//! Runs in new processes, which see the driver as an application does. They are dear, so each side gets one only where
//! a warm one could mislead.

use super::baseline::Concluded;
use super::compare::Comparison;
use super::flakiness::MEASURING_RUNS;
use super::judge::Trial;
use super::{Baseline, Blame, DriverJudge, Failure, Pair, Patience, Prediction, Rate, Reason, Runs};
use crate::case::Case;
use crate::engine::{Confirmed, Decision, Ruling};
use crate::os;
use crate::problem::Problem;
use crate::worker::Start;

/// A new process goes on as a warm worker, unless the failure may lie in its end or no warm one is of use.
pub(super) fn new_start(baseline: &Baseline) -> Start {
    if baseline.shows_warm { Start::First } else { Start::Fresh }
}

impl DriverJudge<'_> {
    /// Runs a case in fresh processes.
    pub fn reproduce(
        &self,
        Confirmed { case, baseline }: &Confirmed<Baseline>,
        prediction: &Prediction,
        runs: u32,
        jobs: usize,
        patience: Patience,
    ) -> Result<Runs, Problem> {
        let trial =
            Trial { baseline, case, prediction, start: new_start(baseline), patience, witness: Default::default() };
        let mut all = Runs::default();
        let processes = 1 + usize::from(trial.is_other_new());
        for look in os::in_parallel(&vec![(); runs as usize], jobs.div_ceil(processes), |()| self.look(&trial)) {
            let sighting = look?.accepted();
            all.rate.count(sighting.is_some());
            all.sighting = sighting.or(all.sighting);
        }
        Ok(all)
    }

    /// The baseline with the rate at which its case fails, of which `seen` is known already.
    pub fn measured(
        &self,
        confirmed: &Confirmed<Baseline>,
        prediction: &Prediction,
        seen: Rate,
    ) -> Result<Baseline, Problem> {
        let more =
            self.reproduce(confirmed, prediction, MEASURING_RUNS.saturating_sub(seen.runs), 1, Patience::Confirmation)?;
        Ok(confirmed.baseline.with_rate(seen + more.rate))
    }

    /// Two runs take no longer than one, and both count in the final check.
    pub(super) fn confirm_twice(&self, baseline: &Baseline, variant: &Case) -> Ruling<Self> {
        let result = Confirmed { case: variant.formatted(), baseline: baseline.clone() };
        let (case, prediction) = (&result.case, self.setup.predict(&result.case)?);
        if let Some(reason) = self.objection(baseline, case, &prediction) {
            return Ok(Decision::Reject(reason));
        }
        let runs = self.reproduce(&result, &prediction, 2, 2, Patience::Verdict)?;
        let Some(sighting) = &runs.sighting else { return Ok(Decision::Reject(Reason::NoFailure)) };
        let own = baseline.of_variant(case, &prediction, sighting);
        Ok(Decision::Accept(Baseline {
            concluded: Some(Concluded { digest: case.digest(), prediction, runs }.into()),
            ..own
        }))
    }

    /// Where one compiler gives garbage at both levels, one of them is often right, and stays so for as long as its
    /// process lives. So values that garbage could pass for must be right in a new one too.
    pub fn was_right_by_chance(&self, case: &Case, failure: &Failure) -> Result<bool, Problem> {
        let Failure { differences, pair, prediction, .. } = failure;
        let Blame::One(own) = differences.blame else { return Ok(false) };
        if !differences.are_guessable() || !self.setup.is_one_device() {
            return Ok(false);
        }
        let other = self.setup.run(own.other(), case, Start::Fresh, self.setup.timeouts.patient())?;
        let pair = Pair::new(own, pair.of(own).clone(), other);
        let Some(outputs) = pair.outputs() else { return Ok(true) };
        let wrong = Comparison::of(case, outputs, prediction).wrong;
        Ok(wrong.iter().all(|again| again.blame != differences.blame))
    }

    /// Memory that was never set holds garbage in a warm process, but mostly zeros in a new one. Going back from such a
    /// false success takes several new processes.
    pub(super) fn is_to_confirm_at_once(&self, parent: &Baseline, own: &Baseline) -> bool {
        let known = self.setup.side(own.failing_side()).device().known_driver();
        own.lacks_zeros && !parent.lacks_zeros && own.shows_warm && !known.is_some_and(|known| known.starts_slowly)
    }
}

impl Trial<'_> {
    /// Values may hang on what a process did before.
    pub(super) fn is_other_new(&self) -> bool {
        self.patience == Patience::Verdict && self.baseline.doubts_other_side()
    }
}
