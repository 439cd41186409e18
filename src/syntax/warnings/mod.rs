//! What a compiler accepts with a warning. Each is named after clang's, and may be found a little more often.

mod flow;
mod sequencing;
#[cfg(test)]
mod tests;

use super::{Kind, Node, Program, Role, Space, Type, VariableUse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Warning {
    /// It comes on top of `SometimesUninitialized`, so that it counts as worse.
    Uninitialized,
    SometimesUninitialized,
    ReturnType,
    IntConversion,
    ImplicitInt,
    IncompatiblePointerTypes,
    ImplicitFunctionDeclaration,
    Unsequenced,
    ArrayBounds,
    DivisionByZero,
    ReturnStackAddress,
    NullDereference,
    IntegerOverflow,
    PointerIntegerCompare,
    ZeroLengthArray,
    EmptyStruct,
}

type Warnings<'a> = Vec<(Warning, Node<'a>)>;

impl Program {
    /// The uses of variables that are not set on any path to them.
    pub fn uses_of_unset(&self) -> impl Iterator<Item = Node<'_>> {
        self.warnings().into_iter().filter(|(warning, _)| *warning == Warning::Uninitialized).map(|(_, name)| name)
    }

    /// In no particular order. Takes time in proportion to the source.
    pub fn warnings(&self) -> Vec<(Warning, Node<'_>)> {
        let mut found = Vec::new();
        for item in self.root().children() {
            let result = item.result_type();
            for node in item.subtree() {
                found.extend(of_form(node, result).map(|warning| (warning, node)));
                node.visit_conversions(result, |value, to| {
                    found.extend(of_conversion(value, to).map(|one| (one, value)))
                });
                sequencing::check(node, &mut found);
            }
            if flow::walk(item, &mut found) && !matches!(result, Type::Void | Type::Unknown) {
                found.push((Warning::ReturnType, item));
            }
        }
        found
    }
}

/// What holds whether or not the node can be reached. `result` is that of the function around it.
fn of_form(node: Node, result: &Type) -> Option<Warning> {
    let (warning, holds) = match node.kind() {
        Kind::Function | Kind::Declaration | Kind::Typedef | Kind::Field | Kind::Parameter => {
            (Warning::ImplicitInt, node.child(Role::Type).is_none() && node.child(Role::Declarator).is_some())
        }
        Kind::Name if node.role() == Role::Type => {
            (Warning::ImplicitInt, node.symbol().is_none() && *node.ty() == Type::Unknown && !node.is_type_keyword())
        }
        Kind::Name if node.role() == Role::Declarator => {
            (Warning::ZeroLengthArray, node.ty().layers().any(|layer| matches!(layer, Type::Array(_, Some(0)))))
        }
        Kind::Members => (Warning::EmptyStruct, node.children().all(|field| field.token_count() <= 1)),
        Kind::Call => {
            (Warning::ImplicitFunctionDeclaration, node.callee()?.symbol().is_none() && node.callee_target().is_none())
        }
        Kind::Return => match node.child(Role::Value) {
            Some(value) if result.is_pointer() => (Warning::ReturnStackAddress, is_stack_address(value)),
            Some(value) => (Warning::ReturnType, *result == Type::Void && *value.ty() != Type::Void),
            None => (Warning::ReturnType, !matches!(result, Type::Void | Type::Unknown)),
        },
        Kind::Binary if matches!(node.precedence(), 9 | 10) => {
            let (left, right) = node.operands()?;
            (Warning::PointerIntegerCompare, mixes_pointer_and_integer(left, right))
        }
        Kind::Conditional => {
            (Warning::IntConversion, mixes_pointer_and_integer(node.child(Role::Then)?, node.child(Role::Else)?))
        }
        _ => return None,
    };
    holds.then_some(warning)
}

/// What holds of an expression only where it can be reached.
fn of_evaluation(node: Node) -> Option<Warning> {
    let operand = || node.child(Role::Operand);
    let (warning, holds) = match node.kind() {
        Kind::Binary | Kind::Assign if node.operator().starts_with(['/', '%']) => {
            (Warning::DivisionByZero, node.ty().is_integer() && constant(node.child(Role::Right)?)? == 0)
        }
        Kind::Index if !operand()?.ty().is_pointer() => {
            let &Type::Array(_, Some(length)) = operand()?.ty() else { return None };
            let end = length as i128 + i128::from(node.with_parentheses().parent().is(Kind::Unary, "&"));
            (Warning::ArrayBounds, !(0..end).contains(&constant(node.child(Role::Index)?)?))
        }
        Kind::Unary if node.operator() != "*" => return None,
        Kind::Unary | Kind::Index | Kind::Member if operand()?.ty().is_pointer() => {
            let inner = |cast: &Node<'_>| matches!(cast.kind(), Kind::Cast | Kind::Parentheses);
            let mut pointer = operand()?;
            while inner(&pointer) {
                pointer = pointer.children().last()?;
            }
            (Warning::NullDereference, pointer.value() == Some(0) || pointer.kind() == Kind::Literal)
        }
        _ => return None,
    };
    holds.then_some(warning)
}

/// Arithmetic on constants has no value only if it is undefined.
fn overflows(node: Node) -> bool {
    matches!(node.kind(), Kind::Binary | Kind::Unary)
        && node.ty().is_integer()
        && node.children().all(|operand| operand.value().is_some_and(|value| value != 0))
        && node.value().is_none()
}

/// Compilers also see through a `const` variable.
fn constant(node: Node) -> Option<i128> {
    let facts = &node.program().facts;
    node.value().or_else(|| facts.symbols[facts.symbol_at(node.without_parentheses())?].value)
}

fn is_stack_address(value: Node) -> bool {
    let mut pending = vec![value];
    while let Some(value) = pending.pop().map(Node::without_parentheses) {
        if value.kind() == Kind::Conditional {
            pending.extend(value.children().filter(|arm| arm.role() != Role::Condition));
        } else if let Some(name) = value.base().filter(|name| name.access() == VariableUse::Address)
            && name.symbol().is_some_and(|own| own.is_variable() && own.qualifiers().space == Space::Private)
        {
            return true;
        }
    }
    false
}

fn mixes_pointer_and_integer(one: Node, other: Node) -> bool {
    let mixes = |a: Node, b: Node| a.ty().element().is_some() && b.ty().is_integer() && b.value() != Some(0);
    mixes(one, other) || mixes(other, one)
}

fn of_conversion(value: Node, to: &Type) -> Option<Warning> {
    match (&value.program.facts.decayed_type(value), to) {
        (Type::Pointer(..), Type::Number(_)) => Some(Warning::IntConversion),
        (Type::Number(_) | Type::Bool, Type::Pointer(..)) if value.value() != Some(0) => Some(Warning::IntConversion),
        (Type::Pointer(given, has), Type::Pointer(wanted, keeps)) => {
            let discards = (has.is_const && !keeps.is_const && keeps.space != Space::Constant)
                || (has.is_volatile && !keeps.is_volatile);
            let is_open = |ty: &Type| *ty == Type::Void || !ty.is_known();
            let fits = is_open(given) || is_open(wanted) || are_compatible(given, wanted);
            (discards || !fits).then_some(Warning::IncompatiblePointerTypes)
        }
        _ => None,
    }
}

fn are_compatible(one: &Type, other: &Type) -> bool {
    one.layers().zip(other.layers()).all(|layers| match layers {
        (Type::Pointer(_, a), Type::Pointer(_, b)) => (a.is_const, a.is_volatile) == (b.is_const, b.is_volatile),
        (Type::Array(_, a), Type::Array(_, b)) => a.zip(*b).is_none_or(|(a, b)| a == b),
        (a, b) => a == b,
    })
}

/// These walks follow the tree, which may be as deep as the source is long.
fn grow_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 10, 1 << 20, work)
}
