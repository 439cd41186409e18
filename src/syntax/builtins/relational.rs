//! Relational functions, and those that pick lanes or bits.

use super::math::order;
use super::numeric::{Numeric, Real, min_normal, real};
use super::{Row, Semantics, row};

const UNARY: &str = "floats xN: B(T)";
const BINARY: &str = "floats xN: B(T,T)";

const IS_FINITE: Real = real(|a| a.x.is_finite().into());
const IS_INFINITE: Real = real(|a| a.x.is_infinite().into());
const IS_NAN: Real = real(|a| a.x.is_nan().into());

pub(super) static ROWS: &[Row] = &[
    row("isequal", BINARY, test(&real(|a| (a.x == a.y).into()).piecewise(order))),
    row("isnotequal", BINARY, test(&real(|a| (a.x != a.y).into()).piecewise(order))),
    row("isgreater", BINARY, test(&real(|a| (a.x > a.y).into()))),
    row("isgreaterequal", BINARY, test(&real(|a| (a.x >= a.y).into()))),
    row("isless", BINARY, test(&real(|a| (a.x < a.y).into()))),
    row("islessequal", BINARY, test(&real(|a| (a.x <= a.y).into()))),
    row("islessgreater", BINARY, test(&real(|a| (order(a).abs() == 1.0).into()).piecewise(order))),
    row("isordered", BINARY, test(&real(|a| (!a.x.is_nan() && !a.y.is_nan()).into()))),
    row("isunordered", BINARY, test(&real(|a| (a.x.is_nan() || a.y.is_nan()).into()))),
    row("isfinite", UNARY, test(&IS_FINITE)),
    row("isinf", UNARY, test(&IS_INFINITE)),
    row("isnan", UNARY, test(&IS_NAN)),
    row("isnormal", UNARY, test(&real(|a| (a.x.is_finite() && a.x.abs() >= min_normal(a.scalar)).into()))),
    row("signbit", UNARY, test(&real(|a| a.x.is_sign_negative().into()))),
    row("__builtin_isfinite", "floats: int(T)", test(&IS_FINITE)),
    row("__builtin_isinf", "floats: int(T)", test(&IS_INFINITE)),
    row("__builtin_isnan", "floats: int(T)", test(&IS_NAN)),
    row("any", "signed xN: int(T)", Semantics::Numeric(Numeric::Any)),
    row("all", "signed xN: int(T)", Semantics::Numeric(Numeric::All)),
    row("bitselect", "numbers xN: T(T,T,T)", Semantics::Numeric(Numeric::BitSelect)),
    row("select", "numbers xN: T(T,T,I) T(T,T,U)", Semantics::Numeric(Numeric::Select)),
    row("shuffle", "numbers x2,4,8,16: T2(T,U2) T4(T,U4) T8(T,U8) T16(T,U16)", Semantics::Numeric(Numeric::Shuffle)),
    row(
        "shuffle2",
        "numbers x2,4,8,16: T2(T,T,U2) T4(T,T,U4) T8(T,T,U8) T16(T,T,U16)",
        Semantics::Numeric(Numeric::Shuffle),
    ),
];

const fn test(function: &'static Real) -> Semantics {
    Semantics::Numeric(Numeric::Test(function))
}
