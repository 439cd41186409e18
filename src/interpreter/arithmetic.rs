//! C's operators on one lane, with a bound on how far another legal execution can be from this one.
//!
//! # Algorithm
//!
//! OpenCL lets a driver fuse a product with a sum, flush denormals, and miss a quotient by some ULP. The interpreter
//! computes one legal result, and carries a running error bound beside it (Higham, *Accuracy and Stability of Numerical
//! Algorithms*, section 3.3). A [`Slot`] holds the value, the bound, and a [`Mark`] that names the freedom behind it.
//!
//! `+`, `-` and `*` are correctly rounded, so exact operands give an exact result. A bound starts in these places:
//!
//! - **A product that may be fused.** It stays exact, but remembers what rounding took from it. A sum that uses the
//!   product takes that amount as its error.
//! - **A `float` quotient.** It may be off by 2.5 ULP, unless the build options ask for correct rounding.
//! - **A denormal that may be flushed.** Its error is its own size.
//! - **A built-in function.** `library` takes the bound from the specification's tables.
//!
//! For operands `x` and `y` with the bounds `dx` and `dy`, the result inherits this error:
//!
//! | Operator | Error |
//! |---|---|
//! | `x + y`, `x - y` | `dx + dy` |
//! | `x * y` | `abs(x) * dy + abs(y) * dx + dx * dy` |
//! | `x / y` | `(dx + abs(x / y) * dy) / (abs(y) - dy)`, or infinite if `y` may be 0 |
//!
//! The two executions then each round their result, which adds one ULP. The other may also flush its result, which
//! adds the smallest normal number. A comparison is exact if its operands are further apart than their bounds.
//!
//! The bounds are safe but not tight: they do not see that two errors cancel, as in `x - x`. Under unsafe
//! math options, and where a value may overflow, the bound is infinite.

use half::f16;

use super::code::Relation;
use super::context::Context;
use super::value::{Attempt, Cause, Mark, Slot, extend, pack, pack_positive, unpack};
use crate::syntax::Scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

impl Operator {
    const SPELLINGS: [(&str, Operator); 10] = [
        ("+", Operator::Add),
        ("-", Operator::Subtract),
        ("*", Operator::Multiply),
        ("/", Operator::Divide),
        ("%", Operator::Remainder),
        ("&", Operator::And),
        ("|", Operator::Or),
        ("^", Operator::Xor),
        ("<<", Operator::ShiftLeft),
        (">>", Operator::ShiftRight),
    ];

    pub fn parse(text: &str) -> Option<Operator> {
        Self::SPELLINGS.iter().find(|(spelling, _)| *spelling == text).map(|(_, operator)| *operator)
    }

    pub fn spelling(self) -> &'static str {
        Self::SPELLINGS[self as usize].0
    }
}

#[inline(always)]
fn fitting(scalar: Scalar, result: Option<i64>) -> Option<u64> {
    let bits = result? as u64;
    (extend(scalar, bits) == bits).then_some(bits)
}

/// `None` on signed overflow, and for a division that has no value.
#[inline(always)]
pub(super) fn integer_bits(operator: Operator, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    let count = b as u32 & (scalar.bits() - 1);
    let x = a as i64;
    let y = b as i64;
    match (operator, scalar.is_signed_integer()) {
        (Operator::And, _) => Some(a & b),
        (Operator::Or, _) => Some(a | b),
        (Operator::Xor, _) => Some(a ^ b),
        (Operator::ShiftLeft, _) => Some(extend(scalar, a << count)),
        (Operator::ShiftRight, true) => Some((x >> count) as u64),
        (Operator::ShiftRight, false) => Some(a >> count),
        // These cannot overflow 64 bits, and without that check they can be vectorised.
        (Operator::Add, true) if scalar == Scalar::Int => fitting(scalar, Some(x.wrapping_add(y))),
        (Operator::Subtract, true) if scalar == Scalar::Int => fitting(scalar, Some(x.wrapping_sub(y))),
        (Operator::Multiply, true) if scalar == Scalar::Int => {
            fitting(scalar, Some(i64::from(x as i32) * i64::from(y as i32)))
        }
        (Operator::Add, true) => fitting(scalar, x.checked_add(y)),
        (Operator::Subtract, true) => fitting(scalar, x.checked_sub(y)),
        (Operator::Multiply, true) => fitting(scalar, x.checked_mul(y)),
        (Operator::Divide, true) => fitting(scalar, x.checked_div(y)),
        (Operator::Remainder, true) => {
            x.checked_rem(y).filter(|_| y != -1 || fitting(scalar, x.checked_neg()).is_some()).map(|rest| rest as u64)
        }
        (Operator::Add, false) => Some(extend(scalar, a.wrapping_add(b))),
        (Operator::Subtract, false) => Some(extend(scalar, a.wrapping_sub(b))),
        (Operator::Multiply, false) => Some(extend(scalar, a.wrapping_mul(b))),
        (Operator::Divide, false) => a.checked_div(b),
        (Operator::Remainder, false) => a.checked_rem(b),
    }
}

/// `None` on signed overflow.
pub(super) fn integer(operator: Operator, scalar: Scalar, a: Slot, b: Slot, context: Context) -> Option<Slot> {
    let mark = a.mark.max(b.mark);
    let bits = match integer_bits(operator, scalar, a.bits, b.bits) {
        Some(bits) => bits,
        None if mark.is_meaningless() => 0,
        None if matches!(operator, Operator::Divide | Operator::Remainder) => {
            return Some(Slot::derived(0, context.mark(Cause::Division)));
        }
        None => return None,
    };
    let is_address = |slot: Slot| slot.mark.cause() == Some(Cause::Address);
    let moves_address = match operator {
        Operator::Add => a.mark.is_exact() || b.mark.is_exact(),
        Operator::Subtract => b.mark.is_exact(),
        _ => false,
    };
    let is_changed = mark.cause() == Some(Cause::Address) && !moves_address;
    let mark = if is_changed { Mark::new(Cause::AddressBits, mark.site()) } else { mark };
    Some(match operator {
        Operator::And if masks_all_unspecified(a, b, scalar) || masks_all_unspecified(b, a, scalar) => {
            Slot::exact(bits)
        }
        // The distance between two addresses in one object is the same everywhere.
        Operator::Subtract if is_address(a) && is_address(b) && a.bits >> 32 == b.bits >> 32 && a.bits >> 32 != 0 => {
            Slot::exact(bits)
        }
        Operator::Add | Operator::Subtract if !mark.is_exact() => {
            bounded_integer(scalar, bits, a.error() + b.error(), mark)
        }
        _ => Slot::derived(bits, mark),
    })
}

/// Whether `mask` clears every byte of `value` that is not specified.
fn masks_all_unspecified(value: Slot, mask: Slot, scalar: Scalar) -> bool {
    let specified = if value.mark.is_meaningless() { value.extra } else { 0 };
    mask.mark.is_exact()
        && (0..scalar.size()).all(|byte| specified >> byte & 1 == 1 || (mask.bits >> (8 * byte)) as u8 == 0)
}

/// The bound holds only if no value within it wraps around.
fn bounded_integer(scalar: Scalar, bits: u64, error: f64, mark: Mark) -> Slot {
    let value = Slot::exact(bits).integer(scalar) as f64;
    let (least, most) = scalar.range();
    let may_wrap = value - error < least as f64 || value + error > most as f64;
    Slot::within(bits, if may_wrap { f64::INFINITY } else { error }, mark)
}

/// A marked integer as another integer type.
pub(super) fn wrap(target: Scalar, value: Slot) -> Slot {
    let bits = extend(target, value.bits);
    let all_bytes = (1 << target.size()) - 1;
    match value.mark.is_meaningless() {
        true if value.extra & all_bytes == all_bytes => Slot::exact(bits),
        true => Slot { bits, ..value },
        false => bounded_integer(target, bits, value.error(), value.mark),
    }
}

#[inline(always)]
pub(super) fn order(is_ulong: bool, a: u64, b: u64) -> Option<std::cmp::Ordering> {
    let flip = u64::from(is_ulong) << 63;
    Some(((a ^ flip) as i64).cmp(&((b ^ flip) as i64)))
}

/// Whether a relation holds between integers, and the mark if another execution might say otherwise.
pub(super) fn compare_integers(relation: Relation, scalar: Scalar, a: Slot, b: Slot) -> (bool, Mark) {
    let holds = relation.holds(order(scalar == Scalar::Ulong, a.bits, b.bits));
    let distance = a.integer(scalar).abs_diff(b.integer(scalar)) as f64;
    let error = a.error() + b.error();
    (holds, if distance > error || error == 0.0 { Mark::EXACT } else { a.mark.max(b.mark) })
}

/// Whether a relation holds, if the operands are so far apart that all executions agree.
#[inline(always)]
fn compare_apart(relation: Relation, scalar: Scalar, a: Slot, b: Slot) -> Option<bool> {
    let x = a.float(scalar);
    let y = b.float(scalar);
    let are_apart = (x - y).abs() > a.error() + b.error() + 2.0 * FloatFormat::of(scalar).min_normal;
    are_apart.then_some(relation.holds(x.partial_cmp(&y)))
}

/// The same, or if they are one exact value that is not denormal. `None` if one breaks a promise to be finite.
#[inline(always)]
pub(super) fn compare_plainly(relation: Relation, scalar: Scalar, a: Slot, b: Slot, context: Context) -> Option<bool> {
    let x = a.float(scalar);
    let y = b.float(scalar);
    let are_same = (x == y) & a.mark.max(b.mark).is_exact() & !FloatFormat::of(scalar).is_denormal(x);
    let is_plain = (are_same | compare_apart(relation, scalar, a, b).is_some())
        & (!context.math.is_finite_only | (x.is_finite() & y.is_finite()));
    is_plain.then_some(relation.holds(x.partial_cmp(&y)))
}

pub(super) fn compare_floats(relation: Relation, scalar: Scalar, a: Slot, b: Slot, context: Context) -> (bool, Mark) {
    if let Some(holds) = compare_apart(relation, scalar, a, b) {
        return (holds, Mark::EXACT);
    }
    let x = a.float(scalar);
    let y = b.float(scalar);
    let holds = relation.holds(x.partial_cmp(&y));
    let [a, b] = [a, b].map(|operand| flushable(scalar, operand, context));
    let error = a.error() + b.error();
    if error == 0.0 || (x - y).abs() > error {
        (holds, Mark::EXACT)
    } else {
        (holds != context.choices.takes_other(), a.mark.max(b.mark))
    }
}

struct FloatFormat {
    epsilon: f64,
    min_normal: f64,
    greatest: f64,
}

impl FloatFormat {
    #[inline(always)]
    fn of(scalar: Scalar) -> FloatFormat {
        let [epsilon, min_normal, greatest] = match scalar {
            Scalar::Half => [f16::EPSILON, f16::MIN_POSITIVE, f16::MAX].map(f16::to_f64_const),
            Scalar::Float => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            _ => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
        };
        FloatFormat { epsilon, min_normal, greatest }
    }

    #[inline(always)]
    fn is_denormal(&self, value: f64) -> bool {
        (value != 0.0) & (value.abs() < self.min_normal)
    }
}

/// The nearest value of a type. An `f64` has enough spare bits that rounding twice changes no operator's result.
#[inline(always)]
pub(super) fn float_bits(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::Half => f16::from_f64(value).to_bits().into(),
        Scalar::Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// A denormal, with the chance that it is taken as zero.
pub(super) fn flushable(scalar: Scalar, slot: Slot, context: Context) -> Slot {
    let may_flush = scalar != Scalar::Double || context.math.may_flush_double;
    match slot.float(scalar) {
        value if may_flush && FloatFormat::of(scalar).is_denormal(value) => {
            Slot::within(slot.bits, slot.error() + value.abs(), slot.mark.max(context.mark(Cause::Denormal)))
        }
        _ => slot,
    }
}

/// `may_fuse` says whether a product may be contracted with the sum that it goes into.
pub(super) fn float(operator: Operator, may_fuse: bool, scalar: Scalar, a: Slot, b: Slot, context: Context) -> Slot {
    plain_float(operator, may_fuse, scalar, a, b, context)
        .result()
        .unwrap_or_else(|| any_float(operator, may_fuse, scalar, a, b, context))
}

/// The same, where the type and the values are ordinary.
#[inline(always)]
pub(super) fn plain_float(
    operator: Operator,
    may_fuse: bool,
    scalar: Scalar,
    a: Slot,
    b: Slot,
    context: Context,
) -> Attempt {
    match scalar {
        Scalar::Float => ordinary_float(operator, may_fuse, Scalar::Float, a, b, context),
        Scalar::Double => ordinary_float(operator, may_fuse, Scalar::Double, a, b, context),
        _ => Attempt::FAILED,
    }
}

#[inline(always)]
fn apply(operator: Operator, x: f64, y: f64) -> f64 {
    match operator {
        Operator::Add => x + y,
        Operator::Subtract => x - y,
        Operator::Multiply => x * y,
        _ => x / y,
    }
}

#[inline(always)]
fn is_ordinary(scalar: Scalar, bits: u64) -> bool {
    match scalar {
        Scalar::Float => ((bits as u32) << 1 == 0) | f32::from_bits(bits as u32).is_normal(),
        _ => (bits << 1 == 0) | f64::from_bits(bits).is_normal(),
    }
}

/// Fails if a denormal, an infinity or a NaN is involved.
#[inline(always)]
fn ordinary_float(operator: Operator, may_fuse: bool, scalar: Scalar, a: Slot, b: Slot, context: Context) -> Attempt {
    let bits = float_bits(scalar, apply(operator, a.float(scalar), b.float(scalar)));
    let is_plain = is_ordinary(scalar, a.bits) & is_ordinary(scalar, b.bits) & is_ordinary(scalar, bits);
    if context.math.is_unsafe {
        Slot::derived(bits, a.mark.max(b.mark).max(context.mark(Cause::FastMath))).provided(is_plain)
    } else {
        bounded_float(operator, may_fuse, scalar, [a, b], bits, context)
            .provided(is_plain & !context.math.ignores_zero_sign)
    }
}

#[inline(always)]
fn bounded_float(
    operator: Operator,
    may_fuse: bool,
    scalar: Scalar,
    [a, b]: [Slot; 2],
    bits: u64,
    context: Context,
) -> Slot {
    let x = a.float(scalar);
    let y = b.float(scalar);
    let format = FloatFormat::of(scalar);
    let result = Slot::exact(bits).float(scalar);
    let mark = a.mark.max(b.mark);
    let (error, mark) = match operator {
        Operator::Add | Operator::Subtract if mark.is_exact() && a.extra | b.extra == 0 => return Slot::exact(bits),
        Operator::Add | Operator::Subtract => {
            (unpack(a.extra) + unpack(b.extra), if mark.is_exact() { context.mark(Cause::Contraction) } else { mark })
        }
        Operator::Multiply if mark.is_exact() => {
            return Slot { bits, mark, extra: if may_fuse { pack(lost_in_product(scalar, x, y, result)) } else { 0 } };
        }
        Operator::Multiply => (x.abs() * b.error() + (y.abs() + b.error()) * a.error(), mark),
        _ => {
            let is_correctly_rounded = scalar != Scalar::Float || context.math.divides_exactly || x == 0.0;
            if mark.is_exact() && is_correctly_rounded {
                return Slot::exact(bits);
            }
            let inherited = (a.error() + result.abs() * b.error()) / (y.abs() - b.error()).max(0.0);
            let own = if is_correctly_rounded { 0.0 } else { 2.5 * format.epsilon * (result.abs() + inherited) };
            (inherited + own, mark.max(context.mark(Cause::Rounding)))
        }
    };
    if error == 0.0 && !mark.is_meaningless() {
        // Only the sign of a zero is left to differ.
        return if result == 0.0 { Slot::within(bits, 0.0, mark) } else { Slot::exact(bits) };
    }
    // This execution and the other each round once more, and the other may flush.
    // A loop's speed is that of the chain from one bound to the next, so all else is kept off it.
    if result.abs() + error <= format.greatest && !mark.is_meaningless() {
        let error = error * (1.0 + format.epsilon) + (format.epsilon * result.abs() + format.min_normal);
        return Slot { bits, mark, extra: pack_positive(error) };
    }
    Slot::within(bits, f64::INFINITY, mark)
}

#[inline(always)]
fn lost_in_product(scalar: Scalar, x: f64, y: f64, product: f64) -> f64 {
    if scalar != Scalar::Double {
        return x * y - product;
    }
    let digits = |value: f64| 53 - (value.to_bits() | 1 << 52).trailing_zeros();
    if digits(x) + digits(y) <= 53 || digits(x).min(digits(y)) == 1 { 0.0 } else { product * f64::EPSILON / 2.0 }
}

#[cold]
fn any_float(operator: Operator, may_fuse: bool, scalar: Scalar, a: Slot, b: Slot, context: Context) -> Slot {
    let x = a.float(scalar);
    let y = b.float(scalar);
    let format = FloatFormat::of(scalar);
    let unrounded = apply(operator, x, y);
    let bits = float_bits(scalar, unrounded);
    let [a, b] = [a, b].map(|operand| flushable(scalar, operand, context));
    let result = Slot::exact(bits).float(scalar);
    let mark = a.mark.max(b.mark);
    if context.math.is_unsafe {
        return Slot::derived(bits, mark.max(context.mark(Cause::FastMath)));
    }
    if !(result.is_finite() && y.is_finite()) {
        let overflows = x.is_finite() && y.is_finite() && y != 0.0;
        // An overflowing product does not overflow inside a fused add.
        let may_be_fused = matches!(operator, Operator::Add | Operator::Subtract)
            && [a, b].iter().any(|operand| operand.mark.is_exact() && unpack(operand.extra).is_infinite());
        let divides_by_either_zero = operator == Operator::Divide && y == 0.0 && !b.mark.is_exact();
        let has_sure_nan = [(x, a), (y, b)].iter().any(|(value, slot)| value.is_nan() && slot.error() == 0.0);
        return if has_sure_nan && !mark.is_meaningless() {
            Slot::within(bits, 0.0, context.mark(Cause::NanBits))
        } else if a.error() + b.error() > 0.0 || divides_by_either_zero {
            Slot::derived(bits, mark)
        } else if may_be_fused {
            Slot::derived(bits, context.mark(Cause::Contraction))
        } else if result.is_nan() {
            Slot::within(bits, 0.0, context.mark(Cause::NanBits))
        } else if overflows && scalar == Scalar::Half {
            Slot::derived(bits, context.mark(Cause::Rounding))
        } else if overflows && may_fuse {
            Slot { bits, mark: Mark::EXACT, extra: pack(f64::INFINITY) }
        } else {
            Slot::exact(bits)
        };
    }
    let mut slot = flushable(scalar, bounded_float(operator, may_fuse, scalar, [a, b], bits, context), context);
    // Devices may round `half` toward zero, or keep it as a float for a while.
    if scalar == Scalar::Half && (result != unrounded || operator == Operator::Divide) {
        let error = slot.error() + format.epsilon * result.abs().max(format.min_normal);
        slot = Slot::within(bits, error, slot.mark.max(context.mark(Cause::Rounding)));
    }
    if result == 0.0 && context.math.ignores_zero_sign && slot.mark.is_exact() {
        slot = Slot::within(bits, 0.0, context.mark(Cause::ZeroSign));
    }
    slot
}

/// The same bits as other lanes. `from` has as many bytes as `to`, but for the fourth lane of a 3-vector.
pub(super) fn reinterpret(source: Scalar, from: &[Slot], target: Scalar, to: &mut [Slot], context: Context) {
    let padding = Slot::derived(0, context.mark(Cause::Padding));
    for (lane, slot) in to.iter_mut().enumerate() {
        let mut bits = 0;
        let mut mark = Mark::EXACT;
        let mut specified = 0;
        for byte in 0..target.size() {
            let at = lane * target.size() + byte;
            let part = from.get(at / source.size()).unwrap_or(&padding);
            let within = at % source.size();
            bits |= (part.bits >> (8 * within) & 0xff) << (8 * byte);
            if part.mark.is_exact() || (part.mark.is_meaningless() && part.extra >> within & 1 == 1) {
                specified |= 1 << byte;
            } else {
                mark = mark.max(part.mark);
            }
        }
        *slot = Slot::derived(extend(target, bits), mark);
        if mark.is_meaningless() {
            slot.extra = specified;
        }
    }
}
