//! The search: which edits to try, several at a time, until none makes the case smaller.
//!
//! One thread owns the best case and the [`schedule`](schedule::Schedule); the others each turn a group of edits
//! into a variant and have it judged. The engine knows no pass by name, and nothing of OpenCL.

mod schedule;
mod trial;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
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
        accounts: Accounts::new(),
        next_checkpoint: Instant::now() + CHECKPOINT,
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
    accounts: Accounts,
    next_checkpoint: Instant,
    /// After a false success, each success is confirmed at once until the search is past this size.
    distrust_above: Option<Size>,
    bench: &'a Bench<'a>,
    judge: &'a dyn Judge,
    watcher: &'a mut dyn Watcher,
}

impl<'a> Search<'a> {
    fn run<'scope>(&mut self, scope: &'scope thread::Scope<'scope, '_>, jobs: usize) -> anyhow::Result<Stopped>
    where
        'a: 'scope,
    {
        let (sender, finished) = mpsc::channel();
        let mut running = 0;
        loop {
            let stop = self.watcher.should_stop();
            while stop.is_none()
                && running < jobs
                && let Some(attempt) = self.schedule.next(self.judge, jobs - running)
            {
                let (sender, bench, confirms) = (sender.clone(), self.bench, self.distrust_above.is_some());
                running += 1;
                scope.spawn(move || {
                    let trial = bench.run(&attempt, confirms);
                    let _ = sender.send((attempt, trial));
                });
            }
            match stop {
                Some(Stopped::Interrupt) => return Ok(Stopped::Interrupt),
                _ if running > 0 => {}
                None if self.schedule.widen() => continue,
                _ if self.checkpoint()? || stop.is_some() => {
                    return Ok(self
                        .watcher
                        .should_stop()
                        .filter(|&now| now == Stopped::Interrupt)
                        .or(stop)
                        .unwrap_or(Stopped::Fixpoint));
                }
                _ => continue,
            }
            match finished.recv_timeout(TICK) {
                Ok((attempt, trial)) => {
                    running -= 1;
                    self.settle(attempt, trial);
                }
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
            }
            let variants = self.accounts.values().map(|account| account.tries).sum();
            self.watcher.progress(self.schedule.current_pass().name, self.schedule.size().tokens, variants);
            if Instant::now() >= self.next_checkpoint {
                self.checkpoint()?;
            }
        }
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
        }
        self.distrust_above.take_if(|refuted| self.schedule.size() < *refuted);
    }

    /// Confirms and saves the best case. If it was a false success, goes back and says so.
    fn checkpoint(&mut self) -> anyhow::Result<bool> {
        let (best, started) = (self.schedule.best().clone(), Instant::now());
        let last = self.confirmed[self.confirmed.len() - 1].clone();
        if best.size() >= last.size() {
            return Ok(true);
        }
        let holds = self.bench.confirm(&best);
        self.next_checkpoint = Instant::now() + CHECKPOINT.max(started.elapsed() * WORK_PER_CONFIRMATION);
        if holds {
            self.watcher.confirmed(&best, &self.accounts)?;
            self.confirmed.push(best);
        } else {
            self.distrust_above = Some(best.size());
            self.schedule.go_back(last);
        }
        Ok(holds)
    }
}
