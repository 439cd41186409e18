//! Expressions that branch, and conditions.

use super::places::Place;
use super::{Label, LoweredValue, Lowering, register_shape};
use crate::interpreter::code::{Binary, Op, Reg, Relation, ZERO};
use crate::syntax::{Kind, Node, Role, Scalar, Type};

impl<'a> Lowering<'a> {
    /// A place for a value that several paths give.
    pub(super) fn result_place(&mut self, node: Node) -> Option<Place<'a>> {
        Some(match register_shape(&node.ty().decayed()) {
            Some((_, width)) => {
                let first = self.temporary(width);
                Place::Registers { lanes: (first..first + width as Reg).collect(), variable: None }
            }
            None => Place::Memory(self.scratch(node)?),
        })
    }

    pub(super) fn conditional(&mut self, node: Node<'a>) -> Option<LoweredValue> {
        let condition = node.child(Role::Condition)?;
        let otherwise = node.child(Role::Else)?;
        let ty = &node.ty().decayed();
        let then = node.child(Role::Then);
        if let Some(mask) = condition.ty().vector() {
            let operands = [condition, then?, otherwise];
            let number = ty.number()?;
            let lanes = self.unsequenced(&operands, |this, index| {
                this.lanes_as(operands[index], if index == 0 { mask } else { number })
            });
            let [conditions, lefts, rights] = [0, 1, 2].map(|index| lanes[index].clone());
            let select = |((condition, left), right)| {
                self.compute(|to| Op::Select { operands: Binary { to, left, right, scalar: mask.scalar }, condition })
            };
            return Some(LoweredValue::Lanes(conditions?.into_iter().zip(lefts?).zip(rights?).map(select).collect()));
        }
        let ty = if self.is_used(node) { ty } else { &Type::Void };
        let result = if *ty == Type::Void { None } else { Some(self.result_place(node)?) };
        let other = self.label();
        let end = self.label();
        self.in_region(None, |this| {
            let give = |this: &mut Self, value: Option<LoweredValue>| {
                this.or_stop(node, |this| {
                    result.clone().map_or(value.clone(), |result| this.initialise(result, ty, value?))
                });
            };
            let value = match then {
                Some(then) => {
                    this.branch(condition, false, other);
                    this.value_as(then, ty)
                }
                None => {
                    let value = this.value(condition);
                    this.or_stop(condition, |this| this.branch_on(value.clone(), condition.ty(), false, other));
                    this.convert(value, condition.ty(), ty)
                }
            };
            give(this, value);
            this.jump(end);
            this.bind(other);
            let value = this.value_as(otherwise, ty);
            give(this, value);
            this.bind(end);
        });
        result.map_or(Some(LoweredValue::Void), |result| self.read(&result, ty))
    }

    pub(super) fn truth_by_branching(&mut self, node: Node<'a>) -> Option<LoweredValue> {
        let result = self.temporary(1);
        let one = self.constant(1);
        let end = self.label();
        self.in_region(None, |this| {
            this.assign(&[result], &[ZERO]);
            this.branch(node, false, end);
            this.assign(&[result], &[one]);
            this.bind(end);
        });
        Some(LoweredValue::scalar(result))
    }

    /// Jumps to `target` if the truth of `condition` is `when`.
    pub(super) fn branch(&mut self, condition: Node<'a>, when: bool, target: Label) {
        let node = condition.without_parentheses();
        let is_test =
            node.is(Kind::Unary, "!") || (node.kind() == Kind::Binary && matches!(node.precedence(), 4 | 5 | 9 | 10));
        let lower = if is_test && self.is_probed(node) { Self::probed_branch } else { Self::try_branch };
        self.briefly(|this| this.or_stop(node, |this| lower(this, node, when, target)));
    }

    /// A test that is branched on has its value in no register, so each path records its own.
    fn probed_branch(&mut self, node: Node<'a>, when: bool, target: Label) -> Option<()> {
        let past = self.label();
        let [taken, not_taken] = [when, !when].map(|truth| self.constant(truth.into()));
        self.try_branch(node, !when, past)?;
        self.emit(Op::Probe(taken));
        self.jump(target);
        self.bind(past);
        self.emit(Op::Probe(not_taken));
        Some(())
    }

    fn try_branch(&mut self, node: Node<'a>, when: bool, target: Label) -> Option<()> {
        let operator = if matches!(node.kind(), Kind::Unary | Kind::Binary) && node.ty().scalar().is_some() {
            node.operator()
        } else {
            ""
        };
        match (node.value().filter(|_| !self.has_open_size(node)), operator, Relation::parse(operator)) {
            (Some(value), ..) if (value != 0) == when => self.jump(target),
            (Some(_), ..) => {}
            (_, "!", _) => self.branch(node.child(Role::Operand)?, !when, target),
            (_, "&&" | "||", _) => {
                let (left, right) = node.operands()?;
                let decides = operator == "||";
                let past = self.label();
                self.branch(left, decides, if decides == when { target } else { past });
                self.branch(right, when, target);
                self.bind(past);
            }
            (_, _, Some(relation)) => {
                let (scalar, left, right) = self.compared(node, relation)?;
                self.branch_if(if when { relation } else { relation.negated() }, scalar, left[0], right[0], target);
            }
            _ if *node.ty() == Type::Unknown => {
                let value = self.value_as(node, &Scalar::Int.into())?;
                self.branch_on(value, &Scalar::Int.into(), when, target)?
            }
            _ => {
                let value = self.value(node);
                self.branch_on(value, node.ty(), when, target)?
            }
        }
        Some(())
    }

    fn branch_on(&mut self, value: LoweredValue, ty: &Type, when: bool, target: Label) -> Option<()> {
        let (scalar, _) = register_shape(&ty.decayed()).filter(|_| ty.vector().is_none())?;
        self.branch_if(if when { Relation::UNEQUAL } else { Relation::EQUAL }, scalar, value.first()?, ZERO, target);
        Some(())
    }

    fn branch_if(&mut self, relation: Relation, scalar: Scalar, left: Reg, right: Reg, target: Label) {
        let (left, right, relation) = match scalar.is_float() {
            true => (self.compare(relation, scalar, left, right, 1), ZERO, Relation::UNEQUAL),
            false => (left, right, relation),
        };
        self.emit(Op::Branch { left, right, relation, is_ulong: scalar == Scalar::Ulong, target: target.0 });
    }
}
