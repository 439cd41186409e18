//! One launch, for `clreduce run`.

use std::sync::Arc;

use anyhow::bail;

use crate::case::Case;
use crate::oracle::Timeouts;
use crate::problem::Problem;
use crate::sides::{Purpose, Side, Sides};
use crate::worker::Outcome;

/// A kernel that a GPU may not run is still built, since that may be what fails.
pub(crate) fn run_once(
    side: Arc<dyn Side>,
    case: &Case,
    may_hang_gpu: bool,
    timeouts: Timeouts,
) -> anyhow::Result<Outcome> {
    side.check_limits(case)?;
    let sides = Sides::new([side.clone(), side.clone()], false, may_hang_gpu, timeouts);
    let is_launched = may_hang_gpu || sides.may_launch(side.device(), &sides.guard().predict(case)?);
    let outcome =
        side.run(&if is_launched { case.clone() } else { case.without_call() }, Purpose::Proof, timeouts.patient())?;
    if !is_launched && outcome.outputs().is_some() {
        bail!(Problem::Undecided(
            "the kernel is not known to end, and might freeze the GPU\n`clreduce lint` says why; --allow-gpu-hang takes that risk.".into()
        ));
    }
    Ok(outcome)
}
