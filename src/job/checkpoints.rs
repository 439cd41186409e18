//! Runs the search, saves each confirmed case, and keeps the accounts.

use std::cell::Cell;
use std::time::Duration;

use super::Event;
use super::reduce::{Job, Test};
use super::state::{Effort, State};
use crate::case::Case;
use crate::engine::{self, Accounts, Confirmed, Decision, Judge, Stopped, Watcher};
use crate::oracle::{Oracle, Reason, Signature};
use crate::problem::Problem;
use crate::report::{self, Files};
use crate::{os, passes};

const TIME_FOR_EVIDENCE: Duration = Duration::from_secs(8);
const MOST_OTHER_CRASHES: usize = 3;

pub(super) struct Checkpoints<'a, T> {
    job: &'a Job<'a>,
    test: &'a T,
    /// With the effort of earlier runs, and the passes' accounts of this run's finished searches.
    state: State,
    /// Other crashes of the compiler that valid variants have met, each with the smallest of them.
    other_crashes: Vec<(Signature, Case)>,
    /// In tokens: some that the best case has had, and the one that is saved.
    sizes: Vec<usize>,
    saved: Cell<usize>,
}

impl<'a, T: Test> Checkpoints<'a, T> {
    pub fn new(job: &'a Job<'a>, test: &'a T, state: State) -> Self {
        Checkpoints { job, test, state, other_crashes: Vec::new(), sizes: Vec::new(), saved: Cell::new(0) }
    }

    /// The state as it stands, with this run's effort added to that of earlier ones.
    pub fn state(&self, baseline: &T::Baseline, accounts: &Accounts) -> State {
        let (earlier, builds) = (&self.state.effort, self.test.builds());
        let effort = Effort {
            seconds: earlier.seconds + self.job.started.elapsed().as_secs_f64(),
            builds: earlier.builds + builds.sent,
            rejected_builds: earlier.rejected_builds + builds.rejected,
            passes: added(earlier.passes.clone(), accounts),
        };
        State { signature: T::signature(baseline), rate: T::rate(baseline), effort, ..self.state.clone() }
    }

    /// Saves `start`, and runs the engine from it. It gives the confirmed cases, the best last.
    pub fn search<J>(
        &mut self,
        start: Confirmed<T::Baseline>,
        judge: &J,
        jobs: usize,
    ) -> anyhow::Result<(Vec<Confirmed<T::Baseline>>, Stopped)>
    where
        J: Judge<Baseline = T::Baseline, Reason = Reason>,
    {
        if jobs == 0 {
            return Ok((vec![start], Stopped::Fixpoint));
        }
        Watcher::<J>::confirmed(self, &start, &Accounts::new())?;
        let mut reduction = engine::reduce(start, passes::ALL, judge, jobs, self)?;
        self.state.effort.passes = added(std::mem::take(&mut self.state.effort.passes), &reduction.accounts);
        if let Some((best, last)) = reduction.unconfirmed.zip(reduction.confirmed.last()) {
            reduction.confirmed.extend(self.salvage(last, best));
        }
        Ok((reduction.confirmed, reduction.stopped))
    }

    /// After an interrupt, the search's best case gets a few seconds to be confirmed.
    fn salvage(&self, last: &Confirmed<T::Baseline>, best: Case) -> Option<Confirmed<T::Baseline>> {
        let (tokens, narrator) = (best.size().tokens, self.job.narrator);
        narrator.say(&format!("interrupted; confirming the best case, of {tokens} tokens (Ctrl-C again skips that)"));
        let why = match os::with_grace(|| self.test.confirm(&last.baseline, &best)) {
            Ok(Decision::Accept(baseline)) => return Some(Confirmed { case: best, baseline }),
            Ok(_) => "did not fail again in a fresh process".into(),
            Err(Problem::Interrupted) => "could not be confirmed in time".into(),
            Err(problem) => format!("could not be confirmed ({problem})"),
        };
        narrator.say(&format!("note: that case {why}, so the saved one has {} tokens", last.case.size().tokens));
        None
    }

    pub fn save(&self, state: &State, case: &Case, more: Files) -> anyhow::Result<()> {
        self.job.folder.save(state, case, more)?;
        self.saved.set(case.size().tokens);
        self.job.narrator.log(&Event::Saved { tokens: self.saved.get() });
        Ok(())
    }

    /// The search leaves a part of the time limit to the final check and the evidence.
    pub fn is_late(&self) -> bool {
        let search_limit = |limit: Duration| limit - (limit / 2).min(TIME_FOR_EVIDENCE);
        self.job.time_limit.is_some_and(|limit| self.job.started.elapsed() > search_limit(limit))
    }

    /// Their files. The user is told of each.
    pub fn other_crashes(&self) -> Files {
        let files = |(index, (signature, case)): (usize, &(Signature, Case))| {
            let stem = format!("other-crash-{}", index + 1);
            self.job
                .narrator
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
            None if self.other_crashes.len() < MOST_OTHER_CRASHES => {
                self.other_crashes.push((signature.clone(), case.without_tree()))
            }
            _ => {}
        }
    }
}

fn added(mut total: Accounts, more: &Accounts) -> Accounts {
    more.iter().for_each(|(pass, account)| *total.entry(pass.clone()).or_default() += account);
    total
}

impl<T: Test, J: Judge<Baseline = T::Baseline, Reason = Reason>> Watcher<J> for Checkpoints<'_, T> {
    fn progress(&mut self, pass: &'static str, tokens: usize, variants: u64) {
        // The size over time, as far as a line has room for.
        if self.sizes.last().is_none_or(|last| tokens * 3 < *last) {
            self.sizes.push(tokens);
        }
        self.job.narrator.status(&|| {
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
        self.job.narrator.log(&Event::Variant { pass, tokens, decision, reason, seconds: time.as_secs_f64() });
        if let Some(Reason::OtherFailure { signature, is_valid: true }) = reason
            && signature.oracle == Oracle::Crash
            && signature.is_in_compiler
        {
            self.note_crash(signature, variant);
        }
    }

    fn confirmed(&mut self, confirmed: &Confirmed<T::Baseline>, accounts: &Accounts) -> anyhow::Result<()> {
        self.save(&self.state(&confirmed.baseline, accounts), &self.test.presented(confirmed), Vec::new())
    }

    fn should_stop(&self) -> Option<Stopped> {
        os::interrupted().then_some(Stopped::Interrupt).or(self.is_late().then_some(Stopped::TimeLimit))
    }
}
