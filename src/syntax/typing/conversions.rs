//! Which values become which types, by a cast or without one.

use super::Typed;
use crate::syntax::flaws::{CheckError, Checked, invalid, unsupported};
use crate::syntax::initialiser::is_string_for;
use crate::syntax::resolve::Resolver;
use crate::syntax::{Kind, Node, Role, Space, Type};

impl<'a> Resolver<'a> {
    pub(super) fn check_initial_value(&self, value: Node<'a>, ty: &Type) -> Checked<()> {
        if is_string_for(ty, value) { Ok(()) } else { self.check_conversion(value, ty) }
    }

    /// Whether `value` can be assigned to an object of type `to`. What compilers only warn of passes.
    pub(super) fn check_conversion(&self, value: Node<'a>, to: &Type) -> Checked<()> {
        let from = self.known_type(value)?;
        if from == to && !matches!(to, Type::Array(..)) {
            return Ok(());
        }
        let from = self.facts.decayed_type(value);
        let is_integer = |ty: &Type| ty.scalar().is_some() && ty.is_integer();
        let converts = match (&from, to) {
            (_, Type::Unknown) => true,
            (Type::Pointer(_, has), Type::Pointer(_, needs)) => {
                self.is_null(value) || !are_disjoint(has.space, needs.space)
            }
            (Type::Pointer(..), other) | (other, Type::Pointer(..)) if is_integer(other) => true,
            (Type::Function(_), _) => return unsupported("pointers to functions are not supported"),
            (_, Type::Opaque(name)) => !name.starts_with("image") && (is_integer(&from) || self.is_null(value)),
            (Type::Number(given), Type::Number(wanted)) if given.is_vector() && given.size() == wanted.size() => {
                // `vector_size` types convert by their bits, and OpenCL's own not at all.
                return unsupported(format!("`{from}` does not convert to `{to}`"));
            }
            _ => from.scalar().is_some() && to.number().is_some(),
        };
        if converts { Ok(()) } else { invalid(format!("`{from}` does not convert to `{to}`")) }
    }

    /// Whether this is a null pointer constant: `0`, `NULL` or `(void *)0`.
    pub(super) fn is_null(&self, node: Node<'a>) -> bool {
        let node = node.without_parentheses();
        match (node.kind(), self.facts.ty(node)) {
            (Kind::Literal, Type::Pointer(..)) => true,
            (Kind::Cast, Type::Pointer(to, _)) if **to == Type::Void => {
                node.child(Role::Operand).and_then(|zero| self.facts.value(zero)) == Some(0)
            }
            _ => self.facts.value(node) == Some(0),
        }
    }

    pub(super) fn cast(&mut self, node: Node<'a>) -> Checked<Typed> {
        let to = self.typed_child(node, Role::Type)?.1.clone();
        let checked = self.typed_child(node, Role::Operand).and_then(|(value, from)| match (node.kind(), from, &to) {
            (Kind::Reinterpret, ..) if self.facts.size_of(from) != self.facts.size_of(&to) => {
                invalid(format!("`{from}` and `{to}` differ in size"))
            }
            (Kind::ConvertVector, ..) if from.vector().map(|v| v.lanes) != to.vector().map(|v| v.lanes) => {
                invalid(format!("`{from}` and `{to}` differ in their number of components"))
            }
            (Kind::Reinterpret | Kind::ConvertVector, ..) | (_, _, Type::Void) => Ok(()),
            (_, _, Type::Record(_)) if *from != to => unsupported("casts to a struct or union are not supported"),
            (_, Type::Opaque(_), _) | (_, _, Type::Opaque(_)) => Ok(()),
            _ => self.check_conversion(value, &to),
        });
        self.report(node, checked);
        Ok(to.into())
    }

    /// A vector literal has one scalar for all its lanes, or parts that fill them exactly.
    pub(super) fn vector_literal(&mut self, node: Node<'a>) -> Checked<Typed> {
        let vector = self.typed_child(node, Role::Type)?.1.vector().ok_or(CheckError::Consequence)?;
        let lanes = node.arguments().try_fold(0, |lanes, part| {
            let ty = self.known_type(part)?;
            let wanted = vector.with_lanes(ty.number().map_or(1, |number| number.lanes));
            self.check_conversion(part, &Type::Number(wanted)).map(|()| lanes + wanted.lanes)
        });
        let checked = lanes.and_then(|lanes| match lanes == 1 || lanes == vector.lanes {
            true => Ok(()),
            false => invalid(format!("`{vector}` needs {} components, not {lanes}", vector.lanes)),
        });
        self.report(node, checked);
        Ok(Type::Number(vector).into())
    }
}

/// Whether no pointer can point into both. An unstated space may be any of them.
fn are_disjoint(one: Space, other: Space) -> bool {
    one != other && one != Space::Generic && other != Space::Generic
}
