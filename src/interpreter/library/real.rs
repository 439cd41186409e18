//! Functions of floating-point numbers, on one lane.
//!
//! The arguments' errors are carried through by evaluating the function at the corners of the box that they span. The
//! function's shape says when that is sound.

use super::Lane;
use super::interval::{Interval, approximately, each_corner, is_strict, may_flush, nan, truth};
use super::rounding::{float_bits, is_ordinary, nearest};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Attempt, Cause, Mark, Slot, extend};
use crate::syntax::builtins::numeric::{Allowed, Outside, Real, Reals, Shape, format, greatest, min_normal, ulp};
use crate::syntax::{Number, Scalar};

#[inline]
pub(super) fn evaluate(function: &Real, lane: &Lane, result: Scalar, context: Context) -> Slot {
    let quick = match result {
        Scalar::Float if !lane.is_exact() && lane.is_one_float() => {
            plain_monotonic(function, lane.slots[0], context).result()
        }
        _ if !(lane.is_exact() && is_strict(context)) => None,
        Scalar::Float => ordinary(function, lane, Scalar::Float, context),
        Scalar::Double => ordinary(function, lane, Scalar::Double, context),
        _ => None,
    };
    quick.unwrap_or_else(|| match result {
        // The usual shape gets a copy of its own, in which all that depends on the types is folded.
        Scalar::Float if lane.is_one_float() => {
            general(function, &Lane::of_one_float(lane.slots[0]), Scalar::Float, context)
        }
        _ => general(function, lane, result, context),
    })
}

pub(super) fn test(function: &Real, lane: &Lane, result: Number, context: Context) -> Slot {
    let arguments = IntervalArguments::new(function, lane, context);
    let value = (function.value)(&arguments.computed());
    let is_settled = arguments.spread(function, value, Scalar::Int, context).is_some_and(|all| all.low == all.high);
    let slot = truth(value != 0.0, if is_settled { Mark::EXACT } else { arguments.mark }, context);
    Slot { bits: if result.is_vector() { slot.bits.wrapping_neg() } else { slot.bits }, ..slot }
}

/// What `general` gives for one `float`, where all that it may be is positive and normal, as is all that may come of it.
#[inline(always)]
pub(in crate::interpreter) fn plain_monotonic(function: &Real, slot: Slot, context: Context) -> Attempt {
    let scalar = Scalar::Float;
    if !matches!(function.shape, Shape::Monotonic) {
        return Attempt::FAILED;
    }
    let at = |x: f64| Reals { x, y: 1.0, z: 1.0, scalar };
    let is_normal = |value: f64| (value >= min_normal(scalar)) & (value <= greatest(scalar));
    let x = slot.float(scalar);
    let least = at(nearest(scalar, x - slot.error()));
    let most = at(nearest(scalar, x + slot.error()));
    let value = (function.value)(&at(x));
    let first = (function.value)(&least);
    let last = (function.value)(&most);
    let spread = Spread {
        low: value.min(first).min(last),
        high: value.max(first).max(last),
        allowed: allowed_error(function, least, first, context).max(allowed_error(function, most, last, context)),
        is_prescribed: false,
        has_open_sign: false,
    };
    let is_plain = (is_normal(least.x) & is_normal(most.x) & is_normal(first) & is_normal(last) & is_normal(value))
        & ((function.domain)(&least) & (function.domain)(&most) & (function.domain)(&at(x)))
        & (is_normal(spread.allowed) & !(function.is_prescribed)(&least, first));
    spread.approximate_slot(scalar, value, slot.mark, true, context).provided(is_plain & is_strict(context))
}

/// The common case: exact, ordinary arguments with an ordinary result.
#[inline(always)]
fn ordinary(function: &Real, lane: &Lane, scalar: Scalar, context: Context) -> Option<Slot> {
    let argument = |index: usize| match (lane.types[index], lane.slots[index]) {
        (Scalar::Float | Scalar::Double, slot) => slot.float(scalar),
        (_, slot) => slot.bits as i64 as f64,
    };
    let x = argument(0);
    let y = argument(1);
    let z = argument(2);
    let at = Reals { x, y, z, scalar };
    if !(is_ordinary(scalar, x) && is_ordinary(scalar, y) && is_ordinary(scalar, z) && (function.domain)(&at)) {
        return None;
    }
    let value = (function.value)(&at);
    if !is_ordinary(scalar, value) || (value == 0.0 && function.selects && has_both_zeros(at)) {
        return None;
    }
    let allowed = allowed_error(function, at, value, context);
    if allowed == 0.0 || (function.is_prescribed)(&at, value) {
        return Some(Slot::exact(float_bits(scalar, value)));
    }
    let error = allowed + (value - nearest(scalar, value)).abs();
    let may_flush = function.may_flush || may_flush(scalar, context);
    allowed.is_finite().then(|| approximately(scalar, value, error, context.mark(Cause::Rounding), may_flush))
}

#[inline(always)]
fn general(function: &Real, lane: &Lane, result: Scalar, context: Context) -> Slot {
    let arguments = IntervalArguments::new(function, lane, context);
    let at = arguments.computed();
    let value = (function.value)(&at);
    let bits = if result.is_float() { float_bits(result, value) } else { extend(result, value as i64 as u64) };
    let unbounded = |cause| Slot::derived(bits, arguments.mark.max(context.mark(cause)));
    if arguments.mark.is_meaningless() {
        return Slot::derived(bits, arguments.mark);
    }
    if !(function.domain)(&at) {
        return unbounded(if function.outside == Outside::Undefined { Cause::Domain } else { Cause::Device });
    }
    if context.math.is_finite_only && !nearest(result, value).is_finite() {
        return unbounded(Cause::Domain);
    }
    if context.math.is_unsafe && !matches!(function.allowed, Allowed::Exact) {
        return unbounded(Cause::FastMath);
    }
    if result.is_float() && !value.is_nan() && has_signalling_nan(lane) {
        return unbounded(Cause::Device);
    }
    let Some(spread) = arguments.spread(function, value, result, context) else {
        return match function.allowed {
            Allowed::Unstated => unbounded(Cause::Unstated),
            _ => Slot::derived(bits, arguments.mark),
        };
    };
    if !result.is_float() {
        let all = Interval { value, low: spread.low, high: spread.high, mark: arguments.mark };
        return all.map(|value| value as i128).chosen(context).slot(result);
    }
    if spread.allowed == f64::INFINITY && !spread.is_prescribed {
        return unbounded(if matches!(function.allowed, Allowed::Ulps(_)) { Cause::Rounding } else { Cause::Unstated });
    }
    spread.slot(result, value, arguments.mark, function.may_flush || may_flush(result, context), context)
}

/// How far from `value`, our estimate of the true result, a driver's may be.
#[inline(always)]
fn allowed_error(function: &Real, at: Reals, value: f64, context: Context) -> f64 {
    let ulps = match function.allowed {
        Allowed::Exact => return 0.0,
        Allowed::Unstated => return f64::INFINITY,
        Allowed::Absolute(error) => return error(&at),
        Allowed::Ulps(_)
            if function.can_be_made_exact && context.math.divides_exactly && at.scalar == Scalar::Float =>
        {
            0.0
        }
        Allowed::Ulps(ulps) => ulps.of(at.scalar),
    };
    match ulps {
        // A device may round `half` toward zero, or keep it as a `float` for a while.
        0.0 if at.scalar == Scalar::Half && nearest(at.scalar, value) != value => ulp(at.scalar, value),
        0.0 => 0.0,
        _ => {
            // Our own estimate is a `double` with an error of its own, which is larger for the harder functions.
            let own = (2.0 + ulps.min(16.0) / 2.0) * ulp(Scalar::Double, value);
            ulps * ulp(at.scalar, value.abs() + own) + own
        }
    }
}

fn has_both_zeros(at: Reals) -> bool {
    let has = |zero: f64| [at.x, at.y, at.z].iter().any(|value| value.to_bits() == zero.to_bits());
    has(0.0) && has(-0.0)
}

/// Devices need not support these, and differ in whether `fmax` and its like pass over them.
fn has_signalling_nan(lane: &Lane) -> bool {
    lane.types.iter().zip(lane.slots).any(|(scalar, slot)| {
        scalar.is_float() && slot.float(*scalar).is_nan() && slot.bits >> (format(*scalar).0 - 2) & 1 == 0
    })
}

struct IntervalArguments {
    intervals: [Interval<f64>; 3],
    scalar: Scalar,
    mark: Mark,
}

/// What a function gives over all the values that its arguments may have.
struct Spread {
    /// The least and greatest true result.
    low: f64,
    high: f64,
    /// The greatest error that a driver may add.
    allowed: f64,
    /// They are all one edge case, whose result is fixed.
    is_prescribed: bool,
    has_open_sign: bool,
}

#[inline(always)]
fn interval_of(function: &Real, lane: &Lane, index: usize, context: Context) -> Interval<f64> {
    let scalar = lane.types[index];
    let slot = lane.slots[index];
    if scalar == Scalar::Int && slot.mark.is_exact() && !function.may_flush {
        return Interval::point(slot.bits as i64 as f64, Mark::EXACT);
    }
    let interval = Interval::of_operand(scalar, slot, context);
    if function.may_flush { interval.flushed(lane.types[0], context) } else { interval }
}

impl IntervalArguments {
    #[inline(always)]
    fn new(function: &Real, lane: &Lane, context: Context) -> IntervalArguments {
        let intervals = [
            interval_of(function, lane, 0, context),
            interval_of(function, lane, 1, context),
            interval_of(function, lane, 2, context),
        ];
        let mark = intervals.iter().fold(Mark::EXACT, |mark, interval| mark.max(interval.mark));
        IntervalArguments { intervals, scalar: lane.types[0], mark }
    }

    fn at(&self, [x, y, z]: [f64; 3]) -> Reals {
        Reals { x, y, z, scalar: self.scalar }
    }

    fn computed(&self) -> Reals {
        self.at(self.intervals.map(|interval| interval.value))
    }

    /// `None` if there is no sound bound. `value` is the result of the computed arguments.
    #[inline(always)]
    fn spread(&self, function: &Real, value: f64, result: Scalar, context: Context) -> Option<Spread> {
        let width: f64 = self.intervals.iter().map(|interval| interval.error()).sum();
        let mut spread = Spread { low: value, high: value, allowed: 0.0, is_prescribed: true, has_open_sign: false };
        let extremes = self.intervals.map(Interval::<f64>::extremes);
        let mut piece = None;
        match function.shape {
            _ if width == f64::INFINITY => return None,
            _ if width == 0.0 => {}
            Shape::Monotonic => {}
            Shape::MonotonicIf(holds) => {
                let low = self.intervals.map(|all| all.low);
                let high = self.intervals.map(|all| all.high);
                holds(&self.at(low), &self.at(high)).then_some(())?;
            }
            Shape::Piecewise(number) => piece = Some((number, number(&self.computed()))),
            Shape::Lipschitz(slope) => {
                spread.low = value - slope * width;
                spread.high = value + slope * width;
                spread.allowed = allowed_error(function, self.computed(), value.abs() + slope * width, context);
                spread.is_prescribed = false;
                each_corner(extremes, |corner| (function.domain)(&self.at(corner)).then_some(()))?;
                return Some(spread);
            }
            Shape::Erratic => return None,
        }
        each_corner(
            extremes,
            #[inline(always)]
            |corner| {
                let at = self.at(corner);
                let there = if self.mark.is_exact() { value } else { (function.value)(&at) };
                let is_in_piece = piece.is_none_or(|(number, own)| number(&at) == own);
                if !(is_in_piece && (function.domain)(&at) && there.is_nan() == value.is_nan()) {
                    return None;
                }
                spread.low = spread.low.min(there);
                spread.high = spread.high.max(there);
                spread.allowed = spread.allowed.max(allowed_error(function, at, there, context));
                spread.is_prescribed = spread.is_prescribed
                    && (there == value || value.is_nan())
                    && is_prescribed(function, at, there, result);
                spread.has_open_sign |= there.is_sign_negative() != value.is_sign_negative()
                    || (there == 0.0 && function.selects && has_both_zeros(at));
                Some(())
            },
        )?;
        Some(spread)
    }
}

/// Besides the function's own edge cases: a NaN, and a result so far past the type's range that it must overflow.
fn is_prescribed(function: &Real, at: Reals, value: f64, result: Scalar) -> bool {
    let follows_the_rules = matches!(function.allowed, Allowed::Exact | Allowed::Ulps(_));
    let must_overflow = result != Scalar::Double && value.abs() > 2.0 * greatest(result);
    (function.is_prescribed)(&at, value) || (follows_the_rules && (value.is_nan() || must_overflow))
}

impl Spread {
    #[inline(always)]
    fn approximate_slot(&self, scalar: Scalar, value: f64, mark: Mark, may_flush: bool, context: Context) -> Slot {
        let ours = nearest(scalar, value);
        let error = (self.high - ours).max(ours - self.low) + self.allowed;
        approximately(scalar, value, error, mark.max(context.mark(Cause::Rounding)), may_flush)
    }

    #[inline(always)]
    fn slot(&self, scalar: Scalar, value: f64, mut mark: Mark, may_flush: bool, context: Context) -> Slot {
        let ours = nearest(scalar, value);
        let bits = float_bits(scalar, value);
        if value.is_nan() {
            return nan(scalar, context);
        }
        if self.allowed > 0.0 && !self.is_prescribed {
            return self.approximate_slot(scalar, value, mark, may_flush, context);
        }
        let low = nearest(scalar, self.low);
        let high = nearest(scalar, self.high);
        let least = min_normal(scalar);
        let may_be_denormal =
            may_flush && self.low < least && self.high > -least && (self.low, self.high) != (0.0, 0.0);
        if may_be_denormal {
            mark = mark.max(context.mark(Cause::Denormal));
        }
        if low < high || may_be_denormal {
            let error = if ours.is_finite() { (high - ours).max(ours - low) } else { f64::INFINITY };
            Slot::within(bits, if may_be_denormal { error + least } else { error }, mark)
        } else if ours == 0.0 && (self.has_open_sign || context.math.ignores_zero_sign) {
            Slot::within(bits, 0.0, mark.max(context.mark(Cause::ZeroSign)))
        } else {
            Slot::exact(bits)
        }
    }
}
