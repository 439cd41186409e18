//! Which edits to try next.
//!
//! Edits are always proposed afresh on the best case, and recognised by their fingerprints. So a success needs
//! no restart: what has failed is passed over until nothing else is left, and is then tried once more.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::case::{Addition, Case, Edit, Observations, Patch, Size, Watch};
use crate::passes::{Nature, Pass};

/// After this many failures in a row, the other passes are likelier to win something.
const PATIENCE: usize = 20;
const MIDDLING: usize = 300;
const LARGE: usize = 1000;

/// Tells what is seen when the best case runs.
type Observe<'a> = &'a dyn Fn(&Case, Watch) -> Observations;

/// A group of one pass's edits, to be tried together.
pub(super) struct Attempt {
    pub pass: Pass,
    pub base: Case,
    pub patch: Patch,
    /// The passes that clean up afterwards, by index. `None` means all the tidying ones.
    pub tidiers: Option<Vec<usize>>,
    /// The pass's index. A merge of several passes' successes has them all.
    indices: Vec<usize>,
    members: Vec<u64>,
    generation: u64,
    is_retry: bool,
}

/// What is known of an edit that has been tried.
#[derive(Clone, Copy)]
enum Record {
    /// It held on an earlier best case, but another success got in first.
    Promising,
    /// It failed in a group, and is next tried in one of at most this many.
    Suspect(usize),
    /// It failed alone. The failure is final if it was on today's best case, with no clean-up to blame.
    Failed { generation: u64, was_retry: bool },
}

pub(super) struct Schedule<'a> {
    passes: &'a [Pass],
    best: Case,
    /// Of `best`, which is dear to work out.
    size: Size,
    /// Counts the changes of `best`.
    generation: u64,
    /// Generations before this one may stem from a false success.
    trusted_from: u64,
    /// The edits that made each generation, since the last time that nothing was running.
    wins: Vec<(u64, Vec<usize>, Vec<u64>)>,
    /// By fingerprint, so that an edit is known again on later cases.
    records: HashMap<u64, Record>,
    /// The edits being tried, which no other attempt may take.
    running: HashSet<u64>,
    /// How many edits each pass tries at once. It gallops up on success and halves on failure.
    strides: Vec<f64>,
    /// The pass whose turn it is, and how many of its attempts have failed since its last success.
    cursor: usize,
    failures_in_a_row: usize,
    /// Passes with promising edits, which go before all else.
    merges: BTreeSet<usize>,
    /// The size at which the cursor was last at the first pass.
    tokens_at_start: usize,
    /// Whether edits that have failed are tried again in this sweep over the passes.
    is_retrying: bool,
    /// Passes of last resort run only in a sweep that has won nothing.
    generation_at_sweep: u64,
    /// Whether this sweep has tried anything. If not, the next one retries, or the search is over.
    has_dispatched: bool,
    view: View,
}

/// What has been worked out about the best case.
#[derive(Default)]
struct View {
    proposals: HashMap<usize, Vec<(u64, Edit)>>,
    observations: Vec<(Watch, Observations)>,
    quiet_tidiers: Option<Vec<usize>>,
}

impl<'a> Schedule<'a> {
    pub fn new(passes: &'a [Pass], best: Case) -> Schedule<'a> {
        let first_stride =
            |pass: &Pass| if matches!(pass.nature, Nature::Bold | Nature::Tidying) { f64::INFINITY } else { 1.0 };
        Schedule {
            passes,
            size: best.size(),
            tokens_at_start: best.size().tokens,
            best,
            generation: 0,
            trusted_from: 0,
            wins: Vec::new(),
            records: HashMap::new(),
            running: HashSet::new(),
            strides: passes.iter().map(first_stride).collect(),
            cursor: 0,
            failures_in_a_row: 0,
            merges: BTreeSet::new(),
            is_retrying: false,
            generation_at_sweep: 0,
            has_dispatched: false,
            view: View::default(),
        }
    }

    pub fn best(&self) -> &Case {
        &self.best
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn current_pass(&self) -> &Pass {
        &self.passes[self.cursor.min(self.passes.len() - 1)]
    }

    /// `None` when this sweep over the passes has nothing more to offer.
    pub fn next(&mut self, observe: Observe, idle: usize) -> Option<Attempt> {
        if let Some(attempt) = self.merge(observe) {
            return Some(attempt);
        }
        while self.cursor < self.passes.len() {
            if self.failures_in_a_row < if self.size.tokens > MIDDLING { PATIENCE / 4 } else { PATIENCE }
                && let Some(attempt) = self.gather(self.cursor, observe, idle)
            {
                return Some(attempt);
            }
            // A leap on a large case leaves nothing of it, and the builds started beside it would be slow and wasted.
            if self.size.tokens > LARGE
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

    /// Starts another sweep once nothing is running. `false` if there is no need: the case is a fixpoint.
    pub fn widen(&mut self) -> bool {
        let was_idle = !std::mem::take(&mut self.has_dispatched);
        if was_idle && self.is_retrying {
            return false;
        }
        (self.is_retrying, self.generation_at_sweep) = (was_idle, self.generation);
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
        (self.cursor, self.failures_in_a_row) = (cursor, 0);
    }

    fn adopt(&mut self, case: Case) {
        (self.size, self.best, self.view) = (case.size(), case, View::default());
        self.generation += 1;
    }

    /// `kept` is the variant, if it was accepted.
    pub fn settle(&mut self, attempt: Attempt, kept: Option<Case>, was_judged: bool) {
        let Attempt { indices, members, generation, is_retry, .. } = attempt;
        let (index, is_mixed) = (indices[0], indices.len() > 1);
        for member in &members {
            self.running.remove(member);
        }
        if generation < self.trusted_from {
            return;
        }
        let Some(variant) = kept else {
            let record = if members.len() > 1 {
                Record::Suspect(members.len().div_ceil(2))
            } else {
                Record::Failed { generation, was_retry: is_retry }
            };
            self.records.extend(members.iter().map(|&member| (member, record)));
            if !is_mixed && (was_judged || members.len() > 1) {
                self.strides[index] = (members.len() as f64 / 2.0).ceil();
                self.failures_in_a_row += usize::from(index == self.cursor && was_judged && !self.is_retrying);
            }
            return self.revisit(index, members.len() > 1);
        };
        // Builds of a large case are dear, and a success that wins next to nothing is no reason to stay with a pass.
        let is_meagre = self.size.tokens > MIDDLING
            && self.size.tokens.saturating_sub(variant.size().tokens) * 25 < self.size.tokens;
        self.strides[index] = self.strides[index].max(members.len() as f64) * if is_meagre { 3.0 } else { 1.5 };
        self.failures_in_a_row = if is_meagre { self.failures_in_a_row + 1 } else { 0 };
        if variant.size() >= self.size {
            return self.promote(indices, members);
        }
        // It beats the successes that came in while it ran, so those are the ones to merge.
        for (_, indices, members) in self.wins.extract_if(.., |win| win.0 >= generation).collect::<Vec<_>>() {
            self.promote(indices, members);
        }
        for member in &members {
            self.records.remove(member);
        }
        self.wins.push((self.generation, indices, members));
        self.adopt(variant);
        self.revisit(index, !is_meagre);
    }

    /// The cursor may have run ahead to fill idle jobs, before it was known that a pass had more to give.
    fn revisit(&mut self, index: usize, has_more: bool) {
        if has_more && index < self.cursor {
            self.move_to(index);
        }
    }

    fn promote(&mut self, indices: Vec<usize>, members: Vec<u64>) {
        self.records.extend(members.into_iter().map(|member| (member, Record::Promising)));
        self.merges.extend(indices);
    }

    /// The most edits in a group that this one may join; 0 if it is not to be tried now.
    fn limit(&self, fingerprint: u64) -> usize {
        match self.records.get(&fingerprint) {
            _ if self.running.contains(&fingerprint) => 0,
            None | Some(Record::Promising) => usize::MAX,
            Some(Record::Suspect(most)) => *most,
            Some(&Record::Failed { generation, was_retry }) => {
                usize::from(self.is_retrying && !(was_retry && generation == self.generation))
            }
        }
    }

    fn gather(&mut self, index: usize, observe: Observe, idle: usize) -> Option<Attempt> {
        let is_last_resort = self.passes[index].nature == Nature::LastResort;
        if is_last_resort && (!self.is_retrying || self.generation != self.generation_at_sweep) {
            return None;
        }
        self.propose(index, observe);
        let mut open: Vec<&(u64, Edit)> =
            self.view.proposals[&index].iter().filter(|(fingerprint, _)| self.limit(*fingerprint) > 0).collect();
        open.retain(|(fingerprint, _)| {
            !is_last_resort || !matches!(self.records.get(fingerprint), Some(Record::Failed { .. }))
        });
        let first = open.first()?.0;
        let mut most = (self.strides[index] as usize).min(self.limit(first)).min(open.len().div_ceil(idle));
        let (mut patch, mut members) = (Patch::default(), Vec::new());
        for (fingerprint, edit) in open {
            if members.len() < most.min(self.limit(*fingerprint)) && patch.add(edit) == Addition::Added {
                most = most.min(self.limit(*fingerprint));
                members.push(*fingerprint);
            }
        }
        self.attempt(vec![index], patch, members)
    }

    /// All the promising edits that go together, of whatever passes.
    fn merge(&mut self, observe: Observe) -> Option<Attempt> {
        let (mut indices, mut patch, mut members) = (Vec::new(), Patch::default(), Vec::new());
        for index in std::mem::take(&mut self.merges) {
            self.propose(index, observe);
            let before = members.len();
            for (fingerprint, edit) in &self.view.proposals[&index] {
                let is_promising = matches!(self.records.get(fingerprint), Some(Record::Promising));
                if is_promising && !self.running.contains(fingerprint) && patch.add(edit) == Addition::Added {
                    members.push(*fingerprint);
                }
            }
            indices.extend((members.len() > before).then_some(index));
        }
        self.attempt(indices, patch, members)
    }

    fn attempt(&mut self, indices: Vec<usize>, patch: Patch, members: Vec<u64>) -> Option<Attempt> {
        let is_retry = matches!(self.records.get(members.first()?), Some(Record::Failed { .. }));
        let tidiers = match indices.iter().any(|&index| self.passes[index].nature == Nature::Enabling) {
            true => None,
            false if is_retry => Some(Vec::new()),
            false => Some(self.quiet_tidiers()),
        };
        self.running.extend(&members);
        self.has_dispatched = true;
        let (pass, base, generation) = (self.passes[indices[0]], self.best.clone(), self.generation);
        Some(Attempt { pass, base, patch, tidiers, indices, members, generation, is_retry })
    }

    fn propose(&mut self, index: usize, observe: Observe) {
        if self.view.proposals.contains_key(&index) {
            return;
        }
        let (pass, unobserved) = (&self.passes[index], Observations::default());
        if let Some(watch) = pass.watches.filter(|watch| self.view.observations.iter().all(|(known, _)| known != watch))
        {
            self.view.observations.push((watch, observe(&self.best, watch)));
        }
        let seen = self
            .view
            .observations
            .iter()
            .find(|(watch, _)| Some(*watch) == pass.watches)
            .map_or(&unobserved, |(_, seen)| seen);
        // Edits that look alike are told apart by their order.
        let mut twins: HashMap<u64, usize> = HashMap::new();
        let identified = pass.edits(&self.best, seen).into_iter().map(|edit| {
            let look = edit.fingerprint(self.best.source());
            let twin = *twins.entry(look).and_modify(|count| *count += 1).or_default();
            (BuildHasherDefault::<DefaultHasher>::default().hash_one((index, look, twin)), edit)
        });
        self.view.proposals.insert(index, identified.collect());
    }

    /// The tidying passes with nothing to do on the best case. Where one has, the failure needs that mess.
    fn quiet_tidiers(&mut self) -> Vec<usize> {
        let is_quiet =
            |pass: &Pass| pass.nature == Nature::Tidying && pass.edits(&self.best, &Observations::default()).is_empty();
        let quiet = || (0..self.passes.len()).filter(|&index| is_quiet(&self.passes[index])).collect();
        self.view.quiet_tidiers.get_or_insert_with(quiet).clone()
    }
}
