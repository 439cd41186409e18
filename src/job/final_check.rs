//! The final check of a result: the interpreter in full, several fresh runs, and `repro.c`.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::anonymize::{fewest, persistently};
use super::by_driver::DriverTest;
use super::repro_run::try_repro;
use crate::cause::{CauseSearch, Failing, Findings};
use crate::engine::Confirmed;
use crate::oracle::{
    Baseline, DriverJudge, Failure, Oracle, Patience, Prediction, Rate, Runs, Sighting, Signature, Which,
};
use crate::problem::Problem;
use crate::report::{Disclosure, Evidence, ReproRun};

/// With the run of `repro.c`, that makes three at least. A failure that shows in one run of four
/// passes those for steady in one case of 64, and the search has met it before.
const STEADY_RUNS: u32 = 2;
const LEAST_FOR_CAUSE: Duration = Duration::from_secs(2);
const RUNS_A_ROUND: u32 = 8;

impl DriverTest<'_> {
    /// `None` if the case does not hold up. Evidence that is not `for_report` leaves out the slow parts.
    pub fn evidence(
        &self,
        Confirmed { case, baseline }: &Confirmed<Baseline>,
        for_report: bool,
    ) -> Result<Option<Evidence>, Problem> {
        let case = case.formatted();
        let concluded = baseline.concluded(&case);
        let prediction = concluded.map_or_else(|| self.judge.setup.predict(&case), |it| Ok(it.prediction.clone()))?;
        if self.judge.objection(baseline, &case, &prediction).is_some() {
            return Ok(None);
        }
        let result = Confirmed { case, baseline: baseline.clone() };
        let reproduce = |runs| self.judge.reproduce(&result, &prediction, runs, self.jobs, Patience::Verdict);
        let is_reduced = result.case.size().tokens < self.extent.tokens;
        let mut runs = match concluded {
            _ if baseline.rate.is_flaky() || self.needs_no_kernel => reproduce(RUNS_A_ROUND)?,
            Some(concluded) => concluded.runs.clone(),
            None => {
                let runs = reproduce(STEADY_RUNS)?;
                // The run that confirmed it was a fresh one too.
                Runs { rate: if runs.rate.hits == 0 { runs.rate } else { runs.rate + Rate::ALWAYS }, ..runs }
            }
        };
        // A steady mismatch that has become unsteady has drifted: most likely both sides now give garbage. And a
        // kernel that hangs in some runs only is merely slow.
        let can_drift = matches!(baseline.signature.oracle, Oracle::Mismatch | Oracle::Hang | Oracle::SlowCompile);
        if runs.rate.is_flaky() && !baseline.rate.is_flaky() && can_drift && !self.needs_no_kernel && is_reduced {
            return Ok(None);
        }
        while (runs.rate.is_flaky() || baseline.rate.is_flaky())
            && runs.rate.runs < RUNS_A_ROUND * if runs.rate.hits == 0 { 5 } else { 3 }
        {
            runs = runs + reproduce(RUNS_A_ROUND)?;
        }
        let Runs { rate, sighting: Some(sighting) } = runs else { return Ok(None) };
        let needed = if for_report { self.needed_settings(&result)? } else { self.all_settings() };
        let mut evidence = self.assemble(&result, prediction, rate, sighting, &needed);
        // One run says little about a failure that comes and goes.
        let has_time = self.job.end().is_none_or(|end| end > Instant::now() + LEAST_FOR_CAUSE);
        let seeks_cause =
            for_report && self.job.settings.seeks_cause && has_time && !rate.is_flaky() && !self.needs_no_kernel;
        let last_runs = || match is_reduced && self.judge.was_right_by_chance(&evidence.case, &evidence.failure)? {
            true => Ok(None),
            false => try_repro(&evidence, self.judge.setup).map(Some),
        };
        let (findings, repro) = if seeks_cause {
            self.cause_search(&evidence, baseline).run(last_runs)?
        } else {
            (Findings::default(), last_runs()?)
        };
        let Some(repro) = repro else { return Ok(None) };
        (evidence.findings, evidence.repro) = (findings, repro);
        if evidence.repro == ReproRun::Showed && !rate.is_flaky() {
            evidence.failure.rate.count(true);
        }
        // Debug information holds the folders that the compiler worked in, and with `-g3` its macros.
        let has_debug_information = |which| {
            self.judge.setup.side(which).spec().options_for(&evidence.case).words().any(|word| word.starts_with("-g"))
        };
        if has_debug_information(evidence.failure.side()) {
            evidence.findings.files.clear();
        }
        let withheld = &self.all_settings() - &needed;
        evidence.findings.files.retain(|(_, content)| !Disclosure::is_revealing(content, &withheld));
        Ok(Some(evidence))
    }

    fn assemble(
        &self,
        result: &Confirmed<Baseline>,
        prediction: Prediction,
        rate: Rate,
        Sighting { pair, differences }: Sighting,
        needed: &BTreeSet<String>,
    ) -> Evidence {
        let Confirmed { case, baseline } = result;
        let pursued = &baseline.signature;
        let signature = Signature::of(pursued.side, pair.of(pursued.side)).unwrap_or_else(|| Signature::clone(pursued));
        let failure = Failure { signature, rate, pair, differences, prediction, needs_no_kernel: self.needs_no_kernel };
        let waited = self.judge.setup.timeouts.waited(&failure);
        let kept = self
            .job
            .settings
            .anonymize
            .then(|| needed.iter().map(|setting| Disclosure::shown(setting, true)).collect());
        let sides = self.side_facts(needed.clone());
        let working = failure.differences.sample.first().and_then(|wrong| self.judge.setup.working(case, wrong));
        let device = self.judge.setup.side(failure.side()).device().clone();
        Evidence { kept, waited, working, device, ..Evidence::new(case.clone(), failure, sides, self.extent) }
    }

    /// The sides' variables and options that the failure needs. Only those are published.
    fn needed_settings(&self, result: &Confirmed<Baseline>) -> Result<BTreeSet<String>, Problem> {
        let all = Vec::from_iter(self.all_settings());
        let attempt = |kept: &BTreeSet<String>| {
            let is_dropped = |setting: &String| all.contains(setting) && !kept.contains(setting);
            let setup = self.judge.setup.varied(|spec| {
                spec.env.retain(|(key, value)| !is_dropped(&format!("{key}={value}")));
                spec.options = spec.options.retaining(|option| !is_dropped(&option.to_string()));
            });
            match persistently(&DriverJudge { setup: &setup, ..self.judge }, &result.baseline, &result.case) {
                Err(Problem::NoDriver(_)) => Ok(None),
                other => other,
            }
        };
        Ok(fewest(&all, Vec::new(), attempt)?.0)
    }

    fn all_settings(&self) -> BTreeSet<String> {
        Which::BOTH.into_iter().flat_map(|which| Disclosure::negotiable(self.judge.setup.side(which).spec())).collect()
    }

    fn cause_search<'s>(
        &'s self,
        Evidence { case, failure, .. }: &'s Evidence,
        baseline: &Baseline,
    ) -> CauseSearch<'s> {
        CauseSearch {
            setup: self.judge.setup,
            result: Failing { case, failure },
            original: self.original,
            limits: self.judge.limits(baseline, failure),
            shows_warm: baseline.shows_warm,
            pattern: self.judge.pattern,
            also_drivers: &self.job.settings.also_drivers,
            jobs: self.jobs,
            spent: self.job.started.elapsed(),
            end: self.job.end(),
        }
    }
}
