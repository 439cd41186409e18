//! From a failure to a patched kernel that shows none. Each round cures one failure, and looks for the next.

use std::collections::BTreeSet;

use super::hints::{self, Hints};
use super::launches::{OtherLaunch, other_launches};
use super::search::{Found, Search};
use super::tester::{Tester, runs_to_rule_out};
use super::version::Version;
use crate::case::Case;
use crate::cause::Failing;
use crate::check::{Detection, Query, Verdict, detect};
use crate::events::{Reporter, SilentReporter};
use crate::input::{Candidate, Input};
use crate::launch::Launch;
use crate::problem::Problem;
use crate::reduce::Loaded;
use crate::report::Conclusion;
use crate::sides::Purpose;

/// A kernel that meets more bugs than this needs another driver.
const MAX_ROUNDS: usize = 4;

pub(super) struct Rounds<'a> {
    pub loaded: &'a Loaded,
    pub query: &'a Query,
    /// The application's own.
    pub saved: &'a [Launch],
    pub reporter: &'a dyn Reporter,
    pub effort: Effort,
}

/// What has been tried, whatever came of it.
#[derive(Default)]
pub(super) struct Effort {
    pub builds: usize,
    pub remedies: BTreeSet<&'static str>,
}

/// The other launches of a round, and how they fared unpatched.
#[derive(Default)]
pub(super) struct Others {
    pub launches: Vec<OtherLaunch>,
    pub failed_before: Vec<usize>,
    pub tried_before: usize,
}

pub(super) struct Cured<'a> {
    pub version: Version<'a>,
    pub others: Others,
    /// Whether the other launches ran the patched kernel itself, and not a cut of it.
    pub is_uncut: bool,
    pub checks: Checks,
}

/// What has come of the patched kernel's final checks, none of which found a failure.
#[derive(Default)]
pub(super) struct Checks {
    /// Whether the launches that had failed are known to be right.
    pub is_proven: bool,
    /// How many of the application's other launches are.
    pub saved_passed: usize,
    /// What could not be settled.
    pub gaps: Vec<String>,
}

impl<'a> Rounds<'a> {
    /// `reduced` is what the failure in `found` has been reduced to.
    pub fn run(
        &mut self,
        mut version: Version<'a>,
        mut found: Detection,
        mut reduced: Case,
    ) -> anyhow::Result<Option<Cured<'a>>> {
        let mut must_hold = vec![version.candidate.case.launch.clone()];
        let mut kept: Option<Others> = None;
        for _ in 0..MAX_ROUNDS {
            let Verdict::Failure(failure) = &found.verdict else { break };
            let failing = Failing { case: &found.candidate.case, failure };
            let tester = Tester::new(&found.sides, failing, self.query.pattern.as_ref())?;
            // A patch keeps the meaning, so the launches of an earlier round still serve, unless the kernel was cut.
            let is_uncut = failing.case.source() == version.candidate.case.source();
            let others = kept.take().filter(|_| is_uncut).map_or_else(|| others_of(&tester), Ok)?;
            let hints = Hints::of(&reduced, &found.sides, self.query)?;
            let Some((patched, still_failing)) = self.cure(&version, &tester, &others, &hints)? else { break };
            version = patched;
            must_hold.extend(still_failing.map(|other| others.launches[other].launch.clone()));
            let mut checks = Checks { is_proven: true, ..Checks::default() };
            let runs = runs_to_rule_out(failure.rate);
            let Some(next) = self.next_failure(&version, &must_hold, runs, &mut checks)? else {
                return Ok(still_failing.is_none().then_some(Cured { version, others, is_uncut, checks }));
            };
            found = next;
            kept = is_uncut.then_some(others);
            if let Verdict::Failure(failure) = &found.verdict {
                found.sides.check_may_chase(&failure.signature)?;
                self.reporter.say(&format!(
                    "the patched kernel shows another failure, a {}; going on from it",
                    failure.signature
                ));
                reduced = hints::reduced(&found.sides, &found.candidate.case, failure, self.query)?;
            }
        }
        Ok(None)
    }

    /// The patched version, and one of the other launches that it still fails, if any.
    fn cure(
        &mut self,
        version: &Version<'a>,
        tester: &Tester,
        others: &Others,
        hints: &Hints,
    ) -> anyhow::Result<Option<(Version<'a>, Option<usize>)>> {
        let Some(device) = tester.drivers.first().map(|side| &side.device) else { return Ok(None) };
        let is_bug =
            tester.failing.failure.prediction.outputs().is_some() || tester.failing.failure.signature.is_in_compiler;
        let what = if is_bug { "a compiler bug in" } else { "a failure on" };
        let comment = format!("Works around {what} {}, driver {}.", device.platform, device.driver_version);
        let all = version.changes(&device.platform)?;
        let mut search = Search::new(tester, &all, &others.launches, &others.failed_before, self.query, self.reporter);
        let cured = loop {
            let Some(Found { changes, still_failing }) = search.run(hints)? else { break None };
            if let Some(patched) =
                version.with(&Vec::from_iter(changes.iter().map(|&change| &all[change])), &comment)?
            {
                break Some((patched, still_failing));
            }
            // A macro has made something else of a change. If each is fine alone, they clash.
            let mut culprit = changes.first().copied();
            for &change in &changes {
                if version.with(&[&all[change]], &comment)?.is_none() {
                    culprit = Some(change);
                }
            }
            culprit.into_iter().for_each(|change| search.ban(change));
        };
        self.effort.builds += search.builds();
        self.effort.remedies.extend(search.remedies_tried());
        Ok(cured)
    }

    /// Checks the patched files as a new kernel: in fresh processes, and then on the application's other launches.
    fn next_failure(
        &self,
        version: &Version,
        must_hold: &[Launch],
        runs: u32,
        checks: &mut Checks,
    ) -> anyhow::Result<Option<Detection>> {
        let proof = Query { runs, end: None, is_edited: true, ..self.query.clone() };
        let replay = Query { runs: 1, purpose: Purpose::Replay, is_hurried: true, ..proof.clone() };
        let launches = must_hold
            .iter()
            .rev()
            .map(|launch| (launch, &proof))
            .chain(self.saved.iter().map(|launch| (launch, &replay)));
        for (launch, query) in launches {
            let candidate =
                Candidate { case: version.candidate.case.with_launch(launch.clone()), ..version.candidate.clone() };
            let input = Input { candidates: vec![candidate], ..self.loaded.input.clone() };
            let found = detect(&self.loaded.sides, &input, query, &SilentReporter)?;
            let is_right = match found.verdict {
                Verdict::Failure(_) => return Ok(Some(found)),
                Verdict::NoFailure { other: None, gap: None, .. } | Verdict::Allowed(_, _, None) => true,
                _ => false,
            };
            checks.gaps.extend((!is_right).then(|| gap_in(&found)));
            match query.purpose {
                Purpose::Replay => checks.saved_passed += usize::from(is_right),
                _ => checks.is_proven &= is_right,
            }
        }
        checks.gaps.dedup();
        Ok(None)
    }
}

fn gap_in(found: &Detection) -> String {
    let Conclusion { reason, details, .. } = found.conclusion();
    match (&found.verdict, details.first()) {
        (Verdict::KernelFault { .. }, Some(fault)) => format!("your kernel's own fault is still there: {fault}"),
        _ => format!("with the patch, {reason}"),
    }
}

pub(super) fn others_of(tester: &Tester) -> Result<Others, Problem> {
    let mut launches = other_launches(tester.sides, tester.failing)?;
    launches.truncate(tester.max_other_launches());
    let (failed_before, tried_before) = tester.failing_unpatched(&launches)?;
    Ok(Others { launches, failed_before, tried_before })
}
