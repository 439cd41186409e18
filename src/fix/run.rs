//! The stages of `fix`: detect, reduce, and patch.

use std::time::Instant;

use anyhow::{Context, bail};

use super::job::FixJob;
use crate::check::{Query, Verdict, detect};
use crate::engine::Stopped;
use crate::events::{Reporter, timed};
use crate::input::Candidate;
use crate::output::{Destination, Existing, Folder};
use crate::problem::Problem;
use crate::reduce::{self, Finished, Loaded, ReductionEnding, Settings};
use crate::report::{Conclusion, Listing, SourceLines};

pub(crate) enum FixEnding {
    NothingFails(Conclusion),
    Done {
        /// Unless the folder held its result already.
        reduction: Option<Box<Finished>>,
        text: String,
        has_patch: bool,
    },
}

pub(crate) fn fix(
    loaded: &Loaded,
    started: Instant,
    settings: &Settings,
    destination: &Destination,
    reporter: &dyn Reporter,
) -> anyhow::Result<FixEnding> {
    let Loaded { input, sides, .. } = loaded;
    input.refuse_cpp(&settings.sides.tested.options)?;
    let open = |existing| Folder::open(destination, existing, &input.reads);
    let query =
        Query { end: settings.time_limit.and_then(|limit| started.checked_add(limit)), ..settings.query.clone() };
    let found = timed(reporter, "detect", || detect(sides, input, &query, reporter))?;
    let Verdict::Failure(failure) = &found.verdict else { return Ok(FixEnding::NothingFails(found.conclusion())) };
    let mut reduction = None;
    if has_result(&open(settings.existing)?, loaded, settings)? {
        reporter.say(&format!("found: {}; its result is in {}", found.conclusion().reason, destination.path.display()));
        sides.check_may_chase(&failure.signature)?;
    } else {
        // The search for a patch needs its part of the time.
        let settings = Settings { time_limit: settings.time_limit.map(|limit| limit / 2), ..settings.clone() };
        let loaded = Loaded { detection: Some(found.clone()), ..loaded.clone() };
        match reduce::reduce(loaded, started, &settings, destination, reporter)? {
            ReductionEnding::NothingToReduce(conclusion) => return Ok(FixEnding::NothingFails(conclusion)),
            ReductionEnding::Finished(finished) if finished.summary.stopped == Stopped::Interrupt => {
                bail!(Problem::Interrupted)
            }
            ReductionEnding::Finished(finished) => reduction = Some(finished),
        }
    }
    let folder = open(Existing::Resume)?;
    let reduced = reduce::saved_case(&folder, loaded, settings)?.context("the result has gone from its folder")?;
    let is_whole = |candidate: &&Candidate| {
        let guess = |candidate: &Candidate| candidate.guess.as_ref().map(|guess| guess.summary.clone());
        guess(candidate) == guess(&found.candidate) && candidate.left_open == found.candidate.left_open
    };
    let whole = input.candidates.iter().find(is_whole).unwrap_or(&input.candidates[0]);
    let job =
        FixJob { loaded, settings, query: &query, found: &found, failure, whole, out: &destination.path, reporter };
    let (text, patches) = timed(reporter, "patch", || job.patch(reduced))?;
    let has_patch = !patches.is_empty();
    if has_patch {
        folder.save_patches(patches, reporter)?;
    }
    Ok(FixEnding::Done { reduction, text, has_patch })
}

/// Whether the folder holds just what a reduction would write now.
fn has_result(folder: &Folder, loaded: &Loaded, settings: &Settings) -> anyhow::Result<bool> {
    let Some((case, summary)) = reduce::saved_case(folder, loaded, settings)?.zip(folder.finished()) else {
        return Ok(false);
    };
    let Candidate { case: original, map, .. } = &loaded.input.candidates[0];
    let lines = SourceLines::of(&case, Listing { case: original, map }).listed(loaded.file.folder());
    // An earlier run may have published what this one is to hide.
    Ok(!settings.anonymize && !loaded.input.reads.has_private() && summary.lines == lines)
}
