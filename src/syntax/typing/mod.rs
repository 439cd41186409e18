//! The type checker. It sees each node once, after the node's children.

mod calls;
mod constants;
mod conversions;
mod declarations;
mod expressions;
mod operators;
mod records;
mod statements;

#[cfg(test)]
mod tests;

use super::flaws::{CheckError, Checked, unsupported};
use super::resolve::Resolver;
use super::{Kind, Node, Qualifiers, Role, Type};

/// The most pointers and arrays in one type, and the most records inside one another. Work on types may recurse.
pub(super) const DEEPEST_TYPE: usize = 128;

/// A type, with the qualifiers that make an expression an lvalue.
struct Typed(Type, Option<Qualifiers>);

impl<T: Into<Type>> From<T> for Typed {
    fn from(ty: T) -> Typed {
        Typed(ty.into(), None)
    }
}

impl<'a> Resolver<'a> {
    pub(super) fn check(&mut self, node: Node<'a>) {
        let checked = match node.kind() {
            Kind::Builtin | Kind::Typeof | Kind::TypeName | Kind::Parameter => self.check_type(node),
            Kind::Name if node.role() == Role::Type || node.role() == Role::Argument && !node.is_expression() => {
                self.check_type(node)
            }
            Kind::Record => self.check_record(node).and(self.check_type(node)),
            Kind::Enum => self.check_enum(node),
            Kind::Enumerator => self.check_enumerator(node),
            Kind::Initialised => self.check_initialised(node),
            Kind::Attribute => match node.listed_attributes().find(|attribute| !attribute.is_understood()) {
                Some(attribute) => unsupported(format!("the attribute `{}` is not known", attribute.name())),
                None => Ok(()),
            },
            Kind::Opaque if node.role() != Role::Parameter => {
                unsupported(format!("`{}` is not supported", node.tokens().take(3).collect::<String>()))
            }
            _ if node.is_expression() => self.expression(node).map(|typed| self.assign(node, typed)),
            _ => self.check_statement(node),
        };
        self.report(node, checked);
        if node.role() == Role::Declarator {
            self.finish_declarator(node);
        }
    }

    fn assign(&mut self, node: Node<'a>, Typed(ty, qualifiers): Typed) {
        if let Some(scalar) = ty.scalar().filter(|scalar| !scalar.is_float())
            && let Some(value) = self.constant(node, &ty)
        {
            self.facts
                .values
                .insert(node.id(), if ty == Type::Bool { (value != 0).into() } else { scalar.wrap(value) });
        }
        self.facts.types[node.id()] = ty;
        self.facts.qualifiers[node.id()] = qualifiers;
    }

    fn known_type(&self, node: Node) -> Checked<&Type> {
        Some(self.facts.ty(node)).filter(|ty| **ty != Type::Unknown).ok_or(CheckError::Consequence)
    }

    /// A child whose type is known.
    fn typed_child(&self, node: Node<'a>, role: Role) -> Checked<(Node<'a>, &Type)> {
        let child = node.child(role).ok_or(CheckError::Consequence)?;
        Ok((child, self.known_type(child)?))
    }
}
