//! Math functions, with the errors that the specification's tables allow in the full profile.

use std::f64::consts::PI;

use super::numeric::Shape::{self, Erratic, Lipschitz, MonotonicIf};
use super::numeric::{Allowed, Numeric, Real, Reals, Ulps, epsilon, is_edge_case, of, real};
use super::{Row, Semantics, row};
use crate::syntax::Scalar;

const UNARY: &str = "floats xN: T(T)";
const BINARY: &str = "floats xN: T(T,T)";
const TERNARY: &str = "floats xN: T(T,T,T)";
const WITH_INT: &str = "floats xN: T(T,intN)";
const FLOAT_UNARY: &str = "float xN: T(T)";
const FLOAT_BINARY: &str = "float xN: T(T,T)";

const SIN: Real = real(|a| libm::sin(a.x)).ulps(2.0, 4.0).shaped(Lipschitz(1.0));
const COS: Real = real(|a| libm::cos(a.x)).ulps(2.0, 4.0).shaped(Lipschitz(1.0));
const TAN: Real = real(|a| libm::tan(a.x)).ulps(2.5, 5.0).piecewise(branch_of_tan);
const EXP: Real = real(|a| libm::exp(a.x)).ulps(2.0, 3.0);
const EXP2: Real = real(|a| libm::exp2(a.x)).ulps(2.0, 3.0);
const EXP10: Real = real(|a| libm::pow(10.0, a.x)).ulps(2.0, 3.0);
const LOG: Real = real(|a| libm::log(a.x)).ulps(2.0, 3.0).prescribed_if(is_edge_case_or_one);
const LOG2: Real = Real { value: |a| libm::log2(a.x), ..LOG };
const LOG10: Real = Real { value: |a| libm::log10(a.x), ..LOG };
const POWR: Real = real(powr).ulps(4.0, 16.0).prescribed_if(is_edge_case_or_one);
const SQRT: Real = real(|a| a.x.sqrt()).allowing(Allowed::Ulps(Ulps([1.5, 3.0, 0.0])));
/// `sqrt` itself, which a build option can make correctly rounded.
pub(crate) const EXACT_SQRT: Real = Real { can_be_made_exact: true, ..SQRT };
pub(crate) const RSQRT: Real = real(|a| 1.0 / a.x.sqrt()).ulps(1.0, 2.0);
const DIVIDE: Real = real(|a| a.x / a.y);
const RECIP: Real = real(|a| 1.0 / a.x);
const LGAMMA: Real = real(|a| libm::lgamma(a.x)).allowing(Allowed::Unstated);
const REMAINDER: Real =
    real(|a| libm::remainder(a.x, a.y)).correctly_rounded().piecewise(|a| quotient(a, libm::remainder(a.x, a.y)));
/// A negative number has powers only at whole exponents.
const POWER: Shape = MonotonicIf(|low, high| low.x >= 0.0 || low.y == high.y);
pub(crate) const FMA: Real = real(fma).correctly_rounded();
const TRUNC: Real = real(|a| a.x.trunc());
const FLOOR: Real = real(|a| a.x.floor());

pub(super) static ROWS: &[Row] = &[
    row("acos", UNARY, of(&real(|a| libm::acos(a.x)).ulps(2.0, 4.0).prescribed_if(|a, _| a.x == 1.0))),
    row("acosh", UNARY, of(&real(acosh).ulps(2.0, 4.0).prescribed_if(is_edge_case_or_one))),
    row("acospi", UNARY, of(&real(|a| libm::acos(a.x) / PI).ulps(2.0, 5.0).prescribed_if(|a, _| a.x == 1.0))),
    row("asin", UNARY, of(&real(|a| libm::asin(a.x)).ulps(2.0, 4.0))),
    row("asinh", UNARY, of(&real(|a| libm::asinh(a.x)).ulps(2.0, 4.0))),
    row("asinpi", UNARY, of(&real(|a| libm::asin(a.x) / PI).ulps(2.0, 5.0))),
    row("atan", UNARY, of(&real(|a| libm::atan(a.x)).ulps(2.0, 5.0))),
    row("atan2", BINARY, of(&real(|a| libm::atan2(a.x, a.y)).ulps(2.0, 6.0))),
    row("atanh", UNARY, of(&real(|a| libm::atanh(a.x)).ulps(2.0, 5.0).prescribed_if(is_zero_or_pole))),
    row("atanpi", UNARY, of(&real(|a| libm::atan(a.x) / PI).ulps(2.0, 5.0).prescribed_if(has_extreme))),
    row("atan2pi", BINARY, of(&real(|a| libm::atan2(a.x, a.y) / PI).ulps(2.0, 6.0).prescribed_if(has_extreme))),
    row("cbrt", UNARY, of(&real(|a| libm::cbrt(a.x)).ulps(2.0, 2.0))),
    row("ceil", UNARY, of(&real(|a| a.x.ceil()))),
    row("copysign", BINARY, of(&real(|a| a.x.copysign(a.y)))),
    row("cos", UNARY, of(&COS)),
    row("cosh", UNARY, of(&real(|a| libm::cosh(a.x)).ulps(2.0, 4.0))),
    row("cospi", UNARY, of(&periodic(|a| cospi(a.x)).prescribed_if(|a, result| a.x == 0.0 || result == 0.0))),
    row("erf", UNARY, of(&real(|a| libm::erf(a.x)).ulps(4.0, 16.0))),
    row("erfc", UNARY, of(&real(|a| libm::erfc(a.x)).ulps(4.0, 16.0).prescribed_if(|a, _| a.x.is_infinite()))),
    row("exp", UNARY, of(&EXP)),
    row("exp2", UNARY, of(&EXP2)),
    row("exp10", UNARY, of(&EXP10)),
    row("expm1", UNARY, of(&real(|a| libm::expm1(a.x)).ulps(2.0, 3.0))),
    row("fabs", UNARY, of(&real(|a| a.x.abs()))),
    row("fdim", BINARY, of(&real(|a| if a.x <= a.y { 0.0 } else { a.x - a.y }).correctly_rounded())),
    row("floor", UNARY, of(&FLOOR)),
    row("fma", TERNARY, multiply_add(false)),
    row("fmax", "floats xN: T(T,T) T(T,S)", of(&real(|a| a.x.max(a.y)).selecting())),
    row("fmin", "floats xN: T(T,T) T(T,S)", of(&real(|a| a.x.min(a.y)).selecting())),
    row("fmod", BINARY, of(&real(|a| a.x % a.y).correctly_rounded().piecewise(|a| quotient(a, a.x % a.y)))),
    row("fract", "floats xN: T(T,T*)", pair(&real(fract).correctly_rounded().piecewise(|a| a.x.floor()), &FLOOR)),
    row(
        "frexp",
        "floats xN: T(T,intN*)",
        pair(&real(|a| libm::frexp(a.x).0).piecewise(|a| logb(a.x)), &real(exponent).piecewise(|a| logb(a.x))),
    ),
    row("hypot", BINARY, of(&real(|a| libm::hypot(a.x, a.y)).ulps(2.0, 4.0))),
    row("ilogb", "floats xN: intN(T)", of(&real(ilogb).portable_if(|a| a.x != 0.0 && !a.x.is_nan()))),
    row("ldexp", "floats xN: T(T,intN) T(T,int)", of(&real(|a| libm::scalbn(a.x, a.y as i32)).correctly_rounded())),
    row("lgamma", UNARY, of(&LGAMMA)),
    row(
        "lgamma_r",
        "floats xN: T(T,intN*)",
        pair(
            &LGAMMA,
            &real(sign_of_gamma).piecewise(|a| a.x.floor().min(0.0)).portable_if(|a| a.x > f64::NEG_INFINITY),
        ),
    ),
    row("log", UNARY, of(&LOG)),
    row("log2", UNARY, of(&LOG2)),
    row("log10", UNARY, of(&LOG10)),
    row("log1p", UNARY, of(&real(|a| libm::log1p(a.x)).ulps(2.0, 2.0).prescribed_if(is_zero_or_pole))),
    row("logb", UNARY, of(&real(|a| logb(a.x)))),
    row("mad", TERNARY, multiply_add(true)),
    row("maxmag", BINARY, of(&real(maxmag).selecting().piecewise(order_of_magnitudes))),
    row("minmag", BINARY, of(&real(minmag).selecting().piecewise(order_of_magnitudes))),
    row("modf", "floats xN: T(T,T*)", pair(&real(|a| libm::modf(a.x).0).piecewise(|a| a.x.trunc()), &TRUNC)),
    row("nan", "floats xN: T(U)", of(&real(|_| f64::NAN))),
    row("nextafter", BINARY, of(&real(nextafter).piecewise(order))),
    row(
        "pow",
        BINARY,
        of(&real(|a| libm::pow(a.x, a.y)).ulps(4.0, 16.0).shaped(POWER).prescribed_if(is_edge_case_or_one)),
    ),
    row("pown", WITH_INT, of(&real(|a| libm::pow(a.x, a.y)).ulps(4.0, 16.0))),
    row("powr", BINARY, of(&POWR)),
    row("remainder", BINARY, of(&REMAINDER)),
    row(
        "remquo",
        "floats xN: T(T,T,intN*)",
        pair(&REMAINDER, &real(low_quotient).shaped(REMAINDER.shape).portable_if(has_short_quotient)),
    ),
    row("rint", UNARY, of(&real(|a| a.x.round_ties_even()))),
    row("rootn", WITH_INT, of(&real(rootn).ulps(4.0, 16.0))),
    row("round", UNARY, of(&real(|a| a.x.round()))),
    row("rsqrt", UNARY, of(&RSQRT)),
    row("sin", UNARY, of(&SIN)),
    row("sincos", "floats xN: T(T,T*)", pair(&SIN, &COS)),
    row("sinh", UNARY, of(&real(|a| libm::sinh(a.x)).ulps(2.0, 4.0))),
    row("sinpi", UNARY, of(&periodic(|a| sinpi(a.x)).prescribed_if(|a, _| a.x.fract() == 0.0))),
    row("sqrt", UNARY, of(&EXACT_SQRT)),
    row("tan", UNARY, of(&TAN)),
    row("tanh", UNARY, of(&real(|a| libm::tanh(a.x)).ulps(2.0, 5.0))),
    row(
        "tanpi",
        UNARY,
        of(&real(|a| sinpi(a.x) / cospi(a.x))
            .ulps(2.0, 6.0)
            .piecewise(|a| a.x.round())
            .prescribed_if(|a, _| (a.x % 0.5) == 0.0)),
    ),
    row("tgamma", UNARY, of(&real(|a| libm::tgamma(a.x)).ulps(4.0, 16.0).piecewise(branch_of_gamma))),
    row("trunc", UNARY, of(&TRUNC)),
    row("half_cos", FLOAT_UNARY, of(&half(COS).defined_if(is_small_angle))),
    row("half_divide", FLOAT_BINARY, of(&half(DIVIDE))),
    row("half_exp", FLOAT_UNARY, of(&half(EXP))),
    row("half_exp2", FLOAT_UNARY, of(&half(EXP2))),
    row("half_exp10", FLOAT_UNARY, of(&half(EXP10))),
    row("half_log", FLOAT_UNARY, of(&half(LOG))),
    row("half_log2", FLOAT_UNARY, of(&half(LOG2))),
    row("half_log10", FLOAT_UNARY, of(&half(LOG10))),
    row("half_powr", FLOAT_BINARY, of(&half(POWR))),
    row("half_recip", FLOAT_UNARY, of(&half(RECIP))),
    row("half_rsqrt", FLOAT_UNARY, of(&half(RSQRT))),
    row("half_sin", FLOAT_UNARY, of(&half(SIN).defined_if(is_small_angle))),
    row("half_sqrt", FLOAT_UNARY, of(&half(SQRT))),
    row("half_tan", FLOAT_UNARY, of(&half(TAN).defined_if(is_small_angle))),
    row("native_cos", FLOAT_UNARY, of(&native(COS))),
    row("native_divide", FLOAT_BINARY, of(&native(DIVIDE))),
    row("native_exp", FLOAT_UNARY, of(&native(EXP))),
    row("native_exp2", FLOAT_UNARY, of(&native(EXP2))),
    row("native_exp10", FLOAT_UNARY, of(&native(EXP10))),
    row("native_log", FLOAT_UNARY, of(&native(LOG))),
    row("native_log2", FLOAT_UNARY, of(&native(LOG2))),
    row("native_log10", FLOAT_UNARY, of(&native(LOG10))),
    row("native_powr", FLOAT_BINARY, of(&native(POWR))),
    row("native_recip", FLOAT_UNARY, of(&native(RECIP))),
    row("native_rsqrt", FLOAT_UNARY, of(&native(RSQRT))),
    row("native_sin", FLOAT_UNARY, of(&native(SIN))),
    row("native_sqrt", FLOAT_UNARY, of(&native(SQRT))),
    row("native_tan", FLOAT_UNARY, of(&native(TAN))),
    row("__builtin_inff __builtin_huge_valf", "float()", of(&real(|_| f64::INFINITY))),
    row("__builtin_inf __builtin_huge_val", "double()", of(&real(|_| f64::INFINITY))),
    row("__builtin_nanf", "float(const.char*)", of(&real(|_| f64::NAN))),
    row("__builtin_nan", "double(const.char*)", of(&real(|_| f64::NAN))),
];

/// The function and type that a name such as `__builtin_sqrtf` stands for.
pub(super) fn c_library_name(name: &str) -> Option<(&'static str, Scalar)> {
    const SHARED_WITH_C: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 \
        expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma log log10 log1p log2 logb modf \
        nextafter pow remainder remquo rint round sin sinh sqrt tan tanh tgamma trunc";
    let name = name.strip_prefix("__builtin_")?;
    SHARED_WITH_C.split(' ').find_map(|function| match name.strip_prefix(function)? {
        "" => Some((function, Scalar::Double)),
        "f" => Some((function, Scalar::Float)),
        _ => None,
    })
}

const fn pair(result: &'static Real, through_pointer: &'static Real) -> Semantics {
    Semantics::Numeric(Numeric::Pair(result, through_pointer))
}

const fn multiply_add(may_split: bool) -> Semantics {
    Semantics::Numeric(Numeric::MultiplyAdd { fused: &FMA, may_split })
}

const fn half(function: Real) -> Real {
    Real { may_flush: true, ..function.ulps(8192.0, 8192.0) }
}

const fn native(function: Real) -> Real {
    function.allowing(Allowed::Unstated).shaped(Erratic).prescribed_if(|_, _| false)
}

const fn periodic(value: fn(&Reals) -> f64) -> Real {
    real(value).ulps(2.0, 4.0).shaped(Lipschitz(PI.next_up()))
}

fn is_edge_case_or_one(a: &Reals, result: f64) -> bool {
    a.x == 1.0 || is_edge_case(a, result)
}

fn is_zero_or_pole(a: &Reals, result: f64) -> bool {
    a.x == 0.0 || result.is_infinite()
}

fn has_extreme(a: &Reals, _: f64) -> bool {
    [a.x, a.y].iter().any(|value| *value == 0.0 || value.is_infinite())
}

fn is_small_angle(a: &Reals) -> bool {
    a.x.abs() <= 65536.0 || !a.x.is_finite()
}

/// -1, 0 or 1 as `x` is below, at or above `y`; 2 if they are unordered.
pub(super) fn order(a: &Reals) -> f64 {
    a.x.partial_cmp(&a.y).map_or(2.0, |order| f64::from(order as i8))
}

fn order_of_magnitudes(a: &Reals) -> f64 {
    order(&Reals { x: a.x.abs(), y: a.y.abs(), ..*a })
}

/// Counts the multiples of `y` that were taken from `x`, as long as a `double` can.
fn quotient(a: &Reals, remainder: f64) -> f64 {
    let quotient = ((a.x - remainder) / a.y).round();
    if quotient.abs() < 1e12 { quotient } else { f64::NAN }
}

fn branch_of_tan(a: &Reals) -> f64 {
    quotient(&Reals { y: PI, ..*a }, libm::atan(libm::tan(a.x)))
}

/// Gamma turns at 1.4616 and again between any two of its poles.
fn branch_of_gamma(a: &Reals) -> f64 {
    if a.x > 0.0 && (a.x - 1.4616).abs() > 1e-3 { f64::from(a.x > 1.4616) } else { f64::NAN }
}

fn acosh(a: &Reals) -> f64 {
    if a.x < 1.0 { f64::NAN } else { libm::acosh(a.x) }
}

/// Reduces exactly before multiplying by pi, so that it stays accurate near every zero.
fn sinpi(x: f64) -> f64 {
    let whole = x.round();
    let sine = libm::sin((x - whole) * PI);
    if sine == 0.0 {
        0f64.copysign(x)
    } else if whole % 2.0 == 0.0 {
        sine
    } else {
        -sine
    }
}

fn cospi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0).abs();
    if turn < 0.25 { libm::cos(turn * PI) } else { libm::sin((0.5 - turn) * PI) }
}

/// Fusing in `double` and then narrowing would round a `float` twice. A `half` is too short for that to show.
fn fma(a: &Reals) -> f64 {
    match a.scalar {
        Scalar::Float => libm::fmaf(a.x as f32, a.y as f32, a.z as f32).into(),
        _ => libm::fma(a.x, a.y, a.z),
    }
}

fn fract(a: &Reals) -> f64 {
    match a.x {
        x if x == 0.0 || x.is_nan() => x,
        x if x.is_infinite() => 0f64.copysign(x),
        x => (x - x.floor()).min(1.0 - epsilon(a.scalar) / 2.0),
    }
}

fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => libm::ilogb(x).into(),
        _ => x.abs(),
    }
}

fn ilogb(a: &Reals) -> f64 {
    logb(a.x).min(i32::MAX.into()).max(i32::MIN.into())
}

fn exponent(a: &Reals) -> f64 {
    if a.x.is_finite() { libm::frexp(a.x).1.into() } else { 0.0 }
}

fn sign_of_gamma(a: &Reals) -> f64 {
    if a.x <= 0.0 && a.x.fract() == 0.0 { 0.0 } else { libm::lgamma_r(a.x).1.into() }
}

fn maxmag(a: &Reals) -> f64 {
    match order_of_magnitudes(a) {
        1.0 => a.x,
        -1.0 => a.y,
        _ => a.x.max(a.y),
    }
}

fn minmag(a: &Reals) -> f64 {
    match order_of_magnitudes(a) {
        -1.0 => a.x,
        1.0 => a.y,
        _ => a.x.min(a.y),
    }
}

fn nextafter(a: &Reals) -> f64 {
    match (a.scalar, order(a)) {
        (Scalar::Half, 0.0) => a.y,
        (Scalar::Half, -1.0 | 1.0) => {
            let bits = half::f16::from_f64(if a.x == 0.0 { 0f64.copysign(a.y) } else { a.x }).to_bits();
            let is_outward = a.x == 0.0 || (a.x < a.y) == (a.x > 0.0);
            half::f16::from_bits(if is_outward { bits + 1 } else { bits - 1 }).into()
        }
        (Scalar::Float, _) => libm::nextafterf(a.x as f32, a.y as f32).into(),
        _ => libm::nextafter(a.x, a.y),
    }
}

/// `exp(y * log(x))`, with that formula's NaNs.
fn powr(a: &Reals) -> f64 {
    if (a.y * libm::log(a.x)).is_nan() { f64::NAN } else { libm::pow(a.x.abs(), a.y) }
}

fn rootn(a: &Reals) -> f64 {
    let is_even = a.y % 2.0 == 0.0;
    if a.y == 0.0 || (is_even && a.x < 0.0) {
        return f64::NAN;
    }
    // What rounding takes from `1 / y` would cost hundreds of ulps, so it is put back.
    let base = a.x.abs();
    let exponent = 1.0 / a.y;
    let lost = libm::fma(-exponent, a.y, 1.0) / a.y * libm::log(base);
    let root = libm::pow(base, exponent);
    let root = if root.is_finite() && lost.is_finite() { root + root * lost } else { root };
    if is_even { root } else { root.copysign(a.x) }
}

fn low_quotient(a: &Reals) -> f64 {
    (libm::remquo(a.x, a.y).1 % 128).into()
}

/// Only seven bits of `remquo`'s quotient are promised.
fn has_short_quotient(a: &Reals) -> bool {
    (a.x / a.y).abs() < 127.5 || (a.x % a.y).is_nan()
}
