//! A confirmation that a miss by chance does not end.

use crate::case::Case;
use crate::engine::{Decision, Judge};
use crate::problem::Problem;

/// What is kept because of a miss by chance would be published for nothing.
const TRIES: usize = 3;

pub(super) fn persistently<J: Judge<Subject = Case>>(
    judge: &J,
    baseline: &J::Baseline,
    case: &Case,
) -> Result<Option<J::Baseline>, Problem> {
    for _ in 0..TRIES {
        match judge.confirm(baseline, case)? {
            Decision::Inconclusive(_) => {}
            decision => return Ok(decision.accepted()),
        }
    }
    Ok(None)
}
