//! Atomic functions of both kinds, and fences.

use super::access::AccessTarget;
use super::memory::PRIVATE;
use super::{Machine, Result};
use crate::interpreter::arithmetic::float_bits;
use crate::interpreter::checks::clock::Fence;
use crate::interpreter::checks::races::{AccessRecord, Mode};
use crate::interpreter::code::{Access, AddressExpression, BuiltinCall};
use crate::interpreter::context::Misuse;
use crate::interpreter::finding::{Finding, FindingKind};
use crate::interpreter::state::AliasClass;
use crate::interpreter::value::{Cause, Mark, Site, Slot, extend};
use crate::syntax::builtins::AtomicOp::{self, *};
use crate::syntax::{Scalar, Space};

// The values of `memory_order` and `memory_scope`.
const RELAXED: u64 = 0;
const ACQUIRE: u64 = 2;
const RELEASE: u64 = 3;
const ACQUIRE_RELEASE: u64 = 4;
const SEQUENTIAL: u64 = 5;
const WORK_ITEM: u64 = 0;
pub(super) const WORK_GROUP: u64 = 1;
const DEVICE: u64 = 2;
const ALL_DEVICES: u64 = 3;
pub(super) const SUB_GROUP: u64 = 4;

fn acquires(order: u64) -> bool {
    matches!(order, ACQUIRE | ACQUIRE_RELEASE | SEQUENTIAL)
}

fn releases(order: u64) -> bool {
    matches!(order, RELEASE | ACQUIRE_RELEASE | SEQUENTIAL)
}

pub(super) fn is_for_device(scope: u64) -> bool {
    matches!(scope, DEVICE | ALL_DEVICES)
}

pub(super) fn check_fence_flags(flags: u64) -> Result<(), Misuse> {
    let rule = "the flags are 0, or any of CLK_LOCAL_MEM_FENCE, CLK_GLOBAL_MEM_FENCE and CLK_IMAGE_MEM_FENCE";
    if flags < 8 { Ok(()) } else { Err(Misuse { message: format!("{flags} is no combination of fence flags"), rule }) }
}

/// Operations of one family give the same result in any order, unless it is one of the last two.
fn family(operation: AtomicOp) -> AtomicOp {
    match operation {
        Sub | Inc | Dec => Add,
        Store | Init | TestAndSet | Clear => Exchange,
        CompareExchangeWeak => CompareExchange,
        other => other,
    }
}

/// What an operation leaves in the object. Signed integers wrap here.
fn updated(operation: AtomicOp, scalar: Scalar, old: Slot, operand: Slot) -> u64 {
    if scalar.is_float() && matches!(operation, Add | Sub | Min | Max) {
        let x = old.float(scalar);
        let y = operand.float(scalar);
        return float_bits(
            scalar,
            match operation {
                Add => x + y,
                Sub => x - y,
                Min => x.min(y),
                _ => x.max(y),
            },
        );
    }
    let x = old.integer(scalar);
    let y = operand.integer(scalar);
    let result = match operation {
        Add => x + y,
        Sub => x - y,
        Inc => x + 1,
        Dec => x - 1,
        Min => x.min(y),
        Max => x.max(y),
        And => x & y,
        Or => x | y,
        Xor => x ^ y,
        TestAndSet => 1,
        Clear => 0,
        Load => x,
        Exchange | CompareExchange | CompareExchangeWeak | Store | Init => y,
    };
    extend(scalar, result as u64)
}

impl Machine<'_> {
    /// `mem_fence` and its kin have the scope of a work-group.
    pub(super) fn fence(&mut self, arguments: &[Slot], may_acquire: bool, may_release: bool, site: Site) -> Result<()> {
        let [flags, order, scope] = [(0, 0), (1, ACQUIRE_RELEASE), (2, WORK_GROUP)]
            .map(|(index, default)| arguments.get(index).map_or(default, |slot| slot.bits));
        check_fence_flags(flags)?;
        if flags & Fence::Image.flag() != 0 && order != RELAXED {
            self.item.unfenced_pixels.clear();
        }
        if scope == WORK_ITEM {
            return Ok(());
        }
        self.check_scope(scope, site);
        Ok(self.clock.fence(
            flags,
            may_acquire && acquires(order),
            may_release && releases(order),
            is_for_device(scope),
        )?)
    }

    /// The race checker knows two scopes: a work-group and a device.
    fn check_scope(&mut self, scope: u64, site: Site) {
        if scope != WORK_GROUP && !is_for_device(scope) {
            let gap =
                |_: &Self| Finding::new(FindingKind::Unsupported, "a memory scope below a work-group is not checked");
            self.note(FindingKind::Unsupported, site, gap);
        }
    }

    pub(super) fn atomic(
        &mut self,
        registers: &mut [Slot],
        call: &BuiltinCall,
        operation: AtomicOp,
        is_c11: bool,
        site: Site,
    ) -> Result<()> {
        let argument = |index: usize| call.argument(index).map(|register| registers[register as usize]);
        let scalar = call.pointee(0).scalar;
        let is_swap = family(operation) == CompareExchange;
        let access = Access::untyped(scalar);
        let operands =
            if is_swap { 2 } else { usize::from(!matches!(operation, Inc | Dec | Load | TestAndSet | Clear)) };
        let operand = argument(operands).filter(|_| operands > 0).unwrap_or_default();
        let order = argument(operands + 1).map_or(if is_c11 { SEQUENTIAL } else { RELAXED }, |order| order.bits);
        let scope = argument(operands + 2 + usize::from(is_swap)).map_or(DEVICE, |scope| scope.bits);
        let is_for_device = is_for_device(scope);
        self.check_scope(scope, site);
        let is_invalid = match operation {
            Load => matches!(order, RELEASE | ACQUIRE_RELEASE),
            Store | Clear => matches!(order, ACQUIRE | ACQUIRE_RELEASE),
            _ if is_swap => argument(4).is_some_and(|failure| matches!(failure.bits, RELEASE | ACQUIRE_RELEASE)),
            _ => false,
        };
        if is_invalid || order > SEQUENTIAL {
            let rule = "a load or a failed compare-and-swap cannot release, and a store cannot acquire";
            return Err(Misuse { message: "the memory order does not suit this operation".into(), rule }.into());
        }

        let target = self.locate(
            registers,
            AddressExpression::at(call.argument(0).unwrap_or_default()),
            scalar.size(),
            access.alignment,
            site,
        )?;
        if operation == Init {
            return self.store_at(target, &[operand], access);
        }
        if target.block == PRIVATE {
            let rule = "an atomic object lies in global or local memory";
            return Err(
                Misuse { message: format!("{} is in private memory", self.name_of(target.object)), rule }.into()
            );
        }
        // OpenCL 2.0 keeps the expected value behind a pointer, and reports a mismatch there.
        let holder = call
            .argument(1)
            .filter(|_| is_swap && is_c11)
            .map(|pointer| {
                self.locate(registers, AddressExpression::at(pointer), scalar.size(), access.alignment, site)
            })
            .transpose()?;
        let expected = match holder {
            Some(holder) => self
                .admit_read(holder, holder.size, |record| record)
                .and_then(|()| self.load_lane(holder, holder.at, access))?,
            None => argument(1).filter(|_| is_swap).unwrap_or_default(),
        };
        let old = self.load_lane(target, target.at, access)?;
        let is_shared = self.plan.grid.group_items() > 1
            || (self.plan.grid.groups() > 1 && self.memory.objects[target.object as usize].space != Space::Local);
        // A weak compare-and-swap may fail for no reason.
        let order_mark = if is_shared || operation == CompareExchangeWeak {
            Mark::new(Cause::AtomicOrder, site)
        } else {
            Mark::EXACT
        };
        let succeeds = !is_swap || old.bits == expected.bits;
        if is_swap && old.mark.max(expected.mark).is_meaningless() {
            self.steer(old.mark.max(expected.mark), "a compare-and-swap")?;
        }

        let order_matters = self.admit_atomic(target, operation, order, is_for_device)?.is_some_and(|rival| {
            rival != family(operation) as u8
                || scalar.is_float()
                || matches!(family(operation), Exchange | CompareExchange)
        }) || operation == CompareExchangeWeak;
        // A compare-and-swap that fails here might have succeeded before its rival.
        let tested = if is_swap { old.mark.max(expected.mark) } else { Mark::EXACT };
        if operation != Load && (succeeds || order_matters || !tested.is_exact()) {
            let inputs = if family(operation) == Exchange {
                operand.mark
            } else {
                old.mark.max(operand.mark).max(expected.mark)
            };
            let mark = if order_matters { inputs.max(order_mark) } else { inputs };
            self.memory.blocks[target.block as usize].usage.is_entangled |=
                !mark.max(target.mark).max(self.item.taint).is_exact();
            // Atomics on a float's bits are an idiom, so the object keeps its type.
            let class = AliasClass::in_state(self.storage(target.block).states[target.at]);
            let new = Slot::derived(if succeeds { updated(operation, scalar, old, operand) } else { old.bits }, mark);
            self.store_lane(
                target,
                target.at,
                new,
                Access { class: if class == AliasClass::PADDING { AliasClass::NONE } else { class }, ..access },
            )?;
        }

        let mark = old.mark.max(order_mark);
        if let Some(holder) = holder {
            let seen = Slot::derived(old.bits, mark);
            if succeeds {
                self.store_lane(holder, holder.at, seen, access)?
            } else {
                self.store_at(holder, &[seen], access)?
            }
        }
        registers[call.to as usize] = match operation {
            _ if holder.is_some() => Slot::derived(succeeds.into(), mark.max(tested)),
            TestAndSet => Slot::derived((old.bits != 0).into(), mark),
            _ => Slot::derived(old.bits, mark),
        };
        if call.is_used || holder.is_some() || (is_shared && family(operation) == Exchange) {
            self.item.draws = self.item.draws.saturating_add(1);
            self.item.drawn = old.bits;
            self.steer(order_mark, "")?;
        }
        Ok(())
    }

    /// Gives the family of an earlier atomic write to the object that might have come later.
    fn admit_atomic(
        &mut self,
        target: AccessTarget,
        operation: AtomicOp,
        order: u64,
        is_for_device: bool,
    ) -> Result<Option<u8>> {
        let writes = operation != Load;
        let place = (target.object, target.at);
        if self.item.is_watched {
            self.watch(target, target.size, writes)?;
        }
        // Local memory is new in each group, so no scope is too narrow for it, and none reaches further.
        let is_local = self.memory.objects[target.object as usize].space == Space::Local;
        // Groups can then order each other's accesses.
        self.needs_sequence |= !is_local && self.clock.is_fine;
        // An atomic orders only the kind of memory that it lies in.
        let memory = if is_local { Fence::Local } else { Fence::Global };
        if !matches!(operation, Store | Clear) {
            self.clock.read(place, acquires(order).then_some(memory), is_for_device && !is_local);
        }
        let block = &mut self.memory.blocks[target.block as usize];
        if writes {
            self.begin_writing(target, target.range())?;
        } else if block.is_tracked {
            self.fit_cells(target.block, target.range())?;
        } else {
            block.usage.was_read = true;
            return Ok(None);
        }
        self.memory.blocks[target.block as usize].usage.was_read |= !matches!(operation, Store | Clear);
        let record =
            AccessRecord::new(&self.clock, target.site).atomic(family(operation) as u8, is_for_device || is_local);
        let (conflict, rival) =
            self.memory.blocks[target.block as usize].races.atomic(target.range(), writes, record, &mut self.clock);
        if let Some(conflict) = conflict {
            self.race(target, if writes { Mode::AtomicWrite } else { Mode::AtomicRead }, record, conflict, false)?;
        }
        if writes {
            self.clock.write(place, releases(order).then_some(memory), is_for_device && !is_local)?;
        }
        Ok(rival)
    }
}
