//! Code that compilers accept, and give different meanings.

use crate::interpreter::Finding;
use crate::syntax::{Callee, Kind, Node, Role, Scalar, Symbol, Type, VariableUse, builtins};

pub(super) fn first(functions: &[Node], has_double_literals: bool) -> Option<Finding> {
    super::relevant_nodes(functions).find_map(|node| {
        let message = match node.kind() {
            Kind::Literal if is_decimal_past_long(node) => "this literal fits no signed type; write it with `UL`",
            Kind::Enumerator if changes_other_enumerators(node) => {
                "this value does not fit `int`, so compilers differ in its `enum`'s types"
            }
            Kind::Call if calls_own_builtin(node) => "the program defines this function, and a built-in has its name",
            Kind::Call if node.builtin() == Some("__builtin_assume") && !node.arguments().all(Node::is_pure) => {
                "compilers do not evaluate this argument, which has an effect"
            }
            Kind::Sizeof if asks_alignment_of_part(node) => "compilers differ in the alignment of a part of an object",
            Kind::Name if is_used_in_own_initialiser(node) => {
                "this is used while it is initialised, in an order that is not specified"
            }
            Kind::Literal | Kind::Name if !has_double_literals && shows_double_type(node) => {
                "the type of this constant matters, and it is `float` here, which is not modelled"
            }
            _ if widens_bool_to_floats(node) => {
                "compilers make -1 of `true` in a vector of floats, where 1 is specified"
            }
            _ => return None,
        };
        Some(Finding::unsupported(node, message))
    })
}

/// C99 gives it no type. Clang makes it signed and 128 bits wide, and older compilers make it unsigned.
fn is_decimal_past_long(literal: Node) -> bool {
    let text = literal.text();
    literal.ty().scalar() == Some(Scalar::Ulong) && !text.starts_with('0') && !text.contains(['u', 'U'])
}

/// C99 forbids such a value. C23 changes the type of every enumerator of the list, and older compilers only of that one.
fn changes_other_enumerators(enumerator: Node) -> bool {
    fn symbol_of(enumerator: Node<'_>) -> Option<Symbol<'_>> {
        enumerator.child(Role::Declarator)?.symbol()
    }
    let is_wide = |symbol: &Symbol| symbol.ty().scalar().is_some_and(|scalar| scalar != Scalar::Int);
    let others = enumerator.parent().children().filter_map(symbol_of).filter(|symbol| !is_wide(symbol));
    symbol_of(enumerator).is_some_and(|symbol| is_wide(&symbol))
        && others.flat_map(|symbol| symbol.uses()).any(shows_type)
}

/// Whether it may matter that this `int` is signed, or how wide it is.
fn shows_type(mut value: Node) -> bool {
    loop {
        let outer = value.parent();
        let passes_on = match outer.kind() {
            Kind::Parentheses => true,
            Kind::Conditional => value.role() != Role::Condition,
            Kind::Binary if matches!(outer.operator(), "&" | "|" | "^") => *outer.ty() == Scalar::Int.into(),
            Kind::Binary => return !matches!(outer.operator(), "==" | "!=" | "&&" | "||"),
            Kind::Unary => return outer.operator() != "!",
            Kind::Assign => return matches!(outer.operator(), "/=" | "%="),
            Kind::Call => return outer.builtin().is_some(),
            kind => return matches!(kind, Kind::Sizeof | Kind::Typeof | Kind::Generic),
        };
        if !passes_on {
            return false;
        }
        value = outer;
    }
}

/// A driver may link its own function of that signature in place of the program's.
fn calls_own_builtin(call: Node) -> bool {
    let is_alike = |overload: &builtins::Overload| overload.parameters.len() == call.arguments().count();
    matches!(call.callee_target(), Some(Callee::Function(_)))
        && call.callee().is_some_and(|name| builtins::overloads(name.text()).iter().any(is_alike))
}

/// Whether a `double` constant decides a type that the program looks at. Its value is marked in any case.
fn shows_double_type(constant: Node) -> bool {
    let looks_at_type = |outer: Node| match outer.kind() {
        Kind::Sizeof | Kind::Typeof | Kind::Generic => true,
        Kind::Declaration => outer.tokens().next() == Some("__auto_type"),
        Kind::Call => outer.callee().and_then(Node::symbol).is_some_and(|function| {
            function.declarations().any(|declared| declared.declaration.attribute_values("overloadable").is_some())
        }),
        _ => false,
    };
    constant.ty().scalar() == Some(Scalar::Double)
        && constant.float_value().is_some()
        && constant.ancestors().any(looks_at_type)
}

fn widens_bool_to_floats(node: Node) -> bool {
    let is_floats = |ty: &Type| ty.vector().is_some() && ty.is_float();
    let outer = node.parent();
    let is_one_lane = outer.kind() == Kind::Vector && outer.children().filter(|part| part.is_expression()).count() > 1;
    node.is_expression()
        && *node.ty() == Type::Bool
        && !is_one_lane
        && node.role() != Role::Condition
        && outer.kind() != Kind::Call
        && (is_floats(outer.ty()) || node.expected_type().is_some_and(is_floats))
}

fn asks_alignment_of_part(query: Node) -> bool {
    let is_part =
        |subject: Node| matches!(subject.without_parentheses().kind(), Kind::Member | Kind::Index | Kind::Unary);
    query.operator().to_lowercase().contains("alignof") && query.children().any(is_part)
}

/// A compiler fills a struct or an array in any order, and may let a function that returns one build it in place.
fn is_used_in_own_initialiser(name: Node) -> bool {
    if !matches!(name.ty(), Type::Record(_) | Type::Array(..)) || name.role() == Role::Declarator {
        return false;
    }
    let value = name.symbol().filter(|symbol| symbol.is_variable()).and_then(|symbol| symbol.declared().value());
    value.is_some_and(|value| {
        let is_passed = || name.enclosing(Kind::Call).is_some_and(|call| value.contains(call));
        value.contains(name) && name.is_evaluated() && (name.access() == VariableUse::Read || is_passed())
    })
}
