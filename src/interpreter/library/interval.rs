//! The values that a slot may hold in other legal executions, and the slot that stands for a range of results.

use super::rounding::{float_bits, nearest};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Cause, Mark, Slot, extend};
use crate::syntax::Scalar;
use crate::syntax::builtins::numeric::{greatest, min_normal};

/// `value` is this execution's. A marked zero or NaN may have either sign.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval<T> {
    pub value: T,
    pub low: T,
    pub high: T,
    pub mark: Mark,
}

impl<T: Copy> Interval<T> {
    #[inline(always)]
    pub fn point(value: T, mark: Mark) -> Self {
        Interval { value, low: value, high: value, mark }
    }

    /// Through a function that never decreases.
    pub fn map<U>(self, function: impl Fn(T) -> U) -> Interval<U> {
        Interval { value: function(self.value), low: function(self.low), high: function(self.high), mark: self.mark }
    }
}

impl Interval<i128> {
    pub fn of_integer(scalar: Scalar, slot: Slot) -> Self {
        let value = slot.integer(scalar);
        let error = slot.error() as i128;
        let (least, most) = scalar.range();
        let low = value.saturating_sub(error).max(least);
        let high = value.saturating_add(error).min(most);
        Interval { value, low, high, mark: slot.mark }
    }

    /// Where a function that is monotonic on either side of zero has its extremes.
    pub fn extremes(self) -> Points<i128> {
        let count = if self.low == self.high { 1 } else { 2 + usize::from(self.low < 0 && 0 < self.high) };
        Points { values: [self.low, self.high, 0, 0], count }
    }

    /// Goes to the far end, if this run tries the other choices.
    pub fn chosen(self, context: Context) -> Self {
        if self.low == self.high || self.mark.is_meaningless() || !context.choices.takes_other() {
            return self;
        }
        Interval { value: if self.value - self.low > self.high - self.value { self.low } else { self.high }, ..self }
    }

    /// Wraps to the type. The bound is lost if the ends wrap differently.
    pub fn slot(self, scalar: Scalar) -> Slot {
        let bits = extend(scalar, self.value as u64);
        if self.mark.is_meaningless() || scalar.wrap(self.high) - scalar.wrap(self.low) != self.high - self.low {
            return Slot::derived(bits, self.mark);
        }
        match (self.high - self.value).max(self.value - self.low) {
            0 => Slot::exact(bits),
            error if error < 1 << 53 => Slot::within(bits, error as f64, self.mark),
            error => Slot::within(bits, (error as f64).next_up(), self.mark),
        }
    }
}

impl Interval<f64> {
    /// A floating-point operand as it is held.
    #[inline(always)]
    pub fn of_float(scalar: Scalar, slot: Slot) -> Self {
        let value = slot.float(scalar);
        let error = slot.error();
        if error == 0.0 || (value.is_infinite() && error.is_finite()) {
            Interval::point(value, slot.mark)
        } else if (value + error).is_finite() {
            // Rounding is monotonic, so no value of the type is lost from between the ends.
            let end = |end| nearest(scalar, end).clamp(-greatest(scalar), greatest(scalar));
            Interval { value, low: end(value - error), high: end(value + error), mark: slot.mark }
        } else {
            Interval::unbounded(value, slot.mark)
        }
    }

    /// An operand as arithmetic may see it, under the build options.
    #[inline(always)]
    pub fn of_operand(scalar: Scalar, slot: Slot, context: Context) -> Self {
        if !scalar.is_float() {
            let value = slot.integer(scalar) as f64;
            return if slot.error() == 0.0 {
                Self::point(value, Mark::EXACT)
            } else {
                Self::unbounded(value, slot.mark)
            };
        }
        let interval = Interval::of_float(scalar, slot);
        if context.math.is_finite_only && !interval.value.is_finite() {
            Interval::unbounded(interval.value, slot.mark.max(context.mark(Cause::Domain)))
        } else if context.math.ignores_zero_sign && interval.value == 0.0 {
            Interval { mark: slot.mark.max(context.mark(Cause::ZeroSign)), ..interval }
        } else if may_flush(scalar, context) {
            interval.flushed(scalar, context)
        } else {
            interval
        }
    }

    /// It may even be a NaN.
    pub fn unbounded(value: f64, mark: Mark) -> Self {
        Interval { value, low: f64::NEG_INFINITY, high: f64::INFINITY, mark }
    }

    #[inline(always)]
    pub fn is_unbounded(self) -> bool {
        self.low == f64::NEG_INFINITY && self.high == f64::INFINITY
    }

    #[inline(always)]
    pub fn error(self) -> f64 {
        match self.low < self.high {
            true if self.is_unbounded() => f64::INFINITY,
            true => (self.high - self.value).max(self.value - self.low),
            false => 0.0,
        }
    }

    /// With zero among its values, if a denormal is.
    #[inline(always)]
    pub fn flushed(self, scalar: Scalar, context: Context) -> Self {
        let least = min_normal(scalar);
        if self.low < least && self.high > -least && (self.low != 0.0 || self.high != 0.0) {
            let mark = self.mark.max(context.mark(Cause::Denormal));
            Interval { value: self.value, low: self.low.min(0.0), high: self.high.max(0.0), mark }
        } else {
            self
        }
    }

    /// Where a function that is monotonic on either side of zero has its extremes.
    #[inline(always)]
    pub fn extremes(self) -> Points<f64> {
        let (values, count) = match self {
            _ if self.mark.is_exact() => ([self.value; 4], 1),
            _ if self.value.is_nan() => ([self.value, -self.value, 0.0, 0.0], 2),
            Interval { low, high, .. } => ([low, high, 0.0, -0.0], if low <= 0.0 && 0.0 <= high { 4 } else { 2 }),
        };
        Points { values, count }
    }

    /// Its values must be of type `scalar`.
    pub fn slot(self, scalar: Scalar, context: Context) -> Slot {
        let bits = float_bits(scalar, self.value);
        match self.error() {
            0.0 if self.value.is_nan() => nan(scalar, context),
            0.0 if self.value != 0.0 || self.mark.is_exact() => Slot::exact(bits),
            error => Slot::within(bits, if self.value.is_finite() { error } else { f64::INFINITY }, self.mark),
        }
    }
}

/// A result that is a NaN on every device.
pub(super) fn nan(scalar: Scalar, context: Context) -> Slot {
    Slot::within(float_bits(scalar, f64::NAN), 0.0, context.mark(Cause::NanBits))
}

#[inline(always)]
pub(super) fn may_flush(scalar: Scalar, context: Context) -> bool {
    scalar != Scalar::Double || context.math.may_flush_double
}

/// Whether no build option loosens arithmetic on normal numbers and zeros.
#[inline(always)]
pub(super) fn is_strict(context: Context) -> bool {
    !(context.math.is_unsafe | context.math.ignores_zero_sign)
}

/// The nearest value to `value`, where other executions come within `error` of that before they overflow or flush.
#[inline(always)]
pub(super) fn approximately(scalar: Scalar, value: f64, error: f64, mark: Mark, may_flush: bool) -> Slot {
    let bits = float_bits(scalar, value);
    let size = nearest(scalar, value).abs();
    let flushed = if may_flush && size - error < min_normal(scalar) { min_normal(scalar) } else { 0.0 };
    Slot::within(bits, if size + error <= greatest(scalar) { error + flushed } else { f64::INFINITY }, mark)
}

/// A truth value that other executions may find otherwise, unless `taint` is exact.
pub(super) fn truth(holds: bool, taint: Mark, context: Context) -> Slot {
    if taint.is_exact() {
        return Slot::exact(holds.into());
    }
    Slot::within((holds != (!taint.is_meaningless() && context.choices.takes_other())).into(), 1.0, taint)
}

/// The first `count` values.
pub(super) struct Points<T> {
    values: [T; 4],
    count: usize,
}

/// Visits every way to take one point on each axis, until `visit` gives `None`.
#[inline(always)]
pub(super) fn each_corner<T: Copy>(
    [x, y, z]: [Points<T>; 3],
    mut visit: impl FnMut([T; 3]) -> Option<()>,
) -> Option<()> {
    for x in &x.values[..x.count] {
        for y in &y.values[..y.count] {
            for z in &z.values[..z.count] {
                visit([*x, *y, *z])?;
            }
        }
    }
    Some(())
}
