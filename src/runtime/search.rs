//! From a trace that fails to the smallest that does.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::checkpoint::Checkpoint;
use super::fold::folds;
use super::judge::{CallBaseline, CallJudge, Failing, Refusal};
use super::passes;
use crate::engine::{self, Decision, PassCosts, Stopped, Watcher};
use crate::events::Reporter;
use crate::oracle::{MEASURING_RUNS, Rate};
use crate::os;
use crate::problem::Problem;
use crate::trace::Trace;

/// A result with more calls may hold a loop that the failure needs.
const SHORT: usize = 32;
const SAVING_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Searched {
    pub best: Failing,
    pub stopped: Stopped,
    pub accounts: PassCosts,
}

struct Progress<'a> {
    reporter: &'a dyn Reporter,
    end: Option<Instant>,
    checkpoint: Option<&'a Checkpoint>,
    last_save: Instant,
}

pub(super) fn search(
    judge: &CallJudge,
    start: Failing,
    end: Option<Instant>,
    checkpoint: Option<&Checkpoint>,
    reporter: &dyn Reporter,
) -> anyhow::Result<Searched> {
    let mut searched = Searched { best: start, stopped: Stopped::Fixpoint, accounts: PassCosts::new() };
    // A pass may undo a fold, so each size gets one.
    let mut tried = HashSet::new();
    let mut progress = Progress { reporter, end, checkpoint, last_save: Instant::now() };
    let mut next = match searched.best.baseline.rate.is_flaky() {
        true => folded(judge, &searched.best)?,
        false => None,
    }
    .or(Some(searched.best.clone()));
    while let Some(start) = next.take().filter(|start| !is_too_rare(start.baseline.rate)) {
        let mut reduction = engine::reduce(start, &passes::all(), judge, judge.jobs, &mut progress)?;
        reduction
            .accounts
            .iter()
            .for_each(|(pass, account)| *searched.accounts.entry(pass.clone()).or_default() += account);
        searched.best = reduction.confirmed.pop().expect("the start is among them");
        searched.stopped = reduction.stopped;
        let Failing { case, baseline } = &searched.best;
        // The calls that a race does not need may still be what lets its threads meet.
        let may_need_loop = case.calls.len() > SHORT || (baseline.rate.is_flaky() && !case.makers().is_empty());
        if searched.stopped == Stopped::Fixpoint && may_need_loop && tried.insert(case.calls.len()) {
            next = folded(judge, &searched.best)?;
        }
    }
    checkpoint.map(|checkpoint| checkpoint.save(&searched.best.case)).transpose()?;
    Ok(searched)
}

/// Each variant would take dozens of runs.
fn is_too_rare(rate: Rate) -> bool {
    rate.hits * MEASURING_RUNS < rate.runs
}

/// The first valid fold that fails about as often as the trace does.
fn folded(judge: &CallJudge, Failing { case, baseline }: &Failing) -> Result<Option<Failing>, Problem> {
    for fold in folds(case) {
        let valid = judge.replayer.expect(&fold).ok().filter(|own| own.doubts.is_subset(&baseline.doubts));
        if let Some(expectation) = valid
            && judge.hits(baseline, 1, || judge.replayer.trial(&expectation))?.is_some()
            && let Some(failing) = judge.measured(fold, &expectation, &baseline.failure)?
        {
            return Ok(Some(failing));
        }
    }
    Ok(None)
}

impl Watcher<CallJudge<'_>> for Progress<'_> {
    fn progress(&mut self, pass: &'static str, calls: usize, variants: u64) {
        self.reporter.status(&|| format!("searching: {calls} calls; {variants} variants, pass {pass}"));
    }

    fn judged(&mut self, _: &'static str, _: &Trace, _: &Decision<CallBaseline, Refusal>, _: Duration) {}

    fn confirmed(&mut self, best: &Failing, _: &PassCosts) -> anyhow::Result<()> {
        if let Some(checkpoint) = self.checkpoint.filter(|_| self.last_save.elapsed() > SAVING_INTERVAL) {
            checkpoint.save(&best.case)?;
            self.last_save = Instant::now();
        }
        Ok(())
    }

    fn should_stop(&self) -> Option<Stopped> {
        let is_late = self.end.is_some_and(|end| Instant::now() > end);
        os::interrupted().then_some(Stopped::Interrupt).or(is_late.then_some(Stopped::TimeLimit))
    }
}
