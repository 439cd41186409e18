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
//! - **Parallel successes are merged.** Several groups run at once, on the same case. When more than one holds, the
//!   smallest result becomes the best case. The edits of the others are *promising*, and are tried on it first.
//! - **A pass loses its turn** when it has no edits left, or has wasted too many builds in a row.
//! - **The cursor goes back to the first pass** once the case has lost a third of its tokens.
//!
//! When a sweep finds nothing to try, the next one *retries* each failed edit, alone and without clean-up, because
//! later changes may have made it work. The passes of last resort run then too. When a retrying sweep finds nothing to
//! try either, the case is a fixpoint.
//!
//! Each accepted case is strictly smaller, and each failure halves a group or retires an edit. So the search ends.
//!
//! The numbers below are heuristics. They trade builds against the size of the result, and no verdict depends on them.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::proposals::{Observe, Proposals};
use crate::case::{Addition, Case, Edit, Patch, Size};
use crate::passes::{Nature, Pass};

/// Once a pass has wasted so much in a row, the others are likelier to win something.
const PATIENCE: usize = 20 * Cost::Build as usize;
/// On a case that is still large, another pass nearly always has a big cut to offer.
const PATIENCE_WHILE_LARGE: usize = PATIENCE / 4;
/// Above this many tokens, a case has whole statements and functions to lose. Below it, the work is polishing.
const LARGE_TOKENS: usize = 300;
/// Above this many tokens, a build is so slow that it is better to idle a job than to start one that may be wasted.
const SLOW_BUILD_TOKENS: usize = 1000;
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
pub(super) struct Attempt {
    pub pass: Pass,
    pub base: Case,
    pub patch: Patch,
    /// The passes that clean up afterwards, by index. `None` means all the tidying ones.
    pub tidiers: Option<Vec<usize>>,
    group: EditGroup,
    /// Promising edits that are taken along. They nearly always hold, and so need no build of their own.
    riders: EditGroup,
    generation: u64,
    is_retry: bool,
}

#[derive(Default)]
struct EditGroup {
    /// The pass's index. A merge of several passes' successes has them all.
    indices: Vec<usize>,
    members: Vec<u64>,
}

/// What is known of an edit that has been tried.
#[derive(Clone, Copy)]
enum EditHistory {
    /// It held on an earlier best case, but another success got in first.
    Promising,
    /// It failed in a group, and is next tried in one of at most this many.
    Suspect(usize),
    /// It failed alone. The failure is final if it was on today's code, with no clean-up to blame.
    Failed { generation: u64, was_retry: bool },
}

pub(super) struct Schedule<'a> {
    passes: &'a [Pass],
    /// For the best case.
    proposals: Proposals<'a>,
    /// Of the best case, which is dear to work out.
    size: Size,
    /// Counts the changes of the best case.
    generation: u64,
    /// The generation that last changed more of the best case than its data. Other data seldom change what a source needs.
    code_generation: u64,
    /// Generations before this one may stem from a false success.
    trusted_from: u64,
    /// The edits that made each generation, since the last time that nothing was running.
    wins: Vec<(u64, EditGroup)>,
    /// By fingerprint, so that an edit is known again on later cases.
    records: HashMap<u64, EditHistory>,
    /// The edits being tried, which no other attempt may take.
    running: HashSet<u64>,
    /// How many edits each pass tries at once. It gallops up on success and halves on failure.
    strides: Vec<f64>,
    /// The pass whose turn it is, and what its attempts have cost since its last real success.
    cursor: usize,
    wasted: usize,
    /// Passes with promising edits, which go before all else.
    merges: BTreeSet<usize>,
    /// Whether the last attempt to end was a success.
    is_winning: bool,
    /// The size at which the cursor was last at the first pass.
    tokens_at_start: usize,
    /// Whether edits that have failed are tried again in this sweep over the passes.
    is_retrying: bool,
    /// Passes of last resort run only in a sweep that has won nothing.
    generation_at_sweep: u64,
    /// Whether this sweep has tried anything. If not, the next one retries, or the search is over.
    has_dispatched: bool,
}

impl<'a> Schedule<'a> {
    pub fn new(passes: &'a [Pass], best: Case) -> Schedule<'a> {
        let first_stride =
            |pass: &Pass| if matches!(pass.nature, Nature::AllAtOnce | Nature::Tidying) { f64::INFINITY } else { 1.0 };
        Schedule {
            passes,
            size: best.size(),
            tokens_at_start: best.size().tokens,
            proposals: Proposals::new(passes, best),
            generation: 0,
            code_generation: 0,
            trusted_from: 0,
            wins: Vec::new(),
            records: HashMap::new(),
            running: HashSet::new(),
            strides: passes.iter().map(first_stride).collect(),
            cursor: 0,
            wasted: 0,
            merges: BTreeSet::new(),
            is_winning: false,
            is_retrying: false,
            generation_at_sweep: 0,
            has_dispatched: false,
        }
    }

    pub fn best(&self) -> &Case {
        self.proposals.case()
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn current_pass(&self) -> &Pass {
        &self.passes[self.cursor.min(self.passes.len() - 1)]
    }

    /// `None` when this sweep over the passes has nothing more to offer.
    pub fn next(&mut self, observe: Observe, idle: usize) -> Option<Attempt> {
        let (patch, promising) = self.merge(observe);
        // After a failure the next edits are likely to fail too, and would only hold the promising ones up.
        if self.is_winning
            && !promising.members.is_empty()
            && self.cursor < self.passes.len()
            && let Some((patch, group)) = self.gather(self.cursor, patch.clone(), &promising, observe, idle)
        {
            return self.attempt(patch, group, promising);
        }
        if let Some(attempt) = self.attempt(patch, promising, EditGroup::default()) {
            return Some(attempt);
        }
        while self.cursor < self.passes.len() {
            if self.has_better_edit_running(observe) {
                return None;
            }
            let patience = if self.size.tokens > LARGE_TOKENS { PATIENCE_WHILE_LARGE } else { PATIENCE };
            if self.wasted < patience
                && let Some((patch, group)) =
                    self.gather(self.cursor, Patch::default(), &EditGroup::default(), observe, idle)
            {
                return self.attempt(patch, group, EditGroup::default());
            }
            // If an enabling edit holds, it replaces most of the case. Builds started beside it would then be wasted.
            if self.size.tokens > SLOW_BUILD_TOKENS
                && self.passes[self.cursor].nature == Nature::Enabling
                && !self.running.is_empty()
            {
                return None;
            }
            // A much smaller case is a new problem, on which the first passes win most again.
            if self.size.tokens * 3 < self.tokens_at_start * 2 { self.rewind() } else { self.move_to(self.cursor + 1) }
        }
        None
    }

    /// Whether a running edit would leave far less of the case than the next edit, whose build would then be wasted.
    fn has_better_edit_running(&mut self, observe: Observe) -> bool {
        /// A smaller lead is not worth an idle job, since the running edit may fail.
        const FAR: isize = 4;
        if self.size.tokens <= SLOW_BUILD_TOKENS || self.current_pass().nature != Nature::Enabling {
            return false;
        }
        let bytes = self.best().lasting_bytes() as isize;
        let edits = self.proposals.of(self.cursor, observe);
        let left_by = |wanted: &dyn Fn(u64) -> bool| {
            edits.iter().find(|(fingerprint, _)| wanted(*fingerprint)).map(|(_, edit)| bytes - edit.gain())
        };
        let running = left_by(&|edit| self.running.contains(&edit));
        let next = left_by(&|edit| self.limit(edit) > 0);
        running.zip(next).is_some_and(|(running, next)| running * FAR < next)
    }

    /// Starts another sweep once nothing is running. `false` if there is no need: the case is a fixpoint.
    pub fn widen(&mut self) -> bool {
        let was_idle = !std::mem::take(&mut self.has_dispatched);
        if was_idle && self.is_retrying {
            return false;
        }
        self.is_retrying = was_idle;
        self.generation_at_sweep = self.generation;
        self.wins.clear();
        self.rewind();
        true
    }

    pub fn go_back(&mut self, confirmed: Case) {
        self.adopt(confirmed);
        self.trusted_from = self.generation;
        self.wins.clear();
        // What failed did so on cases that may never have shown the failure.
        self.records.clear();
        self.has_dispatched = true;
        self.rewind();
    }

    fn rewind(&mut self) {
        self.tokens_at_start = self.size.tokens;
        self.move_to(0);
    }

    fn move_to(&mut self, cursor: usize) {
        self.cursor = cursor;
        self.wasted = 0;
    }

    fn adopt(&mut self, case: Case) {
        self.generation += 1;
        if !case.differs_only_in_data(self.best()) {
            self.code_generation = self.generation;
        }
        self.size = case.size();
        self.proposals = Proposals::new(self.passes, case);
    }

    /// `kept` is the variant, if it was accepted.
    pub fn settle(&mut self, attempt: Attempt, kept: Option<Case>, cost: Cost) {
        let Attempt { group: EditGroup { mut indices, mut members }, riders, generation, is_retry, .. } = attempt;
        let index = indices[0];
        let is_mixed = indices.len() > 1;
        for member in members.iter().chain(&riders.members) {
            self.running.remove(member);
        }
        if generation < self.trusted_from {
            return;
        }
        self.is_winning = kept.is_some();
        let Some(variant) = kept else {
            self.promote(riders);
            let record = if members.len() > 1 {
                EditHistory::Suspect(members.len().div_ceil(2))
            } else {
                EditHistory::Failed { generation, was_retry: is_retry }
            };
            self.records.extend(members.iter().map(|&member| (member, record)));
            if !is_mixed && (cost == Cost::Build || members.len() > 1) {
                self.strides[index] = (members.len() as f64 / 2.0).ceil();
            }
            if !is_mixed && index == self.cursor && !self.is_retrying {
                self.wasted += cost as usize;
            }
            return self.revisit(index, members.len() > 1);
        };
        // Builds of a large case are dear, and a success that wins next to nothing is no reason to stay with a pass.
        let is_meagre = self.size.tokens > LARGE_TOKENS
            && self.size.tokens.saturating_sub(variant.size().tokens) * MEAGRE_ONE_IN < self.size.tokens;
        self.strides[index] =
            self.strides[index].max(members.len() as f64) * if is_meagre { GROWTH_AFTER_MEAGRE } else { GROWTH };
        self.wasted = match is_meagre {
            // What it has left to tidy will mostly go with the next large cut.
            true if self.passes[index].nature == Nature::Tidying && index == self.cursor => PATIENCE,
            true => self.wasted + cost as usize,
            false => 0,
        };
        indices.extend(riders.indices);
        members.extend(riders.members);
        let group = EditGroup { indices, members };
        if variant.size() >= self.size {
            return self.promote(group);
        }
        // It beats the successes that came in while it ran, so those are the ones to merge.
        for (_, win) in self.wins.extract_if(.., |win| win.0 >= generation).collect::<Vec<_>>() {
            self.promote(win);
        }
        for member in &group.members {
            self.records.remove(member);
        }
        self.wins.push((self.generation, group));
        self.adopt(variant);
        self.revisit(index, !is_meagre);
    }

    /// The cursor may have run ahead to fill idle jobs, before it was known that a pass had more to give.
    fn revisit(&mut self, index: usize, has_more: bool) {
        if has_more && index < self.cursor {
            self.move_to(index);
        }
    }

    fn promote(&mut self, EditGroup { indices, members }: EditGroup) {
        self.records.extend(members.into_iter().map(|member| (member, EditHistory::Promising)));
        self.merges.extend(indices);
    }

    /// The most edits in a group that this one may join; 0 if it is not to be tried now.
    fn limit(&self, fingerprint: u64) -> usize {
        match self.records.get(&fingerprint) {
            _ if self.running.contains(&fingerprint) => 0,
            None | Some(EditHistory::Promising) => usize::MAX,
            Some(EditHistory::Suspect(most)) => *most,
            Some(&EditHistory::Failed { generation, was_retry }) => {
                usize::from(self.is_retrying && !(was_retry && generation >= self.code_generation))
            }
        }
    }

    /// Adds some of a pass's edits to the patch of the `riders`.
    fn gather(
        &mut self,
        index: usize,
        mut patch: Patch,
        riders: &EditGroup,
        observe: Observe,
        idle: usize,
    ) -> Option<(Patch, EditGroup)> {
        let is_last_resort = self.passes[index].nature == Nature::LastResort;
        if is_last_resort && (!self.is_retrying || self.generation != self.generation_at_sweep) {
            return None;
        }
        let edits = self.proposals.of(index, observe);
        let mut open: Vec<&(u64, Edit)> =
            edits.iter().filter(|(fingerprint, _)| self.limit(*fingerprint) > 0).collect();
        open.retain(|(fingerprint, _)| {
            let has_failed = matches!(self.records.get(fingerprint), Some(EditHistory::Failed { .. }));
            // A retry is an edit's last chance, which it gets alone.
            !(has_failed && (is_last_resort || !riders.members.is_empty())) && !riders.members.contains(fingerprint)
        });
        let first = open.first()?.0;
        let mut most = (self.strides[index] as usize).min(self.limit(first)).min(open.len().div_ceil(idle));
        let mut members = Vec::new();
        for (fingerprint, edit) in open {
            if members.len() < most.min(self.limit(*fingerprint)) && patch.add(edit) == Addition::Added {
                most = most.min(self.limit(*fingerprint));
                members.push(*fingerprint);
            }
        }
        (!members.is_empty()).then(|| (patch, EditGroup { indices: vec![index], members }))
    }

    /// All the promising edits that go together, of whatever passes.
    fn merge(&mut self, observe: Observe) -> (Patch, EditGroup) {
        let mut indices = Vec::new();
        let mut patch = Patch::default();
        let mut members = Vec::new();
        for index in std::mem::take(&mut self.merges) {
            let before = members.len();
            for (fingerprint, edit) in self.proposals.of(index, observe).iter() {
                let is_promising = matches!(self.records.get(fingerprint), Some(EditHistory::Promising));
                if is_promising && !self.running.contains(fingerprint) && patch.add(edit) == Addition::Added {
                    members.push(*fingerprint);
                }
            }
            indices.extend((members.len() > before).then_some(index));
        }
        (patch, EditGroup { indices, members })
    }

    fn attempt(&mut self, patch: Patch, group: EditGroup, riders: EditGroup) -> Option<Attempt> {
        let is_retry = matches!(self.records.get(group.members.first()?), Some(EditHistory::Failed { .. }));
        let tidiers = match group
            .indices
            .iter()
            .chain(&riders.indices)
            .any(|&index| self.passes[index].nature == Nature::Enabling)
        {
            true => None,
            false if is_retry => Some(Vec::new()),
            false => Some(self.proposals.quiet_tidiers()),
        };
        self.running.extend(group.members.iter().chain(&riders.members));
        self.has_dispatched = true;
        let pass = self.passes[group.indices[0]];
        let base = self.best().clone();
        let generation = self.generation;
        Some(Attempt { pass, base, patch, tidiers, group, riders, generation, is_retry })
    }
}
