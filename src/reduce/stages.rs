//! The stages of a reduction, in order. Each takes a value and gives one.

use anyhow::bail;

use super::anonymize::{Anonymized, anonymize};
use super::job::Job;
use super::publish::{Final, ReductionEnding, publish};
use super::search::{Searched, Searcher};
use super::tester::{Notes, Tester, Verified};
use super::{private_files, trim};
use crate::engine::{Confirmed, Stopped};
use crate::events::timed;
use crate::output::{State, migrations};
use crate::problem::Problem;
use crate::{report, source};

type FailingCase<T> = Confirmed<<T as crate::engine::Judge>::Baseline>;

/// From a case that is known to fail to the saved result.
pub(super) fn run<T: Tester>(
    job: &Job,
    tester: &T,
    start: FailingCase<T>,
    state: State,
    jobs: usize,
) -> anyhow::Result<ReductionEnding> {
    let start = prepare(job, tester, start, &state)?;
    let jobs = jobs.min(source::max_variants(start.case.size().tokens));
    let mut searcher = Searcher::new(job, tester, state, jobs);
    let settled = settle(job, tester, start, &mut searcher)?;
    let result = explain(job, tester, settled)?;
    let result = hold_to_original(job, tester, result, &mut searcher)?;
    let finished = timed(job.reporter, "save", || publish(job, tester, &searcher, result))?;
    Ok(ReductionEnding::Finished(Box::new(finished)))
}

/// A search may drift to another bug. Then there is one more, and both results are kept.
fn hold_to_original<T: Tester>(
    job: &Job,
    tester: &T,
    first: Final<T::Baseline>,
    searcher: &mut Searcher<T>,
) -> anyhow::Result<Final<T::Baseline>> {
    let drifted = first
        .evidence
        .as_ref()
        .filter(|_| !job.is_late())
        .map(|evidence| tester.before_drift(evidence, searcher.history()));
    let start = match drifted.transpose() {
        Ok(Some(Some(start))) => start,
        Ok(_) | Err(Problem::Interrupted) => return Ok(first),
        Err(problem) => bail!(problem),
    };
    let settled = match settle(job, tester, start, searcher) {
        Err(error) if matches!(error.downcast_ref(), Some(Problem::Undecided(_))) => return Ok(first),
        settled => settled?,
    };
    Ok(Final { second_finding: first.evidence, ..explain(job, tester, settled)? })
}

/// All of this comes before the first save, so that nothing private is ever written.
fn prepare<T: Tester>(
    job: &Job,
    tester: &T,
    mut start: FailingCase<T>,
    state: &State,
) -> anyhow::Result<FailingCase<T>> {
    if job.reads.has_private() && migrations::may_hold_private_content(state) {
        start = private_files::replace(job, tester, start)?;
    }
    let start = timed(job.reporter, "cut", || tester.cut(&start))?.unwrap_or(start);
    let start = trim::options(tester, start)?;
    let Some(Anonymized { confirmed, kept }) = anonymized(job, tester, &start)? else {
        bail!(Problem::Undecided("the failure did not show again, so the kernel cannot be anonymized".into()));
    };
    report::kept_sentence(&kept).iter().for_each(|sentence| job.reporter.say(&format!("note: {sentence}")));
    Ok(confirmed)
}

fn anonymized<T: Tester>(
    job: &Job,
    tester: &T,
    known: &FailingCase<T>,
) -> Result<Option<Anonymized<T::Baseline>>, Problem> {
    match job.settings.anonymize {
        true => timed(job.reporter, "anonymize", || anonymize(tester, known)),
        false => Ok(Some(Anonymized { confirmed: known.clone(), kept: Vec::new() })),
    }
}

enum Settled<T: Tester> {
    Verified(Passed<T>, Stopped),
    /// With the last case that was confirmed.
    Interrupted(FailingCase<T>),
}

/// A case that has passed the final check.
struct Passed<T: Tester> {
    verified: Verified<T::Facts>,
    baseline: T::Baseline,
    kept: Vec<String>,
    /// Whether a smaller case has failed it.
    has_gone_back: bool,
}

/// Searches, and puts the result to the final check. Where that shows the search to have been misled, it searches again.
fn settle<T: Tester>(
    job: &Job,
    tester: &T,
    mut start: FailingCase<T>,
    searcher: &mut Searcher<T>,
) -> anyhow::Result<Settled<T>> {
    let mut is_distrusted = false;
    loop {
        let searched = timed(job.reporter, "search", || searcher.search(start))?;
        let passed = match conclude(job, tester, &searched) {
            Ok(Next::Passed(passed)) => passed,
            Ok(Next::SearchFrom(clean)) => {
                start = clean;
                continue;
            }
            Err(Problem::Interrupted) => return Ok(Settled::Interrupted(searched.best().clone())),
            Err(problem) => bail!(problem),
        };
        let Passed { verified, baseline, has_gone_back, .. } = &passed;
        if *has_gone_back {
            let tokens = verified.case.size().tokens;
            job.reporter.say(&format!("note: the smallest case failed that test; going back to {tokens} tokens"));
        }
        // Until a failure is known to be flaky, each miss is taken for final.
        let is_newly_flaky = verified.rate.is_flaky() && !T::rate(baseline).is_flaky();
        let is_newly_distrusted = *has_gone_back && !is_distrusted;
        if !(is_newly_flaky || is_newly_distrusted) {
            return Ok(Settled::Verified(passed, searched.stopped));
        }
        if job.is_late() {
            return Ok(Settled::Verified(passed, Stopped::TimeLimit));
        }
        is_distrusted |= is_newly_distrusted;
        let baseline = if is_newly_flaky { T::with_rate(baseline, verified.rate) } else { baseline.clone() };
        let baseline = if is_distrusted { T::distrusted(&baseline) } else { baseline };
        start = Confirmed { case: verified.case.clone(), baseline };
    }
}

enum Next<T: Tester> {
    Passed(Passed<T>),
    SearchFrom(FailingCase<T>),
}

fn conclude<T: Tester>(job: &Job, tester: &T, searched: &Searched<T>) -> Result<Next<T>, Problem> {
    if searched.stopped == Stopped::Interrupt {
        return Err(Problem::Interrupted);
    }
    // What could not be cut from a large case may come out of a small one.
    let has_shrunk = searched.stopped == Stopped::Fixpoint && searched.confirmed.len() > 1;
    if has_shrunk && let Some(clean) = tester.cut(searched.best())? {
        return Ok(Next::SearchFrom(clean));
    }
    job.reporter.say("testing the result in fresh processes, and gathering evidence");
    timed(job.reporter, "final-check", || last_to_pass(job, tester, searched))?.map(Next::Passed).ok_or_else(|| {
        let folder = job.folder.path().display();
        Problem::Undecided(format!(
            "the failure no longer shows, even with the kernel that first showed it; do not trust {folder}"
        ))
    })
}

/// The smallest of the confirmed cases that passes the final check.
fn last_to_pass<T: Tester>(job: &Job, tester: &T, searched: &Searched<T>) -> Result<Option<Passed<T>>, Problem> {
    let best = searched.best();
    let trimmed =
        (searched.stopped == Stopped::TimeLimit).then(|| trim::code_and_data(tester, best.clone())).transpose()?;
    let trimmed = trimmed.filter(|trimmed| trimmed.case.digest() != best.case.digest());
    let steps_back = searched.confirmed.iter().rev().enumerate();
    // If `repro.c` shows the failure for none of them, the cause lies elsewhere.
    let mut fallback = None;
    for (steps, candidate) in trimmed.iter().map(|trimmed| (0, trimmed)).chain(steps_back) {
        // Once more: the names are numbered anew, and a small case may need less of what a large one did.
        let Some(Anonymized { confirmed, kept }) = anonymized(job, tester, candidate)? else { continue };
        let Some(verified) = tester.verify(&confirmed, searched.last_runs.as_ref())? else { continue };
        let passed = Passed { verified, baseline: confirmed.baseline, kept, has_gone_back: steps > 0 };
        if passed.verified.stands_alone {
            return Ok(Some(passed));
        }
        fallback = fallback.or(Some(passed));
    }
    Ok(fallback)
}

fn explain<T: Tester>(job: &Job, tester: &T, settled: Settled<T>) -> Result<Final<T::Baseline>, Problem> {
    let unverified = |known: FailingCase<T>| Final {
        case: tester.presented(&known),
        rate: Some(T::rate(&known.baseline)).filter(|rate| rate.is_flaky()).unwrap_or(crate::oracle::Rate::ALWAYS),
        baseline: known.baseline,
        stopped: Stopped::Interrupt,
        kept: Vec::new(),
        evidence: None,
        second_finding: None,
    };
    let (Passed { verified, baseline, kept, .. }, stopped) = match settled {
        Settled::Verified(passed, stopped) => (passed, stopped),
        Settled::Interrupted(known) => return Ok(unverified(known)),
    };
    let case = verified.case.clone();
    let rate = verified.rate;
    let notes = Notes { kept: kept.clone(), is_cut_short: stopped == Stopped::TimeLimit };
    match timed(job.reporter, "explain", || tester.explain(verified, notes)) {
        Err(Problem::Interrupted) => Ok(unverified(Confirmed { case, baseline })),
        evidence => Ok(Final { case, baseline, rate, stopped, kept, evidence: evidence?, second_finding: None }),
    }
}
