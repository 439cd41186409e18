//! Rounding to the floating-point types. Their values are held in an `f64`, which has room for all of them.

use half::f16;

use crate::syntax::Scalar;
use crate::syntax::builtins::Rounding;
use crate::syntax::builtins::numeric::{format, greatest, min_normal, ulp};

#[inline(always)]
pub(super) fn nearest(scalar: Scalar, value: f64) -> f64 {
    match scalar {
        Scalar::Half => round(scalar, value, Rounding::Nearest),
        Scalar::Float => (value as f32).into(),
        _ => value,
    }
}

/// The bits of the nearest value of type `scalar`.
#[inline(always)]
pub(super) fn float_bits(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        // `f16::from_f64` alone may round twice.
        Scalar::Half => f16::from_f64(nearest(scalar, value)).to_bits().into(),
        Scalar::Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

#[inline(always)]
pub(super) fn to_whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Up => value.ceil(),
        Rounding::Down => value.floor(),
    }
}

pub(super) fn round(scalar: Scalar, value: f64, rounding: Rounding) -> f64 {
    if scalar == Scalar::Double || !value.is_finite() {
        return value;
    }
    let step = ulp(scalar, value);
    let rounded = to_whole(value / step, rounding) * step;
    match rounded.abs() <= greatest(scalar) {
        true => rounded,
        false if is_toward_zero(rounding, value < 0.0) => greatest(scalar).copysign(value),
        false => f64::INFINITY.copysign(value),
    }
}

/// Rounds once, although an `f64` cannot hold every integer.
pub(super) fn round_integer(scalar: Scalar, value: i128, rounding: Rounding) -> f64 {
    let magnitude = value.unsigned_abs() as u64;
    let dropped_bits = (64 - magnitude.leading_zeros()).saturating_sub(format(scalar).0 as u32);
    let kept = magnitude >> dropped_bits;
    let step = 1u64 << dropped_bits;
    let dropped = magnitude % step;
    let rounds_away = match rounding {
        Rounding::Nearest => 2 * dropped + kept % 2 > step,
        _ => dropped != 0 && !is_toward_zero(rounding, value < 0),
    };
    let rounded = (kept + u64::from(rounds_away)) as f64 * step as f64;
    round(scalar, if value < 0 { -rounded } else { rounded }, rounding)
}

fn is_toward_zero(rounding: Rounding, is_negative: bool) -> bool {
    rounding == Rounding::Zero || rounding == if is_negative { Rounding::Up } else { Rounding::Down }
}

/// Whether every device treats the value alike: it is zero or normal.
#[inline(always)]
pub(super) fn is_ordinary(scalar: Scalar, value: f64) -> bool {
    (value == 0.0) | ((value.abs() >= min_normal(scalar)) & (value.abs() <= greatest(scalar)))
}
