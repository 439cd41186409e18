//! Assignments, `++` and `--`.

use super::places::Place;
use super::{LoweredValue, Lowering};
use crate::interpreter::arithmetic::Operator;
use crate::syntax::{Kind, Node, Number, Role, Scalar, Type};

impl<'a> Lowering<'a> {
    pub(super) fn assignment(&mut self, node: Node<'a>) -> Option<LoweredValue> {
        let (target, source) = node.operands()?;
        let ty = target.ty();
        let operator = node.operator().strip_suffix('=')?;
        let operand_type = match operator {
            "" => ty.clone(),
            _ if ty.is_pointer() => source.ty().clone(),
            _ => Type::Number(node.operation_type()?),
        };
        let changes = self.expect_changes(node, target);
        let mut place = None;
        let mut old = None;
        let mut new = None;
        // A plain assignment's target is not read, so only what leads to it counts.
        let operands = [if operator.is_empty() { self.steps_to(target) } else { Some(target) }, Some(source)];
        let lower = |this: &mut Self, place: &mut Option<Place<'a>>, old: &mut Option<LoweredValue>| {
            *place = this.place(target);
            *old = place
                .as_ref()
                .filter(|_| !operator.is_empty())
                .and_then(|place| this.at(target, |this| this.read(place, ty)));
        };
        if let [Some(target), Some(source)] = operands {
            self.unsequenced(&[target, source], |this, index| match index {
                0 => lower(this, &mut place, &mut old),
                _ => new = this.value_as(source, &operand_type),
            });
        } else {
            lower(self, &mut place, &mut old);
            new = self.value_as(source, &operand_type);
        }
        let place = place?;
        let new = new?;
        self.check_changes(node, &place, &changes);
        if ty.is_pointer() && !operator.is_empty() {
            self.check_offset(source, &new);
        }
        let value = if operator.is_empty() { new } else { self.combine(old?, ty, operator, new, &operand_type)? };
        let stored = self.at(target, |this| this.write(place, ty, value));
        if let Some(variable) = target.without_parentheses().symbol().filter(|_| operator.is_empty()) {
            self.restrict(variable, false);
        }
        stored
    }

    /// An lvalue, unless finding it reads nothing that could change: it is a variable, a member of one, or is
    /// reached through registers that nothing beside it writes.
    fn steps_to(&mut self, target: Node<'a>) -> Option<Node<'a>> {
        let beside = self.effects_of(target.parent());
        let mut place = target.without_parentheses();
        loop {
            let whole = place.child(Role::Operand).filter(|_| place.kind() != Kind::Name)?;
            let is_inside = !whole.ty().is_pointer() && matches!(place.kind(), Kind::Member | Kind::Index);
            let steps = place.children().filter(|step| step.role() != Role::Member && !(is_inside && *step == whole));
            if steps.into_iter().any(|step| self.effects_of(step).conflicts(beside) != 0) {
                return Some(target);
            }
            place = Some(whole.without_parentheses()).filter(|_| is_inside)?;
        }
    }

    /// `old OPERATOR operand`, as a compound assignment stores it.
    fn combine(
        &mut self,
        old: LoweredValue,
        ty: &Type,
        operator: &str,
        operand: LoweredValue,
        operand_type: &Type,
    ) -> Option<LoweredValue> {
        if let LoweredValue::Pointer(pointer) = old {
            return self.offset(pointer, ty, operator, operand.first()?);
        }
        let old = self.convert(old, ty, operand_type)?.lanes()?;
        let scalar = operand_type.number()?.scalar;
        let result = self.operate_on_lanes(Operator::parse(operator)?, scalar, &old, &operand.lanes()?)?;
        self.convert(result, operand_type, ty)
    }

    pub(super) fn step(&mut self, node: Node<'a>, target: Node<'a>) -> Option<LoweredValue> {
        let ty = target.ty();
        let changes = self.expect_changes(node, target);
        let place = self.place(target)?;
        self.check_changes(node, &place, &changes);
        let old = self.at(target, |this| this.read(&place, ty))?;
        let is_postfix = node.operator_span().start > node.span().start;
        let kept = (is_postfix && self.is_used(node)).then(|| self.snapshot(old.clone()));
        let operand_type = Type::Number(ty.number().map_or(Scalar::Int.into(), Number::promoted));
        let one = LoweredValue::scalar(self.constant(1));
        let one = self.convert(one, &Scalar::Int.into(), &operand_type)?;
        let new = self.combine(old, ty, &node.operator()[1..], one, &operand_type)?;
        let new = self.at(target, |this| this.write(place, ty, new))?;
        Some(kept.unwrap_or(new))
    }
}
