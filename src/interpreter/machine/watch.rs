//! The checks that see accesses only for a while: `restrict`, unsequenced operands, and `pure` functions.

use super::access::{AccessTarget, pointer_in};
use super::memory::PRIVATE;
use super::{Machine, Result};
use crate::interpreter::checks::restrict::{Breach, Promise};
use crate::interpreter::checks::sequencing::{Cell, Clash};
use crate::interpreter::code::{ObjectId, Op, Purity, Reg};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::value::{Cause, Mark, Site, Slot};
use crate::syntax::Space;

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn update_watch(&mut self) {
        let item = &mut *self.item;
        item.is_watched = item.sequencing.is_open() | !item.restricts.is_empty() | item.pure_from.is_some();
    }

    /// `stride` is the size of the values in the target.
    #[inline(never)]
    pub(super) fn watch(&mut self, target: AccessTarget, stride: usize, writes: bool) -> Result<()> {
        self.item.restricts.access(target.object, target.based_on, target.range(), writes, target.site);
        if let Some(depth) = self.item.pure_from {
            self.check_purity(target, writes, depth)?;
        }
        if !self.item.sequencing.is_open() {
            return Ok(());
        }
        let mut at = target.at;
        while at < target.range().end {
            self.touch(
                if target.block == PRIVATE { Cell::Private(at) } else { Cell::Shared(target.object, at) },
                writes,
            )?;
            at += stride;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn touch(&mut self, cell: Cell, writes: bool) -> Result<()> {
        self.item
            .sequencing
            .access(cell, writes, self.item.returns.len())
            .map_or(Ok(()), |clash| self.clash(clash, writes))
    }

    #[cold]
    fn clash(&mut self, clash: Clash, writes: bool) -> Result<()> {
        let mark = match clash {
            Clash::EitherOrder(site) => Mark::new(Cause::EvaluationOrder, site),
            Clash::Unsequenced(site) => {
                let message = match writes {
                    true => "this change is unsequenced with another access to the same object",
                    false => "this read is unsequenced with a change to the same object",
                };
                return Err(Finding::new(FindingKind::Unsequenced, message)
                    .with(site, "among the operands of this")
                    .into());
            }
        };
        // What the earlier operands stored might have been different too.
        if self.item.taints.first().is_none_or(|(region, _)| *region != 0) {
            for (object, at) in self.item.sequencing.shared_writes() {
                let placed = self.memory.objects[object as usize];
                self.memory
                    .blocks
                    .get_mut(placed.block as usize)
                    .into_iter()
                    .for_each(|block| block.storage.to_mut().taint(at..at + 1, mark));
            }
        }
        self.taint_until(0, mark);
        self.steer(mark, "")
    }

    /// For an effect that is not on memory.
    pub(super) fn check_effect(&self, what: &str) -> Result<()> {
        let message = || format!("{what} inside a function that is declared `pure` or `const`");
        self.item.pure_from.map_or(Ok(()), |_| Err(Finding::new(FindingKind::Impure, message()).into()))
    }

    fn check_purity(&self, target: AccessTarget, writes: bool, depth: usize) -> Result<()> {
        let called = |&pc: &u32| match self.code.instructions[pc as usize - 1].op {
            Op::Call { function, .. } => Some(function),
            _ => None,
        };
        let Some(function) = called(&self.item.returns[depth]).map(|index| &self.code.functions[index as usize]) else {
            return Ok(());
        };
        let object = self.code.objects.get(target.object as usize);
        // A callee's parameters and result are reached by name before and after its call.
        let is_older = |owner| self.item.returns[..depth].iter().any(|pc| called(pc) == Some(owner));
        let is_own = object.and_then(|object| object.function).is_some_and(|owner| !is_older(owner));
        let may_read =
            function.purity == Purity::Pure || self.memory.objects[target.object as usize].space == Space::Constant;
        if is_own || (may_read && !writes) {
            return Ok(());
        }
        let verb = if writes { "changed" } else { "read" };
        let attribute = format!("{:?}", function.purity).to_lowercase();
        let message =
            format!("{} is {verb} inside a function that is declared `{attribute}`", self.name_of(target.object));
        Err(Finding::new(FindingKind::Impure, message).with(function.site, "this function").into())
    }

    pub(super) fn begin_restrict(
        &mut self,
        registers: &mut [Slot],
        register: Reg,
        scope: ObjectId,
        is_for_launch: bool,
    ) {
        let pointer = pointer_in(registers, register);
        // Nothing can break the promise for memory that never changes. If this does, the run starts again.
        let block = self
            .memory
            .objects
            .get(pointer.object() as usize)
            .and_then(|placed| self.memory.blocks.get(placed.block as usize));
        if block.is_some_and(|block| !block.is_tracked && block.usage.was_read) {
            return;
        }
        match self.item.restricts.begin(scope, pointer.object(), is_for_launch) {
            // An untraced pointer has every bit already.
            Some(bit) if pointer.address.mark.is_exact() => registers[register as usize].extra |= bit,
            Some(_) => {}
            None => self.note_unchecked(
                scope,
                self.memory.objects[scope as usize].site,
                "more than 31 such pointers are alive",
            ),
        }
        self.update_watch();
    }

    pub(super) fn end_restrict(&mut self, scope: ObjectId) -> Result<()> {
        while let Some(mut promise) = self.item.restricts.end(Some(scope)) {
            self.check_restrict(&mut promise)?;
            if let Some(site) = promise.unchecked() {
                self.note_unchecked(scope, site, "this address went through an integer, or may vary");
            }
            if promise.is_for_launch {
                self.launch_restricts.gather(promise);
                self.needs_sequence = true;
            }
        }
        self.update_watch();
        Ok(())
    }

    pub(super) fn end_launch_restricts(&mut self) -> Result<()> {
        while let Some(mut promise) = self.launch_restricts.end(None) {
            self.check_restrict(&mut promise)?;
        }
        Ok(())
    }

    fn note_unchecked(&mut self, scope: ObjectId, site: Site, why: &str) {
        self.note(FindingKind::Unsupported, site, |this| {
            Finding::new(
                FindingKind::Unsupported,
                format!("`restrict` is not checked for {}: {why}", this.name_of(scope)),
            )
        });
    }

    fn check_restrict(&self, promise: &mut Promise) -> Result<()> {
        let Some(Breach { based, other }) = promise.breach() else { return Ok(()) };
        let name = self.name_of(promise.scope);
        let message = format!("this access aliases the restrict pointer {name}, and the memory changes");
        Err(Finding::new(FindingKind::Restrict, message)
            .at(other)
            .with(based, format!("the same bytes, through {name}"))
            .into())
    }
}
