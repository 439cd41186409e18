//! Short ways through the commonest ops, for exact operands and accesses that raise no question.
//!
//! `Machine::step` is the definition of every op. A shortcut does the same, or gives up with `None` having done only
//! what `step` may harmlessly do again. It reports nothing and calls next to nothing, so that the loop around it stays
//! in the processor's registers.

use super::Machine;
use super::memory::{Block, PRIVATE};
use super::plain::{self, Registers, is_plain_index, plain_offset};
use crate::interpreter::arithmetic;

use crate::interpreter::checks::races::AccessRecord;
use crate::interpreter::code::{Access, AddressExpression, Instruction, Op, Purity, Reg};
use crate::interpreter::pointer::Pointer;
use crate::interpreter::storage::Storage;
use crate::interpreter::value::{Attempt, Cause, Mark, Site, Slot};
use crate::launch::AccessFlag;
use crate::syntax::Type;

/// Reads and writes a field at a time: a wide load of what narrow stores have just written stalls the processor.
struct RegisterFile<'a>(&'a mut [Slot]);

impl RegisterFile<'_> {
    #[inline(always)]
    fn get(&self, register: Reg) -> Option<Slot> {
        let slot = self.0.get(register as usize)?;
        Some(Slot { bits: slot.bits, mark: slot.mark, extra: slot.extra })
    }

    #[inline(always)]
    fn put(&mut self, register: Reg, value: Slot) -> Option<()> {
        let slot = self.0.get_mut(register as usize)?;
        slot.bits = value.bits;
        slot.mark = value.mark;
        slot.extra = value.extra;
        Some(())
    }

    #[inline(always)]
    fn exact(&self, register: Reg) -> Option<u64> {
        let slot = self.0.get(register as usize)?;
        slot.mark.is_exact().then_some(slot.bits)
    }

    #[inline(always)]
    fn pointer(&self, first: Reg) -> Option<Pointer> {
        let address = self.get(first)?;
        require(address.mark.is_exact())?;
        Some(Pointer::from_slots([address, Slot::exact(self.0.get(first as usize + 1)?.bits)]))
    }

    #[inline(always)]
    fn set_pointer(&mut self, first: Reg, pointer: Pointer) -> Option<()> {
        let [address, bounds] = pointer.slots();
        self.put(first, address)?;
        self.put(first + 1, bounds)
    }

    /// A location's pointer, and its offset in that one's object.
    #[inline(always)]
    fn resolve(&self, at: &AddressExpression) -> Option<(Pointer, i64)> {
        let pointer = self.pointer(at.pointer)?;
        let index = self.exact(at.index).filter(|&index| is_plain_index(index))?;
        Some((pointer, plain_offset(pointer, index, at)))
    }
}

impl Registers for RegisterFile<'_> {
    type Done = Option<()>;

    #[inline(always)]
    fn set<const N: usize>(&mut self, to: Reg, from: [Reg; N], function: impl Fn([Slot; N]) -> Attempt) -> Option<()> {
        let mut operands = [Slot::default(); N];
        for (operand, register) in operands.iter_mut().zip(from) {
            *operand = self.get(register)?;
        }
        self.put(to, function(operands).result()?)
    }

    #[inline(always)]
    fn set_exact<const N: usize>(
        &mut self,
        to: Reg,
        from: [Reg; N],
        function: impl Fn([u64; N]) -> Option<u64>,
    ) -> Option<()> {
        let mut operands = [0; N];
        for (operand, register) in operands.iter_mut().zip(from) {
            *operand = self.exact(register)?;
        }
        self.put(to, Slot::exact(function(operands)?))
    }
}

enum Flow {
    Next,
    Jump(u32),
}

#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Calls a function that is generic over the size of a scalar.
macro_rules! by_size {
    ($scalar:expr, $this:ident.$function:ident $arguments:tt) => {
        match $scalar.size() {
            4 => $this.$function::<4> $arguments,
            8 => $this.$function::<8> $arguments,
            2 => $this.$function::<2> $arguments,
            _ => $this.$function::<1> $arguments,
        }
    };
}

pub(super) use by_size;

impl Machine<'_> {
    /// Runs from `pc` until an op has no shortcut, or for `most` steps. Gives the next op and the steps taken.
    #[inline(never)]
    pub(super) fn take_shortcuts(&mut self, registers: &mut [Slot], mut pc: usize, most: u64) -> (usize, u64) {
        let instructions = &self.code.instructions[..];
        let mut steps = 0;
        while steps < most {
            // Steps are counted a straight run at a time.
            let mut ahead = instructions.get(pc..).unwrap_or_default().iter();
            let next = |ahead: &std::slice::Iter<Instruction>| instructions.len() - ahead.len();
            let target = loop {
                let Some(instruction) = ahead.next() else { unreachable!("the code ends in a `Stop`") };
                match self.shortcut(RegisterFile(registers), instruction, next(&ahead)) {
                    Some(Flow::Next) => {}
                    Some(Flow::Jump(target)) => break target,
                    None => return (next(&ahead) - 1, steps + (next(&ahead) - 1 - pc) as u64),
                }
            };
            steps += (next(&ahead) - pc) as u64;
            pc = target as usize;
        }
        (pc, steps)
    }

    #[inline(always)]
    fn shortcut(&mut self, mut registers: RegisterFile, instruction: &Instruction, next: usize) -> Option<Flow> {
        let site = instruction.site;
        match instruction.op {
            Op::Load { to, ref at, ref access } if access.lanes == 1 => {
                by_size!(access.scalar, self.load_lanes(registers, to, at, &Access { lanes: 1, ..*access }, site))
            }
            Op::Load { to, ref at, ref access } => {
                by_size!(access.scalar, self.plain_load(registers, to, at, access, site))
            }
            Op::Store { from, ref at, ref access } => {
                by_size!(access.scalar, self.plain_store(registers, from, at, access, site))
            }
            Op::LoadPointer { to, ref at, ref access } => {
                let (block, at) = self.admit_plainly::<8>(&registers, at, access, false, site)?;
                registers.set_pointer(to, Pointer::from_slots(self.storage(block).load_pointer(at, access.class)?))
            }
            Op::StorePointer { from, ref at, ref access } => {
                let pointer = registers.pointer(from).filter(|_| self.item.taint.is_exact())?;
                let (block, at) = self.admit_plainly::<8>(&registers, at, access, true, site)?;
                let storage = self.storage_mut(block);
                require(storage.store_plain::<8>(at, access.class, pointer.address, access.initialises))?;
                storage.store_bounds(at, pointer.slots());
                Some(())
            }
            Op::CheckRecord { ref at, record, .. } => {
                let (pointer, offset) = registers.resolve(at)?;
                let ty = &self.code.objects.get(pointer.object() as usize)?.ty;
                require(offset == 0 && matches!(*ty, Type::Record(declared) if declared == record as usize))
            }
            Op::AddressOf { to, object } => {
                let life = self.item.lives.get(object as usize)?;
                let placed = self.memory.objects.get(object as usize)?;
                registers.set_pointer(to, Pointer::to(object, *life, placed.size))
            }

            Op::IntegerCall { to, arguments, call } => {
                let function = self.code.builtins.get(call as usize)?.plain_integer?;
                registers.set_exact(to, arguments, |[x, y, z]| function.call(x, y, z))
            }

            Op::Jump { target } => return Some(Flow::Jump(target)),
            Op::Branch { left, right, relation, is_ulong, target } => {
                if relation.holds(arithmetic::order(is_ulong, registers.exact(left)?, registers.exact(right)?)) {
                    return Some(Flow::Jump(target));
                }
                Some(())
            }
            Op::NextOperand => {
                self.item.sequencing.next_operand();
                Some(())
            }
            Op::Join(_) => require(self.item.taint.is_exact()),
            Op::Call { target, function, .. } => {
                require(self.code.functions.get(function as usize)?.purity == Purity::Impure)?;
                self.item.returns.push(next as u32);
                return Some(Flow::Jump(target));
            }
            Op::Return if self.item.pure_from.is_none() => return self.item.returns.pop().map(Flow::Jump),
            ref op => plain::compute(&mut registers, op, self.context(site)),
        }?;
        Some(Flow::Next)
    }

    /// Out of line, since a copy for vectors would crowd the loop.
    #[inline(never)]
    fn plain_load<const SIZE: usize>(
        &mut self,
        registers: RegisterFile,
        to: Reg,
        at: &AddressExpression,
        access: &Access,
        site: Site,
    ) -> Option<()> {
        self.load_lanes::<SIZE>(registers, to, at, access, site)
    }

    #[inline(always)]
    fn load_lanes<const SIZE: usize>(
        &mut self,
        mut registers: RegisterFile,
        to: Reg,
        at: &AddressExpression,
        access: &Access,
        site: Site,
    ) -> Option<()> {
        let (block, at) = self.admit_plainly::<SIZE>(&registers, at, access, false, site)?;
        let storage = self.storage(block);
        for lane in 0..Reg::from(access.lanes) {
            registers.put(to + lane, load_plainly::<SIZE>(storage, at + lane as usize * SIZE, access)?)?;
        }
        Some(())
    }

    #[inline(never)]
    fn plain_store<const SIZE: usize>(
        &mut self,
        registers: RegisterFile,
        from: Reg,
        at: &AddressExpression,
        access: &Access,
        site: Site,
    ) -> Option<()> {
        require(self.item.taint.is_exact() & (access.vector_size == 0))?;
        let (block, at) = self.admit_plainly::<SIZE>(&registers, at, access, true, site)?;
        let storage = self.storage_mut(block);
        for lane in 0..Reg::from(access.lanes) {
            let value = registers.get(from + lane)?;
            require(store_plainly::<SIZE>(storage, at + lane as usize * SIZE, value, access, block == PRIVATE))?;
        }
        Some(())
    }

    /// Finds and records an access that is in bounds, and plainly ordered after all others. Gives its block and place.
    #[inline(always)]
    fn admit_plainly<const SIZE: usize>(
        &mut self,
        registers: &RegisterFile,
        at: &AddressExpression,
        access: &Access,
        writes: bool,
        site: Site,
    ) -> Option<(u32, usize)> {
        let (pointer, offset) = registers.resolve(at)?;
        let size = SIZE * usize::from(access.lanes);
        let placed = self.memory.objects.get(pointer.object() as usize)?;
        require(placed.admits(pointer, offset, size, access.alignment) && self.item.sees_alive(pointer))?;
        let index = placed.block;
        let mut at = placed.start as usize + offset as usize;
        if writes && access.initialises {
            return Some((index, at));
        }
        if self.item.is_watched {
            let item = &mut *self.item;
            require(item.pure_from.is_none() && item.restricts.is_empty() && self.code.watched_size(access) == SIZE)?;
            require(match index {
                PRIVATE => (0..size / SIZE)
                    .all(|lane| item.sequencing.access_plainly(at + lane * SIZE, writes, item.returns.len())),
                _ => !item.sequencing.watches_shared(),
            })?;
        }
        if index != PRIVATE {
            let block = self.memory.blocks.get_mut(index as usize)?;
            block.use_plainly(writes)?;
            if block.is_tracked {
                at = block.place(at..at + size)?;
                block.races.access_plainly(at..at + size, writes, AccessRecord::new(&self.clock, site), &self.clock)?;
            }
        }
        Some((index, at))
    }
}

impl Block<'_> {
    /// Notes a read or a write, if the block's flags allow it.
    #[inline(always)]
    pub(super) fn use_plainly(&mut self, writes: bool) -> Option<()> {
        match writes {
            true => require(self.is_tracked & (self.access != AccessFlag::ReadOnly)),
            false => require(self.access != AccessFlag::WriteOnly).map(|()| self.usage.was_read = true),
        }
    }
}

#[inline(always)]
pub(super) fn load_plainly<const SIZE: usize>(storage: &Storage, at: usize, access: &Access) -> Option<Slot> {
    let slot = storage.load_plain::<SIZE>(at, access.class)?;
    let unused = if access.scalar.is_signed_integer() { 64 - 8 * SIZE } else { 0 };
    Some(Slot { bits: ((slot.bits << unused) as i64 >> unused) as u64, ..slot })
}

/// Says whether it has stored.
#[inline(always)]
pub(super) fn store_plainly<const SIZE: usize>(
    storage: &mut Storage,
    at: usize,
    value: Slot,
    access: &Access,
    is_private: bool,
) -> bool {
    let is_open_product = value.mark.is_exact() & (value.extra != 0) & is_private;
    value.mark < Mark::new(Cause::AtomicOrder, Site(0))
        && !is_open_product
        && storage.store_plain::<SIZE>(at, access.class, value, access.initialises)
}
