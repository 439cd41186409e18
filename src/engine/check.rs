//! Confirming the best case, and finding the last true success if it does not hold.

use std::time::{Duration, Instant};

use super::trial::{Confirmer, Trials};
use super::{Confirmed, Judge, Symptom};
use crate::case::{Case, Size};
use crate::problem::Problem;

/// What became of the best cases since the last confirmation.
pub(super) struct Check<Baseline> {
    /// The last of them that holds.
    pub held: Option<Confirmed<Baseline>>,
    /// The size of the last of all, if that does not hold.
    pub refuted: Option<Size>,
    /// A new baseline for the case that was confirmed before them.
    pub recalibrated: Option<Baseline>,
    pub time: Duration,
}

impl<Baseline> Check<Baseline> {
    /// `earlier` are the best cases between `last` and `best`. Most of the work was done before a false success.
    pub fn of<J: Judge<Baseline = Baseline>>(
        trials: &Trials<J>,
        last: &Confirmed<Baseline>,
        earlier: &[Case],
        best: &Case,
        by: Confirmer<J>,
    ) -> Result<Check<Baseline>, Problem> {
        let confirm = |baseline: &Baseline, case: &Case, by| {
            let baseline = trials.confirm(baseline, case, by)?.accepted();
            Ok(baseline.map(|baseline| Confirmed { case: case.clone(), baseline }))
        };
        let started = Instant::now();
        let (held, time) = (confirm(&last.baseline, best, by)?, started.elapsed());
        let mut check = Check { refuted: held.is_none().then(|| best.size()), held, recalibrated: None, time };
        // Nothing follows from a false success, so it is mostly the latest.
        if let Some(previous) = earlier.last().filter(|_| check.held.is_none()) {
            check.held = confirm(&last.baseline, previous, J::confirm)?;
        }
        if check.held.is_some() {
            return Ok(check);
        }
        check.recalibrated = trials.judge().recalibrate(last, Symptom::FalseSuccess)?;
        if let Some(baseline) = &check.recalibrated {
            trials.forget();
            if let held @ Some(_) = confirm(baseline, best, J::confirm)? {
                return Ok(Check { held, refuted: None, ..check });
            }
        }
        let mut open = earlier;
        while let Some(middle) = open.get(open.len() / 2) {
            match confirm(check.recalibrated.as_ref().unwrap_or(&last.baseline), middle, J::confirm)? {
                None => open = &open[..open.len() / 2],
                held => (check.held, open) = (held, &open[open.len() / 2 + 1..]),
            }
        }
        Ok(check)
    }
}
