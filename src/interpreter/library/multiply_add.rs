//! `fma` and `mad`, which inner loops are full of.

use super::interval::is_strict;
use super::rounding::{float_bits, is_ordinary, nearest};
use super::{Lane, real};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Attempt, Cause, Slot};
use crate::syntax::Scalar;
use crate::syntax::builtins::math::FMA;
use crate::syntax::builtins::numeric::{Real, Reals, epsilon, greatest, min_normal};

#[inline]
pub(super) fn evaluate(fused: &Real, may_split: bool, lane: &Lane, context: Context) -> Slot {
    let quick = match lane.types[0] {
        // The specification's tables bound `mad` only for `float`.
        scalar if may_split && scalar != Scalar::Float => {
            let result = real::evaluate(fused, lane, scalar, context);
            Some(Slot::derived(result.bits, result.mark.max(context.mark(Cause::Unstated))))
        }
        Scalar::Float => ordinary(fused, may_split, Scalar::Float, lane.slots, context).result(),
        Scalar::Double => ordinary(fused, may_split, Scalar::Double, lane.slots, context).result(),
        _ => None,
    };
    quick.unwrap_or_else(|| {
        let result = real::evaluate(fused, lane, lane.types[0], context);
        if may_split { with_split(result, lane, context) } else { result }
    })
}

/// Of three ordinary `float`s.
#[inline(always)]
pub(in crate::interpreter) fn plain_multiply_add(may_split: bool, slots: [Slot; 3], context: Context) -> Attempt {
    ordinary(&FMA, may_split, Scalar::Float, slots, context)
}

/// Fails if a denormal, an infinity, a NaN or the sign of a zero matters.
#[inline(always)]
fn ordinary(fused: &Real, may_split: bool, scalar: Scalar, [a, b, c]: [Slot; 3], context: Context) -> Attempt {
    let x = a.float(scalar);
    let y = b.float(scalar);
    let z = c.float(scalar);
    let value = (fused.value)(&Reals { x, y, z, scalar });
    let is_ordinary = |value: f64| is_ordinary(scalar, value);
    let is_plain = is_ordinary(x) & is_ordinary(y) & is_ordinary(z) & is_ordinary(x * y) & is_ordinary(value);
    let bits = float_bits(scalar, value);
    let mark = a.mark.max(b.mark).max(c.mark);
    if !is_strict(context) {
        let holds = is_plain & context.math.is_unsafe & !mark.is_meaningless();
        return Slot::derived(bits, mark.max(context.mark(Cause::FastMath))).provided(holds);
    }
    if mark.is_exact() {
        let split = if may_split { nearest(scalar, nearest(scalar, x * y) + z) } else { value };
        if split.to_bits() == value.to_bits() {
            return Slot::exact(bits).provided(is_plain);
        }
        return Slot::within(bits, split - value, context.mark(Cause::Contraction))
            .provided(is_plain & is_ordinary(split));
    }
    let inherited = x.abs() * b.error() + (y.abs() + b.error()) * a.error() + c.error();
    let reach = value.abs() + inherited + if may_split { (x * y).abs() + inherited } else { 0.0 };
    let error = inherited + epsilon(scalar) * reach + 2.0 * min_normal(scalar);
    Slot::within(bits, error, mark).provided(is_plain & (inherited > 0.0) & (reach < greatest(scalar)))
}

/// Widens a fused result by what rounding the product first may change.
#[cold]
fn with_split(fused: Slot, lane: &Lane, context: Context) -> Slot {
    let scalar = lane.types[0];
    let [a, b, c] = lane.slots;
    let [x, y, z] = lane.slots.map(|slot| slot.float(scalar));
    let product = (x.abs() + a.error()) * (y.abs() + b.error());
    let is_product_exact = a.error() + b.error() == 0.0
        && libm::fma(x, y, -nearest(scalar, x * y)) == 0.0
        && (product >= min_normal(scalar) || x == 0.0 || y == 0.0);
    if is_product_exact || !x.is_finite() || !y.is_finite() || (!z.is_finite() && product < greatest(scalar)) {
        return fused;
    }
    let reach = product + z.abs() + c.error();
    let error = fused.error() + 2.0 * epsilon(scalar) * reach + 2.0 * min_normal(scalar);
    let mark = fused.mark.max(context.mark(Cause::Contraction));
    Slot::within(fused.bits, if reach < greatest(scalar) { error } else { f64::INFINITY }, mark)
}
