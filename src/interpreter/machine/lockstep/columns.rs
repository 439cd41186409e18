//! The registers of a gang. Each is a column, with a slot for each member.

use std::num::Wrapping;
use std::ops::{BitAnd, BitXor, Neg};

use super::members::{Members, WIDTH};
use crate::interpreter::code::Reg;
use crate::interpreter::machine::plain::{Registers, inlined};
use crate::interpreter::value::{Attempt, Mark, Slot};

/// The fields of the slots lie apart, so that one machine instruction works on several members.
#[derive(Clone)]
#[repr(C, align(32))]
pub(super) struct Column {
    pub bits: [u64; WIDTH],
    marks: [u32; WIDTH],
    extras: [u32; WIDTH],
    /// Those whose slot has a mark or an `extra`.
    pub noted: Members,
    /// Whether all the slots are known to be the same.
    pub is_uniform: bool,
}

impl Column {
    #[inline(always)]
    fn uniform(slot: Slot) -> Column {
        Column {
            bits: [slot.bits; WIDTH],
            marks: [slot.mark.0; WIDTH],
            extras: [slot.extra; WIDTH],
            noted: if is_noted(slot) { Members::ALL } else { Members::NONE },
            is_uniform: true,
        }
    }

    #[inline(always)]
    pub fn get(&self, member: usize) -> Slot {
        Slot { bits: self.bits[member], mark: Mark(self.marks[member]), extra: self.extras[member] }
    }

    #[inline(always)]
    fn write(&mut self, member: usize, slot: Slot) {
        self.bits[member] = slot.bits;
        self.marks[member] = slot.mark.0;
        self.extras[member] = slot.extra;
    }

    #[inline(always)]
    pub fn update(&mut self, member: usize, slot: Slot) {
        if slot != self.get(member) {
            self.set_each(Members::one(member), |_| Some(slot));
        }
    }

    /// Sets every slot. Gives the members whose attempt holds.
    #[inline(always)]
    fn compute(&mut self, function: impl Fn(usize) -> Attempt) -> Members {
        let mut done = Members::NONE;
        let mut noted = Members::NONE;
        for member in 0..WIDTH {
            let Attempt { slot, holds } = function(member);
            done |= Members::one_if(member, holds);
            noted |= Members::one_if(member, is_noted(slot));
            self.write(member, slot);
        }
        self.noted = noted;
        done
    }

    /// Asks `function` for each of `members` in turn. Gives those for which it had a value.
    #[inline(always)]
    pub fn set_each(&mut self, members: Members, mut function: impl FnMut(usize) -> Option<Slot>) -> Members {
        let mut done = members;
        let mut noted = Members::NONE;
        for member in members {
            match function(member) {
                Some(slot) => {
                    self.write(member, slot);
                    noted |= Members::one_if(member, is_noted(slot));
                }
                None => done -= Members::one(member),
            }
        }
        self.noted = (self.noted - done) | noted;
        self.is_uniform = false;
        done
    }
}

#[inline(always)]
fn is_noted(slot: Slot) -> bool {
    slot.mark.0 | slot.extra != 0
}

// These loops are written out, since `array::map` is not always inlined.
#[inline(always)]
fn slots_of<const N: usize>(columns: &[&Column; N], member: usize, has_notes: bool) -> [Slot; N] {
    let mut slots = [Slot::default(); N];
    for index in 0..N {
        slots[index] = if has_notes { columns[index].get(member) } else { Slot::exact(columns[index].bits[member]) };
    }
    slots
}

#[inline(always)]
fn bits_of<const N: usize>(columns: &[&Column; N], member: usize) -> [u64; N] {
    let mut bits = [0; N];
    for index in 0..N {
        bits[index] = columns[index].bits[member];
    }
    bits
}

#[inline(always)]
fn blend<T>(old: &mut [T; WIDTH], new: &[T; WIDTH], members: Members)
where
    T: Copy + From<bool> + BitAnd<Output = T> + BitXor<Output = T>,
    Wrapping<T>: Neg<Output = Wrapping<T>>,
{
    if members == Members::ALL {
        *old = *new;
        return;
    }
    let mut masks = *new;
    for (member, mask) in masks.iter_mut().enumerate() {
        *mask = (-Wrapping(T::from(members.has(member)))).0;
    }
    // If the compiler saw a choice here it would make a masked store, which some processors are slow at.
    let masks = std::hint::black_box(&masks);
    for member in 0..WIDTH {
        old[member] = old[member] ^ ((old[member] ^ new[member]) & masks[member]);
    }
}

pub(super) struct Columns {
    columns: Vec<Column>,
    /// All the gang's members. A small gang leaves slots over, whose values mean nothing.
    pub everyone: Members,
    /// Those that run the current op.
    pub active: Members,
}

impl Columns {
    pub fn new(registers: &[Slot]) -> Columns {
        let columns = registers.iter().map(|&slot| Column::uniform(slot)).collect();
        Columns { columns, everyone: Members::NONE, active: Members::NONE }
    }

    #[inline(always)]
    pub fn operands<const N: usize>(&self, registers: [Reg; N]) -> [&Column; N] {
        let mut columns = [&self.columns[0]; N];
        for index in 0..N {
            columns[index] = &self[registers[index]];
        }
        columns
    }

    /// The slots to write, for these members to get a value.
    #[inline(always)]
    fn widened(&self, members: Members) -> Members {
        if members == self.everyone { Members::ALL } else { members }
    }

    /// Gives all of `members` one value.
    #[inline(always)]
    pub fn fill(&mut self, to: Reg, members: Members, slot: Option<Slot>) -> Members {
        match slot {
            None => return Members::NONE,
            Some(slot) if is_noted(slot) => self.commit(to, members, &Column::uniform(slot)),
            Some(slot) => self.commit_exact(to, members, &[slot.bits; WIDTH]),
        }
        self[to].is_uniform = members == self.everyone;
        members
    }

    #[inline(always)]
    fn commit(&mut self, to: Reg, members: Members, new: &Column) {
        let written = self.widened(members);
        let column = &mut self[to];
        blend(&mut column.bits, &new.bits, written);
        blend(&mut column.marks, &new.marks, written);
        blend(&mut column.extras, &new.extras, written);
        column.noted = (column.noted - written) | (new.noted & written);
        column.is_uniform = false;
    }

    #[inline(always)]
    fn commit_exact(&mut self, to: Reg, members: Members, bits: &[u64; WIDTH]) {
        let written = self.widened(members);
        let column = &mut self[to];
        blend(&mut column.bits, bits, written);
        if column.noted & written != Members::NONE {
            clear_notes(column, written);
        }
        column.is_uniform = false;
    }

    pub fn all_hold(&self, register: Reg, slot: Slot) -> bool {
        let asked = if self[register].is_uniform { Members::one(0) } else { self.everyone };
        asked.into_iter().all(|member| self[register].get(member) == slot)
    }

    /// The active members whose slots in these registers have no note.
    #[inline(always)]
    pub fn exact_in<const N: usize>(&self, registers: [Reg; N]) -> Members {
        let mut members = self.active;
        for register in registers {
            members -= self[register].noted;
        }
        members
    }

    #[inline(always)]
    pub fn are_uniform<const N: usize>(&self, registers: [Reg; N]) -> bool {
        let mut are_uniform = true;
        for register in registers {
            are_uniform &= self[register].is_uniform;
        }
        are_uniform
    }
}

#[inline(never)]
fn clear_notes(column: &mut Column, members: Members) {
    blend(&mut column.marks, &[0; WIDTH], members);
    blend(&mut column.extras, &[0; WIDTH], members);
    column.noted -= members;
}

impl std::ops::Index<Reg> for Columns {
    type Output = Column;

    #[inline(always)]
    fn index(&self, register: Reg) -> &Column {
        &self.columns[register as usize]
    }
}

impl std::ops::IndexMut<Reg> for Columns {
    #[inline(always)]
    fn index_mut(&mut self, register: Reg) -> &mut Column {
        &mut self.columns[register as usize]
    }
}

/// Each function is computed for every slot, since that takes no branch. Only the active members get the result.
impl Registers for Columns {
    type Done = Members;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set<const N: usize>(&mut self, to: Reg, from: [Reg; N], function: impl Fn([Slot; N]) -> Attempt) -> Members {
        let operands = self.operands(from);
        if self.are_uniform(from) {
            return self.fill(to, self.active, function(slots_of(&operands, 0, true)).result());
        }
        let mut results = Column::uniform(Slot::default());
        // Operands without notes get a loop of their own, in which all that concerns bounds is folded.
        let done = if self.exact_in(from) == self.active {
            inlined!(results.compute(=> |member| function(slots_of(&operands, member, false))))
        } else {
            inlined!(results.compute(=> |member| function(slots_of(&operands, member, true))))
        };
        match results.noted {
            Members::NONE => self.commit_exact(to, self.active & done, &results.bits),
            _ => self.commit(to, self.active & done, &results),
        }
        self.active & done
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set_exact<const N: usize>(
        &mut self,
        to: Reg,
        from: [Reg; N],
        function: impl Fn([u64; N]) -> Option<u64>,
    ) -> Members {
        let operands = self.operands(from);
        let exact = self.exact_in(from);
        if self.are_uniform(from) {
            return self.fill(to, exact, function(bits_of(&operands, 0)).map(Slot::exact));
        }
        let mut results = [0; WIDTH];
        let mut failed = Members::NONE;
        for (member, bits) in results.iter_mut().enumerate() {
            let result = function(bits_of(&operands, member));
            failed |= Members::one_if(member, result.is_none());
            *bits = result.unwrap_or_default();
        }
        self.commit_exact(to, exact - failed, &results);
        exact - failed
    }
}
