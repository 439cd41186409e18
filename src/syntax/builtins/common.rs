//! Common and geometric functions.

use super::numeric::Geometric::{self, *};
use super::numeric::{Allowed, Numeric, Reals, Ulps, epsilon, greatest, min_normal, of, real};
use super::{Row, Semantics, row};
use crate::syntax::Scalar;

pub(super) static ROWS: &[Row] = &[
    row(
        "clamp",
        "floats xN: T(T,T,T) T(T,S,S)",
        of(&real(|a| a.x.max(a.y).min(a.z)).selecting().defined_if(|a| a.y <= a.z || a.y.is_nan() || a.z.is_nan())),
    ),
    row("degrees", "floats xN: T(T)", of(&real(|a| a.x.to_degrees()).ulps(2.0, 2.0))),
    row("radians", "floats xN: T(T)", of(&real(|a| a.x.to_radians()).ulps(2.0, 2.0))),
    row("max", "floats xN: T(T,T) T(T,S)", of(&real(|a| a.x.max(a.y)).selecting().defined_if(are_finite))),
    row("min", "floats xN: T(T,T) T(T,S)", of(&real(|a| a.x.min(a.y)).selecting().defined_if(are_finite))),
    row(
        "mix",
        "floats xN: T(T,T,T) T(T,T,S)",
        of(&real(|a| a.x + (a.y - a.x) * a.z)
            .allowing(Allowed::Absolute(error_of_mix))
            .defined_if(|a| (0.0..=1.0).contains(&a.z))
            .prescribed_if(|_, _| false)),
    ),
    row("step", "floats xN: T(T,T) T(S,T)", of(&real(|a| if a.y < a.x { 0.0 } else { 1.0 }))),
    row(
        "smoothstep",
        "floats xN: T(T,T,T) T(S,S,T)",
        of(&real(smoothstep)
            .allowing(Allowed::Absolute(error_of_smoothstep))
            .defined_if(|a| a.x < a.y && !a.z.is_nan())
            .prescribed_if(|_, _| false)),
    ),
    row("sign", "floats xN: T(T)", of(&real(sign))),
    row("dot", "floats x1,2,3,4: S(T,T)", precise(Dot)),
    row("cross", "floats x3,4: T(T,T)", precise(Cross)),
    row("length", "floats x1,2,3,4: S(T)", precise(Length)),
    row("distance", "floats x1,2,3,4: S(T,T)", precise(Distance)),
    row("normalize", "floats x1,2,3,4: T(T)", precise(Normalize)),
    row("fast_length", "float x1,2,3,4: S(T)", fast(Length)),
    row("fast_distance", "float x1,2,3,4: S(T,T)", fast(Distance)),
    row("fast_normalize", "float x1,2,3,4: T(T)", fast(Normalize)),
];

impl Geometric {
    /// The allowed error. For `dot` and `cross` its unit is epsilon times the square of the largest component.
    pub(crate) fn ulps(self, is_fast: bool, lanes: usize) -> Ulps {
        let n = lanes as f64;
        Ulps(match (self, is_fast) {
            (Dot, _) => [2.0 * n - 1.0; 3],
            (Cross, _) => [3.0; 3],
            (Length, false) => [0.25 + 0.5 * n, 2.75 + 0.5 * n, 5.5 + n],
            (Distance, false) => [2.0 * n, 2.5 + 2.0 * n, 5.5 + 2.0 * n],
            (Normalize, false) => [1.0 + n, 2.0 + n, 4.5 + n],
            (Length, true) => [8191.5 + n; 3],
            (Distance, true) => [8191.5 + 2.0 * n; 3],
            (Normalize, true) => [8192.0 + n; 3],
        })
    }
}

const fn precise(operation: Geometric) -> Semantics {
    Semantics::Numeric(Numeric::Geometric { operation, is_fast: false })
}

const fn fast(operation: Geometric) -> Semantics {
    Semantics::Numeric(Numeric::Geometric { operation, is_fast: true })
}

fn are_finite(a: &Reals) -> bool {
    a.x.is_finite() && a.y.is_finite()
}

fn sign(a: &Reals) -> f64 {
    match a.x {
        x if x.is_nan() => 0.0,
        x if x == 0.0 => x,
        x => x.signum(),
    }
}

fn smoothstep(a: &Reals) -> f64 {
    let t = ((a.z - a.x) / (a.y - a.x)).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

/// The stated 1e-3 cannot be met with large arguments, so the defining formula's own roundings are allowed too.
fn error_of_mix(a: &Reals) -> f64 {
    let size = a.x.abs() + a.y.abs();
    let has_bound = a.scalar == Scalar::Float && size < greatest(a.scalar);
    if has_bound { (2.0 * epsilon(a.scalar) * size).max(1e-3) } else { f64::INFINITY }
}

/// The defining formula divides by the edges' distance, which may overflow or be flushed.
fn error_of_smoothstep(a: &Reals) -> f64 {
    let is_tame = a.y - a.x > min_normal(a.scalar) / epsilon(a.scalar) && a.y - a.x < greatest(a.scalar) / 4.0;
    if a.scalar == Scalar::Float && is_tame { 1e-5 } else { f64::INFINITY }
}
