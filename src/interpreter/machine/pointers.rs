//! Pointers as values: making them, moving them, and keeping them in memory; and the lives of objects.

use super::access::{offset_of, pointer_in};
use super::taint::marked;
use super::{Machine, Result};
use crate::interpreter::checks::restrict::UNTRACED;
use crate::interpreter::code::{Access, AddressExpression, ObjectId, Reg};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::pointer::{LAST_LIFE, Pointer};
use crate::interpreter::value::{Cause, Mark, Site, Slot};
use crate::syntax::{Kind, Node, Role, Space, Type};

/// A loop's last step, or an offset applied before a test, often leaves an array by a little, and compilers bear
/// that. Arithmetic ends the run only if it goes further out than this, and than the object is long.
const SLACK: i64 = 128;

#[inline(always)]
pub(super) fn set_pointer(registers: &mut [Slot], first: Reg, pointer: Pointer) {
    registers[first as usize..][..2].copy_from_slice(&pointer.slots());
}

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn offset(&mut self, registers: &[Slot], at: AddressExpression, site: Site) -> Result<Pointer> {
        let mut pointer = pointer_in(registers, at.pointer);
        let index = registers[at.index as usize];
        let offset = offset_of(pointer, index, at);
        let bounds = pointer.bounds();
        pointer.address = marked(pointer.address, index.mark);
        if (offset < bounds.start) | (offset > bounds.end) {
            self.check_stray(pointer, offset, site)?;
        }
        Ok(pointer.moved_to(offset))
    }

    #[cold]
    fn check_stray(&mut self, pointer: Pointer, offset: i64, site: Site) -> Result<()> {
        if pointer.object() == 0 {
            if offset != pointer.offset() && !is_offsetof(self.plan.program.node(site.0 as usize)) {
                let stray = |_: &Self| Finding::new(FindingKind::StrayPointer, "an offset is added to a null pointer");
                self.note(FindingKind::StrayPointer, site, stray);
            }
            return Ok(());
        }
        let placed = self.memory.objects.get(pointer.object() as usize).copied();
        let Some(placed) = placed.filter(|_| !pointer.address.mark.is_meaningless()) else { return Ok(()) };
        let size = i64::from(placed.size);
        let slack = SLACK.max(size);
        let finding = |this: &Self, kind, how: &str| {
            let name = this.name_of(pointer.object());
            let message = format!("pointer arithmetic goes {how}: to byte {offset} of {name}, which has {size}");
            Finding::new(kind, message).with(placed.site, "declared here")
        };
        if !(-slack..size + slack).contains(&offset) {
            return Err(finding(self, FindingKind::PointerArithmetic, "far out of bounds").into());
        }
        if !(0..=size).contains(&offset) {
            self.note(FindingKind::StrayPointer, site, |this| {
                finding(this, FindingKind::StrayPointer, "out of bounds")
            });
        }
        Ok(())
    }

    pub(super) fn check_promise(&self, pointer: Pointer, bytes: u32) -> Result<()> {
        let room = pointer.bounds().end - pointer.offset();
        let message = match pointer.address.bits {
            0 => "this parameter is null, though it is declared never to be".into(),
            _ if bytes > 0 && room < bytes.into() => {
                format!("this parameter is declared to lead to {bytes} bytes, but only {room} are there")
            }
            _ => return Ok(()),
        };
        Err(Finding::new(FindingKind::FalseAssumption, message).into())
    }

    /// A pointer with these bits, which may reach all of their object.
    pub(super) fn whole(&self, address: Slot) -> Pointer {
        let pointer = Pointer::from_slots([address, Slot::exact(0)]);
        pointer.within(0..self.memory.objects.get(pointer.object() as usize).map_or(0, |placed| placed.size.into()))
    }

    /// The address that an integer, or some bytes, spell.
    pub(super) fn decoded(&self, value: Slot) -> Pointer {
        let is_address = value.mark.is_exact() || value.mark.cause() == Some(Cause::Address);
        self.whole(if is_address { Slot { extra: UNTRACED, ..Slot::exact(value.bits) } } else { value })
    }

    pub(super) fn space_of(&self, pointer: Pointer) -> Option<Space> {
        self.memory.objects.get(pointer.object() as usize).filter(|_| pointer.object() != 0).map(|placed| placed.space)
    }

    pub(super) fn cast(&self, pointer: Pointer, space: Space, widens: bool) -> Result<Pointer> {
        if let Some(actual) = self.space_of(pointer).filter(|_| !pointer.address.mark.is_meaningless())
            && ![actual, Space::Constant].contains(&space)
            && space != Space::Generic
            && actual != Space::Constant
        {
            let [actual, space] = [actual, space].map(|space| format!("{space:?}").to_lowercase());
            let message =
                format!("a pointer to {}, in {actual} memory, is cast to {space}", self.name_of(pointer.object()));
            return Err(Finding::new(FindingKind::AddressSpace, message).into());
        }
        Ok(if widens { self.whole(pointer.address) } else { pointer })
    }

    pub(super) fn is_in_string_literal(&self, pointer: Pointer) -> bool {
        let object = self.code.objects.get(pointer.object() as usize).filter(|object| object.space == Space::Constant);
        object.is_some_and(|object| self.plan.program.node(object.site.0 as usize).kind() == Kind::Literal)
    }

    /// One object may follow another or take a dead one's place, and equal strings may be one.
    #[inline]
    pub(super) fn comparable(&self, address: Slot, other: Slot, site: Site) -> Slot {
        let pointers = [address, other].map(|address| self.whole(address));
        if address.bits >> 32 == other.bits >> 32 || pointers.iter().any(|pointer| pointer.object() == 0) {
            return address;
        }
        let is_open = pointers[0].object() == pointers[1].object()
            || pointers
                .iter()
                .any(|pointer| !pointer.bounds().contains(&pointer.offset()) || !self.item.sees_alive(*pointer))
            || pointers.iter().all(|pointer| self.is_in_string_literal(*pointer));
        if is_open { marked(address, Mark::new(Cause::Address, site)) } else { address }
    }

    pub(super) fn check_related(&self, [left, right]: [Pointer; 2], stride: u32) -> Result<()> {
        if left.address.mark.max(right.address.mark).is_meaningless() {
            return Ok(());
        }
        if left.object() == right.object() {
            let bytes = left.offset().abs_diff(right.offset());
            if bytes.is_multiple_of(stride.into()) {
                return Ok(());
            }
            let rule = "two pointers that are subtracted must point to elements of one array (C99 6.5.6p9)";
            let message =
                format!("the pointers are {bytes} bytes apart, which is no whole number of elements of {stride}");
            return Err(Finding { rule, ..Finding::new(FindingKind::PointerArithmetic, message) }.into());
        }
        let name = |pointer| self.space_of(pointer).map_or("nothing".into(), |_| self.name_of(pointer.object()));
        let message =
            format!("pointers to different objects, {} and {}, are ordered or subtracted", name(left), name(right));
        Err(Finding::new(FindingKind::UnrelatedPointers, message).into())
    }

    #[inline(always)]
    pub(super) fn load_pointer(
        &mut self,
        registers: &[Slot],
        at: AddressExpression,
        access: Access,
        site: Site,
    ) -> Result<Pointer> {
        let target = self.locate(registers, at, 8, access.alignment, site)?;
        self.admit_read(target, 8, |record| record)?;
        let mut pointer = match self.storage(target.block).load_pointer(target.at, access.class) {
            Some(slots) => Pointer::from_slots(slots),
            None => {
                let bits = self.load_any(target, target.at, access)?;
                self.decoded(bits)
            }
        };
        pointer.address = marked(pointer.address, target.mark);
        Ok(pointer)
    }

    #[inline(always)]
    pub(super) fn store_pointer(
        &mut self,
        registers: &[Slot],
        from: Reg,
        at: AddressExpression,
        access: Access,
        site: Site,
    ) -> Result<()> {
        let target = self.locate(registers, at, 8, access.alignment, site)?;
        let pointer = pointer_in(registers, from);
        self.store_at(target, &[pointer.address], access)?;
        if target.mark.max(self.item.taint).is_exact() {
            self.storage_mut(target.block).store_bounds(target.at, pointer.slots());
        }
        Ok(())
    }

    #[inline]
    pub(super) fn declare(&mut self, id: ObjectId, image: Option<u32>) -> Result<()> {
        let object = &self.code.objects[id as usize];
        let block = self.memory.objects[id as usize].block;
        let range = object.start as usize..(object.start + object.size) as usize;
        let image = image.map(|image| &self.code.images[image as usize]);
        let storage = self.storage_mut(block);
        storage.states[range.clone()].copy_from_slice(image.map_or(&object.states, |image| &image.states));
        if let Some(image) = image {
            storage.bytes.to_mut()[range.clone()].copy_from_slice(&image.bytes);
        }
        if self.item.sequencing.is_open() {
            self.item.sequencing.forget(range);
        }
        self.charge(u64::from(object.size / 32))
    }

    #[inline]
    pub(super) fn kill(&mut self, mut object: ObjectId, until: ObjectId) -> Result<()> {
        while object != until && object != 0 {
            let life = &mut self.item.lives[object as usize];
            *life = *life % LAST_LIFE + 1;
            if self.item.is_watched {
                self.end_restrict(object)?;
            }
            object = self.code.objects[object as usize].outer;
            self.steps += 1;
        }
        Ok(())
    }

    /// A member is reached through a pointer to `record`. Compilers assume that structs of two types do not overlap.
    pub(super) fn check_record(
        &mut self,
        registers: &[Slot],
        at: AddressExpression,
        record: u32,
        writes: bool,
        site: Site,
    ) -> Result<()> {
        let pointer = pointer_in(registers, at.pointer);
        let index = registers[at.index as usize];
        let id = pointer.object();
        let offset = offset_of(pointer, index, at);
        let is_inside =
            self.memory.objects.get(id as usize).is_some_and(|placed| (0..placed.size.into()).contains(&offset));
        if !is_inside || !self.item.sees_alive(pointer) || !pointer.address.mark.max(index.mark).is_exact() {
            return Ok(());
        }
        self.needs_sequence |= self.is_recast(id, offset as usize, record, writes);
        self.note_overlap(id, offset as usize, record, site);
        let is_there = match self.code.objects.get(id as usize) {
            Some(object) => {
                if writes && !matches!(object.ty.innermost(), Type::Record(_)) {
                    self.memory.records.insert((id, offset as usize), record);
                }
                self.may_hold(&object.ty, offset as usize, record as usize)
            }
            None if writes => {
                self.memory.records.insert((id, offset as usize), record);
                true
            }
            None => self.memory.records.get(&(id, offset as usize)).is_none_or(|&held| {
                let nests = |outer: u32, inner: u32| self.may_hold(&Type::Record(outer as usize), 0, inner as usize);
                nests(held, record) || nests(record, held)
            }),
        };
        if is_there {
            return Ok(());
        }
        let message = format!(
            "{} holds another type here than the struct that it is accessed as, against the aliasing rules",
            self.name_of(id)
        );
        Err(Finding::new(FindingKind::Aliasing, message)
            .with(self.memory.objects[id as usize].site, "declared here")
            .into())
    }

    /// Whether this use of a struct may conflict with another group's: the memory changes, and is not an array of those.
    fn is_recast(&self, id: ObjectId, offset: usize, record: u32, writes: bool) -> bool {
        let placed = self.memory.objects[id as usize];
        let changes = writes || self.memory.blocks.get(placed.block as usize).is_some_and(|block| block.is_tracked);
        let ty = Type::Record(record as usize);
        let is_declared = match self.code.objects.get(id as usize) {
            Some(object) => matches!(object.ty.innermost(), Type::Record(_)),
            None => {
                self.plan.program.node(placed.site.0 as usize).ty().element() == Some(&ty)
                    && self.plan.program.size_of(&ty).is_some_and(|size| offset.is_multiple_of(size))
            }
        };
        changes && !is_declared
    }

    /// Compilers assume that two structs are the same, nested or apart. A run does not know whether both are still in
    /// use, so an overlap is a gap.
    fn note_overlap(&mut self, id: ObjectId, offset: usize, record: u32, site: Site) {
        let size = |record: u32| self.plan.program.size_of(&Type::Record(record as usize)).unwrap_or(0);
        let nests = |outer: u32, at: usize, inner: u32| {
            at >= size(outer) || self.may_hold(&Type::Record(outer as usize), at, inner as usize)
        };
        let before = self.memory.records.range((id, 0)..(id, offset)).next_back();
        let after = self.memory.records.range((id, offset + 1)..(id, usize::MAX)).next();
        if before.is_some_and(|(&(_, start), &held)| !nests(held, offset - start, record))
            || after.is_some_and(|(&(_, start), &held)| !nests(record, start - offset, held))
        {
            self.note(FindingKind::PossibleFault, site, |this| {
                let message =
                    format!("this struct overlaps a part of another that was written to {}", this.name_of(id));
                Finding::new(FindingKind::PossibleFault, message)
            });
        }
    }

    /// Whether an object of type `ty` may have a `record` at `offset`. As C99 6.5p7 has it, anything that is not in a
    /// struct may also be reached through a struct with such a member, so only two different structs conflict.
    fn may_hold(&self, ty: &Type, mut offset: usize, record: usize) -> bool {
        let program = self.plan.program;
        let mut ty = ty;
        let mut is_in_struct = false;
        loop {
            match ty {
                Type::Record(index) if *index == record && offset == 0 => return true,
                Type::Record(index) => {
                    let Some(outer) = program.record(*index).filter(|outer| !outer.is_union) else { return true };
                    let Some(member) = outer.members.iter().rfind(|member| member.offset <= offset) else {
                        return true;
                    };
                    ty = &member.ty;
                    offset -= member.offset;
                    is_in_struct = true;
                }
                Type::Array(element, _) if element.scalar().is_some_and(|scalar| scalar.size() == 1) => return true,
                Type::Array(element, _) => {
                    ty = element;
                    offset %= program.size_of(element).unwrap_or(1).max(1);
                }
                _ => return !is_in_struct || program.record(record).is_none_or(|record| record.is_union),
            }
        }
    }
}

/// Whether this is a part of `(size_t)&((T *)0)->member`, which compilers know for `offsetof`.
fn is_offsetof(node: Node) -> bool {
    let is_null = |cast: Node| cast.ty().is_pointer() && cast.child(Role::Operand).and_then(Node::value) == Some(0);
    let mut around = node.ancestors().take_while(|outer| outer.is_expression());
    node.all(Kind::Cast).any(is_null) && around.any(|outer| outer.ty().is_integer())
}

/// A pointer's bits as an integer. Only null's are the same everywhere.
pub(super) fn exposed(pointer: Pointer, site: Site) -> Slot {
    let own = if pointer.object() == 0 { Mark::EXACT } else { Mark::new(Cause::Address, site) };
    Slot::derived(pointer.address.bits, pointer.address.mark.max(own))
}
