//! The stages of a reduction, whether a driver or a script is the judge.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::bail;

use super::anonymize::{Anonymized, anonymize};
use super::checkpoints::Checkpoints;
use super::folder::Folder;
use super::state::State;
use super::{Conclusion, Destination, Narrator, Reads, Settings, private_files, timed, trim};
use crate::case::{Case, Observations, Watch};
use crate::engine::{Confirmed, Decision, Judge, Ruling, Stopped, Symptom};
use crate::oracle::{Builds, Rate, Reason, Signature};
use crate::os;
use crate::problem::Problem;
use crate::report::{self, Evidence, Summary};
use crate::source::SourceFile;

pub(crate) enum Ending {
    NothingToReduce(Conclusion),
    Finished(Box<Finished>),
}

pub(crate) struct Finished {
    pub summary: Summary,
    /// The kernel and what to make of it, for a terminal.
    pub text: String,
    /// Why the result may not be a driver's bug.
    pub warning: Option<&'static str>,
    pub tracker: Option<&'static str>,
    pub reads: Reads,
}

/// A judge, with what the stages around the search need of it.
pub(super) trait Test: Judge<Reason = Reason> + Sized {
    fn rate(baseline: &Self::Baseline) -> Rate;

    fn with_rate(baseline: &Self::Baseline, rate: Rate) -> Self::Baseline;

    fn signature(_baseline: &Self::Baseline) -> Option<Signature> {
        None
    }

    /// The baseline for a case with these names replaced, if that is another one.
    fn renamed(_baseline: &Self::Baseline, _names: &HashMap<String, String>) -> Option<Self::Baseline> {
        None
    }

    fn builds(&self) -> Builds;

    /// The case as it is to be saved.
    fn presented(&self, confirmed: &Confirmed<Self::Baseline>) -> Case;

    /// The case without its faults and gaps, if it has any and fails without them.
    fn cut(&self, _confirmed: &Confirmed<Self::Baseline>) -> Result<Option<Confirmed<Self::Baseline>>, Problem> {
        Ok(None)
    }

    /// The final check. `None` if the case does not hold up.
    fn check(&self, confirmed: &Confirmed<Self::Baseline>, for_report: bool) -> Result<Option<Checked>, Problem>;

    /// Adds what only this kind of test knows.
    fn complete(&self, _summary: &mut Summary, _baseline: &Self::Baseline) {}
}

/// A case that has passed the final check.
pub(super) struct Checked {
    pub case: Case,
    pub rate: Rate,
    /// There is none under a script.
    pub evidence: Option<Evidence>,
    /// What `--anonymize` had to leave in the case.
    pub kept: Vec<String>,
}

impl Checked {
    fn stands_alone(&self) -> bool {
        self.evidence.as_ref().is_none_or(Evidence::stands_alone)
    }
}

pub(super) struct Job<'a> {
    pub folder: Folder,
    pub settings: &'a Settings,
    pub narrator: &'a dyn Narrator,
    pub started: Instant,
    pub time_limit: Option<Duration>,
    file: &'a SourceFile,
    reads: Reads,
    _tidying: os::Tidying,
}

impl<'a> Job<'a> {
    pub fn open(
        started: Instant,
        file: &'a SourceFile,
        reads: Reads,
        settings: &'a Settings,
        destination: &Destination,
        narrator: &'a dyn Narrator,
    ) -> anyhow::Result<Job<'a>> {
        let folder = Folder::open(destination, settings.existing, &reads, narrator)?;
        reads.warning().iter().for_each(|warning| narrator.say(&format!("note: {warning}")));
        Ok(Job {
            folder,
            settings,
            narrator,
            started,
            time_limit: settings.time_limit,
            file,
            reads,
            _tidying: os::Tidying::begin(),
        })
    }

    /// When all should be done, under a time limit.
    pub fn end(&self) -> Option<Instant> {
        self.started.checked_add(self.time_limit?)
    }

    /// From a case that is known to fail to the saved result. With no `jobs` there is nothing to search.
    pub fn run<T: Test>(
        &self,
        test: &T,
        start: Confirmed<T::Baseline>,
        state: State,
        jobs: usize,
    ) -> anyhow::Result<Ending> {
        // All of this comes before the first save, so that nothing private is ever written.
        let start = self.without_private_files(test, start, &state)?;
        let start = timed(self.narrator, "cut", || test.cut(&start))?.unwrap_or(start);
        let start = trim::options(test, start)?;
        let Some(Anonymized { confirmed: start, kept }) = self.anonymized(test, &start)? else {
            bail!(Problem::Undecided("the failure did not show again, so the kernel cannot be anonymized".into()));
        };
        report::kept_sentence(&kept).iter().for_each(|sentence| self.narrator.say(&format!("note: {sentence}")));
        let jobs = jobs.min(crate::source::max_variants(start.case.size().tokens));
        let mut checkpoints = Checkpoints::new(self, test, state);
        let (result, checked, stopped) = self.search(test, start, &mut checkpoints, jobs)?;
        let publish = || publish(test, &checkpoints, &result, checked, stopped, self.reads.clone());
        Ok(Ending::Finished(Box::new(timed(self.narrator, "save", publish)?)))
    }

    fn without_private_files<T: Test>(
        &self,
        test: &T,
        start: Confirmed<T::Baseline>,
        state: &State,
    ) -> anyhow::Result<Confirmed<T::Baseline>> {
        // A case that was saved with digests has been through this.
        if state.digests.is_some() || !self.reads.has_private() {
            return Ok(start);
        }
        let (start, replaced) = private_files::replace(test, start, &self.file.text, &self.reads)?;
        for path in replaced {
            self.narrator.say(&format!(
                "note: {} is hidden or outside the kernel's folder, so stand-ins take the place of its content",
                path.display()
            ));
        }
        Ok(start)
    }

    fn anonymized<T: Test>(
        &self,
        test: &T,
        confirmed: &Confirmed<T::Baseline>,
    ) -> Result<Option<Anonymized<T::Baseline>>, Problem> {
        match self.settings.anonymize {
            true => timed(self.narrator, "anonymize", || anonymize(test, confirmed)),
            false => Ok(Some(Anonymized { confirmed: confirmed.clone(), kept: Vec::new() })),
        }
    }

    fn last_to_pass<T: Test>(
        &self,
        test: &T,
        confirmed: &[Confirmed<T::Baseline>],
        stopped: Stopped,
    ) -> Result<Option<Passed<T::Baseline>>, Problem> {
        // If `repro.c` shows the failure for none of them, the cause lies elsewhere.
        let mut fallback = None;
        let best = confirmed.len() - 1;
        let trimmed =
            (stopped == Stopped::TimeLimit).then(|| trim::code_and_data(test, confirmed[best].clone())).transpose()?;
        let trimmed = trimmed.filter(|trimmed| trimmed.case.digest() != confirmed[best].case.digest());
        for (index, candidate) in
            trimmed.iter().map(|trimmed| (best, trimmed)).chain(confirmed.iter().enumerate().rev())
        {
            // Once more: the names are numbered anew, and a small case may need less of what a large one did.
            let Some(Anonymized { confirmed, kept }) = self.anonymized(test, candidate)? else { continue };
            let Some(checked) = test.check(&confirmed, true)? else { continue };
            let passed = Passed { index, baseline: confirmed.baseline, checked: Checked { kept, ..checked } };
            if passed.checked.stands_alone() {
                return Ok(Some(passed));
            }
            fallback = fallback.or(Some(passed));
        }
        Ok(fallback)
    }

    /// Searches, and puts the result to the final check. Where that shows the search to have been misled, it searches
    /// again. An interrupted search has no check.
    fn search<T: Test>(
        &self,
        test: &T,
        mut start: Confirmed<T::Baseline>,
        checkpoints: &mut Checkpoints<T>,
        jobs: usize,
    ) -> anyhow::Result<(Confirmed<T::Baseline>, Option<Checked>, Stopped)> {
        let mut judge = Thorough { test, is_on: false };
        loop {
            let (mut confirmed, stopped) = timed(self.narrator, "search", || checkpoints.search(start, &judge, jobs))?;
            let best = confirmed.len() - 1;
            let finish = || {
                // What could not be cut from a large case may come out of a small one.
                if let Some(clean) = (stopped == Stopped::Fixpoint && best > 0)
                    .then(|| test.cut(&confirmed[best]))
                    .transpose()?
                    .flatten()
                {
                    return Ok(Err(clean));
                }
                self.narrator.say("testing the result in fresh processes, and gathering evidence");
                timed(self.narrator, "final-check", || self.last_to_pass(test, &confirmed, stopped)).map(Ok)
            };
            let Passed { index, baseline, checked } =
                match if stopped == Stopped::Interrupt { Err(Problem::Interrupted) } else { finish() } {
                    Ok(Ok(Some(passed))) => passed,
                    Ok(Ok(None)) => bail!(Problem::Undecided(format!(
                        "the failure no longer shows, even with the kernel that first showed it; do not trust {}",
                        self.folder.path().display()
                    ))),
                    Ok(Err(clean)) => {
                        start = clean;
                        continue;
                    }
                    Err(Problem::Interrupted) => return Ok((confirmed.swap_remove(best), None, Stopped::Interrupt)),
                    Err(problem) => bail!(problem),
                };
            if index < best {
                self.narrator.say(&format!(
                    "note: the smallest case failed that test; going back to {} tokens",
                    checked.case.size().tokens
                ));
            }
            // Until a failure is known to be flaky, each miss is taken for final.
            let result = Confirmed { case: checked.case.clone(), baseline };
            let is_newly_flaky = checked.rate.is_flaky() && !T::rate(&result.baseline).is_flaky();
            if jobs == 0 || !(is_newly_flaky || (index < best && !judge.is_on)) {
                return Ok((result, Some(checked), stopped));
            }
            if checkpoints.is_late() {
                return Ok((result, Some(checked), Stopped::TimeLimit));
            }
            judge.is_on |= index < best;
            start = Confirmed {
                baseline: if is_newly_flaky { T::with_rate(&result.baseline, checked.rate) } else { result.baseline },
                case: checked.case,
            };
        }
    }
}

/// The last of the confirmed cases that passes the final check.
struct Passed<Baseline> {
    index: usize,
    baseline: Baseline,
    checked: Checked,
}

fn publish<T: Test>(
    test: &T,
    checkpoints: &Checkpoints<T>,
    result: &Confirmed<T::Baseline>,
    checked: Option<Checked>,
    stopped: Stopped,
    reads: Reads,
) -> anyhow::Result<Finished> {
    let known_rate = Some(T::rate(&result.baseline)).filter(|rate| rate.is_flaky()).unwrap_or(Rate::ALWAYS);
    let unchecked = || Checked { case: test.presented(result), rate: known_rate, evidence: None, kept: Vec::new() };
    let Checked { case, rate, mut evidence, kept } = checked.unwrap_or_else(unchecked);
    evidence.iter_mut().flat_map(|evidence| &mut evidence.kept).for_each(|listed| listed.extend(kept.clone()));
    evidence.iter_mut().for_each(|evidence| evidence.is_cut_short = stopped == Stopped::TimeLimit);
    let state = checkpoints.state(&result.baseline, &Default::default());
    let (mut summary, mut files) = (state.summary(&case, stopped, rate), Vec::new());
    test.complete(&mut summary, &result.baseline);
    let text = match &evidence {
        Some(evidence) => {
            let signature = &evidence.failure.signature;
            (summary.signature, summary.failure, summary.guard) =
                (signature.to_string(), Some(signature.clone()), evidence.status());
            [summary.tested, summary.reference] = evidence.sides.clone().map(Some);
            summary.cause = report::Cause::of(&evidence.findings);
            files = [report::bundle(evidence)?, checkpoints.other_crashes()].concat();
            report::terminal(evidence)
        }
        None if stopped == Stopped::Interrupt => {
            format!("Interrupted. A case of {} tokens is saved, and --resume goes on from it.", summary.reduced.tokens)
        }
        None => format!(
            "{}\nThe script passed in {rate}. {}",
            case.source(),
            report::kept_sentence(&kept).unwrap_or_default()
        )
        .trim_end()
        .into(),
    };
    files.push(report::result_file(&summary)?);
    checkpoints.save(&state, &case, files)?;
    Ok(Finished {
        summary,
        text,
        warning: evidence.as_ref().and_then(Evidence::warning),
        tracker: evidence.as_ref().and_then(Evidence::tracker),
        reads,
    })
}

/// After a search has gone astray once, this is turned on, and confirms nothing that fails the final check.
struct Thorough<'a, T> {
    test: &'a T,
    is_on: bool,
}

impl<T: Test> Judge for Thorough<'_, T> {
    type Baseline = T::Baseline;
    type Reason = Reason;

    fn judge(&self, baseline: &T::Baseline, variant: &Case) -> Ruling<Self> {
        self.test.judge(baseline, variant)
    }

    fn confirm(&self, baseline: &T::Baseline, variant: &Case) -> Ruling<Self> {
        match self.test.confirm(baseline, variant)? {
            Decision::Accept(baseline) if self.is_on => {
                let confirmed = Confirmed { case: variant.clone(), baseline };
                let passes = self.test.check(&confirmed, false)?.is_some_and(|checked| checked.stands_alone());
                Ok(if passes { Decision::Accept(confirmed.baseline) } else { Decision::Reject(Reason::FinalCheck) })
            }
            decision => Ok(decision),
        }
    }

    fn conclude(&self, baseline: &T::Baseline, variant: &Case) -> Ruling<Self> {
        if self.is_on { self.confirm(baseline, variant) } else { self.test.conclude(baseline, variant) }
    }

    fn is_cheap(reason: &Reason) -> bool {
        reason.is_objection()
    }

    fn observe(&self, baseline: &T::Baseline, case: &Case, watch: Watch) -> Observations {
        self.test.observe(baseline, case, watch)
    }

    fn recalibrate(
        &self,
        confirmed: &Confirmed<T::Baseline>,
        symptom: Symptom,
    ) -> Result<Option<T::Baseline>, Problem> {
        self.test.recalibrate(confirmed, symptom)
    }
}
