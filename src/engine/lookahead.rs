//! Work for the jobs beyond the first.
//!
//! Attempts are settled strictly in the schedule's order, so any number of jobs takes the path that one job takes.
//! Most attempts fail. So while one is running, the other jobs make those that would follow its failure. A success
//! throws their work away.

use std::collections::HashMap;

use super::proposals::Observe;
use super::schedule::{Attempt, AttemptId, Cost, Schedule};
use super::subject::Rewrite;
use super::trial::Trial;
use super::{Decision, Judge};
use crate::passes::Nature;

/// Quick failures must not lead the search far ahead of one slow attempt.
const ATTEMPTS_A_JOB: usize = 8;
/// Above this many tokens, a build is so slow that it is better to idle a job than to start one that may be wasted.
const SLOW_BUILD_TOKENS: usize = 1000;

/// The attempts on the best case that have begun, and are not settled. One that is still running has no trial.
pub(super) struct Lookahead<J: Judge>(HashMap<AttemptId, Option<Trial<J>>>);

impl<J: Judge> Lookahead<J> {
    pub fn new() -> Self {
        Lookahead(HashMap::new())
    }

    /// The next attempt that is worth making, which then counts as running.
    pub fn begin(
        &mut self,
        schedule: &Schedule<J::Subject>,
        observe: Observe<J::Subject>,
        jobs: usize,
    ) -> Option<Attempt<J::Subject>> {
        self.0.retain(|id, _| id.generation == schedule.generation());
        let mut ahead = schedule.clone();
        for _ in 0..jobs * ATTEMPTS_A_JOB {
            let attempt = ahead.next(observe)?;
            let cost = match self.0.get(&attempt.id) {
                None => {
                    self.0.insert(attempt.id.clone(), None);
                    return Some(attempt);
                }
                Some(Some(Trial { ruling: Some((_, Ok(Decision::Accept(_)))), .. })) => return None,
                Some(Some(trial)) => trial.cost(),
                // An enabling edit is likely to hold, and then replaces most of the case.
                Some(None) if attempt.pass.nature() == Nature::Enabling && ahead.tokens() > SLOW_BUILD_TOKENS => {
                    return None;
                }
                Some(None) => Cost::Build,
            };
            ahead.settle_failure(&attempt.id, cost);
        }
        None
    }

    pub fn end(&mut self, id: &AttemptId, trial: Trial<J>) {
        if let Some(running) = self.0.get_mut(id) {
            *running = Some(trial);
        }
    }

    /// An attempt's trial, if it has ended.
    pub fn take(&mut self, id: &AttemptId) -> Option<Trial<J>> {
        self.0.get(id)?.as_ref()?;
        self.0.remove(id)?
    }
}
