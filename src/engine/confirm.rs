//! Confirming the best case, and finding the last true success if it does not hold.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::judge::{ConfirmedBy, SizeFor};
use super::subject::Reducible;
use super::trial::Trials;
use super::{BaselineWarning, Confirmed, Judge};
use crate::problem::Problem;

/// What became of the best cases since the last confirmation.
pub(super) struct ConfirmationResult<J: Judge> {
    /// The last of them that holds.
    pub held: Option<ConfirmedBy<J>>,
    /// If the best case holds, and is the search's last.
    pub last_runs: Option<J::LastRuns>,
    /// The size of the last of all, if that does not hold.
    pub refuted: Option<SizeFor<J>>,
    /// A new baseline for the case that was confirmed before them.
    pub recalibrated: Option<J::Baseline>,
    pub time: Duration,
}

impl<J: Judge> ConfirmationResult<J> {
    /// `earlier` are the best cases between `last` and `best`. Most of the work was done before a false success.
    pub fn of(
        trials: &Trials<J>,
        last: &ConfirmedBy<J>,
        earlier: &[J::Subject],
        best: &J::Subject,
        is_last: bool,
    ) -> Result<ConfirmationResult<J>, Problem> {
        let with = |case: &J::Subject, baseline| Confirmed { case: case.clone(), baseline };
        let confirm = |baseline: &J::Baseline, case: &J::Subject| {
            Ok(trials.confirm(baseline, case)?.accepted().map(|own| with(case, own)))
        };
        let started = Instant::now();
        let last_runs = OnceLock::new();
        let conclude = || {
            let keep = |(own, runs)| {
                last_runs.get_or_init(|| runs);
                own
            };
            Ok(trials.judge().conclude(&last.baseline, best)?.map(keep))
        };
        let held = match is_last {
            true => trials.confirm_by(best, conclude)?.accepted().map(|own| with(best, own)),
            false => confirm(&last.baseline, best)?,
        };
        let mut check = ConfirmationResult {
            refuted: held.is_none().then(|| best.size()),
            held,
            last_runs: last_runs.into_inner().flatten(),
            recalibrated: None,
            time: started.elapsed(),
        };
        // Nothing follows from a false success, so it is mostly the latest.
        if let Some(previous) = earlier.last().filter(|_| check.held.is_none()) {
            check.held = confirm(&last.baseline, previous)?;
        }
        if check.held.is_some() {
            return Ok(check);
        }
        check.recalibrated = trials.judge().recalibrate(last, BaselineWarning::FalseSuccess)?;
        if let Some(baseline) = &check.recalibrated {
            trials.forget();
            if let held @ Some(_) = confirm(baseline, best)? {
                return Ok(ConfirmationResult { held, refuted: None, ..check });
            }
        }
        let mut open = earlier;
        while let Some(middle) = open.get(open.len() / 2) {
            match confirm(check.recalibrated.as_ref().unwrap_or(&last.baseline), middle)? {
                None => open = &open[..open.len() / 2],
                held => {
                    check.held = held;
                    open = &open[open.len() / 2 + 1..];
                }
            }
        }
        Ok(check)
    }
}
