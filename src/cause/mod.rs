//! From a result to its cause: the pass, the switch and the version at fault, and the compiler's own files.

mod bisect;
mod context;

mod files;
mod findings;
mod oclgrind;
mod variations;
mod versions;

pub(crate) use context::{CauseSearch, Failing};
pub(crate) use findings::{Behaviour, Culprit, Cure, Elsewhere, Findings};
pub(crate) use variations::settings_that_may_help;
pub(crate) use versions::VersionHistory;

use crate::os::{self, Slots};
use crate::problem::Problem;
use variations::Survey;

pub(crate) fn find(search: &CauseSearch) -> Result<Findings, Problem> {
    let Some(failing) = search.sides.side(search.result.failure.side()).driver() else {
        return Ok(Findings::default());
    };
    let survey = Survey::new(search, failing);
    survey.try_on_own_drivers()?;
    let slots = Slots::new(search.jobs.max(2));
    // The bisection is the longest chain of runs, and so has its slots from the start.
    let held = slots.take_spare(search.bisection_jobs());
    let into_compiler = || {
        let _held = held;
        let (bisection, files) = search.bisect(failing, &slots)?;
        Ok::<_, Problem>((bisection, if files.is_empty() { search.compiler_files(failing)? } else { files }))
    };
    let ask_oclgrind = || {
        let _held = slots.take();
        oclgrind::opinion(search.result)
    };
    let (inside, (second_opinion, around)) =
        os::side_by_side(into_compiler, || os::side_by_side(ask_oclgrind, || survey.finish(&slots)));
    let (bisection, files) = inside?;
    let (elsewhere, cures) = around?;
    Ok(Findings { elsewhere, cures, bisection: Some(bisection), files, second_opinion })
}
