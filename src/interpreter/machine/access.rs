//! Loads and stores: bounds, lifetimes, alignment and types.

use std::ops::Range;

use super::memory::PRIVATE;
use super::{Machine, Result};
use crate::interpreter::checks::restrict::UNTRACED;
use crate::interpreter::code::{Access, AddressExpression, ObjectId, Reg};
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::pointer::Pointer;
use crate::interpreter::state::{AliasClass, CONST, FIXED};
use crate::interpreter::storage::{DefaultSite, Storage};
use crate::interpreter::value::{Cause, Mark, Site, Slot, extend};
use crate::plural::counted;

/// Bytes that an access may reach.
#[derive(Clone, Copy)]
pub(super) struct AccessTarget {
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

impl AccessTarget {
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
pub(super) fn offset_of(pointer: Pointer, index: Slot, at: AddressExpression) -> i64 {
    (index.bits as i64).saturating_mul(at.scale.into()).saturating_add(pointer.offset() + i64::from(at.displacement))
}

impl Machine<'_> {
    /// Finds `size` bytes. `alignment` is as in `Access`.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        registers: &[Slot],
        at: AddressExpression,
        size: usize,
        alignment: u8,
        site: Site,
    ) -> Result<AccessTarget> {
        let pointer = pointer_in(registers, at.pointer);
        let index = registers[at.index as usize];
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
    ) -> Result<AccessTarget> {
        let object = pointer.object();
        let mark = mark.max(pointer.address.mark);
        let based_on = if pointer.address.mark.is_exact() { pointer.address.extra } else { UNTRACED };
        if !mark.is_exact() {
            self.steer(mark, "an address")?;
        }
        match self.memory.objects.get(object as usize) {
            Some(placed) if placed.admits(pointer, offset, size, alignment) && self.item.sees_alive(pointer) => self
                .in_storage(AccessTarget {
                    object,
                    block: placed.block,
                    at: placed.start as usize + offset as usize,
                    size,
                    mark,
                    based_on,
                    site,
                }),
            _ => Err(self.unreachable(pointer, offset, size, 1 << alignment).into()),
        }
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
        let name = self.name_of(pointer.object());
        let bounds = pointer.bounds();
        let size = size.max(1) as i64;
        let within = offset.saturating_sub(bounds.start);
        let room = bounds.end - bounds.start;
        let part = if room < placed.size.into() { format!("a part of {name}") } else { name.clone() };
        let (kind, message) = if !self.item.sees_alive(pointer) {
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

    #[cold]
    pub(super) fn about(&self, target: AccessTarget, kind: FindingKind, predicate: &str) -> Finding {
        let site = self.memory.objects[target.object as usize].site;
        Finding::new(kind, format!("{} {predicate}", self.name_of(target.object))).with(site, "declared here")
    }

    pub(super) fn load(
        &mut self,
        registers: &mut [Slot],
        to: Reg,
        at: AddressExpression,
        access: Access,
        site: Site,
    ) -> Result<()> {
        let size = access.scalar.size();
        let lanes = usize::from(access.lanes);
        let target = self.locate(registers, at, size * lanes, access.alignment, site)?;
        self.admit_read(target, self.code.watched_size(&access), |record| record)?;
        if lanes == 1 {
            registers[to as usize] = self.load_lane(target, target.at, access)?;
            return Ok(());
        }
        for (lane, register) in registers[to as usize..][..lanes].iter_mut().enumerate() {
            *register = self.load_lane(target, target.at + lane * size, access)?;
        }
        Ok(())
    }

    pub(super) fn load_lane(&mut self, target: AccessTarget, at: usize, access: Access) -> Result<Slot> {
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
    pub(super) fn load_any(&mut self, target: AccessTarget, at: usize, access: Access) -> Result<Slot> {
        let storage = self.storage(target.block);
        let declaration = self.memory.objects[target.object as usize].site;
        let mut classes =
            storage.states[at..at + access.scalar.size()].iter().map(|state| AliasClass::in_state(*state));
        if let Some(held) = classes.find(|held| held.excludes(access.class) && !access.may_alias) {
            return Err(self.pun(target, held, access.class, "read").into());
        }
        let slot = storage.load(at, access.scalar, DefaultSite { declaration, access: target.site });
        if access.lanes == 1 && slot.mark.cause() == Some(Cause::Unset) {
            self.warn(target.site, |_| None);
        }
        Ok(if target.mark.is_exact() { slot } else { Slot::derived(slot.bits, slot.mark.max(target.mark)) })
    }

    pub(super) fn pun(&self, target: AccessTarget, held: AliasClass, used: AliasClass, verb: &str) -> Finding {
        self.about(
            target,
            FindingKind::Aliasing,
            &format!("holds {} here, and is {verb} as {}, against the aliasing rules", held.name(), used.name()),
        )
    }

    pub(super) fn store(
        &mut self,
        registers: &[Slot],
        from: Reg,
        at: AddressExpression,
        access: Access,
        site: Site,
    ) -> Result<()> {
        let size = access.scalar.size();
        let values = &registers[from as usize..][..usize::from(access.lanes)];
        let target = self.locate(registers, at, size * values.len(), access.alignment, site)?;
        self.store_at(target, values, access)
    }

    pub(super) fn store_at(&mut self, target: AccessTarget, values: &[Slot], access: Access) -> Result<()> {
        let size = access.scalar.size();
        let claimed =
            if access.vector_size == 0 { target.range() } else { self.whole_vector(target, access.vector_size.into()) };
        let holds = |storage: &Storage, (lane, value): (usize, &Slot)| {
            value.mark.is_exact() && extend(access.scalar, storage.bits(target.at + lane * size, size)) == value.bits
        };
        if !access.initialises {
            let changes_nothing =
                |this: &Self| values.iter().enumerate().all(|lane| holds(this.storage(target.block), lane));
            self.admit_write(
                target,
                self.code.watched_size(&access),
                claimed.clone(),
                |record| record,
                changes_nothing,
            )?;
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
    fn whole_vector(&self, target: AccessTarget, size: usize) -> Range<usize> {
        let room = self.memory.objects[target.object as usize].size as usize;
        let offset = self.offset_of(target);
        let within = offset % size;
        let is_whole = offset - within + size <= room && within + target.size <= size;
        if is_whole { target.at - within..target.at - within + size } else { target.range() }
    }

    pub(super) fn store_lane(
        &mut self,
        target: AccessTarget,
        at: usize,
        mut value: Slot,
        access: Access,
    ) -> Result<()> {
        // Compilers keep private memory in registers, so a product may still be fused after it has lain there.
        if value.extra != 0 && value.mark.is_exact() && target.block == PRIVATE && access.scalar.is_float() {
            value.mark = Mark::new(Cause::Contraction, target.site);
        }
        let is_plain = (target.mark.0 | self.item.taint.0 == 0) & (value.mark < Mark::new(Cause::AtomicOrder, Site(0)))
            && {
                let storage = self.storage_mut(target.block);
                match access.scalar.size() {
                    4 => storage.store_plain::<4>(at, access.class, value, access.initialises),
                    8 => storage.store_plain::<8>(at, access.class, value, access.initialises),
                    2 => storage.store_plain::<2>(at, access.class, value, access.initialises),
                    _ => storage.store_plain::<1>(at, access.class, value, access.initialises),
                }
            };
        if is_plain { Ok(()) } else { self.store_any(target, at, value, access) }
    }

    #[inline(never)]
    fn store_any(&mut self, target: AccessTarget, at: usize, value: Slot, access: Access) -> Result<()> {
        let size = access.scalar.size();
        for &state in &self.storage(target.block).states[at..at + size] {
            if state & CONST != 0 && !access.initialises {
                return Err(self.about(target, FindingKind::ReadOnly, "is written, but it is const").into());
            }
            if state & FIXED != 0 && !access.may_alias && AliasClass::in_state(state).excludes(access.class) {
                return Err(self.pun(target, AliasClass::in_state(state), access.class, "written").into());
            }
        }
        let value = self.tainted(target, value, access.scalar.is_float());
        // Values in one word share a note, so what is read back depends on which neighbours have stored by then.
        let shares_note = !value.mark.is_exact() && (size < 4 || !at.is_multiple_of(4));
        let is_read = self.memory.blocks.get(target.block as usize).is_some_and(|block| block.usage.was_read);
        self.needs_sequence |= self.clock.is_in_lockstep && shares_note && is_read;
        if value.mark.is_meaningless() && target.block != PRIVATE {
            self.memory.blocks[target.block as usize].stores.by_mark.insert(value.mark, target.site);
        }
        self.storage_mut(target.block).store(at, size, access.class, value);
        Ok(())
    }
}
