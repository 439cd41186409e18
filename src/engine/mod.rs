//! The search: which edits to try, several at a time, until none makes the case smaller.
//!
//! One thread owns the best case and the [`schedule`](schedule::Schedule); the others each turn a group of edits
//! into a variant and have it judged, or confirm the best case. The engine knows no pass by name, and nothing of OpenCL.

mod schedule;
mod trial;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::case::{Case, Observations, Size, Watch};
use crate::passes::Pass;
use schedule::{Attempt, Schedule};
use trial::{Bench, Trial};

/// Decides whether a variant still shows the failure.
pub(crate) trait Judge: Sync {
    /// Quick, and allowed to be wrong now and then.
    fn judge(&self, case: &Case) -> Judgement;
    /// Slow and sure: in fresh processes, with every check.
    fn confirm(&self, case: &Case) -> bool;
    fn observe(&self, case: &Case, watch: Watch) -> Observations;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Judgement {
    Keep,
    Reject,
    /// Rejected this time, by a timeout or a miss that may be chance. It is not remembered.
    Inconclusive,
}

/// Hears how the search goes, and may end it.
pub(crate) trait Watcher {
    fn progress(&mut self, pass: &'static str, tokens: usize, variants: u64);
    /// A case has been confirmed, and is smaller than any confirmed before.
    fn confirmed(&mut self, case: &Case, accounts: &Accounts) -> anyhow::Result<()>;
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
pub(crate) struct Account {
    pub seconds: f64,
    pub tries: u64,
    pub successes: u64,
    pub tokens_won: u64,
}

impl std::ops::AddAssign<&Account> for Account {
    fn add_assign(&mut self, more: &Account) {
        self.seconds += more.seconds;
        self.tries += more.tries;
        self.successes += more.successes;
        self.tokens_won += more.tokens_won;
    }
}

pub(crate) type Accounts = BTreeMap<String, Account>;

pub(crate) struct Reduction {
    /// The start, and each confirmed case after it. The last is the result.
    pub confirmed: Vec<Case>,
    pub stopped: Stopped,
    pub accounts: Accounts,
}

/// The longest that work goes unsaved, unless confirming is so slow that it would take over the run.
const CHECKPOINT: Duration = Duration::from_secs(3);
const WORK_PER_CONFIRMATION: u32 = 10;
const TICK: Duration = Duration::from_millis(100);

/// `start` must already be confirmed. With one job, the search is repeatable.
pub(crate) fn reduce(
    start: Case,
    passes: &[Pass],
    judge: &dyn Judge,
    jobs: usize,
    watcher: &mut dyn Watcher,
) -> anyhow::Result<Reduction> {
    let bench = Bench::new(passes, judge);
    let mut search = Search {
        schedule: Schedule::new(passes, start.clone()),
        confirmed: vec![start],
        unconfirmed: Vec::new(),
        accounts: Accounts::new(),
        next_checkpoint: Some(Instant::now() + CHECKPOINT),
        confirmation_time: Duration::ZERO,
        last_success: Instant::now(),
        distrust_above: None,
        bench: &bench,
        judge,
        watcher,
    };
    let stopped = thread::scope(|scope| search.run(scope, jobs))?;
    Ok(Reduction { confirmed: search.confirmed, stopped, accounts: search.accounts })
}

struct Search<'a> {
    schedule: Schedule<'a>,
    confirmed: Vec<Case>,
    /// Each best case since the last confirmation began.
    unconfirmed: Vec<Case>,
    accounts: Accounts,
    /// `None` while the best case is being confirmed.
    next_checkpoint: Option<Instant>,
    confirmation_time: Duration,
    last_success: Instant,
    /// After a false success, each success is confirmed at once until the search is past this size.
    distrust_above: Option<Size>,
    bench: &'a Bench<'a>,
    judge: &'a dyn Judge,
    watcher: &'a mut dyn Watcher,
}

type Work<'a> = Box<dyn FnOnce() -> Report + Send + 'a>;

/// What a thread reports when it is done.
enum Report {
    Tried(Box<Attempt>, Trial),
    Checked(Box<Check>),
}

/// What became of the best cases since the last confirmation.
struct Check {
    /// The last of them that holds.
    held: Option<Case>,
    /// The size of the last of all, if that does not hold.
    refuted: Option<Size>,
    time: Duration,
}

impl<'a> Search<'a> {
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
                match report {
                    Report::Tried(attempt, trial) => self.settle(*attempt, trial),
                    Report::Checked(check) => self.checkpoint(*check)?,
                }
            }
            let variants = self.accounts.values().map(|account| account.tries).sum();
            self.watcher.progress(self.schedule.current_pass().name, self.schedule.size().tokens, variants);
        }
    }

    /// `None` with nothing running means that the search is over, and its best case confirmed.
    fn next_work(&mut self, running: usize, jobs: usize, is_stopping: bool) -> Option<Work<'a>> {
        // After a false success every variant fails, so a dry spell is worth a confirmation too.
        let is_dry = self.last_success.elapsed() > CHECKPOINT.max(self.confirmation_time);
        let is_due = self.next_checkpoint.is_some_and(|due| is_dry || Instant::now() >= due);
        if is_due && let Some(check) = self.check() {
            return Some(check);
        }
        if is_stopping {
            return if running == 0 { self.check() } else { None };
        }
        loop {
            if let Some(attempt) = self.schedule.next(self.judge, jobs - running) {
                let (bench, confirms) = (self.bench, self.distrust_above.is_some());
                return Some(Box::new(move || {
                    let trial = bench.run(&attempt, confirms);
                    Report::Tried(Box::new(attempt), trial)
                }));
            }
            if running > 0 {
                return None;
            }
            if !self.schedule.widen() {
                return self.check();
            }
        }
    }

    /// The confirmation of the best case, unless that has one.
    fn check(&mut self) -> Option<Work<'a>> {
        let (best, mut earlier, bench) = (self.unconfirmed.pop()?, std::mem::take(&mut self.unconfirmed), self.bench);
        self.next_checkpoint = None;
        Some(Box::new(move || {
            let started = Instant::now();
            let (holds, time) = (bench.confirm(&best), started.elapsed());
            if holds {
                return Report::Checked(Box::new(Check { held: Some(best), refuted: None, time }));
            }
            // Most of the work was done before the false success.
            earlier.truncate(earlier.partition_point(|case| bench.confirm(case)));
            Report::Checked(Box::new(Check { held: earlier.pop(), refuted: Some(best.size()), time }))
        }))
    }

    fn settle(&mut self, attempt: Attempt, trial: Trial) {
        let account = self.accounts.entry(attempt.pass.name.into()).or_default();
        account.tries += 1;
        account.seconds += trial.time.as_secs_f64();
        let before = self.schedule.size();
        self.schedule.settle(attempt, trial);
        if self.schedule.size() < before {
            account.successes += 1;
            account.tokens_won += (before.tokens - self.schedule.size().tokens) as u64;
            self.unconfirmed.push(self.schedule.best().without_tree());
            self.last_success = Instant::now();
        }
        self.distrust_above.take_if(|refuted| self.schedule.size() < *refuted);
    }

    /// Saves the case that holds. After a false success, goes back to it.
    fn checkpoint(&mut self, Check { held, refuted, time }: Check) -> anyhow::Result<()> {
        self.next_checkpoint = Some(Instant::now() + CHECKPOINT.max(time * WORK_PER_CONFIRMATION));
        self.confirmation_time = time;
        if let Some(case) = held {
            self.watcher.confirmed(&case, &self.accounts)?;
            self.confirmed.push(case);
        }
        if refuted.is_some() {
            self.distrust_above = refuted;
            self.unconfirmed.clear();
            self.schedule.go_back(self.confirmed[self.confirmed.len() - 1].clone());
        }
        Ok(())
    }
}
