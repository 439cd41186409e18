//! The loop of the search. One thread owns the best case and the schedule. The others each turn a group of edits into a
//! variant and have it judged, or confirm the best case.

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::confirm::ConfirmationResult;
use super::judge::{ConfirmedBy, PassFor, SizeFor};
use super::lookahead::Lookahead;
use super::schedule::{Attempt, Cost, Schedule};
use super::subject::{Reducible, Rewrite};
use super::trial::{Trial, Trials};
use super::{BaselineWarning, Confirmed, Decision, Judge};
use crate::case::Digest;
use crate::problem::Problem;

/// Hears how the search goes, and may end it.
pub(crate) trait Watcher<J: Judge> {
    fn progress(&mut self, pass: &'static str, tokens: usize, variants: u64);
    fn judged(
        &mut self,
        pass: &'static str,
        variant: &J::Subject,
        decision: &Decision<J::Baseline, J::Reason>,
        time: Duration,
    );
    /// A case has been confirmed, and is smaller than any confirmed before.
    fn confirmed(&mut self, confirmed: &ConfirmedBy<J>, accounts: &PassCosts) -> anyhow::Result<()>;
    fn should_stop(&self) -> Option<Stopped>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stopped {
    Fixpoint,
    TimeLimit,
    Interrupt,
}

/// What one pass cost and won.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PassCost {
    pub seconds: f64,
    pub tries: u64,
    pub successes: u64,
    pub tokens_won: u64,
}

impl std::ops::AddAssign<&PassCost> for PassCost {
    fn add_assign(&mut self, more: &PassCost) {
        self.seconds += more.seconds;
        self.tries += more.tries;
        self.successes += more.successes;
        self.tokens_won += more.tokens_won;
    }
}

pub(crate) type PassCosts = BTreeMap<String, PassCost>;

pub(crate) struct Reduction<J: Judge> {
    /// The start, and each confirmed case after it. The last is the result.
    pub confirmed: Vec<ConfirmedBy<J>>,
    /// What the judge learnt in concluding on the result.
    pub last_runs: Option<J::LastRuns>,
    /// A smaller case than the result, which an interrupt has kept from being confirmed.
    pub unconfirmed: Option<J::Subject>,
    pub stopped: Stopped,
    pub accounts: PassCosts,
}

/// The longest that work goes unsaved, unless confirming is so slow that it would take over the run.
const CHECKPOINT: Duration = Duration::from_secs(3);
const WORK_PER_CONFIRMATION: u32 = 10;
/// A case that is a third of the last confirmed one is confirmed at once, if it would otherwise wait longer than this.
/// It is far quicker to confirm, and a false success then undoes less.
const CHECKPOINT_AFTER_LEAP: Duration = Duration::from_secs(15);
/// How soon an interrupt or the time limit is noticed.
const TICK: Duration = Duration::from_millis(100);
/// With this many variants judged and none accepted, the way of judging is in doubt.
const FRUITLESS: u64 = 24;

/// With a judge that is never wrong, the result is the same for any number of jobs.
pub(crate) fn reduce<J: Judge>(
    start: ConfirmedBy<J>,
    passes: &[PassFor<J>],
    judge: &J,
    jobs: usize,
    watcher: &mut dyn Watcher<J>,
) -> anyhow::Result<Reduction<J>> {
    let trials = Trials::new(passes, judge);
    let mut search = Search {
        schedule: Schedule::new(passes, start.case.clone()),
        lookahead: Lookahead::new(),
        met: HashSet::new(),
        baseline: start.baseline.clone(),
        half: Some(J::Subject::length(start.case.size()) / 2),
        third: J::Subject::length(start.case.size()) / 3,
        confirmed: vec![start],
        last_runs: None,
        unconfirmed: Vec::new(),
        accounts: PassCosts::new(),
        next_checkpoint: Some(Instant::now() + CHECKPOINT),
        confirmation_time: Duration::ZERO,
        last_success: Instant::now(),
        distrust_above: None,
        fruitless: Some(0),
        trials: &trials,
        watcher,
    };
    let stopped = match thread::scope(|scope| search.run(scope, jobs)) {
        Err(error) if matches!(error.downcast_ref(), Some(Problem::Interrupted)) => Stopped::Interrupt,
        stopped => stopped?,
    };
    let is_better = search.schedule.size() < search.last_confirmed().case.size();
    let unconfirmed = (stopped == Stopped::Interrupt && is_better).then(|| search.schedule.best().clone());
    Ok(Reduction {
        confirmed: search.confirmed,
        last_runs: search.last_runs,
        unconfirmed,
        stopped,
        accounts: search.accounts,
    })
}

struct Search<'a, J: Judge> {
    schedule: Schedule<'a, J::Subject>,
    lookahead: Lookahead<J>,
    /// The variants of the settled attempts.
    met: HashSet<Digest>,
    /// The best case's.
    baseline: J::Baseline,
    confirmed: Vec<ConfirmedBy<J>>,
    last_runs: Option<J::LastRuns>,
    /// Half the first case's tokens, until a case below that is confirmed. Sizes are dear to work out again.
    half: Option<usize>,
    /// A third of the last confirmed case's tokens.
    third: usize,
    /// Each best case since the last confirmation began.
    unconfirmed: Vec<J::Subject>,
    accounts: PassCosts,
    /// `None` while the best case is being confirmed.
    next_checkpoint: Option<Instant>,
    confirmation_time: Duration,
    last_success: Instant,
    /// After a false success, each success is confirmed at once until the search is past this size.
    distrust_above: Option<SizeFor<J>>,
    /// How many variants have been judged, until one is accepted or the judge has recalibrated.
    fruitless: Option<u64>,
    trials: &'a Trials<'a, J>,
    watcher: &'a mut dyn Watcher<J>,
}

type ThreadWork<'a, J> = Box<dyn FnOnce() -> Result<Report<J>, Problem> + Send + 'a>;

/// What a thread reports when it is done.
enum Report<J: Judge> {
    Tried(Box<(Attempt<J::Subject>, Trial<J>)>),
    Checked(Box<ConfirmationResult<J>>),
    Recalibrated(Option<J::Baseline>),
}

impl<'a, J: Judge> Search<'a, J> {
    fn run<'scope>(&mut self, scope: &'scope thread::Scope<'scope, '_>, jobs: usize) -> anyhow::Result<Stopped>
    where
        'a: 'scope,
    {
        let (sender, reports) = mpsc::channel();
        let mut running = 0;
        loop {
            let stop = self.watcher.should_stop();
            if stop == Some(Stopped::Interrupt) {
                return Ok(Stopped::Interrupt);
            }
            while running < jobs
                && let Some(work) = self.next_work(running, jobs, stop.is_some())
            {
                let sender = sender.clone();
                running += 1;
                scope.spawn(move || drop(sender.send(work())));
            }
            if running == 0 {
                return Ok(stop.unwrap_or(Stopped::Fixpoint));
            }
            if let Ok(report) = reports.recv_timeout(TICK) {
                running -= 1;
                match report? {
                    Report::Tried(tried) => self.receive(tried.0, tried.1)?,
                    Report::Checked(check) => self.checkpoint(*check)?,
                    Report::Recalibrated(baseline) => {
                        baseline.into_iter().for_each(|baseline| self.start_over(baseline))
                    }
                }
            }
            let variants = self.accounts.values().map(|account| account.tries).sum();
            self.watcher.progress(self.schedule.current_pass().name(), self.schedule.tokens(), variants);
        }
    }

    fn last_confirmed(&self) -> &ConfirmedBy<J> {
        &self.confirmed[self.confirmed.len() - 1]
    }

    /// `None` with nothing running means that the search is over, and its best case confirmed.
    fn next_work(&mut self, running: usize, jobs: usize, is_stopping: bool) -> Option<ThreadWork<'a, J>> {
        // After a false success every variant fails, so a dry spell is worth a confirmation too.
        let is_dry = self.last_success.elapsed() > CHECKPOINT.max(self.confirmation_time);
        // The first leap is often most of the way.
        let has_leapt = self.half.is_some_and(|half| self.schedule.tokens() < half);
        let is_far_smaller = self.schedule.tokens() < self.third;
        let now = Instant::now();
        let is_due = self.next_checkpoint.is_some_and(|due| {
            is_dry || has_leapt || now >= due || (is_far_smaller && due > now + CHECKPOINT_AFTER_LEAP)
        });
        if is_due && let Some(check) = self.check(false) {
            return Some(check);
        }
        if is_stopping {
            return if running == 0 { self.check(true) } else { None };
        }
        if self.fruitless >= Some(FRUITLESS) {
            return self.recalibration();
        }
        let observe = |case: &J::Subject, watch| self.trials.judge().observe(&self.baseline, case, watch);
        let Some(attempt) = self.lookahead.begin(&self.schedule, &observe, jobs) else {
            return if running == 0 { self.check(true).or_else(|| self.recalibration()) } else { None };
        };
        let trials = self.trials;
        let baseline = self.baseline.clone();
        let confirms = self.distrust_above.is_some();
        Some(Box::new(move || {
            let trial = trials.run(&attempt, &baseline, confirms);
            Ok(Report::Tried(Box::new((attempt, trial))))
        }))
    }

    fn recalibration(&mut self) -> Option<ThreadWork<'a, J>> {
        self.fruitless.take()?;
        let judge = self.trials.judge();
        let start = self.last_confirmed().clone();
        Some(Box::new(move || judge.recalibrate(&start, BaselineWarning::NothingHolds).map(Report::Recalibrated)))
    }

    /// The confirmation of the best case, unless that has one.
    fn check(&mut self, is_last: bool) -> Option<ThreadWork<'a, J>> {
        let best = self.unconfirmed.pop()?;
        let earlier = std::mem::take(&mut self.unconfirmed);
        let trials = self.trials;
        let last = self.last_confirmed().clone();
        self.next_checkpoint = None;
        Some(Box::new(move || {
            ConfirmationResult::of(trials, &last, &earlier, &best, is_last)
                .map(|check| Report::Checked(Box::new(check)))
        }))
    }

    /// Settles all the attempts whose turn has come.
    fn receive(&mut self, attempt: Attempt<J::Subject>, trial: Trial<J>) -> Result<(), Problem> {
        if let Some((variant, ruling)) = trial.ruling.as_ref().filter(|_| trial.was_judged) {
            self.watcher.judged(attempt.pass.name(), variant, ruling.as_ref().map_err(Problem::clone)?, trial.time);
        }
        self.lookahead.end(&attempt.id, trial);
        loop {
            let observe = |case: &J::Subject, watch| self.trials.judge().observe(&self.baseline, case, watch);
            let Some(due) = self.schedule.next(&observe) else { return Ok(()) };
            let Some(trial) = self.lookahead.take(&due.id) else { return Ok(()) };
            self.settle(due, trial)?;
        }
    }

    fn settle(&mut self, Attempt { pass, id, .. }: Attempt<J::Subject>, trial: Trial<J>) -> Result<(), Problem> {
        // The cache may also know a variant from work that was thrown away, which must not steer the schedule.
        let is_new = trial.ruling.as_ref().is_some_and(|(variant, _)| self.met.insert(variant.digest()));
        let cost = if is_new { trial.cost() } else { Cost::Nothing };
        let account = self.accounts.entry(pass.name().into()).or_default();
        account.tries += 1;
        account.seconds += trial.time.as_secs_f64();
        let accepted = match trial.ruling {
            Some((variant, ruling)) => ruling?.accepted().map(|baseline| (variant, baseline)),
            None => None,
        };
        let Some((variant, baseline)) = accepted else {
            self.fruitless = self.fruitless.map(|count| count + u64::from(is_new));
            self.schedule.settle_failure(&id, cost);
            return Ok(());
        };
        let before = self.schedule.tokens();
        self.schedule.settle_success(&id, variant, cost);
        account.successes += 1;
        account.tokens_won += (before - self.schedule.tokens()) as u64;
        self.unconfirmed.push(self.schedule.best().compact());
        self.baseline = baseline;
        self.fruitless = None;
        self.last_success = Instant::now();
        self.distrust_above.take_if(|refuted| self.schedule.size() < *refuted);
        Ok(())
    }

    /// Saves the case that holds. After a false success, goes back to it.
    fn checkpoint(
        &mut self,
        ConfirmationResult { held, last_runs, refuted, recalibrated, time }: ConfirmationResult<J>,
    ) -> anyhow::Result<()> {
        self.next_checkpoint = Some(Instant::now() + CHECKPOINT.max(time * WORK_PER_CONFIRMATION));
        self.confirmation_time = time;
        let must_go_back = refuted.is_some() || recalibrated.is_some();
        let last = self.confirmed.len() - 1;
        if let Some(baseline) = recalibrated {
            self.confirmed[last].baseline = baseline;
        }
        if let Some(confirmed) = held {
            let tokens = J::Subject::length(confirmed.case.size());
            self.half.take_if(|half| tokens < *half);
            self.third = tokens / 3;
            self.watcher.confirmed(&confirmed, &self.accounts)?;
            self.confirmed.push(confirmed);
            self.last_runs = last_runs;
        }
        if must_go_back {
            self.distrust_above = refuted;
            self.go_back();
        }
        Ok(())
    }

    /// What was rejected under the old baseline may hold under this one.
    fn start_over(&mut self, baseline: J::Baseline) {
        let last = self.confirmed.len() - 1;
        self.confirmed[last].baseline = baseline;
        self.trials.forget();
        self.go_back();
    }

    fn go_back(&mut self) {
        let Confirmed { case, baseline } = self.last_confirmed().clone();
        self.baseline = baseline;
        self.unconfirmed.clear();
        self.schedule.go_back(case);
    }
}
