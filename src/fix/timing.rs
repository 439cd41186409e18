//! How long a kernel runs.

use std::time::{Duration, Instant};

use crate::case::Case;
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose};
use crate::worker::{Inquiry, Limits};

/// Runs of one launch differ by about this much.
pub(super) const NOISE: Duration = Duration::from_micros(20);
const MAX_RUNS: usize = 100;
/// A launch that takes long needs few runs.
const MAX_TIME: Duration = Duration::from_millis(500);

/// The least of several runs. `None` if it does not finish.
pub(super) fn kernel_time(side: &DriverSide, case: &Case, limits: Limits) -> Result<Option<Duration>, Problem> {
    let inquiry = Inquiry { is_timed: true, ..Inquiry::default() };
    let run = || side.inquire(case, Purpose::Replay, limits, inquiry.clone()).map(|outcome| outcome.kernel_time);
    let Some(mut least) = run()? else { return Ok(None) };
    let started = Instant::now();
    for _ in 1..MAX_RUNS {
        if started.elapsed() + least > MAX_TIME {
            break;
        }
        least = run()?.map_or(least, |time| time.min(least));
    }
    Ok(Some(least))
}

/// Whether the difference is more than a short launch's noise.
pub(super) fn is_slower(after: Duration, before: Duration) -> bool {
    after > before.mul_f64(1.15) + NOISE
}
