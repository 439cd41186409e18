//! Integer functions, on one lane.

use super::Lane;
use super::interval::{Interval, each_corner};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Cause, Mark, Slot, extend};
use crate::syntax::Scalar;
use crate::syntax::builtins::numeric::{Integer, Integers, Numeric};
use crate::syntax::builtins::{Overload, Semantics};

/// A call with exact, scalar arguments inside the function's domain. `argument` gives the bits of each, if it is exact.
#[inline(always)]
pub(in crate::interpreter) fn plain_integer(
    overload: &Overload,
    argument: impl Fn(usize) -> Option<u64>,
) -> Option<u64> {
    let Semantics::Numeric(Numeric::Integer(function)) = overload.semantics else { return None };
    let result = overload.result.scalar()?;
    let scalar = overload.parameters.first()?.scalar()?;
    let value = |index: usize| match overload.parameters.get(index) {
        Some(parameter) => Some(Slot::exact(argument(index)?).integer(parameter.scalar()?)),
        None => Some(1),
    };
    let at = Integers { x: value(0)?, y: value(1)?, z: value(2)?, scalar };
    (function.domain)(at).then(|| extend(result, (function.value)(at) as u64))
}

#[inline]
pub(super) fn evaluate(function: &Integer, lane: &Lane, result: Scalar, context: Context) -> Slot {
    let at = arguments(lane, [0, 1, 2].map(|index| lane.slots[index].integer(lane.types[index])));
    let value = (function.value)(at);
    let bits = extend(result, value as u64);
    let mark = lane.slots.iter().fold(Mark::EXACT, |mark, slot| mark.max(slot.mark));
    if !(function.domain)(at) {
        // An argument that means nothing is the cause, whatever its bits happen to be.
        Slot::derived(bits, if mark.is_meaningless() { mark } else { context.mark(Cause::Domain) })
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
        let value = (function.domain)(at).then(|| (function.value)(at))?;
        all.low = all.low.min(value);
        all.high = all.high.max(value);
        Some(())
    })?;
    Some(all)
}
