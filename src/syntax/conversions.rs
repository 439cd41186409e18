//! Where a value is converted as if by assignment.

use super::{Callee, Kind, Node, Role, Type};

impl<'a> Node<'a> {
    /// Calls `visit` with each value that this node converts, and its new type. The function around it gives `result`.
    pub fn visit_conversions(self, result: &Type, mut visit: impl FnMut(Node<'a>, &Type)) -> Option<()> {
        match self.kind() {
            Kind::Assign if self.operator() == "=" => visit(self.child(Role::Right)?, self.ty()),
            Kind::Return => visit(self.child(Role::Value)?, result),
            Kind::Initialised | Kind::CompoundLiteral => match self.child(Role::Value)? {
                list if list.kind() == Kind::List => {
                    list.initialiser(list.expected_type()?)?.iter().for_each(|leaf| visit(leaf.value, &leaf.ty))
                }
                value => visit(value, value.expected_type()?),
            },
            Kind::Vector => {
                let vector = self.ty().vector()?;
                let lanes = |part: Node| part.ty().vector().map_or(1, |own| own.lanes);
                self.arguments().for_each(|part| visit(part, &Type::Number(vector.with_lanes(lanes(part)))))
            }
            Kind::Call => match self.callee_target()? {
                Callee::Builtin(overload) => {
                    let numbers = self.arguments().zip(&overload.parameters).filter(|(_, ty)| ty.number().is_some());
                    numbers.for_each(|(value, ty)| visit(value, ty))
                }
                _ => self.arguments().zip(self.callee_parameters()?).for_each(|(value, to)| visit(value, to.ty())),
            },
            _ => {}
        }
        Some(())
    }

    /// The parameters of the user's function that is called, unless they are too many to read at each call.
    pub(super) fn callee_parameters(self) -> Option<Vec<Node<'a>>> {
        let function = match self.callee_target()? {
            Callee::Function(function) => function,
            _ => self.callee()?.symbol()?.declared().declaration,
        };
        (function.signature()?.token_count() < 2048).then(|| function.parameters())
    }

    /// The type of this expression's value: an array gives a pointer into its own address space.
    pub fn value_type(self) -> Type {
        self.program.facts.decayed_type(self)
    }

    /// Whether this declaration or type is of `size_t` or its like. Types do not tell those from `ulong` and `long`.
    pub fn is_spelled_address_sized(self) -> bool {
        self.type_spellings().any(|name| matches!(name.text(), "size_t" | "ptrdiff_t" | "intptr_t" | "uintptr_t"))
    }

    /// The names of types that this declaration or type is spelled with, from its own through each typedef's.
    pub(super) fn type_spellings(self) -> impl Iterator<Item = Node<'a>> {
        let inner = |specifier: &Node<'a>| {
            let typedef = specifier.symbol().filter(|_| specifier.kind() == Kind::Name)?;
            typedef.declarations().next()?.declaration.child(Role::Type)
        };
        std::iter::successors(self.child(Role::Type), inner).take(super::typing::DEEPEST_TYPE)
    }
}
