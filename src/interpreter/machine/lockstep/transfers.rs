//! A gang's loads and stores that raise no question.

use super::columns::Column;
use super::gang::Gang;
use super::members::{Members, WIDTH};
use crate::interpreter::checks::clock::Clock;
use crate::interpreter::checks::races::{AccessRecord, Races};
use crate::interpreter::code::{Access, AddressExpression, Reg};
use crate::interpreter::machine::Machine;
use crate::interpreter::machine::memory::PRIVATE;
use crate::interpreter::machine::plain::{inlined, is_plain_index, plain_offset};
use crate::interpreter::machine::shortcuts::{load_plainly, store_plainly};
use crate::interpreter::pointer::Pointer;
use crate::interpreter::storage::Storage;
use crate::interpreter::value::{Site, Slot};

/// Accesses to one block.
pub(super) struct Targets {
    block: u32,
    /// Those that may make theirs.
    members: Members,
    /// As `at` in `AccessTarget`.
    places: [u32; WIDTH],
    is_uniform: bool,
}

impl<'a> Machine<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn load_together<const SIZE: usize>(
        &mut self,
        gang: &mut Gang,
        to: Reg,
        targets: &Targets,
        access: &Access,
    ) -> Members {
        let mut done = targets.members;
        let Some(first) = done.into_iter().next() else { return done };
        for lane in 0..usize::from(access.lanes) {
            let to = to + lane as Reg;

            done = if targets.block == PRIVATE {
                gather::<SIZE>(&mut gang.columns[to], done, targets, lane, *access, |member| {
                    &gang.items[member].private
                })
            } else if targets.is_uniform {
                let at = targets.places[first] as usize + lane * SIZE;
                gang.columns.fill(to, done, load_plainly::<SIZE>(self.storage(targets.block), at, access))
            } else {
                let storage = self.storage(targets.block);
                gather::<SIZE>(&mut gang.columns[to], done, targets, lane, *access, |_| storage)
            };
        }
        done
    }

    pub(super) fn store_together<const SIZE: usize>(
        &mut self,
        gang: &mut Gang<'a>,
        from: Reg,
        targets: &Targets,
        access: &Access,
    ) -> Members {
        let is_private = targets.block == PRIVATE;
        let mut done = targets.members;
        for lane in 0..usize::from(access.lanes) {
            let values = &gang.columns[from + lane as Reg];
            done = done.such_that(|member| {
                let storage =
                    if is_private { &mut gang.items[member].private } else { self.storage_mut(targets.block) };
                let at = targets.places[member] as usize + lane * SIZE;
                store_plainly::<SIZE>(storage, at, values.get(member), access, is_private)
            });
        }
        done
    }

    /// Finds and records the accesses that go to the same object as the first, as `admit_plainly` does for one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn admit_together(
        &mut self,
        gang: &Gang,
        at: &AddressExpression,
        access: &Access,
        writes: bool,
        site: Site,
    ) -> Option<Targets> {
        let size = access.scalar.size() * usize::from(access.lanes);
        let mut targets = self.locate_together(gang, at, size, access.alignment)?;
        targets.members -= gang.watched | if writes { gang.tainted } else { Members::NONE };
        if targets.block == PRIVATE {
            return Some(targets);
        }
        let block = &mut self.memory.blocks[targets.block as usize];
        (targets.members != Members::NONE && !access.initialises).then_some(())?;
        block.use_plainly(writes)?;
        if block.is_tracked {
            if block.overlay.is_some() {
                targets.members = targets.members.such_that(|member| {
                    let at = targets.places[member] as usize;
                    block.place(at..at + size).map(|place| targets.places[member] = place as u32).is_some()
                });
            }
            self.clock.resume(gang.items[0].index);
            targets.members = track(&mut block.races, &targets, size, writes, &self.clock, site);
        }
        Some(targets)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn locate_together(&self, gang: &Gang, at: &AddressExpression, size: usize, alignment: u8) -> Option<Targets> {
        let registers = [at.pointer, at.pointer + 1, at.index];
        let [addresses, bounds, indices] = gang.columns.operands(registers);
        let at = *at;
        let pointer = |member: usize| {
            Pointer::from_slots([Slot::exact(addresses.bits[member]), Slot::exact(bounds.bits[member])])
        };
        let exact = gang.columns.exact_in(registers);
        let object = pointer(exact.into_iter().next()?).object();
        let placed = *self.memory.objects.get(object as usize)?;
        let mut places = [0; WIDTH];
        let mut refused = Members::NONE;
        let mut mortal = Members::NONE;
        for (member, place) in places.iter_mut().enumerate() {
            let pointer = pointer(member);
            let offset = plain_offset(pointer, indices.bits[member], &at);
            let is_admitted = is_plain_index(indices.bits[member])
                & (pointer.object() == object)
                & placed.admits(pointer, offset, size, alignment);
            refused |= Members::one_if(member, !is_admitted);
            mortal |= Members::one_if(member, pointer.life() != 0);
            *place = placed.start.wrapping_add(offset as u32);
        }
        let dead = (mortal & exact).such_that(|member| !gang.items[member].sees_alive(pointer(member)));
        let is_uniform = gang.columns.are_uniform(registers);
        Some(Targets { block: placed.block, members: exact - refused - dead, places, is_uniform })
    }
}

/// Out of line, like `track`, so that the compiler knows that the arguments do not overlap.
#[inline(never)]
fn gather<'a, const SIZE: usize>(
    column: &mut Column,
    members: Members,
    targets: &Targets,
    lane: usize,
    access: Access,
    storage_of: impl Fn(usize) -> &'a Storage<'a>,
) -> Members {
    inlined!(column.set_each(members => |member| {
        load_plainly::<SIZE>(storage_of(member), targets.places[member] as usize + lane * SIZE, &access)
    }))
}

/// Gives the members whose accesses are plainly ordered, and now recorded. The clock is at the first member.
#[inline(never)]
fn track(races: &mut Races, targets: &Targets, size: usize, writes: bool, clock: &Clock, site: Site) -> Members {
    let first = AccessRecord::new(clock, site);
    let Targets { members, ref places, .. } = *targets;
    let is_one_cell = races.is_cell_size(size);
    inlined!(members.such_that(=> |member| {
        let at = places[member] as usize;
        let record = first.by_later_item(member);
        (is_one_cell && !writes && races.covers_read(at, record, clock))
            || races.access_plainly(at..at + size, writes, record, clock).is_some()
    }))
}
