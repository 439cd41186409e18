//! Running work-groups on several threads, with the answer that one thread gives.
//!
//! # Algorithm
//!
//! A *draft* is a run of a few groups on a machine of its own. It borrows the launch's memory, and writes to an
//! [`Overlay`]. A *wave* of drafts runs side by side. The launch's machine then adopts them in the order of their
//! groups, which leaves it as if it had run those groups itself.
//!
//! A draft is refused if it met a fault, has something new to report, or touched bytes that an earlier group has
//! written. The launch's machine then runs its groups in turn. So drafts decide nothing, and need no check of their own.
//!
//! A draft first tries to run its items in `lockstep`, which pays even on one thread.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::memory::{Block, BlockUse, Memory};
use super::overlay::{Changes, Overlay};
use super::{ExecutionPlan, Machine, Result, Steering};
use crate::interpreter::StepBudget;
use crate::interpreter::checks::clock::Clock;
use crate::interpreter::code::ObjectId;
use crate::interpreter::outputs::{Printed, Stores};
use crate::interpreter::storage::Storage;
use crate::interpreter::value::Site;
use crate::syntax::Space;

/// With several drafts a thread, little time is lost in waiting for a wave's last.
const MAX_DRAFTS_A_THREAD: u64 = 8;
/// Bounds the memory that a wave of a light kernel holds.
const MAX_DRAFT_ITEMS: usize = 4096;

/// A step in lockstep takes about this much less time.
const LOCKSTEP_SPEED: u64 = 4;

/// When something that has failed is next tried. It gets ever fewer tries.
#[derive(Default)]
pub(super) struct Backoff {
    until_group: usize,
    failures: u32,
}

impl Backoff {
    fn allows(&self, group: usize) -> bool {
        group >= self.until_group
    }

    /// It has failed for `count` groups from `group` on.
    fn fail(&mut self, group: usize, count: usize) {
        self.until_group = group + (count << self.failures);
        self.failures += 1;
    }

    fn succeed(&mut self) {
        self.failures /= 2;
    }
}

#[derive(Clone, Copy)]
pub(super) struct Wave {
    drafts: usize,
    groups_each: usize,
    tries_lockstep: bool,
}

impl Wave {
    pub fn groups(self) -> usize {
        self.drafts * self.groups_each
    }
}

/// What some groups have done.
struct Draft {
    blocks: Vec<DraftedBlock>,
    records: BTreeMap<(ObjectId, usize), u32>,
    clock: Clock,
    printed: Vec<Printed>,
    printed_bytes: usize,
    steering: Steering,
    warnings: FxHashMap<Site, Option<String>>,
    steps: u64,
    longest_group: u64,
    has_gained_by_lockstep: bool,
}

struct DraftedBlock {
    usage: BlockUse,
    stores: Stores,
    changes: Option<Changes>,
}

impl<'a> Machine<'a> {
    /// `None` if the next group is to run on this machine.
    pub(super) fn next_wave(&self) -> Option<Wave> {
        let plan = self.plan;
        let sees_every_step = plan.noise.is_some() || self.code.has_probes;
        if sees_every_step
            || self.needs_sequence
            || self.steps < plan.speedups.draft_steps
            || !self.backoff.allows(self.groups.interpreted)
        {
            return None;
        }
        let tries_lockstep = self.lockstep_backoff.allows(self.groups.interpreted) && plan.suits_lockstep();
        if plan.speedups.threads < 2 && !tries_lockstep {
            return None;
        }
        let draft_steps = plan.speedups.draft_steps * if tries_lockstep { LOCKSTEP_SPEED } else { 1 };
        let group_steps = (self.steps / self.groups.interpreted as u64).max(1);
        let groups_each = ((draft_steps / group_steps) as usize).min(MAX_DRAFT_ITEMS / plan.grid.group_items()).max(1);
        let each_thread = (MAX_DRAFTS_A_THREAD * draft_steps / group_steps).clamp(1, MAX_DRAFTS_A_THREAD);
        Some(Wave { drafts: plan.speedups.threads * each_thread as usize, groups_each, tries_lockstep })
    }

    /// Gives how many of `groups` are done, which are the first.
    pub(super) fn run_wave(&mut self, wave: Wave, groups: &[usize]) -> Result<usize> {
        let batches: Vec<&[usize]> = groups.chunks(wave.groups_each).take(wave.drafts).collect();
        let drafts = self.draft_all(&batches, wave.tries_lockstep);
        if wave.tries_lockstep {
            let gained = drafts.iter().flatten().filter(|draft| draft.has_gained_by_lockstep).count();
            match 2 * gained >= drafts.iter().flatten().count() {
                true => self.lockstep_backoff.succeed(),
                false => self.lockstep_backoff.fail(self.groups.interpreted, wave.groups()),
            }
        }
        let mut done = 0;
        for (batch, draft) in batches.iter().zip(drafts) {
            let Some(draft) = draft.filter(|draft| self.can_adopt(draft)) else {
                self.backoff.fail(self.groups.interpreted, batch.len());
                return Ok(done);
            };
            self.adopt(draft, batch)?;
            done += batch.len();
        }
        self.backoff.succeed();
        Ok(done)
    }

    fn draft_all(&self, batches: &[&[usize]], tries_lockstep: bool) -> Vec<Option<Draft>> {
        let drafts: Vec<OnceLock<Draft>> = batches.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let has_given_up = AtomicBool::new(!tries_lockstep);
        let draft = |groups: &[usize]| {
            let in_lockstep = (!has_given_up.load(Relaxed)).then(|| self.draft(groups, true)).flatten();
            has_given_up.fetch_or(in_lockstep.is_none(), Relaxed);
            // On one thread, only lockstep makes a draft worth its cost.
            in_lockstep.or_else(|| (self.plan.speedups.threads > 1).then(|| self.draft(groups, false)).flatten())
        };
        let work = || {
            let take = || Some(next.fetch_add(1, Relaxed)).filter(|&index| index < batches.len());
            while let Some(index) = take() {
                match draft(batches[index]) {
                    Some(draft) => drop(drafts[index].set(draft)),
                    // Those after it would be thrown away.
                    None => next.store(batches.len(), Relaxed),
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.plan.speedups.threads.min(batches.len()) {
                scope.spawn(work);
            }
            work();
        });
        drafts.into_iter().map(OnceLock::into_inner).collect()
    }

    fn draft(&self, groups: &[usize], is_in_lockstep: bool) -> Option<Draft> {
        // An endless group must not hold up the report of a fault in an earlier one.
        let steps = (8 * self.longest_group).saturating_mul(groups.len() as u64);
        let budget = StepBudget { steps, ..self.plan.budget };
        let plan = ExecutionPlan { budget, lists_faults: false, ..self.plan.clone() };
        let mut machine = Machine::new(&plan);
        machine.is_draft = true;
        machine.registers.clone_from(&self.registers);
        machine.reported.clone_from(&self.reported);
        machine.memory = Memory {
            objects: self.memory.objects.clone(),
            blocks: self.memory.blocks.iter().map(|block| self.lend(block)).collect(),
            records: BTreeMap::new(),
            arguments: Vec::new(),
        };
        let mut lockstep = is_in_lockstep.then(|| machine.begin_lockstep());
        for &index in groups {
            match &mut lockstep {
                Some(lockstep) => machine.run_in_lockstep(index, lockstep)?,
                None => machine.run_group(index).ok()?,
            }
            (machine.findings.is_empty() && !machine.needs_sequence).then_some(())?;
        }
        if is_in_lockstep && self.may_depend_on_order(&machine) {
            return None;
        }
        let drafted = |block: Block| DraftedBlock {
            usage: block.usage,
            stores: block.stores,
            changes: block.overlay.map(|overlay| overlay.into_changes(block.storage.into_owned(), block.races)),
        };
        Some(Draft {
            blocks: machine.memory.blocks.into_iter().map(drafted).collect(),
            records: machine.memory.records,
            clock: machine.clock,
            printed: machine.printed,
            printed_bytes: machine.printed_bytes,
            steering: machine.steering,
            warnings: machine.warnings,
            steps: machine.steps,
            longest_group: machine.longest_group,
            has_gained_by_lockstep: lockstep.is_some_and(|lockstep| lockstep.gain > 0),
        })
    }

    /// Whether a draft names a place, for a later message, only because that came first or last.
    fn may_depend_on_order(&self, draft: &Machine) -> bool {
        let names_a_place = |block: &Block| {
            let has_store = !block.stores.by_mark.is_empty() || block.stores.last_copy.is_some();
            has_store || (self.code.has_barriers && block.races.has_shared())
        };
        draft.memory.blocks.iter().filter(|block| block.overlay.is_some()).any(names_a_place)
            || draft.warnings.keys().any(|site| !self.warnings.contains_key(site))
            || !self.steering.covers(draft.steering)
    }

    /// A block as a draft sees it.
    fn lend<'b>(&self, block: &'b Block<'a>) -> Block<'b> {
        let placed = self.memory.objects[block.object as usize];
        let shared: &Storage = &block.storage;
        let (storage, size, overlay) = match placed.space {
            Space::Local => (Cow::Owned(Storage::zeroed(placed.size as usize)), placed.size as usize, None),
            _ if block.is_tracked => (Cow::default(), 0, Some(Overlay::new(shared))),
            _ => (Cow::Borrowed(shared), 0, None),
        };
        Block {
            storage,
            overlay,
            races: block.races.blank(size),
            object: block.object,
            access: block.access,
            is_tracked: block.is_tracked,
            usage: block.usage,
            stores: Stores::default(),
            image: block.image,
        }
    }

    fn can_adopt(&self, draft: &Draft) -> bool {
        let fits = |(block, drafted): (&Block, &DraftedBlock)| {
            drafted.usage == block.usage && drafted.changes.as_ref().is_none_or(|changes| changes.are_apart_from(block))
        };
        self.steps + draft.steps <= self.plan.budget.steps
            && self.printed_bytes + draft.printed_bytes <= super::builtins::MAX_PRINTED_BYTES
            && self.memory.blocks.iter().zip(&draft.blocks).all(fits)
    }

    fn adopt(&mut self, mut draft: Draft, groups: &[usize]) -> Result<()> {
        #[cfg(test)]
        crate::interpreter::tests::speedups::count_in_lockstep(groups.len() * usize::from(draft.clock.is_in_lockstep));
        let delay = self.clock.append(&draft.clock)?;
        for (block, drafted) in self.memory.blocks.iter_mut().zip(draft.blocks) {
            block.stores.by_mark.extend(drafted.stores.by_mark);
            block.stores.last_copy = drafted.stores.last_copy.or(block.stores.last_copy);
            if let Some(changes) = drafted.changes {
                changes.apply(block, delay);
            }
        }
        self.memory.records.extend(draft.records);
        self.printed.append(&mut draft.printed);
        self.printed_bytes += draft.printed_bytes;
        self.steering.append(draft.steering);
        for (site, operation) in draft.warnings {
            self.warnings.entry(site).or_insert(operation);
        }
        self.begun.extend(groups.iter().map(|&index| index as u32));
        self.groups.interpreted += groups.len();
        self.longest_group = self.longest_group.max(draft.longest_group);
        self.group_began = self.steps + draft.steps;
        self.charge(draft.steps)
    }
}
