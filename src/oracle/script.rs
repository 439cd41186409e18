//! `--test SCRIPT`: the user's own script as the judge.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{HANG, Rate};
use crate::case::{Case, Observations, Watch};
use crate::engine::{Judge, Judgement};
use crate::problem::Problem;
use crate::worker::{Fate, Outcome, Pool, Script};

pub(crate) struct ScriptJudge {
    path: PathBuf,
    file_name: String,
    limit: Duration,
    rate: Rate,
    pool: Pool,
    pub runs: AtomicU64,
}

impl ScriptJudge {
    pub fn new(path: PathBuf, file_name: String, timeout: Option<Duration>) -> ScriptJudge {
        let pool = Pool::new(Default::default(), Default::default());
        ScriptJudge {
            path,
            file_name,
            limit: timeout.unwrap_or(HANG * 10),
            rate: Rate(1, 1),
            pool,
            runs: AtomicU64::new(0),
        }
    }

    pub fn run(&self, case: &Case) -> Result<Outcome, Problem> {
        self.runs.fetch_add(1, Ordering::Relaxed);
        self.pool.test(Script {
            path: self.path.clone(),
            file_name: self.file_name.clone(),
            source: case.source().into(),
            limit: self.limit,
            uses_driver: false,
        })
    }

    pub fn rate(&self, case: &Case, runs: u32) -> Result<Rate, Problem> {
        (0..runs).try_fold(Rate::default(), |mut rate, _| {
            rate.count(self.run(case)?.outputs().is_some());
            Ok(rate)
        })
    }

    /// Learns the script's time and rate from the original. `Err` has the last outcome if it never passes.
    pub fn calibrate(&mut self, case: &Case, runs: u32, has_timeout: bool) -> Result<Result<Rate, Outcome>, Problem> {
        let mut outcome = self.run(case)?;
        let mut misses = 0;
        while outcome.outputs().is_none() {
            misses += 1;
            if misses >= runs || outcome.fate == Fate::TimedOut {
                return Ok(Err(outcome));
            }
            outcome = self.run(case)?;
        }
        if !has_timeout {
            self.limit = outcome.launch_time * 10 + Duration::from_secs(2);
        }
        if misses > 0 {
            let Rate(hits, more) = self.rate(case, super::flakiness::MEASURING_RUNS)?;
            self.rate = Rate(hits + 1, more + misses + 1);
        }
        Ok(Ok(self.rate))
    }

    pub fn holds(&self, case: &Case) -> bool {
        self.passes(case, 3)
    }

    fn passes(&self, case: &Case, hits: u32) -> bool {
        self.rate.is_kept_by(hits, || self.run(case).map(|outcome| outcome.outputs().is_some())).unwrap_or(false)
    }
}

impl Judge for ScriptJudge {
    fn judge(&self, case: &Case) -> Judgement {
        match self.passes(case, 2) {
            true => Judgement::Keep,
            false if self.rate.is_flaky() => Judgement::Inconclusive,
            false => Judgement::Reject,
        }
    }

    fn confirm(&self, case: &Case) -> bool {
        self.holds(case)
    }

    fn observe(&self, _: &Case, _: Watch) -> Observations {
        Observations::default()
    }
}
