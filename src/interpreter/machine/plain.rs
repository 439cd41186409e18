//! The shortcuts through ops that only compute. They serve one work-item's registers and a whole gang's alike.

use crate::interpreter::arithmetic::{self, Operator};
use crate::interpreter::code::{AddressExpression, Binary, Op, Reg};
use crate::interpreter::context::Context;
use crate::interpreter::library;
use crate::interpreter::pointer::Pointer;
use crate::interpreter::value::{Attempt, Cause, Slot, extend};
use crate::syntax::Scalar;

pub(super) trait Registers {
    /// Which work-items have their result. The default is none of them.
    type Done: Default;

    /// Where `function` fails, the register stays as it was.
    fn set<const N: usize>(&mut self, to: Reg, from: [Reg; N], function: impl Fn([Slot; N]) -> Attempt) -> Self::Done;

    /// The same, for exact operands and an exact result.
    fn set_exact<const N: usize>(
        &mut self,
        to: Reg,
        from: [Reg; N],
        function: impl Fn([u64; N]) -> Option<u64>,
    ) -> Self::Done;
}

/// A closure that is compiled into its caller. Only then is a loop over work-items vectorised.
macro_rules! inlined {
    ($registers:ident.$method:ident($($argument:expr),* => $closure:expr)) => {
        $registers.$method($($argument,)* #[inline(always)] $closure)
    };
}
pub(super) use inlined;

/// Whether an index is so small that no offset made from it overflows.
#[inline(always)]
pub(super) fn is_plain_index(index: u64) -> bool {
    index as i32 as u64 == index
}

#[inline(always)]
fn scaled(plain_index: u64, scale: i32) -> i64 {
    i64::from(plain_index as i32) * i64::from(scale)
}

/// The offset that a location has in its pointer's object, if its index is plain.
#[inline(always)]
pub(super) fn plain_offset(pointer: Pointer, index: u64, at: &AddressExpression) -> i64 {
    scaled(index, at.scale) + pointer.offset() + i64::from(at.displacement)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn compute<R: Registers>(registers: &mut R, op: &Op, context: Context) -> R::Done {
    match *op {
        Op::Move { to, from } => copy(registers, to, from),
        Op::Pass { to, from } => {
            inlined!(registers.set(to, [from] => |[value]| value.provided(!value.mark.is_meaningless())))
        }
        Op::Unset { to, count } => {
            let unset = Slot::derived(0, context.mark(Cause::Unset));
            (to..to + count).fold(R::Done::default(), |_, to| registers.set(to, [], |[]| unset.surely()))
        }

        Op::Add(ref operands) => integer(registers, Operator::Add, operands),
        Op::Subtract(ref operands) => integer(registers, Operator::Subtract, operands),
        Op::Multiply(ref operands) => integer(registers, Operator::Multiply, operands),
        Op::Divide(ref operands) => integer(registers, Operator::Divide, operands),
        Op::Remainder(ref operands) => integer(registers, Operator::Remainder, operands),
        Op::And(ref operands) => integer(registers, Operator::And, operands),
        Op::Or(ref operands) => integer(registers, Operator::Or, operands),
        Op::Xor(ref operands) => integer(registers, Operator::Xor, operands),
        Op::ShiftLeft(ref operands) => integer(registers, Operator::ShiftLeft, operands),
        Op::ShiftRight(ref operands) => integer(registers, Operator::ShiftRight, operands),
        Op::FloatAdd(ref operands) => float(registers, Operator::Add, false, operands, context),
        Op::FloatSubtract(ref operands) => float(registers, Operator::Subtract, false, operands, context),
        Op::FloatMultiply { ref operands, may_fuse } => {
            float(registers, Operator::Multiply, may_fuse, operands, context)
        }
        Op::FloatDivide(ref operands) => float(registers, Operator::Divide, false, operands, context),
        Op::FloatNegate { to, from, scalar } => {
            let sign = 1 << (scalar.bits() - 1);
            inlined!(registers.set(to, [from] => |[value]| Slot { bits: value.bits ^ sign, ..value }.surely()))
        }
        Op::Compare { operands: Binary { to, left, right, scalar }, relation, truth } => {
            inlined!(registers.set_exact(to, [left, right] => |[a, b]| {
                Some(if relation.holds(arithmetic::order(scalar == Scalar::Ulong, a, b)) { truth as u64 } else { 0 })
            }))
        }
        Op::FloatCompare { operands: Binary { to, left, right, scalar: Scalar::Float }, relation, truth } => {
            inlined!(registers.set(to, [left, right] => |[a, b]| {
                let holds = arithmetic::compare_plainly(relation, Scalar::Float, a, b, context);
                Slot::exact(if holds == Some(true) { truth as u64 } else { 0 }).provided(holds.is_some())
            }))
        }
        Op::Select { operands: Binary { to, left, right, scalar }, condition } => {
            let sign = 1 << (scalar.bits() - 1);
            inlined!(registers.set(to, [left, right, condition] => |[if_set, if_clear, condition]| {
                let chosen = if condition.bits & sign != 0 { if_set } else { if_clear };
                chosen.provided(condition.mark.is_exact())
            }))
        }
        Op::Wrap { to, from, target } => {
            inlined!(registers.set_exact(to, [from] => |[bits]| Some(extend(target, bits))))
        }
        Op::Convert { to, from, source, target, rounding: None, saturates } => match (source, target) {
            (Scalar::Int, Scalar::Float) => convert(registers, to, from, [Scalar::Int, Scalar::Float], false, context),
            _ => convert(registers, to, from, [source, target], saturates, context),
        },
        Op::Reinterpret { to, from, source: (source, 1), target: (target, 1) } if source.size() == target.size() => {
            inlined!(registers.set_exact(to, [from] => |[bits]| Some(extend(target, bits))))
        }

        Op::Index { to, index, length, scale, outer, outer_scale } => {
            inlined!(registers.set_exact(to, [index, outer] => |[index, outer]| {
                let is_plain = is_plain_index(outer) & is_plain_index(index) & (index < length.into());
                is_plain.then_some((scaled(outer, outer_scale) + scaled(index, scale)) as u64)
            }))
        }
        Op::Offset { to, at } => {
            let done = inlined!(registers.set(to, [at.pointer, at.pointer + 1, at.index] => |[address, bounds, index]| {
                let pointer = Pointer::from_slots([address, bounds]);
                let offset = plain_offset(pointer, index.bits, &at);
                let is_within = (offset >= pointer.bounds().start) & (offset <= pointer.bounds().end);
                let is_plain = is_plain_index(index.bits) & address.mark.max(index.mark).is_exact();
                pointer.moved_to(offset).address.provided(is_within & is_plain)
            }));
            inlined!(registers.set(to + 1, [at.pointer + 1] => |[bounds]| Slot::exact(bounds.bits).surely()));
            done
        }
        Op::Narrow { to, from, size } => {
            inlined!(registers.set(to + 1, [from, from + 1] => |slots| {
                Pointer::from_slots(slots).narrowed(size).slots()[1].surely()
            }));
            copy(registers, to, from)
        }
        _ => R::Done::default(),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn copy<R: Registers>(registers: &mut R, to: Reg, from: Reg) -> R::Done {
    inlined!(registers.set(to, [from] => |[value]| value.surely()))
}

/// The usual types get a copy of their own, in which all that depends on the type is folded.
#[cfg_attr(not(debug_assertions), inline(always))]
fn integer<R: Registers>(registers: &mut R, operator: Operator, operands: &Binary) -> R::Done {
    let &Binary { to, left, right, scalar } = operands;
    macro_rules! of_type {
        ($scalar:expr) => {
            inlined!(registers.set_exact(to, [left, right] => |[a, b]| arithmetic::integer_bits(operator, $scalar, a, b)))
        };
    }
    match scalar {
        Scalar::Int => of_type!(Scalar::Int),
        Scalar::Uint => of_type!(Scalar::Uint),
        Scalar::Ulong => of_type!(Scalar::Ulong),
        _ => of_type!(scalar),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn float<R: Registers>(
    registers: &mut R,
    operator: Operator,
    may_fuse: bool,
    operands: &Binary,
    context: Context,
) -> R::Done {
    let &Binary { to, left, right, scalar } = operands;
    macro_rules! of_type {
        ($scalar:expr) => {
            inlined!(registers.set(to, [left, right] => |[a, b]| {
                arithmetic::plain_float(operator, may_fuse, $scalar, a, b, context)
            }))
        };
    }
    match scalar {
        _ if context.math.has_noise => R::Done::default(),
        Scalar::Float => of_type!(Scalar::Float),
        Scalar::Double => of_type!(Scalar::Double),
        _ => R::Done::default(),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn convert<R: Registers>(
    registers: &mut R,
    to: Reg,
    from: Reg,
    [source, target]: [Scalar; 2],
    saturates: bool,
    context: Context,
) -> R::Done {
    inlined!(registers.set(to, [from] => |[value]| library::convert_plainly(source, target, saturates, value, context)))
}
