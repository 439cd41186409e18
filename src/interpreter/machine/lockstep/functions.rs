//! A gang's calls to built-in functions of numbers.
//!
//! The commonest functions are named here, so that the compiler sees through the table's pointers to their bodies.
//! The random kernels of `tests/lockstep.rs` call each of them, and so hold these names to the table.

use std::array::from_fn;

use super::columns::Columns;
use super::members::Members;
use crate::interpreter::code::{BuiltinCall, Reg};
use crate::interpreter::context::Context;
use crate::interpreter::library::{self, PlainInteger};
use crate::interpreter::machine::plain::{Registers, inlined};
use crate::syntax::Scalar;
use crate::syntax::builtins::numeric::{Integer, Numeric, Real};
use crate::syntax::builtins::{Semantics, integer, math};

/// `to` is the first register of the result.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn call(columns: &mut Columns, call: &BuiltinCall, to: Reg, context: Context) -> Option<Members> {
    let Semantics::Numeric(function) = call.overload.semantics else { return None };
    let first = call.overload.parameters.first()?.number()?;
    let inputs = &call.arguments[0].0;
    if call.name == "dot" && first.scalar == Scalar::Float {
        return Some(match first.lanes {
            2 => dot::<4>(columns, to, inputs, context),
            3 => dot::<6>(columns, to, inputs, context),
            4 => dot::<8>(columns, to, inputs, context),
            _ => return None,
        });
    }
    let mut done = columns.active;
    for lane in 0..call.results as usize {
        let from = call.arguments_of_lane(lane);
        let to = to + lane as Reg;
        done = done
            & match (function, first.scalar, call.name.as_str()) {
                (Numeric::Integer(_), ..) => of_integers(columns, call, to, from)?,
                (Numeric::MultiplyAdd { may_split, .. }, Scalar::Float, _) => {
                    inlined!(columns.set(to, from => |slots| library::plain_multiply_add(may_split, slots, context)))
                }
                (Numeric::Real(_), Scalar::Float, "sqrt") => of_float(columns, &math::EXACT_SQRT, to, from, context),
                (Numeric::Real(_), Scalar::Float, "rsqrt") => of_float(columns, &math::RSQRT, to, from, context),
                _ => return None,
            };
    }
    Some(done)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn dot<const N: usize>(columns: &mut Columns, to: Reg, inputs: &[Reg], context: Context) -> Members {
    let from: [Reg; N] = from_fn(|index| inputs[index]);
    inlined!(columns.set(to, from => |slots| library::plain_dot(&slots, context)))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn of_float(columns: &mut Columns, function: &Real, to: Reg, [from, ..]: [Reg; 3], context: Context) -> Members {
    inlined!(columns.set(to, [from] => |[slot]| library::plain_monotonic(function, slot, context)))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn of_integers(columns: &mut Columns, call: &BuiltinCall, to: Reg, from: [Reg; 3]) -> Option<Members> {
    let plain = call.plain_integer?;
    Some(match call.name.as_str() {
        "abs" => named(columns, plain, &integer::ABS, to, from),
        "abs_diff" => named(columns, plain, &integer::ABS_DIFF, to, from),
        "clamp" => named(columns, plain, &integer::CLAMP, to, from),
        "mad24" => named(columns, plain, &integer::MAD24, to, from),
        "max" => named(columns, plain, &integer::MAX, to, from),
        "min" => named(columns, plain, &integer::MIN, to, from),
        "mul24" => named(columns, plain, &integer::MUL24, to, from),
        "rotate" => named(columns, plain, &integer::ROTATE_LEFT, to, from),
        _ => apply(columns, plain, to, from),
    })
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn named(columns: &mut Columns, plain: PlainInteger, function: &'static Integer, to: Reg, from: [Reg; 3]) -> Members {
    match plain.scalar {
        Scalar::Int => apply(columns, PlainInteger { function, scalar: Scalar::Int, ..plain }, to, from),
        Scalar::Uint => apply(columns, PlainInteger { function, scalar: Scalar::Uint, ..plain }, to, from),
        _ => apply(columns, PlainInteger { function, ..plain }, to, from),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn apply(columns: &mut Columns, function: PlainInteger, to: Reg, from: [Reg; 3]) -> Members {
    inlined!(columns.set_exact(to, from => |[x, y, z]| function.call(x, y, z)))
}
