//! The built-in functions that only compute: they touch no memory and do no I/O.
//!
//! What each function is comes from the table in `syntax::builtins`. This module adds what is known of the result: its
//! mark, and a bound that covers both the error that a driver is allowed and the errors of the arguments.

mod channels;
mod convert;
mod folds;
mod geometric;
mod image;
mod integer;
mod interval;
mod multiply_add;
mod printf;
mod real;
mod rounding;
mod selection;

#[cfg(test)]
mod tests;

pub(in crate::interpreter) use convert::{convert, convert_plainly};
pub(in crate::interpreter) use folds::running_totals;
pub(in crate::interpreter) use geometric::plain_dot;
pub(in crate::interpreter) use image::{is_normalised, query_image, read_image, sampler_bits, write_image};
pub(in crate::interpreter) use integer::PlainInteger;
pub(in crate::interpreter) use multiply_add::plain_multiply_add;
pub(crate) use printf::Piece;
pub(in crate::interpreter) use printf::{PrintArgument, printf};
pub(in crate::interpreter) use real::plain_monotonic;

use super::context::Context;
use super::value::Slot;
use crate::syntax::builtins::numeric::Numeric;
use crate::syntax::builtins::{Overload, Semantics};
use crate::syntax::{Number, Scalar, Type};

/// Calls a function whose semantics are `Numeric`.
///
/// `arguments` holds the lanes of each argument that is not a pointer. `results` gets the result's lanes, and then those
/// of the value that is returned through a pointer.
pub(in crate::interpreter) fn numeric(overload: &Overload, arguments: &[Slot], results: &mut [Slot], context: Context) {
    let (Semantics::Numeric(function), Some(result)) = (overload.semantics, overload.result.number()) else { return };
    let call = CallOperands::new(overload, arguments);
    let (results, through_pointer) = results.split_at_mut(result.lanes);
    let scalar = result.scalar;
    match function {
        Numeric::Real(function) => call.each_lane(results, |lane| real::evaluate(function, lane, scalar, context)),
        Numeric::Pair(first, second) => {
            let pointee = overload.parameters.last().and_then(|pointer| pointer.element()?.number()).unwrap_or(result);
            call.each_lane(results, |lane| real::evaluate(first, lane, scalar, context));
            call.each_lane(through_pointer, |lane| real::evaluate(second, lane, pointee.scalar, context));
        }
        Numeric::Test(function) => call.each_lane(results, |lane| real::test(function, lane, result, context)),
        Numeric::Integer(function) => {
            call.each_lane(results, |lane| integer::evaluate(function, lane, scalar, context))
        }
        Numeric::MultiplyAdd { fused, may_split } => {
            call.each_lane(results, |lane| multiply_add::evaluate(fused, may_split, lane, context));
        }
        Numeric::Geometric { operation, is_fast } => {
            geometric::evaluate(operation, is_fast, call.types[0], arguments, results, context);
        }
        Numeric::Select => call.each_lane(results, |lane| selection::select(lane, result.is_vector(), context)),
        Numeric::BitSelect => call.each_lane(results, selection::bitselect),
        Numeric::BitFieldInsert => integer::insert_field(scalar, arguments, results, context),
        Numeric::IntegerDot => results[0] = integer::dot(scalar, arguments),
        Numeric::Checked(operation) => {
            let stored = overload.parameters.last().and_then(|pointer| pointer.element()?.scalar()).unwrap_or(scalar);
            let operands = [0, 1].map(|index| (call.types[index].scalar, arguments[index]));
            [results[0], through_pointer[0]] = integer::checked(operation, operands, stored);
        }
        Numeric::Reduce(operation) => results[0] = integer::reduce(operation, scalar, arguments),
        Numeric::Shuffle => selection::shuffle(arguments, results),
        Numeric::Any => results[0] = selection::any_sign_is(true, call.types[0].scalar, arguments, context),
        Numeric::All => {
            let has_clear_sign = selection::any_sign_is(false, call.types[0].scalar, arguments, context);
            results[0] = Slot { bits: has_clear_sign.bits ^ 1, ..has_clear_sign };
        }
    }
}

/// The first three arguments of a call.
struct CallOperands<'a> {
    types: [Number; 3],
    slots: [&'a [Slot]; 3],
}

/// One lane of each argument. Those that a function lacks are the integer 1.
#[derive(Clone, Copy, PartialEq)]
struct Lane {
    types: [Scalar; 3],
    slots: [Slot; 3],
}

impl<'a> CallOperands<'a> {
    #[inline]
    fn new(overload: &Overload, mut arguments: &'a [Slot]) -> CallOperands<'a> {
        let mut call = CallOperands { types: [Scalar::Int.into(); 3], slots: [const { &[Slot::exact(1)] }; 3] };
        for (index, parameter) in overload.parameters.iter().enumerate().take(3) {
            if let Type::Number(number) = parameter {
                call.types[index] = *number;
                (call.slots[index], arguments) = arguments.split_at(number.lanes);
            }
        }
        call
    }

    #[inline]
    fn each_lane(&self, results: &mut [Slot], function: impl Fn(&Lane) -> Slot) {
        let types = self.types.map(|number| number.scalar);
        for (index, result) in results.iter_mut().enumerate() {
            // A scalar beside vectors stands in every lane.
            let slot = |argument: usize| *self.slots[argument].get(index).unwrap_or(&self.slots[argument][0]);
            *result = function(&Lane { types, slots: [slot(0), slot(1), slot(2)] });
        }
    }
}

impl Lane {
    #[inline(always)]
    fn of_one_float(slot: Slot) -> Lane {
        Lane { types: [Scalar::Float, Scalar::Int, Scalar::Int], slots: [slot, Slot::exact(1), Slot::exact(1)] }
    }

    #[inline]
    fn is_one_float(&self) -> bool {
        *self == Lane::of_one_float(self.slots[0])
    }

    #[inline]
    fn is_exact(&self) -> bool {
        self.slots.iter().all(|slot| slot.mark.is_exact())
    }
}
