//! Conversions, implicit and explicit.

use super::{Lanes, LoweredValue, Lowering, register_shape, value_in};
use crate::interpreter::arithmetic::{Operator, float_bits};
use crate::interpreter::code::{Op, Reg, Relation, ZERO};
use crate::interpreter::value::{Cause, Mark, extend};
use crate::syntax::builtins::Rounding;
use crate::syntax::{Node, Scalar, Space, Type};

impl<'a> Lowering<'a> {
    pub(super) fn convert(&mut self, value: LoweredValue, from: &Type, to: &Type) -> Option<LoweredValue> {
        Some(match (value, to) {
            (_, Type::Void) => LoweredValue::Void,
            (value @ LoweredValue::Record(_), _) => Some(value).filter(|_| from == to)?,
            (value @ LoweredValue::Lanes(_), Type::Opaque(_)) => value,
            (value, Type::Bool) if *from == Type::Bool => value,
            (value, Type::Bool) => {
                LoweredValue::scalar(self.compare(Relation::UNEQUAL, register_shape(from)?.0, value.first()?, ZERO, 1))
            }
            (LoweredValue::Pointer(from_register), Type::Pointer(pointee, qualifiers)) => {
                // A member may be cast back to its struct, and anything may be walked by bytes.
                let is_wide = matches!(**pointee, Type::Record(_) | Type::Array(..))
                    || pointee.scalar().is_some_and(|scalar| scalar.size() == 1);
                let widens = is_wide
                    && from.element() != Some(pointee)
                    && (from.element() != Some(&Type::Void) || matches!(**pointee, Type::Record(_)))
                    && from
                        .element()
                        .and_then(Type::scalar)
                        .is_none_or(|scalar| scalar.size() > 1 || pointee.scalar().is_none());
                let was_generic = matches!(from, Type::Pointer(_, was) if was.space == Space::Generic);
                let space = if was_generic { qualifiers.space } else { Space::Generic };
                LoweredValue::Pointer(match (widens, space) {
                    (false, Space::Generic) => from_register,
                    _ => self.compute_pointer(|to| Op::CastPointer { to, from: from_register, space, widens }),
                })
            }
            (LoweredValue::Lanes(lanes), Type::Pointer(..)) => LoweredValue::Pointer(match lanes[0] {
                ZERO => ZERO,
                from => self.compute_pointer(|to| Op::FromInteger { to, from }),
            }),
            (LoweredValue::Pointer(from), to) => {
                let bits = self.compute(|to| Op::ToInteger { to, from });
                LoweredValue::scalar(self.convert_lane(bits, Scalar::Ulong, to.scalar()?, None, false))
            }
            (LoweredValue::Lanes(mut lanes), &Type::Number(target)) => {
                let mut source = register_shape(from)?.0;
                if *from == Type::Bool && target.is_vector() && !target.scalar.is_float() {
                    // The specification makes each lane of `true` -1, but clang makes it 1 in a vector literal.
                    let ones = self.marked_constant(u64::MAX, Mark::new(Cause::Device, self.site));
                    let truth = self.compare(Relation::UNEQUAL, source, lanes[0], ZERO, -1);
                    lanes[0] = self.operate(Operator::And, Scalar::Int, truth, ones)?;
                    source = Scalar::Int;
                }
                let lanes: Lanes =
                    lanes.iter().map(|&lane| self.convert_lane(lane, source, target.scalar, None, false)).collect();
                LoweredValue::Lanes(match lanes[..] {
                    [only] => std::iter::repeat_n(only, target.lanes).collect(),
                    _ => Some(lanes).filter(|lanes| lanes.len() == target.lanes)?,
                })
            }
            _ => return None,
        })
    }

    /// A device without `half` denormals may flush one on its way in or out.
    pub(super) fn convert_lane(
        &mut self,
        from: Reg,
        source: Scalar,
        target: Scalar,
        rounding: Option<Rounding>,
        saturates: bool,
    ) -> Reg {
        let flush = |this: &mut Self, from: Reg, scalar: Scalar| match scalar {
            Scalar::Half if source != target && source.is_float() => this.compute(|to| Op::Flush { to, from }),
            _ => from,
        };
        let from = flush(self, from, source);
        let converted = self.convert_unflushed(from, source, target, rounding, saturates);
        flush(self, converted, target)
    }

    pub(super) fn convert_unflushed(
        &mut self,
        from: Reg,
        source: Scalar,
        target: Scalar,
        rounding: Option<Rounding>,
        saturates: bool,
    ) -> Reg {
        let are_integers = !source.is_float() && !target.is_float();
        let always_fits = are_integers && target.range().0 <= source.range().0 && source.range().1 <= target.range().1;
        match self.known(from) {
            _ if source == target || always_fits => from,
            Some(bits) if are_integers && !saturates => self.constant(extend(target, bits)),
            Some(bits) if !source.is_float() && target.is_float() && bits <= 2048 => {
                self.constant(float_bits(target, bits as f64))
            }
            _ if are_integers && !saturates => self.compute(|to| Op::Wrap { to, from, target }),
            _ => self.compute(|to| Op::Convert { to, from, source, target, rounding, saturates }),
        }
    }

    pub(super) fn reinterpret(&mut self, operand: Node<'a>, ty: &Type) -> Option<LoweredValue> {
        let target = ty.number()?;
        let value = self.value(operand);
        let (source, lanes) = match value {
            LoweredValue::Pointer(_) => {
                (Scalar::Ulong.into(), self.convert(value, operand.ty(), &Scalar::Ulong.into())?.lanes()?)
            }
            value => (operand.ty().number()?, value.lanes()?),
        };
        if source.scalar.size() == target.scalar.size()
            && source.lanes == target.lanes
            && source.scalar.is_float() == target.scalar.is_float()
        {
            return self.convert(LoweredValue::Lanes(lanes), &Type::Number(source), ty);
        }
        let from = self.gathered(&lanes);
        let to = self.temporary(target.lanes);
        self.emit(Op::Reinterpret {
            to,
            from,
            source: (source.scalar, source.lanes as u8),
            target: (target.scalar, target.lanes as u8),
        });
        value_in(to, ty).filter(|_| source.size() == target.size())
    }
}
