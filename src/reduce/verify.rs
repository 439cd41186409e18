//! The final check of a driver's failure: the interpreter in full, several proofs, and `repro.c`.

use std::collections::BTreeSet;
use std::time::Duration;

use super::persistence::persistently;
use super::tester::Verified;
use crate::case::Case;
use crate::check::{Baseline, DriverJudge, LastRuns, Runs};
use crate::engine::{Confirmed, fewest};
use crate::oracle::{Failure, Patience, Prediction, Rate};
use crate::os;
use crate::output::try_repro;
use crate::problem::Problem;
use crate::report::{Disclosure, ReproRun, Reproducer, SidesFacts};

/// With the run of `repro.c`, that makes three at least. A failure that shows in one run of four
/// passes those for steady in one case of 64, and the search has met it before.
const STEADY_RUNS: u32 = 2;
/// A rate is measured in batches of so many: three of them, or five while the failure has not shown at all.
const RUNS_A_BATCH: u32 = 8;

pub(super) struct Verifier<'a> {
    pub judge: DriverJudge<'a>,
    pub jobs: usize,
    pub original_tokens: usize,
    pub is_anonymous: bool,
}

/// What the final check has established.
pub(super) struct FinalFacts {
    pub failure: Failure,
    pub sides: SidesFacts,
    /// The sides' settings that the failure needs.
    pub needed: BTreeSet<String>,
    pub waited: Option<Duration>,
    pub repro: ReproRun,
    pub shows_in_trials: bool,
}

impl Verifier<'_> {
    /// `None` if the case does not hold up.
    pub fn verify(
        &self,
        confirmed: &Confirmed<Baseline>,
        last_runs: Option<&LastRuns>,
    ) -> Result<Option<Verified<FinalFacts>>, Problem> {
        let result = Confirmed { case: confirmed.case.formatted(), baseline: confirmed.baseline.clone() };
        let Confirmed { case, baseline } = &result;
        let sides = self.judge.sides;
        let last_runs = last_runs.filter(|last| last.digest == case.digest());
        let prediction = last_runs.map_or_else(|| sides.guard().predict(case), |last| Ok(last.prediction.clone()))?;
        let prediction = prediction.for_failure(&baseline.signature);
        if self.judge.objection(baseline, case, &prediction).is_some() {
            return Ok(None);
        }
        let is_reduced = case.size().tokens < self.original_tokens;
        let Runs { rate, sighting: Some(sighting) } = self.measure(&result, &prediction, last_runs, is_reduced)? else {
            return Ok(None);
        };
        let mut failure = baseline.failure(sighting, rate, prediction);

        let disclosure = Disclosure { needed: self.needed_settings(&result)?, is_anonymous: self.is_anonymous };
        let facts = SidesFacts::new(sides, &disclosure);
        let waited = failure.waited(sides.timeouts);
        let (is_chance, repro) = os::side_by_side(
            || Ok::<_, Problem>(is_reduced && self.judge.was_right_by_chance(case, &failure)?),
            || try_repro(Reproducer { case, failure: &failure, sides: &facts, waited, culprit: None }, sides),
        );
        if is_chance? {
            return Ok(None);
        }
        let repro = repro?;
        if repro == ReproRun::Showed && !rate.is_flaky() {
            failure.rate.count(true);
        }
        Ok(Some(Verified {
            case: case.clone(),
            rate: failure.rate,
            // Wrong values that only clreduce's own workers show most likely rest on garbage.
            stands_alone: !failure.signature.is_mismatch() || repro != ReproRun::DidNotShow,
            facts: FinalFacts {
                failure,
                sides: facts,
                needed: disclosure.needed,
                waited,
                repro,
                shows_in_trials: baseline.shows_in_trials,
            },
        }))
    }

    /// Whether `repro.c` misses the wrong values that these proofs of the case have shown.
    pub fn is_missed_by_repro(&self, baseline: &Baseline, case: &Case, last: &LastRuns) -> Result<bool, Problem> {
        let Some(sighting) = last.runs.sighting.clone().filter(|_| baseline.signature.is_mismatch()) else {
            return Ok(false);
        };
        let sides = self.judge.sides;
        let failure = baseline.failure(sighting, last.runs.rate, last.prediction.clone());
        let facts = SidesFacts::new(sides, &Disclosure { needed: Disclosure::negotiable(sides), is_anonymous: false });
        let reproducer = Reproducer { case, failure: &failure, sides: &facts, waited: None, culprit: None };
        Ok(try_repro(reproducer, sides)? == ReproRun::DidNotShow)
    }

    /// Enough proofs to state the rate. They have no sighting if the failure is gone, or has turned into another.
    fn measure(
        &self,
        result: &Confirmed<Baseline>,
        prediction: &Prediction,
        last_runs: Option<&LastRuns>,
        is_reduced: bool,
    ) -> Result<Runs, Problem> {
        let baseline = &result.baseline;
        let reproduce = |runs| self.judge.reproduce(result, prediction, runs, self.jobs, Patience::Verdict);
        let mut runs = match last_runs {
            _ if baseline.rate.is_flaky() => reproduce(RUNS_A_BATCH)?,
            Some(last) => last.runs.clone(),
            None => {
                let runs = reproduce(STEADY_RUNS)?;
                // The run that confirmed it was a proof too.
                Runs { rate: if runs.rate.hits == 0 { runs.rate } else { runs.rate + Rate::ALWAYS }, ..runs }
            }
        };
        if baseline.has_drifted(runs.rate) && is_reduced {
            return Ok(Runs::default());
        }
        let wanted = |rate: Rate| RUNS_A_BATCH * if rate.hits == 0 { 5 } else { 3 };
        while (runs.rate.is_flaky() || baseline.rate.is_flaky()) && runs.rate.runs < wanted(runs.rate) {
            runs = runs + reproduce(RUNS_A_BATCH)?;
        }
        Ok(runs)
    }

    /// The sides' variables and options that the failure needs. Only those are published.
    fn needed_settings(&self, result: &Confirmed<Baseline>) -> Result<BTreeSet<String>, Problem> {
        let all = Vec::from_iter(Disclosure::negotiable(self.judge.sides));
        let attempt = |kept: &BTreeSet<String>| {
            let is_dropped = |setting: &String| all.contains(setting) && !kept.contains(setting);
            let sides = self.judge.sides.varied(|spec| {
                spec.env.retain(|(key, value)| !is_dropped(&format!("{key}={value}")));
                spec.options = spec.options.retaining(|option| !is_dropped(&option.to_string()));
            });
            match persistently(&DriverJudge { sides: &sides, ..self.judge }, &result.baseline, &result.case) {
                Err(Problem::NoDriver(_)) => Ok(None),
                other => other,
            }
        };
        Ok(fewest(&all, Vec::new(), attempt)?.0)
    }
}
