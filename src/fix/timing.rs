//! How long a kernel runs.

use std::time::{Duration, Instant};

use crate::case::Case;
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose, Side};
use crate::worker::Limits;

const MAX_RUNS: usize = 15;
/// A launch that takes long needs few runs.
const MAX_TIME: Duration = Duration::from_millis(500);

/// The least of several runs. `None` if it does not finish.
pub(super) fn kernel_time(side: &DriverSide, case: &Case, limits: Limits) -> Result<Option<Duration>, Problem> {
    let run = || side.run(case, Purpose::Replay, limits).map(|outcome| outcome.outputs().map(|_| outcome.launch_time));
    let Some(mut least) = run()?.filter(|_| case.launch.call.is_some()) else { return Ok(None) };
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
    after > before.mul_f64(1.15) + Duration::from_micros(100)
}
