//! Integer functions.

use super::Lane;
use super::interval::{Interval, each_corner};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Cause, Mark, Slot, extend};
use crate::syntax::builtins::numeric::{Integer, Integers, Numeric, Outside, WideOperation};
use crate::syntax::builtins::{Overload, Semantics};
use crate::syntax::{Scalar, Type};

/// One lane of a function, laid out so that a call with exact arguments is quick.
#[derive(Clone, Copy)]
pub(in crate::interpreter) struct PlainInteger {
    pub function: &'static Integer,
    pub scalar: Scalar,
    pub result: Scalar,
}

impl PlainInteger {
    pub fn of(overload: &Overload) -> Option<PlainInteger> {
        let Semantics::Numeric(Numeric::Integer(function)) = overload.semantics else { return None };
        let scalar = overload.parameters.first()?.number()?.scalar;
        let result = overload.result.number()?.scalar;
        // Only a `ulong` lies in a slot otherwise than an `i64` does.
        let is_like_first =
            |ty: &Type| ty.number().is_some_and(|other| (other.scalar == Scalar::Ulong) == (scalar == Scalar::Ulong));
        overload.parameters.iter().all(is_like_first).then_some(PlainInteger { function, scalar, result })
    }

    /// `None` outside the function's domain.
    #[inline(always)]
    pub fn call(&self, x: u64, y: u64, z: u64) -> Option<u64> {
        let value = |bits: u64| Slot::exact(bits).integer(self.scalar);
        let at = Integers { x: value(x), y: value(y), z: value(z), scalar: self.scalar };
        self.function.is_defined_at(&at).then(|| extend(self.result, (self.function.value)(&at) as u64))
    }
}

#[inline]
pub(super) fn evaluate(function: &Integer, lane: &Lane, result: Scalar, context: Context) -> Slot {
    let at = arguments(lane, [0, 1, 2].map(|index| lane.slots[index].integer(lane.types[index])));
    let value = (function.value)(&at);
    let bits = extend(result, value as u64);
    let mark = lane.slots.iter().fold(Mark::EXACT, |mark, slot| mark.max(slot.mark));
    if !function.is_defined_at(&at) {
        // An argument that means nothing is the cause, whatever its bits happen to be.
        let cause = if function.outside == Outside::Undefined { Cause::Domain } else { Cause::Device };
        Slot::derived(bits, if mark.is_meaningless() { mark } else { mark.max(context.mark(cause)) })
    } else if mark.is_exact() {
        Slot::exact(bits)
    } else {
        results(function, lane, Interval::point(value, mark)).map_or(Slot::derived(bits, mark), |all| all.slot(result))
    }
}

#[inline]
fn arguments(lane: &Lane, [x, y, z]: [i128; 3]) -> Integers {
    Integers { x, y, z, scalar: lane.types[0] }
}

/// Widens this execution's result to those of all others, if they have a bound.
fn results(function: &Integer, lane: &Lane, mut all: Interval<i128>) -> Option<Interval<i128>> {
    let intervals = [0, 1, 2].map(|index| Interval::of_integer(lane.types[index], lane.slots[index]));
    if !function.is_monotonic && intervals.iter().any(|interval| interval.low < interval.high) {
        return None;
    }
    each_corner(intervals.map(Interval::<i128>::extremes), |corner| {
        let at = arguments(lane, corner);
        let value = function.is_defined_at(&at).then(|| (function.value)(&at))?;
        all.low = all.low.min(value);
        all.high = all.high.max(value);
        Some(())
    })?;
    Some(all)
}

fn mark_of(slots: &[Slot]) -> Mark {
    slots.iter().map(|slot| slot.mark).max().unwrap_or_default()
}

/// `arguments` holds two vectors, an offset and a count.
pub(super) fn insert_field(scalar: Scalar, arguments: &[Slot], results: &mut [Slot], context: Context) {
    let (vectors, field) = arguments.split_at(2 * results.len());
    let (bases, inserts) = vectors.split_at(results.len());
    let [offset, count] = [field[0].bits, field[1].bits];
    let fits = offset + count <= scalar.bits().into();
    let own = if fits { mark_of(field) } else { mark_of(field).max(context.mark(Cause::Domain)) };
    let mask = (!u64::MAX.unbounded_shl(count as u32)).unbounded_shl(offset as u32);
    for ((result, base), insert) in results.iter_mut().zip(bases).zip(inserts) {
        let bits = base.bits & !mask | insert.bits.unbounded_shl(offset as u32) & mask;
        *result = Slot::derived(extend(scalar, bits), own.max(base.mark).max(insert.mark));
    }
}

/// `arguments` holds two vectors of four bytes, and perhaps a sum to add to.
pub(super) fn dot(scalar: Scalar, arguments: &[Slot]) -> Slot {
    let value = |index: usize| arguments.get(index).map_or(0, |slot| slot.integer(Scalar::Long));
    let sum: i128 = (0..4).map(|lane| value(lane) * value(4 + lane)).sum();
    let (least, most) = scalar.range();
    Slot::derived(extend(scalar, (sum + value(8)).clamp(least, most) as u64), mark_of(arguments))
}

/// Whether the result does not fit `stored`, and the result as it is stored.
pub(super) fn checked(operation: WideOperation, operands: [(Scalar, Slot); 2], stored: Scalar) -> [Slot; 2] {
    let [x, y] = operands.map(|(scalar, slot)| slot.integer(scalar));
    let mark = mark_of(&operands.map(|(_, slot)| slot));
    let result = operation(x, y);
    let overflows = stored.wrap(result) != result;
    [overflows.into(), extend(stored, result as u64)].map(|bits| Slot::derived(bits, mark))
}

pub(super) fn reduce(operation: WideOperation, scalar: Scalar, lanes: &[Slot]) -> Slot {
    let total = lanes.iter().map(|lane| lane.integer(scalar)).reduce(operation).unwrap_or(0);
    Slot::derived(extend(scalar, total as u64), mark_of(lanes))
}
