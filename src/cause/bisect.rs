//! The first of the optimiser's passes with which the failure shows, by LLVM's `-opt-bisect-limit`.

use std::collections::HashMap;
use std::time::Instant;

use super::context::{surviving, with_settings};
use super::files::{CompilerFiles, dumping, files_of};
use super::{Behaviour, CauseSearch, Culprit, Failing};
use crate::drivers::Route;
use crate::launch::Bytes;
use crate::oracle::{Blame, Difference, Timeouts, wrong_values};
use crate::os::{self, Slots};
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose, UNOPTIMISED};
use crate::worker::{Inquiry, Outcome};

/// More passes than any build runs.
const ALL: u32 = 1_000_000;
/// Before this version, LLVM takes an option only once, so each limit needs a proof.
const REPEATS_OPTIONS: u32 = 15;

/// A driver whose optimiser can be stopped part of the way.
struct Limited<'a> {
    side: &'a DriverSide,
    route: Route,
    /// Which of the route's variables this version reads.
    variable: &'static str,
}

/// What a run with a limit comes to.
#[derive(Clone, Copy, PartialEq)]
enum BisectStep {
    Fine,
    Fails,
    Otherwise,
}

impl CauseSearch<'_> {
    /// The pass or why none is named, and the compiler's files with the optimiser stopped before and after it.
    pub(super) fn bisect(
        &self,
        side: &DriverSide,
        slots: &Slots,
    ) -> Result<(Result<Culprit, String>, CompilerFiles), Problem> {
        let none = |why: &str| Ok((Err(why.into()), CompilerFiles::new()));
        let Some(route) = side
            .device
            .known_driver()
            .and_then(|known| known.llvm)
            .filter(|_| self.may_run_on(side, self.result.failure))
        else {
            return none("this driver offers no way to bisect its optimiser");
        };
        let deadline = self.deadline(Timeouts::BISECTION);
        let Some((limited, whole)) = self.find_route(side, route)? else {
            return none("this build of the driver offers no way to bisect its optimiser");
        };
        let count = passes(&whole).last().map_or(0, |(number, _)| number);
        let purpose = limited.purpose();
        if self.seen(&whole) != BisectStep::Fails {
            return none("the failure does not show while the optimiser is being bisected");
        }
        // A proof is kept, since the two that the search ends at need not be made again.
        let mut proofs = HashMap::new();
        let is_proof = purpose == Purpose::Proof;
        let mut first_failing = |limits: &[u32]| {
            let outcomes = os::in_parallel(limits, limits.len(), |&limit| limited.run(self, limit, purpose, is_proof));
            let outcomes: Vec<Outcome> = outcomes.into_iter().collect::<Result<_, _>>()?;
            let first =
                outcomes.iter().position(|outcome| self.seen(outcome) == BisectStep::Fails).unwrap_or(limits.len());
            if is_proof {
                proofs.extend(limits.iter().copied().zip(outcomes));
            }
            Ok::<_, Problem>(first)
        };
        // A compiler that dies has mostly done so in the last pass that it named.
        let is_last_likely = whole.is_compiling && first_failing(&[count.saturating_sub(1)])? > 0;
        if !is_last_likely && first_failing(&[0])? == 0 {
            let is_unoptimised = side.spec.options.has(UNOPTIMISED)
                || matches!(self.result.failure.differences.blame, Blame::Both | Blame::BothAlike);
            return match is_unoptimised {
                true => none("it fails with no optimisation at all"),
                false => none(&format!("it still shows without any of the {count} passes that can be switched off")),
            };
        }
        let mut below = if is_last_likely { count.saturating_sub(1) } else { 0 };
        let mut at = count;
        while at - below > 1 {
            if Instant::now() > deadline {
                return none("bisecting the optimiser took too long");
            }
            let spare = slots.take_spare(if is_proof { self.jobs } else { 0 });
            let limits = probes(below, at, self.bisection_jobs() + spare.count);
            let first = first_failing(&limits)?;
            below = first.checked_sub(1).map_or(below, |index| limits[index]);
            at = limits.get(first).copied().unwrap_or(at);
        }
        let prove =
            |limit| proofs.get(&limit).cloned().map_or_else(|| limited.run(self, limit, Purpose::Proof, true), Ok);
        let spare = slots.take_spare(1);
        let (before, after) = match self.bisection_jobs() + spare.count {
            1 => (prove(below), prove(at)),
            _ => os::side_by_side(|| prove(below), || prove(at)),
        };
        let before = before?;
        let after = after?;
        let name = passes(&whole).find(|(number, _)| *number == at).map(|(_, name)| name.to_owned());
        match (self.seen(&before), self.seen(&after), name) {
            (BisectStep::Fine, BisectStep::Fails, Some(pass)) => {
                let library = if let Route::Library(library) = route { Some(library) } else { None };
                let no_cache = side.device.known_driver().into_iter().flat_map(|known| known.no_cache);
                let no_cache: String = no_cache.map(|(key, value)| format!("{key}={value} ")).collect();
                let setting = format!("{no_cache}{}=-opt-bisect-limit=", limited.variable);
                Ok((
                    Ok(Culprit { pass, number: at, setting, library, wrong: self.wrong_alike(&after) }),
                    differing(files_of(side, &before, "before/"), files_of(side, &after, "after/")),
                ))
            }
            (BisectStep::Otherwise, ..) => none("with fewer passes the kernel fails in another way"),
            _ => none("the pass that bisection led to did not hold up in fresh processes"),
        }
    }

    /// With the run of all passes that shows the route to work.
    fn find_route<'s>(&self, side: &'s DriverSide, route: Route) -> Result<Option<(Limited<'s>, Outcome)>, Problem> {
        let variables = if let Route::Variables(variables) = route { variables } else { &["LLVM_OPTION"] };
        for &variable in variables {
            let limited = Limited { side, route, variable };
            let outcome = limited.run(self, ALL, limited.purpose(), false)?;
            if passes(&outcome).next().is_some() {
                return Ok(Some((limited, outcome)));
            }
        }
        Ok(None)
    }

    /// A wrong value is often garbage, and later passes move it about, so any in the same argument will do.
    fn wrong_alike(&self, outcome: &Outcome) -> Vec<Difference> {
        let Failing { case, failure } = self.result;
        let wrong =
            outcome.outputs().map(|outputs| wrong_values(case, outputs, &failure.prediction)).unwrap_or_default();
        wrong.into_iter().filter(|wrong| failure.differences.args.contains(&wrong.arg)).collect()
    }

    fn seen(&self, outcome: &Outcome) -> BisectStep {
        match self.behaviour(self.result, outcome) {
            Behaviour::Fine => BisectStep::Fine,
            Behaviour::Same => BisectStep::Fails,
            _ if !self.wrong_alike(outcome).is_empty() => BisectStep::Fails,
            _ => BisectStep::Otherwise,
        }
    }
}

impl Limited<'_> {
    fn purpose(&self) -> Purpose {
        let major = self.side.device.llvm_version().and_then(|version| version.split('.').next()?.parse().ok());
        if matches!(self.route, Route::Library(_)) && major >= Some(REPEATS_OPTIONS) {
            Purpose::TrialOfBuild
        } else {
            Purpose::Proof
        }
    }

    fn run(&self, search: &CauseSearch, limit: u32, purpose: Purpose, wants_files: bool) -> Result<Outcome, Problem> {
        let option = format!("-opt-bisect-limit={limit}");
        let side = if wants_files { dumping(self.side) } else { self.side.clone() };
        let (side, llvm) = match self.route {
            Route::Variables(_) => (with_settings(&side, &[&format!("{}={option}", self.variable)]), None),
            Route::Library(library) => (side, Some((library.into(), option))),
        };
        surviving(side.inquire(
            search.result.case,
            purpose,
            search.limits(),
            Inquiry { llvm, wants_files, is_timed: false },
        ))
    }
}

/// A driver may give a file from before its optimiser has run, which says nothing of the pass.
fn differing(before: CompilerFiles, after: CompilerFiles) -> CompilerFiles {
    let all = [before, after].concat();
    let is_unique = |content: &Bytes| all.iter().filter(|(_, other)| other == content).count() == 1;
    all.iter().filter(|(_, content)| is_unique(content)).cloned().collect()
}

/// The passes that ran, each with its number.
fn passes(outcome: &Outcome) -> impl Iterator<Item = (u32, &str)> {
    let lines = regex::regex!(r"(?m)^BISECT: running pass \((\d+)\) (.+?) on ").captures_iter(&outcome.diagnostics);
    lines.filter_map(|line| Some((line[1].parse().ok()?, line.get(2)?.as_str())))
}

/// At most `count` limits that part the range between two evenly.
fn probes(below: u32, at: u32, count: usize) -> Vec<u32> {
    let count = (count as u32).clamp(1, at - below - 1);
    (1..=count).map(|index| below + (at - below) * index / (count + 1)).collect()
}

#[test]
fn probes_lie_strictly_between_and_differ() {
    assert_eq!(
        [probes(0, 100, 1), probes(0, 100, 3), probes(7, 9, 8), probes(7, 10, 8)],
        [&[50][..], &[25, 50, 75], &[8], &[8, 9]]
    );
}
