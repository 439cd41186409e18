//! Reductions and scans over the values of a group.

use crate::interpreter::arithmetic::{self, Operator};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Cause, Mark, Slot, extend};
use crate::syntax::Scalar;
use crate::syntax::builtins::Fold;

/// The identity, and then the total after each value. The order in which a device adds them is open.
pub(in crate::interpreter) fn running_totals(
    fold: Fold,
    scalar: Scalar,
    values: &[Slot],
    context: Context,
) -> Vec<Slot> {
    let bound = |float: f64, integer: fn((i128, i128)) -> i128| match scalar.is_float() {
        true => arithmetic::float_bits(scalar, float),
        false => extend(scalar, integer(scalar.range()) as u64),
    };
    let mut total = Slot::exact(match fold {
        Fold::Add | Fold::Or | Fold::Xor | Fold::LogicalOr | Fold::LogicalXor => 0,
        Fold::Multiply | Fold::LogicalAnd => bound(1.0, |_| 1),
        Fold::And => extend(scalar, u64::MAX),
        Fold::Min => bound(f64::INFINITY, |range| range.1),
        Fold::Max => bound(f64::NEG_INFINITY, |range| range.0),
    });
    let epsilon = [2f64.powi(-10), f32::EPSILON.into(), f64::EPSILON][scalar.size().ilog2().max(1) as usize - 1];
    let mut totals = vec![total];
    let mut magnitude = 0.0;
    let mut inherited = 0.0;
    let mut are_whole = true;
    for (count, &value) in (0..).zip(values) {
        let value = if scalar.is_float() { arithmetic::flushable(scalar, value, context) } else { value };
        let mut mark = total.mark.max(value.mark);
        total = match (fold, scalar.is_float()) {
            (_, false) => Slot::derived(integer_total(fold, scalar, total, value), mark),
            // In another order the product may overflow, or underflow.
            (Fold::Multiply, true) => {
                let bits = arithmetic::float_bits(scalar, total.float(scalar) * value.float(scalar));
                Slot::derived(bits, mark.max(context.mark(Cause::Rounding)))
            }
            (Fold::Add, true) => {
                let bits = arithmetic::float(
                    Operator::Add,
                    false,
                    scalar,
                    Slot::exact(total.bits),
                    Slot::exact(value.bits),
                    context,
                )
                .bits;
                magnitude += value.float(scalar).abs();
                inherited += value.error();
                are_whole &= value.float(scalar).fract() == 0.0 && magnitude * epsilon <= 1.0 && value.mark.is_exact();
                mark = mark.max(if are_whole { Mark::EXACT } else { context.mark(Cause::Rounding) });
                if are_whole && magnitude == 0.0 && value.float(scalar).is_sign_negative() {
                    Slot::within(bits, 0.0, context.mark(Cause::ZeroSign))
                } else if are_whole {
                    Slot::exact(bits)
                } else {
                    Slot::within(bits, inherited + f64::from(count + 1) * epsilon * (magnitude + inherited), mark)
                }
            }
            (_, true) => {
                let x = total.float(scalar);
                let y = value.float(scalar);
                let bits = arithmetic::float_bits(scalar, if fold == Fold::Min { x.min(y) } else { x.max(y) });
                if y.is_nan() {
                    Slot::derived(bits, mark.max(context.mark(Cause::Device)))
                } else if x == 0.0 && y == 0.0 && mark.is_exact() {
                    Slot::within(bits, 0.0, context.mark(Cause::ZeroSign))
                } else if mark.is_exact() {
                    Slot::exact(bits)
                } else {
                    Slot::within(bits, total.error().max(value.error()), mark)
                }
            }
        };
        totals.push(if scalar.is_float() { arithmetic::flushable(scalar, total, context) } else { total });
    }
    totals
}

fn integer_total(fold: Fold, scalar: Scalar, total: Slot, value: Slot) -> u64 {
    let x = total.integer(scalar);
    let y = value.integer(scalar);
    let total = match fold {
        Fold::Add => x + y,
        Fold::Multiply => x.wrapping_mul(y),
        Fold::Min => x.min(y),
        Fold::Max => x.max(y),
        Fold::And => x & y,
        Fold::Or => x | y,
        Fold::Xor => x ^ y,
        Fold::LogicalAnd => x & i128::from(y != 0),
        Fold::LogicalOr => x | i128::from(y != 0),
        Fold::LogicalXor => x ^ i128::from(y != 0),
    };
    extend(scalar, total as u64)
}
