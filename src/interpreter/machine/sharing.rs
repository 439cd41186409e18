//! What an access must pass besides its bounds and its type: the buffer's flags, and races with other work-items.

use std::ops::Range;

use super::access::AccessTarget;
use super::memory::{MAX_STATE_BYTES, PRIVATE, too_large};
use super::{Halt, Machine, Result};
use crate::interpreter::checks::races::{AccessRecord, Conflict, Mode};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::value::Site;
use crate::launch;
use crate::syntax::builtins::{self, AtomicOp, Semantics};
use crate::syntax::{Kind, Node, Space, Type};

impl Machine<'_> {
    /// Everything that a read must pass, but for its type.
    #[inline(always)]
    pub(super) fn admit_read(
        &mut self,
        target: AccessTarget,
        stride: usize,
        record: impl FnOnce(AccessRecord) -> AccessRecord,
    ) -> Result<()> {
        if self.item.is_watched {
            self.watch(target, stride, false)?;
        }
        if target.block == PRIVATE {
            return Ok(());
        }
        let block = &mut self.memory.blocks[target.block as usize];
        if block.access == launch::AccessFlag::WriteOnly {
            return Err(self.about(target, FindingKind::WriteOnly, "is read, but its buffer is write-only").into());
        }
        block.usage.was_read = true;
        if !block.is_tracked {
            return Ok(());
        }
        self.fit_cells(target.block, target.range())?;
        let record = record(AccessRecord::new(&self.clock, target.site));
        match self.memory.blocks[target.block as usize].races.read(target.range(), record, &mut self.clock) {
            None => Ok(()),
            Some(conflict) => self.race(target, Mode::Read, record, conflict, false),
        }
    }

    /// Everything that a write must pass, but for its type. `claimed` is what it counts as writing.
    #[inline(always)]
    pub(super) fn admit_write(
        &mut self,
        target: AccessTarget,
        stride: usize,
        claimed: Range<usize>,
        record: impl FnOnce(AccessRecord) -> AccessRecord,
        changes_nothing: impl FnOnce(&Self) -> bool,
    ) -> Result<()> {
        if self.item.is_watched {
            self.watch(target, stride, true)?;
        }
        if target.block == PRIVATE {
            return Ok(());
        }
        self.begin_writing(target, claimed.clone())?;
        let record = record(AccessRecord::new(&self.clock, target.site));
        match self.memory.blocks[target.block as usize].races.write(claimed, record, &mut self.clock) {
            None => Ok(()),
            Some(conflict) => self.race(target, Mode::Write, record, conflict, changes_nothing(self)),
        }
    }

    #[inline(always)]
    pub(super) fn begin_writing(&mut self, target: AccessTarget, range: Range<usize>) -> Result<()> {
        let block = &mut self.memory.blocks[target.block as usize];
        if !block.is_tracked | (block.access == launch::AccessFlag::ReadOnly) {
            if self.memory.objects[target.object as usize].space == Space::Constant {
                return Err(self.about(target, FindingKind::ReadOnly, "is written, but it is constant memory").into());
            }
            if block.access == launch::AccessFlag::ReadOnly {
                let rule = "a kernel must not write to a buffer that was made with CL_MEM_READ_ONLY, or that is also a `constant` argument";
                let finding = self.about(target, FindingKind::ReadOnly, "is written, but its buffer is read-only");
                return Err(Finding { rule, may_come_from_launch: true, ..finding }.into());
            }
            if self.is_draft {
                return Err(Box::new(Halt::NotInDraft));
            }
            if block.usage.was_read {
                return Err(Box::new(Halt::Untracked(target.block)));
            }
            block.is_tracked = true;
        }
        self.fit_cells(target.block, range)
    }

    #[inline(always)]
    pub(super) fn fit_cells(&mut self, block: u32, range: Range<usize>) -> Result<()> {
        let races = &mut self.memory.blocks[block as usize].races;
        if !races.fits(&range) {
            if races.bytes_for(&range) > MAX_STATE_BYTES {
                return Err(too_large("the history of accesses", MAX_STATE_BYTES).into());
            }
            races.split_for(&range);
        }
        Ok(())
    }

    /// How messages call the part of a shared object that is accessed.
    fn element_at(&self, target: AccessTarget) -> String {
        let program = self.plan.program;
        let name = self.name_of(target.object);
        let declared = program.node(self.memory.objects[target.object as usize].site.0 as usize);
        let mut ty = declared.ty();
        let mut at = target.at;
        let mut path = declared.text().to_owned();
        while let Some((element, size)) =
            ty.element().and_then(|element| Some((element, program.size_of(element)?.max(1))))
            && (matches!(ty, Type::Array(..))
                || (ty == declared.ty() && self.code.objects.len() <= target.object as usize))
        {
            path += &format!("[{}]", at / size);
            ty = element;
            at %= size;
        }
        match ty {
            Type::Opaque(_) => format!("pixel {} of {name}", at / target.size),
            _ if at == 0 => format!("`{path}`"),
            _ => format!("byte {at} of `{path}`"),
        }
    }

    /// A race stops the run, unless it is one of the two harmless idioms.
    #[cold]
    pub(super) fn race(
        &mut self,
        target: AccessTarget,
        mode: Mode,
        own: AccessRecord,
        other: Conflict,
        changes_nothing: bool,
    ) -> Result<()> {
        if self.clock.is_in_lockstep {
            return Err(Box::new(Halt::NotInDraft));
        }
        let is_swap = |record: AccessRecord| record.family() == AtomicOp::CompareExchange as u8;
        let kind = match (mode, other.mode) {
            (Mode::Write, Mode::Write) if changes_nothing => FindingKind::SameValueRace,
            (Mode::Read, Mode::AtomicWrite) if is_swap(other.record) && self.leads_to_swap(own.site()) => {
                FindingKind::CompareAndSwapRead
            }
            (Mode::AtomicWrite, Mode::Read) if is_swap(own) && self.leads_to_swap(other.record.site()) => {
                FindingKind::CompareAndSwapRead
            }
            _ => FindingKind::Race,
        };
        let describe = |this: &Self| {
            let verb = |mode| ["read", "written", "read atomically", "changed atomically"][mode as usize];
            let (group, index) = this.clock.author(other.record.stamp());
            let id = this
                .plan
                .grid
                .global_id(&this.plan.grid.group(this.begun.get(group).map_or(0, |&index| index as usize)), index);
            let who = if other.record.is_by_copy() {
                "an async copy that has not been waited for".into()
            } else if this.clock.is_own(other.record.stamp()) {
                "this work-item, and by another here or elsewhere".into()
            } else if this.clock.is_in_group(other.record.stamp()) {
                format!("work-item {}", crate::interpreter::show_item(id))
            } else {
                format!("work-item {}, in another group", crate::interpreter::show_item(id))
            };
            let what = match (kind, mode, other.mode) {
                (FindingKind::SameValueRace, ..) => "written with the value that another work-item writes",
                (_, Mode::AtomicRead | Mode::AtomicWrite, Mode::AtomicRead | Mode::AtomicWrite) => {
                    "shared by atomics whose scope is one group"
                }
                _ if own.is_by_copy() => ["read by an async copy", "written by an async copy"][mode as usize % 2],
                _ => verb(mode),
            };
            let message = format!("data race: {} is {what}", this.element_at(target));
            Finding::new(kind, message).with(other.record.site(), format!("{} by {who}", verb(other.mode)))
        };
        if kind == FindingKind::Race {
            if self.plan.lists_faults && !self.reported.insert((kind, Some(target.site))) {
                return Ok(());
            }
            let fault = self.placed(describe(self), &self.item, target.site);
            return self.go_past(Err(fault.into())).map(drop);
        }
        let place = if mode == Mode::AtomicWrite { other.record.site() } else { target.site };
        self.note(kind, place, describe);
        Ok(())
    }

    /// Whether a read stands before or in a loop around a compare-and-swap, in the same function.
    fn leads_to_swap(&mut self, read: Site) -> bool {
        let read = self.plan.program.node(read.0 as usize);
        let is_swap = |call: &Node| {
            let semantics =
                call.builtin().and_then(|name| builtins::overloads(name).first()).map(|overload| overload.semantics);
            matches!(
                semantics,
                Some(Semantics::Atomic { operation: AtomicOp::CompareExchange | AtomicOp::CompareExchangeWeak, .. })
            )
        };
        *self.swap_reads.entry(read.id()).or_insert_with(|| {
            let swaps = read
                .enclosing(Kind::Function)
                .into_iter()
                .flat_map(|function| function.all(Kind::Call))
                .filter(is_swap);
            swaps
                .filter_map(|swap| swap.ancestors().find(|outer| outer.is_loop()))
                .any(|round| read.span().start < round.span().end)
        })
    }
}
