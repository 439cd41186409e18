//! Which edits to try next.
//!
//! # Algorithm
//!
//! The search makes *sweeps* over the list of passes. The pass at the cursor proposes its edits on the best case, and
//! the schedule hands them out in groups. A group is applied as one patch, so it costs one build.
//!
//! - **The size of a group adapts.** A success makes the pass's next group larger. A group that fails is halved, as in
//!   delta debugging, until the edits that fail stand alone.
//! - **A success needs no restart.** Edits are proposed afresh on each new best case, and each is known again by its
//!   fingerprint. An edit that has failed alone is passed over.
//! - **A pass loses its turn** when it has no edits left, or has wasted too many builds in a row.
//! - **The cursor goes back to the first pass** once the case has lost a third of its tokens.
//!
//! When a sweep finds nothing to try, the next one *retries* each failed edit, alone and without clean-up, because
//! later changes may have made it work. The passes of last resort run then too. When a retrying sweep finds nothing to
//! try either, the case is a fixpoint.
//!
//! The schedule knows nothing of jobs: it gives one attempt at a time. `lookahead` finds the work for the others.
//!
//! Each accepted case is strictly smaller, and each failure halves a group or retires an edit. So the search ends.
//!
//! The numbers below are heuristics. They trade builds against the size of the result, and no verdict depends on them.

use std::collections::HashMap;
use std::rc::Rc;

use super::proposals::{Observe, Proposals};
use super::subject::{Reducible, Rewrite};
use crate::passes::Nature;

/// Once a pass has wasted so much in a row, the others are likelier to win something.
const PATIENCE: usize = 20 * Cost::Build as usize;
/// On a case that is still large, another pass nearly always has a big cut to offer.
const PATIENCE_WHILE_LARGE: usize = PATIENCE / 4;
/// Above this many tokens, a case has whole statements and functions to lose. Below it, the work is polishing.
const LARGE_TOKENS: usize = 300;
/// A success that removes less than one token in this many would take dozens of builds to halve the case.
const MEAGRE_ONE_IN: usize = 25;
/// Groups grow more slowly than they shrink, since a group that is too large costs a build for each halving.
const GROWTH: f64 = 1.5;
/// Small edits pay for their build only in bulk.
const GROWTH_AFTER_MEAGRE: f64 = 3.0;

/// What an attempt has taken, roughly in proportion.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cost {
    Nothing = 0,
    Check = 1,
    Build = 8,
}

/// A group of one pass's edits, to be tried together.
pub(super) struct Attempt<S: Reducible> {
    pub pass: S::Pass,
    pub base: S,
    pub patch: S::Patch,
    pub id: AttemptId,
}

/// Attempts with the same id give the same variant.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct AttemptId {
    pub generation: u64,
    /// The pass's index, and the fingerprints of its edits.
    index: usize,
    members: Vec<u64>,
    is_retry: bool,
    /// The passes that clean up afterwards, by index. `None` means all the tidying ones.
    pub tidiers: Option<Vec<usize>>,
}

/// What is known of an edit that has been tried.
#[derive(Clone, Copy)]
enum EditHistory {
    /// It failed in a group, and is next tried in one of at most this many.
    Suspect(usize),
    /// It failed alone. The failure is final if it was on today's code, with no clean-up to blame.
    Failed { generation: u64, was_retry: bool },
}

#[derive(Clone)]
pub(super) struct Schedule<'a, S: Reducible> {
    passes: &'a [S::Pass],
    /// For the best case.
    proposals: Rc<Proposals<'a, S>>,
    /// Of the best case, which is dear to work out.
    size: S::Size,
    /// Counts the changes of the best case.
    generation: u64,
    /// The generation that last changed more of the best case than its data. Other data seldom change what a source needs.
    code_generation: u64,
    /// By fingerprint, so that an edit is known again on later cases.
    records: HashMap<u64, EditHistory>,
    /// How many edits each pass tries at once. It gallops up on success and halves on failure.
    strides: Vec<f64>,
    /// The pass whose turn it is, and what its attempts have cost since its last real success.
    cursor: usize,
    wasted: usize,
    /// The size at which the cursor was last at the first pass.
    tokens_at_start: usize,
    /// Whether edits that have failed are tried again in this sweep over the passes.
    is_retrying: bool,
    /// Passes of last resort run only in a sweep that has won nothing.
    generation_at_sweep: u64,
    /// Whether this sweep has tried anything. If not, the next one retries, or the search is over.
    has_dispatched: bool,
}

impl<'a, S: Reducible> Schedule<'a, S> {
    pub fn new(passes: &'a [S::Pass], best: S) -> Schedule<'a, S> {
        let first_stride = |pass: &S::Pass| {
            if matches!(pass.nature(), Nature::AllAtOnce | Nature::Tidying) { f64::INFINITY } else { 1.0 }
        };
        Schedule {
            passes,
            size: best.size(),
            tokens_at_start: S::length(best.size()),
            proposals: Rc::new(Proposals::new(passes, best)),
            generation: 0,
            code_generation: 0,

            records: HashMap::new(),

            strides: passes.iter().map(first_stride).collect(),
            cursor: 0,
            wasted: 0,

            is_retrying: false,
            generation_at_sweep: 0,
            has_dispatched: false,
        }
    }

    pub fn best(&self) -> &S {
        self.proposals.case()
    }

    pub fn size(&self) -> S::Size {
        self.size
    }

    pub fn tokens(&self) -> usize {
        S::length(self.size)
    }

    pub fn current_pass(&self) -> &S::Pass {
        &self.passes[self.cursor.min(self.passes.len() - 1)]
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The same attempt until it is settled. `None` once the case is a fixpoint.
    pub fn next(&mut self, observe: Observe<S>) -> Option<Attempt<S>> {
        while self.cursor < self.passes.len() || self.start_sweep() {
            let patience = if self.tokens() > LARGE_TOKENS { PATIENCE_WHILE_LARGE } else { PATIENCE };
            if self.wasted < patience
                && let Some(attempt) = self.gather(observe)
            {
                return Some(attempt);
            }
            // A much smaller case is a new problem, on which the first passes win most again.
            if self.tokens() * 3 < self.tokens_at_start * 2 { self.rewind() } else { self.move_to(self.cursor + 1) }
        }
        None
    }

    /// `false` if there is no need for another.
    fn start_sweep(&mut self) -> bool {
        let was_idle = !std::mem::take(&mut self.has_dispatched);
        if was_idle && self.is_retrying {
            return false;
        }
        self.is_retrying = was_idle;
        self.generation_at_sweep = self.generation;
        self.rewind();
        true
    }

    pub fn go_back(&mut self, confirmed: S) {
        self.adopt(confirmed);

        // What failed did so on cases that may never have shown the failure.
        self.records.clear();
        self.has_dispatched = true;
        self.rewind();
    }

    fn rewind(&mut self) {
        self.tokens_at_start = self.tokens();
        self.move_to(0);
    }

    fn move_to(&mut self, cursor: usize) {
        self.cursor = cursor;
        self.wasted = 0;
    }

    fn adopt(&mut self, case: S) {
        self.generation += 1;
        if !case.is_much_like(self.best()) {
            self.code_generation = self.generation;
        }
        self.size = case.size();
        self.proposals = Rc::new(Proposals::new(self.passes, case));
    }

    pub fn settle_failure(&mut self, AttemptId { generation, index, members, is_retry, .. }: &AttemptId, cost: Cost) {
        self.has_dispatched = true;
        let record = match members.len() {
            1 => EditHistory::Failed { generation: *generation, was_retry: *is_retry },
            several => EditHistory::Suspect(several.div_ceil(2)),
        };
        self.records.extend(members.iter().map(|&member| (member, record)));
        if cost == Cost::Build || members.len() > 1 {
            self.strides[*index] = (members.len() as f64 / 2.0).ceil();
        }
        if !self.is_retrying {
            self.wasted += cost as usize;
        }
    }

    pub fn settle_success(&mut self, AttemptId { index, members, .. }: &AttemptId, variant: S, cost: Cost) {
        self.has_dispatched = true;
        // Builds of a large case are dear, and a success that wins next to nothing is no reason to stay with a pass.
        let is_meagre = self.tokens() > LARGE_TOKENS
            && self.tokens().saturating_sub(S::length(variant.size())) * MEAGRE_ONE_IN < self.tokens();
        let stride = &mut self.strides[*index];
        *stride = stride.max(members.len() as f64) * if is_meagre { GROWTH_AFTER_MEAGRE } else { GROWTH };
        self.wasted = match is_meagre {
            // What it has left to tidy will mostly go with the next large cut.
            true if self.passes[*index].nature() == Nature::Tidying => PATIENCE,
            true => self.wasted + cost as usize,
            false => 0,
        };
        for member in members {
            self.records.remove(member);
        }
        self.adopt(variant);
    }

    /// The most edits in a group that this one may join; 0 if it is not to be tried now.
    fn limit(&self, fingerprint: u64) -> usize {
        let is_last_resort = self.current_pass().nature() == Nature::LastResort;
        match self.records.get(&fingerprint) {
            None => usize::MAX,
            Some(EditHistory::Suspect(most)) => *most,
            // A retry is an edit's last chance, which it gets alone.
            Some(&EditHistory::Failed { generation, was_retry }) => {
                usize::from(self.is_retrying && !is_last_resort && !(was_retry && generation >= self.code_generation))
            }
        }
    }

    /// The next group of the current pass's edits.
    fn gather(&self, observe: Observe<S>) -> Option<Attempt<S>> {
        let pass = *self.current_pass();
        if pass.nature() == Nature::LastResort && (!self.is_retrying || self.generation != self.generation_at_sweep) {
            return None;
        }
        let mut most = self.strides[self.cursor] as usize;
        let mut patch = S::Patch::default();
        let mut members = Vec::new();
        for (fingerprint, edit) in self.proposals.of(self.cursor, observe) {
            if members.len() < most.min(self.limit(*fingerprint)) && S::add(&mut patch, edit) {
                most = most.min(self.limit(*fingerprint));
                members.push(*fingerprint);
            }
        }
        let is_retry = matches!(self.records.get(members.first()?), Some(EditHistory::Failed { .. }));
        let tidiers = match pass.nature() {
            Nature::Enabling => None,
            _ if is_retry => Some(Vec::new()),
            _ => Some(self.proposals.quiet_tidiers().to_vec()),
        };
        let id = AttemptId { generation: self.generation, index: self.cursor, members, is_retry, tidiers };
        Some(Attempt { pass, base: self.best().clone(), patch, id })
    }
}
