//! The user's own script as the judge.

use std::time::Duration;

use crate::case::Case;
use crate::engine::{Decision, Judge, Ruling};
use crate::oracle::{MEASURING_RUNS, Rate, Reason, Timeouts};
use crate::problem::Problem;
use crate::sides::ScriptSide;
use crate::worker::{Fate, Outcome};

pub(crate) struct ScriptJudge {
    pub script: ScriptSide,
}

#[derive(Clone, Copy)]
pub(crate) struct ScriptBaseline {
    pub rate: Rate,
    pub limit: Duration,
}

impl ScriptJudge {
    pub fn rate(&self, baseline: &ScriptBaseline, case: &Case, runs: u32) -> Result<Rate, Problem> {
        let mut rate = Rate::default();
        while rate.runs < runs {
            rate.count(self.script.run(case.source(), baseline.limit)?.outputs().is_some());
        }
        Ok(rate)
    }

    /// Learns the script's time and rate from the original. `Err` has the last outcome if it never passes.
    pub fn baseline(
        &self,
        case: &Case,
        runs: u32,
        timeouts: Timeouts,
    ) -> Result<Result<ScriptBaseline, Outcome>, Problem> {
        let mut rate = Rate::default();
        let outcome = loop {
            let outcome = self.script.run(case.source(), timeouts.script(None))?;
            rate.count(outcome.outputs().is_some());
            match rate.hits {
                0 if rate.runs >= runs || outcome.fate == Fate::TimedOut => return Ok(Err(outcome)),
                0 => {}
                _ => break outcome,
            }
        };
        let baseline = ScriptBaseline { rate, limit: timeouts.script(Some(outcome.launch_time)) };
        let more = self.rate(&baseline, case, if rate.is_flaky() { MEASURING_RUNS } else { 0 })?;
        Ok(Ok(ScriptBaseline { rate: rate + more, ..baseline }))
    }

    fn rule(&self, baseline: &ScriptBaseline, case: &Case, hits: u32) -> Ruling<Self> {
        let mut has_timed_out = false;
        let is_kept = baseline.rate.is_kept_by(hits, || {
            let outcome = self.script.run(case.source(), baseline.limit)?;
            has_timed_out |= outcome.fate == Fate::TimedOut;
            Ok(outcome.outputs().is_some())
        })?;
        Ok(if is_kept {
            Decision::Accept(*baseline)
        } else if has_timed_out {
            Decision::Inconclusive(Reason::NoAnswer)
        } else if baseline.rate.is_flaky() {
            Decision::Inconclusive(Reason::TooRare)
        } else {
            Decision::Reject(Reason::Script)
        })
    }
}

impl Judge for ScriptJudge {
    type Subject = Case;
    type Baseline = ScriptBaseline;
    type Reason = Reason;
    type LastRuns = ();

    fn judge(&self, baseline: &ScriptBaseline, variant: &Case) -> Ruling<Self> {
        self.rule(baseline, variant, 2)
    }

    fn confirm(&self, baseline: &ScriptBaseline, variant: &Case) -> Ruling<Self> {
        self.rule(baseline, variant, 3)
    }
}
