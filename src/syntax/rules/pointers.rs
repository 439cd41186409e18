//! Which address spaces a pointer may move between.

use super::{Rules, Violation};
use crate::syntax::{Kind, Node, Role, Space, Type};

impl Rules {
    /// What a pointer of this type points into.
    pub(super) fn space_of(self, pointer: &Type) -> Option<Space> {
        let Type::Pointer(_, pointee) = pointer else { return None };
        Some(match pointee.space {
            Space::Generic if !self.dialect.has_generic_space => Space::Private,
            space => space,
        })
    }

    pub(super) fn implicit_pointer(self, value: Node, to: &Type) -> Violation {
        let from = value.value_type();
        let (given, wanted) = self.space_of(&from).zip(self.space_of(to)).filter(|_| !is_null(value))?;
        if !includes(wanted, given) {
            return Some(self.mismatch(given, "does not convert to", wanted));
        }
        let mut nested = from.layers().zip(to.layers()).skip(1);
        let (given, wanted) =
            nested.find_map(|(a, b)| self.space_of(a).zip(self.space_of(b)).filter(|(a, b)| a != b))?;
        Some(self.mismatch(given, "inside another pointer does not convert to", wanted))
    }

    pub(super) fn cast_pointer(self, value: Node, to: &Type) -> Violation {
        let (given, wanted) = self.space_of(&value.value_type()).zip(self.space_of(to)).filter(|_| !is_null(value))?;
        (!overlap(given, wanted)).then(|| self.mismatch(given, "cannot be cast to", wanted))
    }

    /// For the two operands of a comparison, a subtraction or `?:`.
    pub(super) fn pointer_pair(self, left: Node, right: Node) -> Violation {
        let (a, b) = self.space_of(&left.value_type()).zip(self.space_of(&right.value_type()))?;
        (!overlap(a, b) && !is_null(left) && !is_null(right)).then(|| self.mismatch(a, "cannot be combined with", b))
    }

    fn mismatch(self, given: Space, verb: &str, wanted: Space) -> String {
        let message = format!("a pointer to `{}` memory {verb} one to `{}` memory", given.name(), wanted.name());
        match !self.dialect.has_generic_space && [given, wanted].contains(&Space::Private) {
            true => {
                format!("{message}; without the generic address space of OpenCL C 2.0, a plain `*` means `private`")
            }
            false => message,
        }
    }
}

fn includes(outer: Space, inner: Space) -> bool {
    outer == inner || (outer == Space::Generic && inner != Space::Constant)
}

fn overlap(one: Space, other: Space) -> bool {
    includes(one, other) || includes(other, one)
}

/// `0`, `NULL` or `(void *)0`.
pub(super) fn is_null(node: Node) -> bool {
    let node = node.without_parentheses();
    match (node.kind(), node.ty()) {
        (Kind::Literal, Type::Pointer(..)) => true,
        (Kind::Cast, Type::Pointer(to, _)) => {
            **to == Type::Void && node.child(Role::Operand).and_then(Node::value) == Some(0)
        }
        _ => node.value() == Some(0),
    }
}
