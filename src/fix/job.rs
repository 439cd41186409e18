//! The last stage of `fix`: finds the patch or else a fallback, measures it, and says how far it was checked.

use std::path::Path;
use std::time::Duration;

use super::application::saved_launches;
use super::configurations::conditions;
use super::rounds::{Cured, Rounds, others_of};
use super::summary::{self, Times};
use super::tester::Tester;
use super::timing::{is_slower, kernel_time};
use super::version::Version;
use crate::case::Case;
use crate::cause::{Failing, settings_that_may_help};
use crate::check::{Detection, Query};
use crate::events::Reporter;
use crate::input::Candidate;
use crate::launch::BuildOptions;
use crate::oracle::Failure;
use crate::problem::Problem;
use crate::reduce::{Loaded, Settings};
use crate::report::NamedFiles;
use crate::sides::{DriverSide, UNOPTIMISED};

const PATCH: &str = "fix.diff";
const GUARDED_PATCH: &str = "fix-guarded.diff";
const GUARD: &str = "DRIVER_WORKAROUND";

pub(super) struct FixJob<'a> {
    pub loaded: &'a Loaded,
    pub settings: &'a Settings,
    pub query: &'a Query,
    pub found: &'a Detection,
    pub failure: &'a Failure,
    /// The user's kernel and launch, of which the case that was `found` may be a cut.
    pub whole: &'a Candidate,
    pub out: &'a Path,
    pub reporter: &'a dyn Reporter,
}

impl FixJob<'_> {
    /// What to say, and the files to save.
    pub fn patch(&self, reduced: Case) -> anyhow::Result<(String, NamedFiles)> {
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
        let text = match rounds.run(unpatched, self.found.clone(), reduced)? {
            Some(cured) => return self.present(&cured, rounds.effort.builds, side),
            None if self.query.is_late() => {
                "No patch was found before the time limit. The same command with more time goes on.".into()
            }
            None => format!("{}\n{}", summary::what_was_tried(&rounds.effort), self.fallback(side)?),
        };
        Ok((text, Vec::new()))
    }

    fn present(&self, cured: &Cured, builds: usize, side: &DriverSide) -> anyhow::Result<(String, NamedFiles)> {
        let version = &cured.version;
        let times = self.times(side, &version.candidate.case)?;
        let base = version.files.base(self.loaded.file.folder());
        let conditions = Vec::from_iter(conditions(version, &self.whole.case)?);
        let condition = conditions.join(" && ");
        let files =
            if conditions.is_empty() { Some(version.files.clone()) } else { version.under(&condition, None)? };
        let Some(files) = files else {
            let why = format!(
                "The patch that was found would spoil builds other than those with `{condition}`, and cannot be kept to those."
            );
            return Ok((format!("{why}\n{}", self.fallback(side)?), Vec::new()));
        };
        let mut patches = vec![(PATCH.into(), files.diff(&base).into())];
        let mut lines = vec![files.shown(&base)];
        lines.extend(
            (!conditions.is_empty())
                .then(|| "The #if keeps it out of your other builds, which it would not suit.".into()),
        );
        lines.extend(summary::checks(cured, builds, &self.failure.prediction));
        lines.extend(times.line());
        lines.push(format!("To apply it: {}", self.command(&base)?));
        let guard = [conditions, vec![format!("defined({GUARD})")]].concat().join(" && ");
        if times.after.zip(times.before).is_some_and(|(after, before)| is_slower(after, before))
            && let Some(guarded) = version.under(&guard, Some(&format!("-D{GUARD}")))?
        {
            patches.push((GUARDED_PATCH.into(), guarded.diff(&base).into()));
            lines.push(format!(
                "It is slower. To spare other drivers, apply {} instead, and build with -D{GUARD} where CL_DRIVER_VERSION is \"{}\".",
                self.out.join(GUARDED_PATCH).display(),
                side.device.driver_version
            ));
        }
        if self.settings.anonymize || self.loaded.input.reads.has_private() {
            lines.push(format!("{PATCH} holds your own source, so it is not in the zip. Do not post it."));
        }
        Ok((lines.join("\n"), patches))
    }

    fn command(&self, base: &Path) -> anyhow::Result<String> {
        let here = std::env::current_dir()?.canonicalize()?;
        let quoted = |path: &Path| anyhow::Ok(shlex::try_quote(&path.to_string_lossy())?.into_owned());
        let folder = if base == here {
            String::new()
        } else {
            format!(" -d {}", quoted(base.strip_prefix(&here).unwrap_or(base))?)
        };
        Ok(format!("patch -p1{folder} < {}", quoted(&self.out.join(PATCH))?))
    }

    fn times(&self, side: &DriverSide, patched: &Case) -> Result<Times, Problem> {
        let unoptimised = side.varied(None, |spec| spec.options = spec.options.with(&BuildOptions::parse(UNOPTIMISED)));
        let may_finish = self.failure.pair.of(self.failure.side().other()).outputs().is_some();
        Ok(Times {
            before: self.time_before(side)?,
            after: self.time(side, patched)?,
            unoptimised: if may_finish { self.time(&unoptimised, &self.whole.case)? } else { None },
        })
    }

    fn time(&self, side: &DriverSide, case: &Case) -> Result<Option<Duration>, Problem> {
        let sides = &self.loaded.sides;
        // A launch that had to be cut is too large to screen.
        let may_run = !side.device.may_freeze()
            || (self.found.cut_to.is_none() && sides.may_launch(&side.device, &sides.guard().predict(case)?));
        Ok(may_run.then(|| kernel_time(side, case, sides.timeouts.patient())).transpose()?.flatten())
    }

    /// Only a kernel with wrong values has one.
    fn time_before(&self, side: &DriverSide) -> Result<Option<Duration>, Problem> {
        if self.failure.signature.is_mismatch() { self.time(side, &self.whole.case) } else { Ok(None) }
    }

    /// The fastest setting that cures the failure on all launches.
    fn fallback(&self, side: &DriverSide) -> Result<String, Problem> {
        let failing = Failing { case: &self.found.candidate.case, failure: self.failure };
        let tester = Tester::new(&self.found.sides, failing, self.query.pattern.as_ref())?;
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
        Ok(match cures.into_iter().min_by_key(|(time, _)| time.unwrap_or(Duration::MAX)) {
            Some((time, what)) => summary::fallback(&what, time, self.time_before(side)?),
            None => "fallback: none of the settings that clreduce knows for this driver cures it.".into(),
        })
    }
}
