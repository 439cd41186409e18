//! How the table describes a function of numbers: its value, its domain, its allowed error and its shape.

use super::Semantics;
use crate::syntax::Scalar;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Numeric {
    /// Lane by lane, on floating-point arguments.
    Real(&'static Real),
    /// The second is returned through a pointer.
    Pair(&'static Real, &'static Real),
    /// Gives 0 or 1, which is -1 in a vector.
    Test(&'static Real),
    /// Lane by lane, on integers.
    Integer(&'static Integer),
    /// `a * b + c` with one rounding, or with two if it may be split.
    MultiplyAdd {
        fused: &'static Real,
        may_split: bool,
    },
    Geometric {
        operation: Geometric,
        is_fast: bool,
    },
    Select,
    BitSelect,
    Shuffle,
    Any,
    All,
    BitFieldInsert,
    /// Of two vectors of four bytes. A third argument is added, and the sum saturates.
    IntegerDot,
    /// Gives whether the true result does not fit. It returns the wrapped one through a pointer.
    Checked(WideOperation),
    /// Over the lanes of one vector of integers.
    Reduce(WideOperation),
}

/// On integers that are wide enough for any result of two 64-bit ones to keep its low bits, and to show an overflow.
pub(crate) type WideOperation = fn(i128, i128) -> i128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Geometric {
    Dot,
    Cross,
    Length,
    Distance,
    Normalize,
}

/// One lane of each argument, and the type of the first. Arguments that a function lacks are 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LaneArguments<T> {
    pub x: T,
    pub y: T,
    pub z: T,
    pub scalar: Scalar,
}

pub(crate) type Reals = LaneArguments<f64>;
pub(crate) type Integers = LaneArguments<i128>;

/// How far a result may be from the true one.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Allowed {
    /// Nothing is rounded, whatever the build options.
    Exact,
    Ulps(Ulps),
    /// Infinite for a type that has no stated bound.
    Absolute(fn(&Reals) -> f64),
    Unstated,
}

/// Units in the last place for `half`, `float` and `double`. 0 is "correctly rounded".
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ulps(pub [f64; 3]);

impl Ulps {
    pub fn of(self, scalar: Scalar) -> f64 {
        match scalar {
            Scalar::Half => self.0[0],
            Scalar::Float => self.0[1],
            _ => self.0[2],
        }
    }
}

/// What bounds the change in a result when the arguments change.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    /// Monotonic in each argument on either side of zero: extremes lie at the ends of intervals, or at zero.
    Monotonic,
    /// Monotonic between these least and greatest arguments, if this function says so.
    MonotonicIf(fn(&Reals, &Reals) -> bool),
    /// Monotonic within convex pieces, which this function numbers. NaN is in no piece.
    Piecewise(fn(&Reals) -> f64),
    /// Changes by at most this many times the sum of the arguments' changes.
    Lipschitz(f64),
    Erratic,
}

/// What a function gives outside its domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outside {
    Undefined,
    DeviceChoice,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Real {
    /// The true result, as nearly as a `double` can be computed.
    pub value: fn(&Reals) -> f64,
    pub allowed: Allowed,
    pub shape: Shape,
    pub domain: fn(&Reals) -> bool,
    pub outside: Outside,
    /// Whether this result of these arguments is an edge case that the specification fixes to the bit.
    pub is_prescribed: fn(&Reals, f64) -> bool,
    /// It gives one of its arguments, and either of two zeros.
    pub selects: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt` applies.
    pub can_be_made_exact: bool,
    /// It may flush denormals even on a device that has them.
    pub may_flush: bool,
}

/// The edge cases that most functions share: a zero or an infinity that gives a zero, a one or an infinity.
#[inline]
pub(super) fn is_edge_case(a: &Reals, result: f64) -> bool {
    let is_extreme = |value: f64| (value == 0.0) | !value.is_finite();
    (is_extreme(a.x) | is_extreme(a.y)) & (is_extreme(result) | (result.abs() == 1.0))
}

/// An exact, monotonic function that is defined everywhere, until its methods say otherwise.
pub(super) const fn real(value: fn(&Reals) -> f64) -> Real {
    Real {
        value,
        allowed: Allowed::Exact,
        shape: Shape::Monotonic,
        domain: |_| true,
        outside: Outside::Undefined,
        is_prescribed: is_edge_case,
        selects: false,
        can_be_made_exact: false,
        may_flush: false,
    }
}

impl Real {
    /// The same bound holds for `float` and `double`.
    pub(super) const fn ulps(self, half: f64, wider: f64) -> Real {
        self.allowing(Allowed::Ulps(Ulps([half, wider, wider])))
    }

    pub(super) const fn correctly_rounded(self) -> Real {
        self.ulps(0.0, 0.0)
    }

    pub(super) const fn allowing(self, allowed: Allowed) -> Real {
        Real { allowed, ..self }
    }

    pub(super) const fn shaped(self, shape: Shape) -> Real {
        Real { shape, ..self }
    }

    pub(super) const fn piecewise(self, piece: fn(&Reals) -> f64) -> Real {
        self.shaped(Shape::Piecewise(piece))
    }

    pub(super) const fn defined_if(self, domain: fn(&Reals) -> bool) -> Real {
        Real { domain, ..self }
    }

    pub(super) const fn portable_if(self, domain: fn(&Reals) -> bool) -> Real {
        Real { domain, outside: Outside::DeviceChoice, ..self }
    }

    pub(super) const fn prescribed_if(self, is_prescribed: fn(&Reals, f64) -> bool) -> Real {
        Real { is_prescribed, ..self }
    }

    pub(super) const fn selecting(self) -> Real {
        Real { selects: true, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Integer {
    /// The result, before it wraps to its type.
    pub value: fn(&Integers) -> i128,
    /// `None` if it is defined everywhere.
    pub domain: Option<fn(&Integers) -> bool>,
    pub outside: Outside,
    /// As `Shape::Monotonic`.
    pub is_monotonic: bool,
}

impl Integer {
    #[inline(always)]
    pub fn is_defined_at(&self, at: &Integers) -> bool {
        self.domain.is_none_or(|domain| domain(at))
    }
}

pub(super) const fn of(function: &'static Real) -> Semantics {
    Semantics::Numeric(Numeric::Real(function))
}

/// The bits of a floating-point type's significand, and the exponents of its least and greatest normal numbers.
#[inline]
pub(crate) fn format(scalar: Scalar) -> (i32, i32, i32) {
    match scalar {
        Scalar::Half => (11, -14, 15),
        Scalar::Float => (24, -126, 127),
        _ => (53, -1022, 1023),
    }
}

/// The gap between 1 and the next value.
#[inline]
pub(crate) fn epsilon(scalar: Scalar) -> f64 {
    power_of_two(1 - format(scalar).0)
}

#[inline]
pub(crate) fn min_normal(scalar: Scalar) -> f64 {
    power_of_two(format(scalar).1)
}

#[inline]
pub(crate) fn greatest(scalar: Scalar) -> f64 {
    (2.0 - epsilon(scalar)) * power_of_two(format(scalar).2)
}

/// The gap between the values of type `scalar` around `value`; at a power of two, the wider one.
#[inline]
pub(crate) fn ulp(scalar: Scalar, value: f64) -> f64 {
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    binade.max(min_normal(scalar)) * epsilon(scalar)
}

#[inline]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
