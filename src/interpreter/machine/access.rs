//! Loads and stores: bounds, lifetimes, alignment, types and races.

use std::ops::Range;

use super::memory::{MOST_STATE_BYTES, PRIVATE, Placed, too_large};
use super::{Halt, Machine, Result};
use crate::interpreter::checks::races::{Conflict, Mode, Record};
use crate::interpreter::checks::restrict::UNTRACED;
use crate::interpreter::code::{Access, Location, ObjectId, Reg};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::pointer::Pointer;
use crate::interpreter::state::{CONST, Class, FIXED};
use crate::interpreter::storage::{Blame, Storage};
use crate::interpreter::value::{Cause, Mark, Site, Slot, extend};
use crate::launch;
use crate::plural::counted;
use crate::syntax::builtins::{self, AtomicOp, Semantics};
use crate::syntax::{Kind, Node, Space, Type};

/// Bytes that an access may reach.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub object: ObjectId,
    pub block: u32,
    /// In the block, or in private memory.
    pub at: usize,
    pub size: usize,
    /// The address's.
    pub mark: Mark,
    pub based_on: u32,
    pub site: Site,
}

impl Target {
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.at..self.at + self.size
    }
}

#[inline(always)]
pub(super) fn pointer_in(registers: &[Slot], first: Reg) -> Pointer {
    let slots = &registers[first as usize..][..2];
    Pointer::from_slots([slots[0], slots[1]])
}

/// The offset that a location has in its pointer's object.
#[inline(always)]
pub(super) fn offset_of(pointer: Pointer, index: Slot, at: Location) -> i64 {
    (index.bits as i64).saturating_mul(at.scale.into()).saturating_add(pointer.offset() + i64::from(at.displacement))
}

impl<'a> Machine<'a> {
    /// Finds `size` bytes. `alignment` is as in `Access`.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        registers: &[Slot],
        at: Location,
        size: usize,
        alignment: u8,
        site: Site,
    ) -> Result<Target> {
        let (pointer, index) = (pointer_in(registers, at.pointer), registers[at.index as usize]);
        self.reach(pointer, offset_of(pointer, index, at), index.mark, size, alignment, site)
    }

    #[inline(always)]
    pub(super) fn reach(
        &mut self,
        pointer: Pointer,
        offset: i64,
        mark: Mark,
        size: usize,
        alignment: u8,
        site: Site,
    ) -> Result<Target> {
        let (object, bounds, mark) = (pointer.object(), pointer.bounds(), mark.max(pointer.address.mark));
        let mut based_on = pointer.address.extra;
        if !mark.is_exact() {
            self.steer(mark, "an address")?;
            based_on = UNTRACED;
        }
        let misalignment = (1 << alignment) - 1;
        match self.memory.objects.get(object as usize) {
            Some(placed)
                if (offset >= bounds.start)
                    & (offset <= bounds.end - size as i64)
                    & (offset <= i64::from(placed.size) - size as i64)
                    & ((pointer.offset() as u32 | placed.alignment) & misalignment == 0)
                    && self.is_alive(pointer) =>
            {
                Ok(Target {
                    object,
                    block: placed.block,
                    at: placed.start as usize + offset as usize,
                    size,
                    mark,
                    based_on,
                    site,
                })
            }
            _ => Err(self.unreachable(pointer, offset, size, 1 << alignment).into()),
        }
    }

    #[inline(always)]
    pub(super) fn is_alive(&self, pointer: Pointer) -> bool {
        pointer.life() == 0 || self.item.lives.get(pointer.object() as usize) == Some(&pointer.life())
    }

    #[cold]
    fn unreachable(&self, pointer: Pointer, offset: i64, size: usize, alignment: u32) -> Finding {
        let Some(placed) = self.memory.objects.get(pointer.object() as usize).filter(|_| pointer.object() != 0) else {
            return match pointer.offset().abs_diff(Pointer::NULL.offset()) < 1 << 16 && pointer.object() == 0 {
                true => Finding::new(FindingKind::NullPointer, "a null pointer is dereferenced"),
                false => Finding::new(
                    FindingKind::NullPointer,
                    format!("address {:#x} is no object's", pointer.address.bits),
                ),
            };
        };
        let (name, bounds, size) = (self.name_of(pointer.object()), pointer.bounds(), size.max(1) as i64);
        let (within, room) = (offset.saturating_sub(bounds.start), bounds.end - bounds.start);
        let part = if room < placed.size.into() { format!("a part of {name}") } else { name.clone() };
        let (kind, message) = if !self.is_alive(pointer) {
            (FindingKind::DanglingPointer, format!("{name} no longer exists"))
        } else if within < 0 || within > room - size {
            let message = match within % size == 0 && room % size == 0 {
                true => format!(
                    "element {} is out of bounds: {part} has {}",
                    within / size,
                    counted((room / size) as usize, "element")
                ),
                false => format!(
                    "bytes {within}..{} are out of bounds: {part} has {}",
                    within.saturating_add(size),
                    counted(room as usize, "byte")
                ),
            };
            (FindingKind::OutOfBounds, message)
        } else if placed.alignment < alignment {
            (
                FindingKind::Misaligned,
                format!(
                    "misaligned access: it needs an alignment of {alignment}, and {name} is declared with {}",
                    placed.alignment
                ),
            )
        } else {
            (
                FindingKind::Misaligned,
                format!(
                    "misaligned access: it needs an alignment of {alignment}, and is at byte {} of {name}",
                    pointer.offset()
                ),
            )
        };
        Finding::new(kind, message).with(placed.site, "declared here")
    }

    /// Everything that a read must pass, but for its type.
    #[inline(always)]
    pub(super) fn admit_read(
        &mut self,
        target: Target,
        stride: usize,
        record: impl FnOnce(Record) -> Record,
    ) -> Result<()> {
        if self.item.is_watched {
            self.watch(target, stride, false)?;
        }
        if target.block == PRIVATE {
            return Ok(());
        }
        let block = &mut self.memory.blocks[target.block as usize];
        if block.access == launch::Access::WriteOnly {
            return Err(self.about(target, FindingKind::WriteOnly, "is read, but its buffer is write-only").into());
        }
        if !block.is_tracked {
            block.was_read = true;
            return Ok(());
        }
        self.fit_cells(target.block, target.range())?;
        let record = record(Record::new(&self.clock, target.site));
        match self.memory.blocks[target.block as usize].races.read(target.range(), record, &mut self.clock) {
            None => Ok(()),
            Some(conflict) => self.race(target, Mode::Read, record, conflict, false),
        }
    }

    /// Everything that a write must pass, but for its type. `claimed` is what it counts as writing.
    #[inline(always)]
    pub(super) fn admit_write(
        &mut self,
        target: Target,
        stride: usize,
        claimed: Range<usize>,
        record: impl FnOnce(Record) -> Record,
        changes_nothing: impl FnOnce(&Self) -> bool,
    ) -> Result<()> {
        if self.item.is_watched {
            self.watch(target, stride, true)?;
        }
        if target.block == PRIVATE {
            return Ok(());
        }
        self.begin_writing(target, claimed.clone())?;
        let record = record(Record::new(&self.clock, target.site));
        match self.memory.blocks[target.block as usize].races.write(claimed, record, &mut self.clock) {
            None => Ok(()),
            Some(conflict) => self.race(target, Mode::Write, record, conflict, changes_nothing(self)),
        }
    }

    #[inline(always)]
    pub(super) fn begin_writing(&mut self, target: Target, range: Range<usize>) -> Result<()> {
        let block = &mut self.memory.blocks[target.block as usize];
        if !block.is_tracked | (block.access == launch::Access::ReadOnly) {
            if block.access == launch::Access::ReadOnly
                || self.memory.objects[target.object as usize].space == Space::Constant
            {
                return Err(self
                    .about(target, FindingKind::ReadOnly, "is written, but it is constant or read-only memory")
                    .into());
            }
            if block.was_read {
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
            if races.bytes_for(&range) > MOST_STATE_BYTES {
                return Err(too_large("the history of accesses", MOST_STATE_BYTES).into());
            }
            races.split_for(&range);
        }
        Ok(())
    }

    #[cold]
    pub(super) fn about(&self, target: Target, kind: FindingKind, predicate: &str) -> Finding {
        let site = self.memory.objects[target.object as usize].site;
        Finding::new(kind, format!("{} {predicate}", self.name_of(target.object))).with(site, "declared here")
    }

    /// How messages call the part of a shared object that is accessed.
    fn element_at(&self, target: Target) -> String {
        let (program, name) = (self.plan.program, self.name_of(target.object));
        let declared = program.node(self.memory.objects[target.object as usize].site.0 as usize);
        let (mut ty, mut at, mut path) = (declared.ty(), target.at, declared.text().to_owned());
        while let Some((element, size)) =
            ty.element().and_then(|element| Some((element, program.size_of(element)?.max(1))))
            && (matches!(ty, Type::Array(..))
                || (ty == declared.ty() && self.code.objects.len() <= target.object as usize))
        {
            path += &format!("[{}]", at / size);
            (ty, at) = (element, at % size);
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
        target: Target,
        mode: Mode,
        own: Record,
        other: Conflict,
        changes_nothing: bool,
    ) -> Result<()> {
        let is_swap = |record: Record| record.family() == AtomicOp::CompareExchange as u8;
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
                .global_id(&this.plan.grid.group(this.plan.schedule.nth(group, this.plan.grid.groups())), index);
            let who = match () {
                () if other.record.is_by_copy() => "an async copy that has not been waited for".into(),
                () if this.clock.is_own(other.record.stamp()) => {
                    "this work-item, and by another here or elsewhere".into()
                }
                () if this.clock.is_in_group(other.record.stamp()) => {
                    format!("work-item {}", crate::interpreter::show_item(id))
                }
                () => format!("work-item {}, in another group", crate::interpreter::show_item(id)),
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
            return Err(describe(self).into());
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

    #[inline(always)]
    pub(super) fn load(
        &mut self,
        registers: &mut [Slot],
        to: Reg,
        at: Location,
        access: Access,
        site: Site,
    ) -> Result<()> {
        let (size, lanes) = (access.scalar.size(), usize::from(access.lanes));
        let target = self.locate(registers, at, size * lanes, access.alignment, site)?;
        self.admit_read(target, size, |record| record)?;
        if lanes == 1 {
            registers[to as usize] = self.load_lane(target, target.at, access)?;
            return Ok(());
        }
        for (lane, register) in registers[to as usize..][..lanes].iter_mut().enumerate() {
            *register = self.load_lane(target, target.at + lane * size, access)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn load_lane(&self, target: Target, at: usize, access: Access) -> Result<Slot> {
        let storage = self.storage(target.block);
        let plain = match access.scalar.size() {
            4 => storage.load_plain::<4>(at, access.class),
            8 => storage.load_plain::<8>(at, access.class),
            2 => storage.load_plain::<2>(at, access.class),
            _ => storage.load_plain::<1>(at, access.class),
        };
        match plain {
            Some(slot) if target.mark.is_exact() => Ok(Slot { bits: extend(access.scalar, slot.bits), ..slot }),
            _ => self.load_any(target, at, access),
        }
    }

    #[inline(never)]
    pub(super) fn load_any(&self, target: Target, at: usize, access: Access) -> Result<Slot> {
        let (storage, declaration) = (self.storage(target.block), self.memory.objects[target.object as usize].site);
        let mut classes = storage.states[at..at + access.scalar.size()].iter().map(|state| Class::in_state(*state));
        if let Some(held) = classes.find(|held| held.excludes(access.class) && !access.may_alias) {
            return Err(self.pun(target, held, access.class, "read").into());
        }
        let slot = storage.load(at, access.scalar, Blame { declaration, access: target.site });
        if access.lanes == 1 && slot.mark.cause() == Some(Cause::Unset) {
            self.blemish(target.site, || None);
        }
        Ok(if target.mark.is_exact() { slot } else { Slot::derived(slot.bits, slot.mark.max(target.mark)) })
    }

    pub(super) fn pun(&self, target: Target, held: Class, used: Class, verb: &str) -> Finding {
        self.about(
            target,
            FindingKind::Aliasing,
            &format!("holds {} here, and is {verb} as {}, against the aliasing rules", held.name(), used.name()),
        )
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        registers: &[Slot],
        from: Reg,
        at: Location,
        access: Access,
        site: Site,
    ) -> Result<()> {
        let (size, values) = (access.scalar.size(), &registers[from as usize..][..usize::from(access.lanes)]);
        let target = self.locate(registers, at, size * values.len(), access.alignment, site)?;
        self.store_at(target, values, access)
    }

    #[inline(always)]
    pub(super) fn store_at(&mut self, target: Target, values: &[Slot], access: Access) -> Result<()> {
        let size = access.scalar.size();
        let claimed =
            if access.vector_size == 0 { target.range() } else { self.whole_vector(target, access.vector_size.into()) };
        let holds = |storage: &Storage, (lane, value): (usize, &Slot)| {
            value.mark.is_exact() && extend(access.scalar, storage.bits(target.at + lane * size, size)) == value.bits
        };
        if !access.initialises {
            let changes_nothing =
                |this: &Self| values.iter().enumerate().all(|lane| holds(this.storage(target.block), lane));
            self.admit_write(target, size, claimed.clone(), |record| record, changes_nothing)?;
        }
        for (lane, value) in values.iter().enumerate() {
            self.store_lane(target, target.at + lane * size, *value, access)?;
        }
        if access.vector_size != 0 && values.len() == 3 {
            self.storage_mut(target.block).pad(target.range().end..claimed.end);
        }
        Ok(())
    }

    /// A packed vector is not aligned, and stands for itself.
    fn whole_vector(&self, target: Target, size: usize) -> Range<usize> {
        let Placed { start, size: room, .. } = self.memory.objects[target.object as usize];
        let first = (target.at - start as usize) / size * size;
        let whole = start as usize + first..start as usize + first + size;
        if first + size <= room as usize && target.range().end <= whole.end { whole } else { target.range() }
    }

    #[inline(always)]
    pub(super) fn store_lane(&mut self, target: Target, at: usize, mut value: Slot, access: Access) -> Result<()> {
        // Compilers keep private memory in registers, so a product may still be fused after it has lain there.
        if value.extra != 0 && value.mark.is_exact() && target.block == PRIVATE && access.scalar.is_float() {
            value.mark = Mark::new(Cause::Contraction, target.site);
        }
        let is_plain = (target.mark.0 | self.item.doubt.0 == 0) & (value.mark < Mark::new(Cause::AtomicOrder, Site(0)))
            && {
                let storage = self.storage_mut(target.block);
                match access.scalar.size() {
                    4 => storage.store_plain::<4>(at, access.class, value),
                    8 => storage.store_plain::<8>(at, access.class, value),
                    2 => storage.store_plain::<2>(at, access.class, value),
                    _ => storage.store_plain::<1>(at, access.class, value),
                }
            };
        if is_plain { Ok(()) } else { self.store_any(target, at, value, access) }
    }

    #[inline(never)]
    fn store_any(&mut self, target: Target, at: usize, value: Slot, access: Access) -> Result<()> {
        let size = access.scalar.size();
        for &state in &self.storage(target.block).states[at..at + size] {
            if state & CONST != 0 && !access.initialises {
                return Err(self.about(target, FindingKind::ReadOnly, "is written, but it is const").into());
            }
            if state & FIXED != 0 && !access.may_alias && Class::in_state(state).excludes(access.class) {
                return Err(self.pun(target, Class::in_state(state), access.class, "written").into());
            }
        }
        let value = self.in_doubt(target, value, access.scalar.is_float());
        if value.mark.is_meaningless() && target.block != PRIVATE {
            self.memory.blocks[target.block as usize].stores.by_mark.insert(value.mark, target.site);
        }
        self.storage_mut(target.block).store(at, size, access.class, value);
        Ok(())
    }
}
