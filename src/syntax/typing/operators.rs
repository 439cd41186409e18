//! The types of the operators, with OpenCL's rules for vectors.

use super::Typed;
use crate::syntax::flaws::{CheckError, Checked, invalid};
use crate::syntax::resolve::Resolver;
use crate::syntax::{Kind, Node, Number, Qualifiers, Role, Scalar, Space, Type};

impl Node<'_> {
    /// The type to which a binary operator or a compound assignment converts its operands, if they are numbers.
    pub fn operation_type(self) -> Option<Number> {
        let (left, right) = self.operands().filter(|_| matches!(self.kind(), Kind::Binary | Kind::Assign))?;
        let operator = Some(self.operator()).filter(|operator| *operator != "=")?;
        Some(operation_type(operator, left.ty().number()?, right.ty().number()?))
    }
}

pub(super) fn operation_type(operator: &str, left: Number, right: Number) -> Number {
    if matches!(operator, "<<" | ">>" | "<<=" | ">>=") { left.promoted() } else { left.common(right) }
}

impl<'a> Resolver<'a> {
    pub(super) fn unary(&self, node: Node<'a>) -> Checked<Typed> {
        let (operand, ty) = self.typed_child(node, Role::Operand)?;
        let operator = node.operator();
        match (operator, ty.number()) {
            ("&", _) if matches!(ty, Type::Function(_)) => Ok(ty.clone().into()),
            ("&", _) if self.facts.qualifiers[operand.id()].is_none() => invalid("this has no address"),
            ("&", _) => Ok(Type::Pointer(ty.clone().into(), self.facts.within(operand, ty)).into()),
            ("*", _) => match self.facts.decayed_type(operand) {
                Type::Pointer(to, qualifiers) => Ok(Typed(Type::clone(&to), Some(qualifiers))),
                function @ Type::Function(_) => Ok(function.into()),
                _ => invalid(format!("`*` needs a pointer, not `{ty}`")),
            },
            ("!", Some(number)) => Ok(Type::Number(number.truth()).into()),
            ("!", None) if is_address(ty) => Ok(Scalar::Int.into()),
            (_, Some(number)) if operator != "~" || ty.is_integer() => Ok(Type::Number(number.promoted()).into()),
            _ => invalid(format!("`{operator}` does not work on `{ty}`")),
        }
    }

    /// An assignment or a step has its target's type, whatever is wrong with it.
    pub(super) fn store(&mut self, node: Node<'a>) -> Checked<Typed> {
        let target = node.target().ok_or(CheckError::Consequence)?;
        let ty = self.known_type(target)?.clone();
        let checked = self.check_store(node, target, &ty);
        self.report(node, checked);
        Ok(ty.into())
    }

    fn check_store(&self, node: Node<'a>, target: Node<'a>, ty: &Type) -> Checked<()> {
        match self.facts.qualifiers[target.id()] {
            None => return invalid("this cannot be assigned to"),
            Some(_) if matches!(ty, Type::Array(..)) => return invalid("an array cannot be assigned to"),
            Some(to) if to.is_const || to.space == Space::Constant => return invalid("this changes a constant"),
            Some(_) => {}
        }
        match node.operator() {
            "++" | "--" if ty.number().is_some() || ty.is_pointer() => Ok(()),
            operator @ ("++" | "--") => invalid(format!("`{operator}` does not work on `{ty}`")),
            "=" => self.check_conversion(node.child(Role::Right).ok_or(CheckError::Consequence)?, ty),
            operator => match self.binary(node, operator.trim_end_matches('='))? {
                result if result.vector() != ty.vector() => invalid(format!("`{result}` does not convert to `{ty}`")),
                _ => Ok(()),
            },
        }
    }

    pub(super) fn binary(&self, node: Node<'a>, operator: &str) -> Checked<Type> {
        let (left, a) = self.typed_child(node, Role::Left)?;
        let (right, b) = self.typed_child(node, Role::Right)?;
        let is_logical = matches!(operator, "&&" | "||");
        let is_test = is_logical || matches!(operator, "==" | "!=" | "<" | ">" | "<=" | ">=");
        let is_offset = |ty: &Type| ty.is_integer() && ty.scalar().is_some();
        let is_testable = |ty: &Type| is_address(ty) || is_offset(ty) || (is_logical && ty.scalar().is_some());
        let result = match (a.number().zip(b.number()), operator) {
            (Some(_), "%" | "&" | "|" | "^" | "<<" | ">>") if a.is_float() || b.is_float() => None,
            (Some((a, b)), "<<" | ">>") => (b.lanes == 1 || b.lanes == a.lanes).then_some(Type::Number(a.promoted())),
            (Some((a, b)), _) => combined(a, b).map(|both| Type::Number(if is_test { both.truth() } else { both })),
            _ if is_test => (is_testable(a) && is_testable(b)).then_some(Scalar::Int.into()),
            (_, "-") if a.element().is_some() && b.element().is_some() => Some(Scalar::Long.into()),
            (_, "+" | "-") if a.element().is_some() && is_offset(b) => Some(self.moved(left)),
            (_, "+") if b.element().is_some() && is_offset(a) => Some(self.moved(right)),
            _ => None,
        };
        result.map_or_else(|| invalid(format!("`{operator}` does not work on `{a}` and `{b}`")), Ok)
    }

    /// The type of a pointer after an offset is added, which may undo a greater alignment.
    fn moved(&self, pointer: Node) -> Type {
        match self.facts.decayed_type(pointer) {
            Type::Pointer(to, qualifiers) => Type::Pointer(to.clone(), self.facts.weakened(qualifiers, &to)),
            other => other,
        }
    }

    pub(super) fn conditional(&self, node: Node<'a>) -> Checked<Type> {
        let condition = node.child(Role::Condition).ok_or(CheckError::Consequence)?;
        let then = node.child(Role::Then).unwrap_or(condition);
        let otherwise = self.typed_child(node, Role::Else)?.0;
        self.known_type(then)?;
        let a = self.facts.decayed_type(then);
        let b = self.facts.decayed_type(otherwise);
        let test = self.known_type(condition)?;
        let numbers = a.number().zip(b.number());
        let result = match (&a, &b, test.vector()) {
            (.., Some(mask)) => numbers.and_then(|(a, b)| {
                // Scalars are not promoted here, so that `char` can meet a mask of `char`.
                let both = if a.lanes == 1 && b.lanes == 1 { a.max(b).with_lanes(mask.lanes) } else { combined(a, b)? };
                (both.lanes == mask.lanes).then_some(Type::Number(both))
            }),
            _ if test.scalar().is_none() && !is_address(test) => {
                return invalid(format!("a condition cannot be of type `{test}`"));
            }
            _ if numbers.is_some() => numbers.and_then(|(a, b)| combined(a, b)).map(Type::Number),
            (Type::Void, ..) | (_, Type::Void, _) => Some(Type::Void),
            (Type::Pointer(..), ..) if b.is_integer() || self.is_null(otherwise) => Some(a.clone()),
            (_, Type::Pointer(..), _) if a.is_integer() || self.is_null(then) => Some(b.clone()),
            (Type::Pointer(one, first), Type::Pointer(other, second), _) => {
                let to = if one.is_like(other) { one.clone() } else { Type::Void.into() };
                Some(Type::Pointer(to, merged(*first, *second)))
            }
            _ => (a == b).then(|| a.clone()),
        };
        result.map_or_else(|| invalid(format!("`?:` does not work on `{test}`, `{a}` and `{b}`")), Ok)
    }
}

/// Whether a value of this type can be compared with null.
fn is_address(ty: &Type) -> bool {
    matches!(ty, Type::Pointer(..) | Type::Array(..) | Type::Opaque(_) | Type::Function(_))
}

/// The usual arithmetic conversions. Vectors do not convert, and a float does not become a vector of integers.
fn combined(a: Number, b: Number) -> Option<Number> {
    let both = a.common(b);
    let fits =
        |one: Number| if one.is_vector() { one == both } else { both.scalar.is_float() || !one.scalar.is_float() };
    (fits(a) && fits(b)).then_some(both)
}

fn merged(a: Qualifiers, b: Qualifiers) -> Qualifiers {
    Qualifiers {
        space: if a.space == b.space { a.space } else { Space::Generic },
        is_const: a.is_const || b.is_const,
        is_volatile: a.is_volatile || b.is_volatile,
        is_restrict: false,
        may_alias: a.may_alias && b.may_alias,
        alignment: a.alignment.filter(|_| a.alignment == b.alignment),
    }
}
