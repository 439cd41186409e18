//! The search as a stage: runs the engine, saves each confirmed case, and keeps the accounts.

use std::cell::Cell;
use std::time::Duration;

use super::job::Job;
use super::tester::Tester;
use crate::case::Case;
use crate::engine::{self, Confirmed, Decision, PassCosts, Stopped, Watcher};
use crate::events::Event;
use crate::oracle::{Reason, Signature};
use crate::output::{Effort, State};
use crate::problem::Problem;
use crate::report::{self, NamedFiles};
use crate::{os, passes};

/// They are by-products, and their names have one digit.
const MAX_OTHER_CRASHES: usize = 3;

pub(super) struct Searched<T: Tester> {
    /// The start, and each confirmed case after it.
    pub confirmed: Vec<Confirmed<T::Baseline>>,
    pub last_runs: Option<T::LastRuns>,
    pub stopped: Stopped,
}

impl<T: Tester> Searched<T> {
    pub fn best(&self) -> &Confirmed<T::Baseline> {
        &self.confirmed[self.confirmed.len() - 1]
    }
}

pub(super) struct Searcher<'a, T: Tester> {
    job: &'a Job<'a>,
    tester: &'a T,
    jobs: usize,
    /// With the effort of earlier runs, and the passes' accounts of this run's finished searches.
    state: State,
    /// Other crashes of the compiler that valid variants have met, each with the smallest of them.
    other_crashes: Vec<(Signature, Case)>,
    /// In tokens: some that the best case has had, and the one that is saved.
    sizes: Vec<usize>,
    saved: Cell<usize>,
    /// Each case that was confirmed, over all searches.
    history: Vec<Confirmed<T::Baseline>>,
}

impl<'a, T: Tester> Searcher<'a, T> {
    pub fn new(job: &'a Job<'a>, tester: &'a T, state: State, jobs: usize) -> Self {
        Searcher {
            job,
            tester,
            jobs,
            state,
            other_crashes: Vec::new(),
            sizes: Vec::new(),
            saved: Cell::new(0),
            history: Vec::new(),
        }
    }

    /// The state as it stands, with this run's effort added to that of earlier ones.
    pub fn state(&self, baseline: &T::Baseline, accounts: &PassCosts) -> State {
        let earlier = &self.state.effort;
        let builds = self.tester.builds();
        let effort = Effort {
            seconds: earlier.seconds + self.job.started.elapsed().as_secs_f64(),
            builds: earlier.builds + builds.sent,
            rejected_builds: earlier.rejected_builds + builds.rejected,
            passes: added(earlier.passes.clone(), accounts),
        };
        State { signature: T::signature(baseline), rate: T::rate(baseline), effort, ..self.state.clone() }
    }

    pub fn history(&self) -> &[Confirmed<T::Baseline>] {
        &self.history
    }

    /// Saves `start`, and runs the engine from it.
    pub fn search(&mut self, start: Confirmed<T::Baseline>) -> anyhow::Result<Searched<T>> {
        self.confirmed(&start, &PassCosts::new())?;
        let mut reduction = engine::reduce(start, passes::ALL, self.tester, self.jobs, self)?;
        self.state.effort.passes = added(std::mem::take(&mut self.state.effort.passes), &reduction.accounts);
        if let Some((best, last)) = reduction.unconfirmed.zip(reduction.confirmed.last()) {
            reduction.confirmed.extend(self.salvage(last, best));
        }
        Ok(Searched { confirmed: reduction.confirmed, last_runs: reduction.last_runs, stopped: reduction.stopped })
    }

    /// After an interrupt, the search's best case gets a few seconds to be confirmed.
    fn salvage(&self, last: &Confirmed<T::Baseline>, best: Case) -> Option<Confirmed<T::Baseline>> {
        let tokens = best.size().tokens;
        let reporter = self.job.reporter;
        reporter.say(&format!("interrupted; confirming the best case, of {tokens} tokens (Ctrl-C again skips that)"));
        let why = match os::with_grace(|| self.tester.confirm(&last.baseline, &best)) {
            Ok(Decision::Accept(baseline)) => return Some(Confirmed { case: best, baseline }),
            Ok(_) => "did not fail again in a fresh process".into(),
            Err(Problem::Interrupted) => "could not be confirmed in time".into(),
            Err(problem) => format!("could not be confirmed ({problem})"),
        };
        reporter.say(&format!("note: that case {why}, so the saved one has {} tokens", last.case.size().tokens));
        None
    }

    pub fn save(&self, state: &State, case: &Case, more: NamedFiles) -> anyhow::Result<()> {
        self.job.folder.save(state, case, more, self.job.reporter)?;
        self.saved.set(case.size().tokens);
        self.job.reporter.log(&Event::Saved { tokens: self.saved.get() });
        Ok(())
    }

    /// Their files. The user is told of each.
    pub fn other_crashes(&self) -> NamedFiles {
        let files = |(index, (signature, case)): (usize, &(Signature, Case))| {
            let stem = format!("other-crash-{}", index + 1);
            self.job
                .reporter
                .say(&format!("note: a variant met another crash, kept unreduced as {stem}.cl: {signature}"));
            report::case_files(&stem, &case.formatted(), true)
        };
        self.other_crashes.iter().enumerate().flat_map(files).collect()
    }

    fn note_crash(&mut self, signature: &Signature, case: &Case) {
        let is_same = |known: &Signature| {
            known.message == signature.message && (known.message.is_some() || known.frames == signature.frames)
        };
        match self.other_crashes.iter().position(|(known, _)| is_same(known)) {
            Some(index) if case.size() < self.other_crashes[index].1.size() => {
                self.other_crashes[index].1 = case.without_tree()
            }
            None if self.other_crashes.len() < MAX_OTHER_CRASHES => {
                self.other_crashes.push((signature.clone(), case.without_tree()))
            }
            _ => {}
        }
    }
}

fn added(mut total: PassCosts, more: &PassCosts) -> PassCosts {
    more.iter().for_each(|(pass, account)| *total.entry(pass.clone()).or_default() += account);
    total
}

impl<T: Tester> Watcher<T> for Searcher<'_, T> {
    fn progress(&mut self, pass: &'static str, tokens: usize, variants: u64) {
        // The size over time, as far as a line has room for.
        if self.sizes.last().is_none_or(|last| tokens * 3 < *last) {
            self.sizes.push(tokens);
        }
        self.job.reporter.status(&|| {
            let earlier: String =
                self.sizes.iter().filter(|size| **size > tokens).map(|size| format!("{size} > ")).collect();
            format!("searching: {earlier}{tokens} tokens, {} saved; {variants} variants, pass {pass}", self.saved.get())
        });
    }

    fn judged(&mut self, pass: &'static str, variant: &Case, decision: &Decision<T::Baseline, Reason>, time: Duration) {
        let (decision, reason) = match decision {
            Decision::Accept(_) => ("accept", None),
            Decision::Reject(reason) => ("reject", Some(reason)),
            Decision::Inconclusive(reason) => ("inconclusive", Some(reason)),
        };
        let tokens = crate::syntax::token::count(variant.source());
        self.job.reporter.log(&Event::Variant { pass, tokens, decision, reason, seconds: time.as_secs_f64() });
        if let Some(Reason::OtherFailure { signature, is_valid: true }) = reason
            && signature.is_compiler_crash()
        {
            self.note_crash(signature, variant);
        }
    }

    fn confirmed(&mut self, confirmed: &Confirmed<T::Baseline>, accounts: &PassCosts) -> anyhow::Result<()> {
        self.history.push(Confirmed { case: confirmed.case.without_tree(), baseline: confirmed.baseline.clone() });
        self.save(&self.state(&confirmed.baseline, accounts), &self.tester.presented(confirmed), Vec::new())
    }

    fn should_stop(&self) -> Option<Stopped> {
        os::interrupted().then_some(Stopped::Interrupt).or(self.job.is_late().then_some(Stopped::TimeLimit))
    }
}
