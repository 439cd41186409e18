//! What the reduced kernel, whose builds are cheap, tells of where to patch the original.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::tester::Tester;
use crate::case::Case;
use crate::cause::Failing;
use crate::check::{Baseline, Detection, DriverJudge, Query, Verdict, detect_saved};
use crate::engine::{self, Confirmed, Decision, PassCosts, Stopped, Watcher};
use crate::oracle::{Failure, Reason};
use crate::problem::Problem;
use crate::remedies::{Remedy, Site, applied};
use crate::sides::{Purpose, Sides};
use crate::{os, passes};

/// For trying single sites, each of which may have to be waited out.
const MAX_TIME: Duration = Duration::from_secs(15);
/// Of each remedy. If these do not carry over, no more will.
const MAX_CURING_SITES: usize = 2;
/// For a reduction that only serves to find hints.
const MAX_REDUCTION_TIME: Duration = Duration::from_secs(60);

/// All of its tokens are the original's.
#[derive(Default)]
pub(super) struct Hints {
    /// Those that remain in the reduced kernel.
    pub remaining: HashSet<usize>,
    /// Each remedy that cures it, with the marks of some sites that do so alone.
    pub cures: Vec<(&'static Remedy, Vec<Vec<usize>>)>,
}

impl Hints {
    pub fn of(reduced: &Case, sides: &Sides, query: &Query) -> anyhow::Result<Hints> {
        let mut hints = Hints { remaining: reduced.origins().flatten().collect(), cures: Vec::new() };
        let query = Query { purpose: Purpose::Replay, allows_faults: true, ..query.clone() };
        let Detection { verdict: Verdict::Failure(failure), candidate, sides, .. } =
            detect_saved(sides, reduced, &query)?
        else {
            return Ok(hints);
        };
        let case = &candidate.case;
        let tester = Tester::new(&sides, Failing { case, failure: &failure }, query.pattern.as_ref())?;
        let started = Instant::now();
        let cures =
            |sites: &[&Site]| Ok::<_, Problem>(started.elapsed() < MAX_TIME && tester.cures(&applied(case, sites))?);
        let try_remedy = |remedy: &&'static Remedy| {
            let sites = (remedy.sites)(case.program());
            if sites.is_empty() || !cures(&Vec::from_iter(&sites))? {
                return Ok(None);
            }
            let mut curing = Vec::new();
            for site in &sites {
                let marks: Vec<usize> = site.marks.iter().filter_map(|&token| case.origin(token)).collect();
                if curing.len() < MAX_CURING_SITES && !marks.is_empty() && (sites.len() == 1 || cures(&[site])?) {
                    curing.push(marks);
                }
            }
            Ok::<_, Problem>(Some((*remedy, curing)))
        };
        let platform = &sides.side(failure.side()).device().platform;
        let remedies = Vec::from_iter(Remedy::all_for(platform).filter(|remedy| !remedy.is_last_resort));
        for cure in os::in_parallel(&remedies, sides.fit_jobs(case, query.jobs), try_remedy) {
            hints.cures.extend(cure?);
        }
        Ok(hints)
    }
}

/// Reduces a failure that a patched kernel has shown. Nothing is saved.
pub(super) fn reduced(sides: &Sides, case: &Case, failure: &Failure, query: &Query) -> anyhow::Result<Case> {
    let judge = DriverJudge { sides, pattern: query.pattern.as_ref() };
    let start = Confirmed { baseline: Baseline::of(case, failure), case: case.clone() };
    let end = query.end_by(Instant::now() + MAX_REDUCTION_TIME);
    let mut reduction =
        engine::reduce(start, passes::ALL, &judge, sides.fit_jobs(case, query.jobs), &mut Deadline(end))?;
    anyhow::ensure!(reduction.stopped != Stopped::Interrupt, Problem::Interrupted);
    Ok(reduction.confirmed.pop().map_or_else(|| case.clone(), |best| best.case))
}

struct Deadline(Instant);

impl Watcher<DriverJudge<'_>> for Deadline {
    fn progress(&mut self, _: &'static str, _: usize, _: u64) {}

    fn judged(&mut self, _: &'static str, _: &Case, _: &Decision<Baseline, Reason>, _: Duration) {}

    fn confirmed(&mut self, _: &Confirmed<Baseline>, _: &PassCosts) -> anyhow::Result<()> {
        Ok(())
    }

    fn should_stop(&self) -> Option<Stopped> {
        os::interrupted().then_some(Stopped::Interrupt).or((Instant::now() > self.0).then_some(Stopped::TimeLimit))
    }
}
