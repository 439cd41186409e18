//! Conversions between the arithmetic types.

use super::interval::{Interval, is_strict, may_flush};
use super::rounding::{float_bits, is_ordinary, round, round_integer, to_whole};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Attempt, Cause, Mark, Slot, extend};
use crate::syntax::Scalar::{self, *};
use crate::syntax::builtins::Rounding;

/// Without a `rounding`, toward zero for an integer and to the nearest for a float.
#[inline]
pub(in crate::interpreter) fn convert(
    from: Scalar,
    to: Scalar,
    rounding: Option<Rounding>,
    saturates: bool,
    value: Slot,
    context: Context,
) -> Slot {
    if rounding.is_none()
        && let Some(result) = convert_plainly(from, to, saturates, value, context).result()
    {
        return result;
    }
    let rounding = rounding.unwrap_or(if to.is_float() { Rounding::Nearest } else { Rounding::Zero });
    match (from.is_float(), to.is_float()) {
        (false, false) => between_integers(from, to, saturates, value),
        (false, true) => from_integer(from, to, rounding, value, context),
        (true, false) => to_integer(operand(from, value, context), to, rounding, saturates, context),
        (true, true) => between_floats(from, to, rounding, value, context),
    }
}

/// The common cases, for an exact value and the default rounding.
#[inline(always)]
pub(in crate::interpreter) fn convert_plainly(
    from: Scalar,
    to: Scalar,
    saturates: bool,
    value: Slot,
    context: Context,
) -> Attempt {
    let bits = ordinary(from, to, saturates, value, context);
    Slot::exact(bits.unwrap_or(0)).provided(bits.is_some() & value.mark.is_exact())
}

#[inline(always)]
fn ordinary(from: Scalar, to: Scalar, saturates: bool, value: Slot, context: Context) -> Option<u64> {
    match (from, to) {
        (_, Half) | (Ulong, Float | Double) => None,
        (Half | Float | Double, Float | Double) => {
            let value = value.float(from);
            (is_strict(context) && is_ordinary(Float, value)).then(|| float_bits(to, value))
        }
        (Half | Float | Double, _) => {
            let value = value.float(from);
            let bits = value as i64 as u64;
            let fits = value.abs() < 9e18 && extend(to, bits) == bits && (to != Ulong || value > -1.0);
            fits.then_some(bits)
        }
        (_, Float) => Some((value.bits as i64 as f32).to_bits().into()),
        (_, Double) => Some((value.bits as i64 as f64).to_bits()),
        _ => (!saturates).then(|| extend(to, value.bits)),
    }
}

/// `vload_half` never flushes a `half`. Any other conversion comes with an op of its own for that.
fn operand(scalar: Scalar, slot: Slot, context: Context) -> Interval<f64> {
    if scalar == Half { Interval::of_float(scalar, slot) } else { Interval::of_operand(scalar, slot, context) }
}

fn between_integers(from: Scalar, to: Scalar, saturates: bool, value: Slot) -> Slot {
    let (least, most) = to.range();
    let all = Interval::of_integer(from, value);
    let bits = extend(to, value.bits);
    let bytes = (1 << to.size()) - 1;
    match (saturates, value.mark.is_meaningless()) {
        (true, _) => all.map(|value| value.clamp(least, most)).slot(to),
        (false, true) if value.extra & bytes == bytes => Slot::exact(bits),
        (false, true) => Slot { bits, extra: value.extra & bytes, ..value },
        (false, false) if value.error().is_infinite() => Slot::derived(bits, value.mark),
        (false, false) => all.slot(to),
    }
}

fn from_integer(from: Scalar, to: Scalar, rounding: Rounding, value: Slot, context: Context) -> Slot {
    let all = Interval::of_integer(from, value).map(|value| round_integer(to, value, rounding));
    match value.error() {
        f64::INFINITY => Slot::derived(float_bits(to, all.value), value.mark),
        _ if all.low == all.high => Slot::exact(float_bits(to, all.value)),
        _ => all.slot(to, context),
    }
}

fn to_integer(all: Interval<f64>, to: Scalar, rounding: Rounding, saturates: bool, context: Context) -> Slot {
    let (least, most) = to.range();
    let whole = all.map(|value| to_whole(value, rounding) as i128);
    let clamped = whole.map(|value| value.clamp(least, most));
    let unbounded = |mark: Mark| Slot::derived(extend(to, clamped.value as u64), mark);
    if all.mark.is_meaningless() {
        unbounded(all.mark)
    } else if !saturates && (all.value.is_nan() || whole.value != clamped.value) {
        unbounded(context.mark(Cause::Conversion))
    } else if all.is_unbounded() || (!saturates && (whole.low, whole.high) != (clamped.low, clamped.high)) {
        unbounded(all.mark)
    } else {
        clamped.chosen(context).slot(to)
    }
}

fn between_floats(from: Scalar, to: Scalar, rounding: Rounding, value: Slot, context: Context) -> Slot {
    let before = operand(from, value, context);
    let mut all = before.map(|value| round(to, value, rounding));
    if to != Half && to <= from && may_flush(to, context) {
        // What is denormal before rounding may be flushed.
        let flushed = before.flushed(to, context);
        all.low = round(to, flushed.low, rounding);
        all.high = round(to, flushed.high, rounding);
        all.mark = flushed.mark;
    }
    all.slot(to, context)
}
