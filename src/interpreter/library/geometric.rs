//! `dot`, `cross`, `length`, `distance` and `normalize`.

use super::interval::{Interval, approximately, is_strict, may_flush, nan};
use super::rounding::{float_bits, nearest};
use crate::interpreter::context::Context;
use crate::interpreter::value::{Attempt, Cause, Mark, Slot};
use crate::syntax::builtins::numeric::{Geometric, epsilon, greatest, min_normal, ulp};
use crate::syntax::{Number, Scalar};

/// The error of our own `double` arithmetic, in its ulps.
const OWN_ULPS: f64 = 4.0;

#[derive(Clone, Copy, Default)]
struct BoundedLane {
    value: f64,
    error: f64,
    mark: Mark,
}

/// Lanes that the argument lacks are zero.
type Vector = [BoundedLane; 4];

struct Geometry {
    scalar: Scalar,
    is_fast: bool,
    ulps: f64,
    context: Context,
}

pub(super) fn evaluate(
    operation: Geometric,
    is_fast: bool,
    number: Number,
    arguments: &[Slot],
    results: &mut [Slot],
    context: Context,
) {
    // The usual type gets a copy of its own, in which all that depends on the type is folded.
    match number.scalar {
        Scalar::Float => {
            of_type(operation, is_fast, Number { scalar: Scalar::Float, ..number }, arguments, results, context)
        }
        _ => of_type(operation, is_fast, number, arguments, results, context),
    }
}

#[inline(always)]
fn of_type(
    operation: Geometric,
    is_fast: bool,
    Number { scalar, lanes }: Number,
    arguments: &[Slot],
    results: &mut [Slot],
    context: Context,
) {
    let geometry = Geometry { scalar, is_fast, ulps: operation.ulps(is_fast, lanes).of(scalar), context };
    let (p, q) = arguments.split_at(lanes);
    let p = geometry.vector(p);
    let q = geometry.vector(q);
    match operation {
        Geometric::Dot => results[0] = geometry.dot(&p[..lanes], &q[..lanes], largest(p.iter()).max(largest(q.iter()))),
        Geometric::Cross => {
            let largest = largest(p[..3].iter().chain(&q[..3]));
            results.fill(Slot::exact(0));
            for (lane, result) in results.iter_mut().take(3).enumerate() {
                let next = (lane + 1) % 3;
                let last = (lane + 2) % 3;
                let negated = BoundedLane { value: -p[last].value, ..p[last] };
                *result = geometry.dot(&[p[next], negated], &[q[last], q[next]], largest);
            }
        }
        Geometric::Length | Geometric::Distance => {
            results[0] = geometry.length(std::array::from_fn(|lane| BoundedLane {
                value: p[lane].value - q[lane].value,
                error: p[lane].error + q[lane].error,
                mark: p[lane].mark.max(q[lane].mark),
            }));
        }
        Geometric::Normalize => geometry.normalize(p, results),
    }
}

/// Of two vectors of ordinary `float`s, which lie side by side in `slots`.
#[inline(always)]
pub(in crate::interpreter) fn plain_dot<const N: usize>(slots: &[Slot; N], context: Context) -> Attempt {
    let scalar = Scalar::Float;
    let geometry = Geometry { scalar, is_fast: false, ulps: Geometric::Dot.ulps(false, N / 2).of(scalar), context };
    let mut components = [BoundedLane::default(); N];
    let mut is_plain = true;
    for (component, &slot) in components.iter_mut().zip(slots) {
        *component = BoundedLane { value: slot.float(scalar), error: slot.error(), mark: slot.mark };
        is_plain &= geometry.is_ordinary(*component);
    }
    let (p, q) = components.split_at(N / 2);
    let result = geometry.dot(p, q, largest(components.iter()));
    result.provided(is_plain & result.float(scalar).is_finite())
}

/// The largest magnitude that a component with a bound may have.
#[inline(always)]
fn largest<'a>(components: impl Iterator<Item = &'a BoundedLane>) -> f64 {
    let sizes = components.map(|part| part.value.abs() + part.error);
    sizes.fold(0.0, |most, size| if (size > most) & (size < f64::INFINITY) { size } else { most })
}

/// The sum of the components' errors, and their mark.
#[inline(always)]
fn uncertainty(vector: &[BoundedLane]) -> (f64, Mark) {
    vector.iter().fold((0.0, Mark::EXACT), |(error, mark), part| (error + part.error, mark.max(part.mark)))
}

impl Geometry {
    /// Whether every device takes it as it is.
    #[inline(always)]
    fn is_ordinary(&self, BoundedLane { value, error, mark }: BoundedLane) -> bool {
        let is_normal =
            (value.abs() - error >= min_normal(self.scalar)) & (value.abs() + error <= greatest(self.scalar));
        is_normal | ((value == 0.0) & mark.is_exact() & is_strict(self.context))
    }

    #[inline(always)]
    fn vector(&self, slots: &[Slot]) -> Vector {
        let mut vector = Vector::default();
        for (component, slot) in vector.iter_mut().zip(slots) {
            *component = BoundedLane { value: slot.float(self.scalar), error: slot.error(), mark: slot.mark };
            if !self.is_ordinary(*component) {
                let interval = Interval::of_operand(self.scalar, *slot, self.context);
                *component = BoundedLane { value: interval.value, error: interval.error(), mark: interval.mark };
            }
        }
        vector
    }

    #[inline(always)]
    fn dot(&self, p: &[BoundedLane], q: &[BoundedLane], largest: f64) -> Slot {
        let mut sum = 0.0;
        let mut inherited = 0.0;
        let mut reach = 0.0;
        for (a, b) in p.iter().zip(q) {
            sum += a.value * b.value;
            inherited += a.value.abs() * b.error + (b.value.abs() + b.error) * a.error;
            reach += (a.value.abs() + a.error) * (b.value.abs() + b.error);
        }
        // The specification's table has `FLT_EPSILON` for `double` too.
        let allowed = self.ulps * epsilon(self.scalar.min(Scalar::Float)) * largest * largest;
        let underflow = 2.0 * p.len() as f64 * min_normal(self.scalar);
        let error = if reach < greatest(self.scalar) { inherited + allowed + underflow } else { f64::INFINITY };
        self.result(sum, error, uncertainty(p).1.max(uncertainty(q).1))
    }

    fn length(&self, vector: Vector) -> Slot {
        let vector = self.as_squared(vector);
        let length = self.norm(&vector);
        let (inherited, mark) = uncertainty(&vector);
        let error = if self.overflows(length + inherited) { f64::INFINITY } else { inherited };
        self.result(length, error + self.allowed(length + inherited), mark)
    }

    fn normalize(&self, vector: Vector, results: &mut [Slot]) {
        let scalar = self.scalar;
        let mut vector = self.as_squared(vector);
        let (inherited, mut mark) = uncertainty(&vector);
        if inherited == 0.0 && vector.iter().all(|part| part.value == 0.0) {
            for (result, part) in results.iter_mut().zip(vector) {
                *result = Interval::point(part.value, part.mark).slot(scalar, self.context);
            }
            return;
        }
        if inherited == 0.0 && !self.is_fast && !self.context.math.is_unsafe {
            if vector.iter().any(|part| part.value.is_nan()) {
                return results.fill(nan(scalar, self.context));
            }
            if vector.iter().any(|part| part.value.is_infinite()) {
                vector
                    .iter_mut()
                    .for_each(|part| part.value = f64::from(part.value.is_infinite()).copysign(part.value));
            }
        }
        if self.overflows(self.norm(&vector)) {
            mark = mark.max(self.context.mark(Cause::Domain));
        }
        // Scaled by a power of two, so that the length neither overflows nor is denormal.
        let values = vector.map(|part| BoundedLane { error: 0.0, ..part });
        let scale = ulp(Scalar::Double, largest(values.iter())) / f64::EPSILON;
        let length = self.norm(&vector.map(|part| BoundedLane { value: part.value / scale, ..part }));
        let may_overflow = self.overflows(length * scale + inherited);
        let turn = if may_overflow { f64::INFINITY } else { 2.0 * (inherited / scale) / length };
        for (result, part) in results.iter_mut().zip(vector) {
            let value = if length == 0.0 { part.value } else { part.value / scale / length };
            *result = self.result(value, turn + self.allowed(value.abs() + turn), mark);
        }
    }

    fn norm(&self, vector: &Vector) -> f64 {
        match self.scalar {
            Scalar::Double => vector.iter().fold(0.0, |length, part| libm::hypot(length, part.value)),
            _ => vector.iter().map(|part| part.value * part.value).sum::<f64>().sqrt(),
        }
    }

    /// The `fast_` functions square each component, and so may lose a small one.
    fn as_squared(&self, vector: Vector) -> Vector {
        let is_lost =
            |part: BoundedLane| self.is_fast && (part.value.abs() - part.error) < min_normal(self.scalar).sqrt();
        vector
            .map(|part| if is_lost(part) { BoundedLane { error: part.error + part.value.abs(), ..part } } else { part })
    }

    fn overflows(&self, length: f64) -> bool {
        self.is_fast && length * length * (1.0 + 4.0 * epsilon(self.scalar)) > greatest(self.scalar)
    }

    fn allowed(&self, size: f64) -> f64 {
        let own = OWN_ULPS * ulp(Scalar::Double, size);
        self.ulps * ulp(self.scalar, size + own) + own
    }

    /// `error` is measured from `value`, before that is rounded.
    #[inline(always)]
    fn result(&self, value: f64, error: f64, mark: Mark) -> Slot {
        let scalar = self.scalar;
        let context = self.context;
        if context.math.is_unsafe {
            return Slot::derived(float_bits(scalar, value), mark.max(context.mark(Cause::FastMath)));
        }
        let error = error + (value - nearest(scalar, value)).abs();
        approximately(scalar, value, error, mark.max(context.mark(Cause::Rounding)), may_flush(scalar, context))
    }
}
