//! The stages of `fix`: detect, reduce, patch, and measure.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use super::application::saved_launches;
use super::rounds::{Cured, Rounds, others_of};
use super::summary::{self, Times};
use super::tester::Tester;
use super::timing::{is_slower, kernel_time};
use super::version::Version;
use crate::case::Case;
use crate::cause::{Failing, settings_that_may_help};
use crate::check::{Detection, Query, Verdict, detect};
use crate::engine::Stopped;
use crate::events::{Reporter, timed};
use crate::input::Candidate;
use crate::oracle::Failure;
use crate::output::{Destination, Existing, Folder};
use crate::problem::Problem;
use crate::reduce::{self, Finished, Loaded, ReductionEnding, Settings};
use crate::report::{Conclusion, NamedFiles};
use crate::sides::{DriverSide, UNOPTIMISED};

const PATCH: &str = "fix.diff";
const GUARDED_PATCH: &str = "fix-guarded.diff";
const GUARD: &str = "DRIVER_WORKAROUND";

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
    // A folder of another kernel is refused before any work.
    let folder = open(settings.existing)?;
    let is_reduced = reduce::saved_case(&folder, loaded, settings)?.is_some() && folder.has_finished();
    drop(folder);

    let query =
        Query { end: settings.time_limit.and_then(|limit| started.checked_add(limit)), ..settings.query.clone() };
    let found = timed(reporter, "detect", || detect(sides, input, &query, reporter))?;
    let Verdict::Failure(failure) = &found.verdict else { return Ok(FixEnding::NothingFails(found.conclusion())) };
    let mut reduction = None;
    if is_reduced {
        reporter.say(&format!("found: {}; its result is in {}", found.conclusion().reason, destination.path.display()));
        if failure.signature.oracle.may_freeze && !failure.signature.is_in_compiler {
            sides.check_may_freeze(failure.side())?;
        }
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
    folder.save_patches(patches, reporter)?;
    Ok(FixEnding::Done { reduction, text, has_patch })
}

struct FixJob<'a> {
    loaded: &'a Loaded,
    settings: &'a Settings,
    query: &'a Query,
    found: &'a Detection,
    failure: &'a Failure,
    /// The user's kernel and launch, of which the case that was `found` may be a cut.
    whole: &'a Candidate,
    out: &'a Path,
    reporter: &'a dyn Reporter,
}

impl FixJob<'_> {
    /// What to say, and the files to save.
    fn patch(&self, reduced: Case) -> anyhow::Result<(String, NamedFiles)> {
        let side = self.loaded.sides.side(self.failure.side()).driver();
        let Some(side) = side.filter(|_| !self.failure.needs_no_kernel) else {
            return Ok(("No patch can help: this failure needs no kernel.".into(), Vec::new()));
        };
        self.reporter.say("looking for a patch of your own kernel");
        let saved = saved_launches(self.loaded, &self.settings.launch)?;
        let mut rounds = Rounds {
            loaded: self.loaded,
            query: self.query,
            saved: &saved,
            reporter: self.reporter,
            effort: Default::default(),
        };
        let unpatched = Version::unpatched(self.loaded, self.whole.clone());
        let Some(Cured { version, others, gaps }) = rounds.run(unpatched, self.found.clone(), reduced)? else {
            return Ok((format!("{}\n{}", summary::what_was_tried(&rounds.effort), self.fallback(side)?), Vec::new()));
        };

        let unoptimised = side
            .varied(None, |spec| spec.options = spec.options.with(&crate::launch::BuildOptions::parse(UNOPTIMISED)));
        let may_finish = self.failure.pair.of(self.failure.side().other()).outputs().is_some();
        let times = Times {
            before: self.time_before(side)?,
            after: self.time(side, &version.candidate.case)?,
            unoptimised: if may_finish { self.time(&unoptimised, &self.whole.case)? } else { None },
        };
        let base = version.files.base(self.loaded.file.folder());
        let mut patches = vec![(PATCH.into(), version.files.diff(&base).into())];
        let builds = crate::plural::counted(rounds.effort.builds, "build");
        let mut lines = vec![version.files.shown(&base)];
        lines.push(format!("patch: found in {builds}. The launch that failed is right with it, in a fresh process."));
        lines.push(summary::other_launches(&others));
        lines.extend(
            (!saved.is_empty())
                .then(|| format!("checked on {} more of the application's own launches: none failed", saved.len())),
        );
        lines.extend(
            self.failure
                .prediction
                .outputs()
                .is_none()
                .then(|| "gap: the interpreter could not confirm that the patch keeps the kernel's meaning".into()),
        );
        lines.extend(gaps.iter().map(|gap| format!("gap: with the patch, {gap}")));
        lines.extend(times.line());
        lines.push(format!("To apply it: {}", self.command(&base, PATCH)?));
        if times.after.zip(times.before).is_some_and(|(after, before)| is_slower(after, before))
            && let Some(guarded) = version.guarded(GUARD, &self.whole.case)?
        {
            patches.push((GUARDED_PATCH.into(), guarded.diff(&base).into()));
            lines.push(format!(
                "It is slower. To spare other drivers, apply {} instead, and build with -D{GUARD} where CL_DRIVER_VERSION is \"{}\".",
                self.out.join(GUARDED_PATCH).display(),
                side.device.driver_version
            ));
        }
        Ok((lines.join("\n"), patches))
    }

    fn command(&self, base: &Path, name: &str) -> anyhow::Result<String> {
        let here = std::env::current_dir()?.canonicalize()?;
        let quoted = |path: PathBuf| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
        let folder = if base == here {
            String::new()
        } else {
            format!(" -d {}", quoted(base.strip_prefix(&here).unwrap_or(base).into())?)
        };
        Ok(format!("patch -p1{folder} < {}", quoted(self.out.join(name))?))
    }

    /// A GPU is not given a kernel with a fault.
    fn time(&self, side: &DriverSide, case: &Case) -> Result<Option<Duration>, Problem> {
        let sides = &self.loaded.sides;
        let may_run = !side.device.may_freeze() || (self.found.faulty.is_none() && self.failure.prediction.ends());
        Ok(may_run.then(|| kernel_time(side, case, sides.timeouts.patient())).transpose()?.flatten())
    }

    /// Only a kernel with wrong values has one.
    fn time_before(&self, side: &DriverSide) -> Result<Option<Duration>, Problem> {
        if self.failure.signature.is_mismatch() { self.time(side, &self.whole.case) } else { Ok(None) }
    }

    /// The fastest setting that cures the failure on all launches.
    fn fallback(&self, side: &DriverSide) -> Result<String, Problem> {
        let failing = Failing { case: &self.found.candidate.case, failure: self.failure };
        let tester = Tester::new(&self.found.sides, failing, self.query.pattern.as_ref()).calibrated()?;
        let others = others_of(&tester)?;
        let mut cures = Vec::new();
        for (what, side) in settings_that_may_help(side) {
            let tester = tester.on(side.clone());
            let mut holds = tester.cures(failing.case)?;
            for other in &others.launches {
                holds = holds && tester.holds_on(failing.case, other)?;
            }
            if holds {
                cures.push((self.time(&side, &self.whole.case)?, what));
            }
        }
        Ok(match cures.into_iter().min() {
            Some((time, what)) => summary::fallback(&what, time, self.time_before(side)?),
            None => {
                "fallback: none. No setting of this driver that clreduce knows cures it, so another driver is needed."
                    .into()
            }
        })
    }
}
