//! Copies of more than a value: structs, `memcpy`, and async copies.

use super::access::{AccessTarget, pointer_in};
use super::memory::PRIVATE;
use super::{Machine, Result};
use crate::interpreter::checks::races::AccessRecord;
use crate::interpreter::code::{Access, AddressExpression, BuiltinCall, RecordCopy};
use crate::interpreter::context::Misuse;
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::pointer::MAX_OBJECT_BYTES;
use crate::interpreter::state::{AliasClass, CONST, FIXED, IN_UNION};
use crate::interpreter::value::{Mark, Site, Slot};
use crate::syntax::{Scalar, Space};

/// How a copy differs from a plain one of bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Manner<'a> {
    /// The states of the type that is copied.
    shape: Option<&'a [u8]>,
    /// For the destination and the source.
    checks_types: [bool; 2],
    initialises: bool,
    is_async: bool,
}

impl Machine<'_> {
    pub(super) fn copy_record(&mut self, registers: &[Slot], copy: &RecordCopy, site: Site) -> Result<()> {
        let from = self.locate(registers, copy.from, copy.states.len(), copy.alignments[1], site)?;
        let to = self.locate(registers, copy.to, copy.states.len(), copy.alignments[0], site)?;
        self.check_overlap(to, from)?;
        let checks_types = copy.may_alias.map(|may_alias| !may_alias);
        self.copy(
            to,
            from,
            Manner { shape: Some(&copy.states), checks_types, initialises: copy.initialises, is_async: false },
        )
    }

    pub(super) fn check_overlap(&self, to: AccessTarget, from: AccessTarget) -> Result<()> {
        if to.object != from.object || to.at == from.at || to.at.abs_diff(from.at) >= to.size {
            return Ok(());
        }
        let rule = "the two sides of a copy must be apart, or the very same (C99 6.5.16.1, 7.21.2.1)";
        Err(Finding { rule, ..self.about(to, FindingKind::Aliasing, "is copied between parts that overlap") }.into())
    }

    pub(super) fn copy(&mut self, to: AccessTarget, from: AccessTarget, manner: Manner) -> Result<()> {
        if to.size == 0 {
            if !to.mark.is_exact() {
                self.scatter(to);
            }
            return Ok(());
        }
        let record = |record: AccessRecord| if manner.is_async { record.by_copy() } else { record };
        self.admit_read(from, 1, record)?;
        let mut excerpt = std::mem::take(&mut self.excerpt);
        self.storage(from.block).read_into(
            from.at,
            from.size,
            self.memory.objects[from.object as usize].site,
            &mut excerpt,
        );
        if !manner.initialises {
            let is_same = |this: &Self| this.storage(to.block).bytes[to.range()] == excerpt.bytes[..];
            self.admit_write(to, 1, to.range(), record, is_same)?;
            if self.storage(to.block).states[to.range()].iter().fold(0, |all, state| all | state) & CONST != 0 {
                return Err(self.about(to, FindingKind::ReadOnly, "is written, but it is const").into());
            }
        }
        if let Some(shape) = manner.shape {
            self.check_classes(to, shape, FIXED, manner.checks_types[0])?;
            self.check_classes(from, shape, 0, manner.checks_types[1])?;
        }
        self.storage_mut(to.block).write_from(to.at, &excerpt, manner.shape);
        let taint = self.tainted(to, Slot::derived(0, from.mark), true).mark;
        if !taint.is_exact() {
            self.storage_mut(to.block).taint(to.range(), taint);
        }
        if to.block != PRIVATE {
            self.memory.blocks[to.block as usize].stores.last_copy = Some(to.site);
            self.memory.records.remove(&(to.object, self.offset_of(to)));
        }
        self.excerpt = excerpt;
        self.charge(to.size as u64 / 4)
    }

    /// The bytes whose states have all of `flags` must be of the classes in `shape`.
    fn check_classes(&self, target: AccessTarget, shape: &[u8], flags: u8, is_wanted: bool) -> Result<()> {
        let mut bytes = self.storage(target.block).states[target.range()].iter().zip(shape);
        let clashes = |&(&state, &wanted): &(&u8, &u8)| {
            (state & flags == flags)
                & (wanted & IN_UNION == 0)
                & AliasClass::in_state(state).excludes(AliasClass::in_state(wanted))
        };
        // A pass with no early exit is vectorised.
        if !is_wanted || bytes.clone().fold(0, |any, byte| any | u8::from(clashes(&byte))) == 0 {
            return Ok(());
        }
        match bytes.find(clashes) {
            Some((&state, &wanted)) => {
                Err(self.pun(target, AliasClass::in_state(state), AliasClass::in_state(wanted), "copied").into())
            }
            None => Ok(()),
        }
    }

    /// `size` bytes at the pointer in an argument, `skipped` bytes on.
    pub(super) fn bytes_at(
        &mut self,
        registers: &[Slot],
        call: &BuiltinCall,
        argument: usize,
        skipped: u64,
        size: u64,
        site: Site,
    ) -> Result<AccessTarget> {
        let pointer = pointer_in(registers, call.argument(argument).unwrap_or_default());
        let [skipped, size] = [skipped, size].map(|bytes| bytes.min(2 * MAX_OBJECT_BYTES as u64));
        let alignment = call.pointee(argument).size().ilog2() as u8;
        self.reach(pointer, pointer.offset() + skipped as i64, Mark::EXACT, size as usize, alignment, site)
    }

    /// Makes the copy at once. Until it is waited for, it races with any other access.
    pub(super) fn async_copy(&mut self, registers: &[Slot], call: &BuiltinCall, site: Site) -> Result<u64> {
        let argument = |index: usize| call.argument(index).map_or(0, |register| registers[register as usize].bits);
        let count = argument(2);
        let size = call.pointee(0).size() as u64;
        let event = argument(call.arguments.len() - 1);
        let stride = if call.arguments.len() == 5 { argument(3) } else { 1 };
        if stride == 0 {
            return Err(Misuse {
                message: "an async copy has a stride of 0".into(),
                rule: "the stride must be at least 1",
            }
            .into());
        }
        let stamp = self.clock.begin_copy()?;
        let is_gather =
            self.space_of(pointer_in(registers, call.argument(0).unwrap_or_default())) == Some(Space::Local);
        // With another count or stride, other elements are written.
        let extent = (2..call.arguments.len() - 1).filter_map(|index| call.argument(index));
        let mark = extent.map(|register| registers[register as usize].mark).max().unwrap_or_default();
        let (pieces, piece) = match (count, stride) {
            (0, _) => (u64::from(!mark.is_exact()), 0),
            (_, 1) => (1, count.saturating_mul(size)),
            _ => (count, size),
        };
        for index in 0..pieces {
            let packed = index * size;
            let strided = (index * size).saturating_mul(stride);
            let to = self.bytes_at(registers, call, 0, if is_gather { packed } else { strided }, piece, site)?;
            let from = self.bytes_at(registers, call, 1, if is_gather { strided } else { packed }, piece, site)?;
            let to = AccessTarget { mark: to.mark.max(mark), ..to };
            self.copy(to, from, Manner { is_async: true, ..Manner::default() })?;
        }
        let event = if event == 0 { stamp.into() } else { event };
        self.copies.push((event, stamp, site));
        self.charge(self.copies.len() as u64).map(|()| event)
    }

    pub(super) fn wait_for_events(&mut self, registers: &[Slot], call: &BuiltinCall, site: Site) -> Result<()> {
        let count = call.argument(0).map_or(0, |register| registers[register as usize].bits as i64);
        for index in 0..count.clamp(0, u32::MAX as i64 / 8) as u32 {
            let at = AddressExpression {
                displacement: 8 * index,
                ..AddressExpression::at(call.argument(1).unwrap_or_default())
            };
            let target = self.locate(registers, at, 8, 3, site)?;
            let event = self.load_lane(target, target.at, Access::untyped(Scalar::Ulong))?;
            self.steer(event.mark, "an event")?;
            for (_, stamp, _) in self.copies.extract_if(.., |(pending, ..)| *pending == event.bits) {
                self.clock.end_copy(stamp);
            }
        }
        Ok(())
    }
}
