//! Runs the search, saves each confirmed case, and keeps the accounts.

use std::time::Instant;

use anyhow::bail;

use super::folder::{Effort, Folder, State};
use super::{Narrator, Settings};
use crate::case::Case;
use crate::engine::{self, Accounts, Judge, Stopped, Watcher};
use crate::problem::Problem;
use crate::{os, passes};

pub(super) struct Keeper<'a> {
    pub folder: &'a Folder,
    pub state: State,
    pub settings: &'a Settings,
    pub narrator: &'a dyn Narrator,
    pub started: Instant,
    /// How many programs have been sent to a driver in this run, and how many did not build.
    pub builds: &'a dyn Fn() -> (u64, u64),
    pub problem: &'a dyn Fn() -> Option<Problem>,
    /// A case as it is to be saved.
    pub present: &'a dyn Fn(&Case) -> Case,
}

impl Keeper<'_> {
    /// The state as it stands, with this run's effort added to that of earlier ones.
    pub fn current(&self, accounts: &Accounts) -> State {
        let (earlier, (builds, rejected)) = (&self.state.effort, (self.builds)());
        let mut effort = Effort {
            seconds: earlier.seconds + self.started.elapsed().as_secs_f64(),
            builds: earlier.builds + builds,
            rejected_builds: earlier.rejected_builds + rejected,
            passes: earlier.passes.clone(),
        };
        accounts.iter().for_each(|(pass, account)| *effort.passes.entry(pass.clone()).or_default() += account);
        self.state.clone().with_effort(effort)
    }

    /// Runs the engine from `start`, which is saved first. It gives the confirmed cases, the best last.
    pub fn search(&mut self, start: &Case, judge: &dyn Judge, jobs: usize) -> anyhow::Result<(Vec<Case>, Stopped)> {
        self.confirmed(start, &Accounts::new())?;
        let reduction = engine::reduce(start.clone(), passes::ALL, judge, jobs, self)?;
        self.state.effort.passes = self.current(&reduction.accounts).effort.passes;
        match (self.problem)() {
            Some(problem) if !os::interrupted() => bail!(problem),
            _ => Ok((reduction.confirmed.iter().map(self.present).collect(), reduction.stopped)),
        }
    }
}

impl Watcher for Keeper<'_> {
    fn progress(&mut self, pass: &'static str, tokens: usize, variants: u64) {
        self.narrator.progress(pass, tokens, variants, self.started.elapsed());
    }

    fn confirmed(&mut self, case: &Case, accounts: &Accounts) -> anyhow::Result<()> {
        self.folder.save(&self.current(accounts), &(self.present)(case), Vec::new())
    }

    fn should_stop(&self) -> Option<Stopped> {
        let is_late = self.settings.time_limit.is_some_and(|limit| self.started.elapsed() > limit);
        (os::interrupted() || (self.problem)().is_some())
            .then_some(Stopped::Interrupt)
            .or(is_late.then_some(Stopped::TimeLimit))
    }
}
