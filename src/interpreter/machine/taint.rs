//! Branches and addresses that rest on a marked value, and what that does to all that follows.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::access::AccessTarget;
use super::memory::{PRIVATE, PlacedObject};
use super::{Machine, Result};
use crate::interpreter::code::{Op, RegionId};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::value::{Cause, Mark, Site, Slot};
use crate::syntax::Space;

/// The widest freedom of each family that decided a branch or an address. Marks cannot show what the other path would
/// have stored, so each family calls for runs of its own.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::interpreter) struct Steering {
    pub by_floats: Option<Mark>,
    pub by_device: Option<Mark>,
    pub by_evaluation_order: Option<Mark>,
    pub by_atomics: Option<Mark>,
    /// How many branches were tainted.
    pub branches: u64,
    /// The most of those that a work-item met in a row, before their paths met again.
    pub depth: u32,
    /// A branch that rounding may decide, and that may lead to a store.
    pub before_store: Option<Site>,
}

fn keep_widest(kept: &mut Option<Mark>, new: Option<Mark>) {
    if new.map(Mark::cause) > kept.map(Mark::cause) {
        *kept = new;
    }
}

impl Steering {
    /// Whether `append` would keep none of the places that `later` names.
    pub(super) fn covers(self, later: Steering) -> bool {
        let mut both = self;
        both.append(later);
        Steering { branches: self.branches, depth: self.depth, ..both } == self
    }

    pub(super) fn append(&mut self, later: Steering) {
        keep_widest(&mut self.by_floats, later.by_floats);
        keep_widest(&mut self.by_device, later.by_device);
        keep_widest(&mut self.by_evaluation_order, later.by_evaluation_order);
        keep_widest(&mut self.by_atomics, later.by_atomics);
        self.branches += later.branches;
        self.depth = self.depth.max(later.depth);
        self.before_store = self.before_store.or(later.before_store);
    }
}

/// Which of the branches that are tainted a run forces the other way. None makes a loop endless by itself.
#[derive(Clone, Copy)]
pub(in crate::interpreter) enum Detours {
    /// Of each row of such branches, those whose bits are set.
    Pattern(u32),
    /// All that close no loop, or a half of those.
    All,
    Half,
}

/// The finding for a value that is used as `what`, though its bits mean nothing.
#[cold]
pub(super) fn meaningless(mark: Mark, what: &str) -> Finding {
    let cause = mark.cause().unwrap_or(Cause::Unknown);
    let kind = if cause == Cause::Unknown { FindingKind::Unsupported } else { FindingKind::UnspecifiedValue };
    Finding::new(kind, format!("{what} depends on {}", cause.describe())).with(mark.site(), cause.origin_label())
}

impl Machine<'_> {
    /// A marked value decides `what`.
    #[cold]
    pub(super) fn steer(&mut self, mark: Mark, what: &str) -> Result<()> {
        let first = match mark.cause() {
            None => return Ok(()),
            Some(_) if mark.is_meaningless() => return Err(meaningless(mark, what).into()),
            Some(Cause::AtomicOrder) => &mut self.steering.by_atomics,
            Some(Cause::EvaluationOrder) => &mut self.steering.by_evaluation_order,
            Some(Cause::Device | Cause::Address | Cause::AddressBits) => &mut self.steering.by_device,
            Some(_) => &mut self.steering.by_floats,
        };
        keep_widest(first, Some(mark));
        Ok(())
    }

    /// The branch at `pc` might have gone the other way, until its paths meet again. Says whether to force it.
    #[cold]
    pub(super) fn taint_branch(&mut self, mark: Mark, pc: usize) -> Result<bool> {
        if mark.is_exact() {
            return Ok(false);
        }
        self.steer(mark, "a branch")?;
        let mut region = self.code.region_at[pc];
        while !self.code.regions[region as usize].joins {
            region = self.code.regions[region as usize].parent;
        }
        let depth = if self.item.taint.is_exact() { 0 } else { self.item.taint_depth };
        self.item.taint_depth = depth.saturating_add(1);
        self.steering.depth = self.steering.depth.max(self.item.taint_depth);
        if self.code.regions[region as usize].may_store && mark.cause() <= Some(Cause::FastMath) {
            self.steering.before_store.get_or_insert(self.code.instructions[pc].site);
        }
        self.taint_until(region, mark);
        self.steering.branches += 1;
        self.item.tainted_branches += 1;
        let closes_loop = matches!(self.code.instructions[pc].op, Op::Branch { target, .. } if target as usize <= pc);
        Ok(self.plan.detours.is_some_and(|detours| match detours {
            Detours::Pattern(bits) => bits.unbounded_shr(depth) & 1 == 1,
            Detours::All => !closes_loop,
            Detours::Half => !closes_loop && self.coin() & 1 == 1,
        }))
    }

    /// Bits that look random, and differ for each tainted branch of each work-item, whichever thread runs it.
    pub(super) fn coin(&self) -> u64 {
        let id = self.plan.grid.global_id(&self.group, self.item.index as usize);
        FxBuildHasher.hash_one((id, self.item.tainted_branches))
    }

    /// Region 0 lasts as long as the work-item.
    pub(super) fn taint_until(&mut self, region: RegionId, mark: Mark) {
        let taints = &mut self.item.taints;
        match taints.iter_mut().rfind(|(open, _)| *open == region) {
            Some((_, known)) => *known = mark.max(*known),
            None => taints.insert(if region == 0 { 0 } else { taints.len() }, (region, mark)),
        }
        self.item.taint = self.item.taint.max(mark);
    }

    /// Whatever either path may have assigned is now marked.
    #[cold]
    pub(super) fn join(&mut self, region: RegionId, registers: &mut [Slot]) -> Result<()> {
        let Some((_, mark)) = self.item.taints.pop_if(|(open, _)| *open == region) else { return Ok(()) };
        let assigned = &self.code.assigned[self.code.regions[region as usize].assigned.clone()];
        for &register in assigned {
            let slot = &mut registers[register as usize];
            *slot = Slot::derived(slot.bits, slot.mark.max(mark));
        }
        self.item.taint = self.item.taints.iter().map(|(_, mark)| *mark).max().unwrap_or_default();
        self.charge(assigned.len() as u64)
    }

    /// A store whose address is tainted may have gone anywhere in its object.
    #[cold]
    pub(super) fn scatter(&mut self, target: AccessTarget) {
        let source = self.plan.program.node(target.mark.site().0 as usize);
        let is_open = self.plan.grid.is_local_open || (self.plan.grid.is_sub_group_open && self.code.uses_sub_groups);
        let is_of_groups =
            is_open && source.builtin().is_some_and(|name| name.starts_with("get_") || name.contains("group"));
        // Further runs tell more of these: the places that an atomic counter hands out are the same in each.
        match target.mark.cause() {
            Some(Cause::AtomicOrder) if target.block != PRIVATE => return,
            Some(Cause::Device) if is_of_groups => return,

            _ => {}
        }
        let PlacedObject { start, size, space, .. } = self.memory.objects[target.object as usize];
        self.needs_sequence |= match space {
            Space::Private => false,
            Space::Local => self.clock.is_in_lockstep,
            _ => true,
        };
        if self.is_draft && self.needs_sequence {
            return;
        }
        let whole = start as usize..(start + size) as usize;
        let storage = self.storage_mut(target.block);
        // Looking at every byte would cost each such store the size of the object.
        if ![whole.start, target.at.min(whole.end - 1), whole.end - 1].into_iter().all(|at| storage.is_tainted(at)) {
            storage.taint(whole, target.mark);
            self.steps += u64::from(size);
        }
    }

    /// A value as it is to be stored, given that the store might have gone elsewhere or not happened.
    pub(super) fn tainted(&mut self, target: AccessTarget, value: Slot, is_float: bool) -> Slot {
        let taint = target.mark.max(self.item.taint);
        if !target.mark.is_exact() {
            self.scatter(target);
        }
        let by_atomics = |mark: Mark| mark.cause() == Some(Cause::AtomicOrder);
        if target.block != PRIVATE && by_atomics(value.mark.max(taint)) {
            // Values are only permuted if each is exact, or is the one integer that its item drew.
            let is_placed = value.mark.is_exact()
                || (by_atomics(value.mark)
                    && !is_float
                    && self.item.draws == 1
                    && value.bits as u32 == self.item.drawn as u32);
            let is_only_taint = self.item.taints.iter().all(|(_, mark)| by_atomics(*mark));
            self.memory.blocks[target.block as usize].usage.is_entangled |= !(is_placed && is_only_taint);
        }
        if taint.is_exact() { value } else { Slot::derived(value.bits, value.mark.max(taint)) }
    }
}

/// A value that was chosen, or an address that was computed, by something with this mark.
#[inline(always)]
pub(super) fn marked(address: Slot, mark: Mark) -> Slot {
    if mark.is_exact() { address } else { Slot::derived(address.bits, address.mark.max(mark)) }
}
