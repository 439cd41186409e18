//! Whether a variant of a trace is valid, and still fails.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::oracle::{Doubt, Expectation};
use super::replayer::{Replayed, Replayer};
use crate::case::{ObservationLevel, Observations};
use crate::engine::{BaselineWarning, Confirmed, Decision, Judge, Ruling};
use crate::oracle::{CallFailure, MEASURING_RUNS, Rate};
use crate::os;
use crate::problem::Problem;
use crate::trace::Trace;

/// A failure that rests on timing may show by luck once, but seldom so often.
const CONFIRMING_HITS: u32 = 3;

#[derive(Clone)]
pub(super) struct CallBaseline {
    pub failure: CallFailure,
    pub rate: Rate,
    /// A variant may have no others.
    pub doubts: Arc<BTreeSet<Doubt>>,
}

pub(super) type Failing = Confirmed<CallBaseline, Trace>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Refusal {
    Invalid,
    DoesNotFail,
}

pub(super) struct CallJudge<'a> {
    pub replayer: &'a Replayer,
    pub jobs: usize,
}

impl CallJudge<'_> {
    /// The last failure of the baseline's kind, if they come about as often as the baseline's do.
    pub fn hits(
        &self,
        baseline: &CallBaseline,
        wanted: u32,
        run: impl Fn() -> Result<Replayed, Problem>,
    ) -> Result<Option<CallFailure>, Problem> {
        let mut last = None;
        let mut is_hit = || {
            let Replayed::Failed(failure) = run()? else { return Ok(false) };
            Ok(baseline.failure.is_like(&failure).then(|| last = Some(failure)).is_some())
        };
        let rounds = if baseline.rate.is_flaky() { 1 } else { wanted };
        for _ in 0..rounds {
            if !baseline.rate.is_kept_by(wanted, &mut is_hit)? {
                return Ok(None);
            }
        }
        Ok(last)
    }

    /// A few runs, and more if those do not all fail.
    pub fn measure(
        &self,
        like: &CallFailure,
        run: impl Fn() -> Result<Replayed, Problem> + Sync,
    ) -> Result<(Rate, Option<CallFailure>), Problem> {
        const FIRST_RUNS: u32 = 4;
        let mut rate = Rate::default();
        let mut last = None;
        for runs in [FIRST_RUNS, MEASURING_RUNS - FIRST_RUNS] {
            for replayed in os::in_parallel(&vec![(); runs as usize], self.jobs, |()| run()) {
                let hit = if let Replayed::Failed(failure) = replayed? {
                    Some(failure).filter(|failure| like.is_like(failure))
                } else {
                    None
                };
                rate.count(hit.is_some());
                last = hit.or(last);
            }
            if !rate.is_flaky() {
                break;
            }
        }
        Ok((rate, last))
    }

    /// The same trace with a baseline of its own. `None` if it never fails.
    pub fn measured(
        &self,
        trace: Trace,
        expectation: &Expectation,
        like: &CallFailure,
    ) -> Result<Option<Failing>, Problem> {
        let (rate, failure) = self.measure(like, || self.replayer.trial(expectation))?;
        let doubts = Arc::new(expectation.doubts.clone());
        Ok(failure.map(|failure| Confirmed { case: trace, baseline: CallBaseline { failure, rate, doubts } }))
    }

    /// For a failure that has shown in the last of so many runs, and in none since.
    pub fn seen_once(&self, trace: Trace, expectation: Expectation, failure: CallFailure, runs: u32) -> Failing {
        let rate = Rate { hits: 1, runs: runs + MEASURING_RUNS };
        Confirmed { case: trace, baseline: CallBaseline { failure, rate, doubts: expectation.doubts.into() } }
    }

    fn rule(&self, baseline: &CallBaseline, variant: &Trace, hits: u32) -> Ruling<Self> {
        let valid = self.replayer.expect(variant).ok().filter(|own| own.doubts.is_subset(&baseline.doubts));
        let Some(expectation) = valid else { return Ok(Decision::Reject(Refusal::Invalid)) };
        Ok(match self.hits(baseline, hits, || self.replayer.trial(&expectation))? {
            Some(failure) => {
                Decision::Accept(CallBaseline { failure, rate: baseline.rate, doubts: expectation.doubts.into() })
            }
            None if baseline.rate.is_flaky() => Decision::Inconclusive(Refusal::DoesNotFail),
            None => Decision::Reject(Refusal::DoesNotFail),
        })
    }
}

impl Judge for CallJudge<'_> {
    type Subject = Trace;
    type Baseline = CallBaseline;
    type Reason = Refusal;
    type LastRuns = ();

    fn judge(&self, baseline: &CallBaseline, variant: &Trace) -> Ruling<Self> {
        self.rule(baseline, variant, 1)
    }

    fn confirm(&self, baseline: &CallBaseline, variant: &Trace) -> Ruling<Self> {
        self.rule(baseline, variant, CONFIRMING_HITS)
    }

    fn is_cheap(reason: &Refusal) -> bool {
        *reason == Refusal::Invalid
    }

    fn observe(&self, baseline: &CallBaseline, _: &Trace, _: ObservationLevel) -> Observations {
        Observations {
            suspects: baseline.failure.call().into_iter().map(|call| call as usize).collect(),
            ..Observations::default()
        }
    }

    fn recalibrate(&self, confirmed: &Failing, _: BaselineWarning) -> Result<Option<CallBaseline>, Problem> {
        let Ok(expectation) = self.replayer.expect(&confirmed.case) else { return Ok(None) };
        if confirmed.baseline.rate.is_flaky() {
            return Ok(None);
        }
        let again = self.measured(confirmed.case.clone(), &expectation, &confirmed.baseline.failure)?;
        Ok(again.map(|again| again.baseline).filter(|baseline| baseline.rate.is_flaky()))
    }
}
