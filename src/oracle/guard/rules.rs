//! Rules on the tree, for undefined behaviour that leaves no trace when it runs.

use std::collections::HashSet;

use super::findings::{Doubt, Fault, FaultKind, Gap, Inspection};
use crate::case::Case;
use crate::syntax::{Access, Declared, Kind, Node, Role, Scalar, Space, Symbol, SymbolKind, Type};

pub(super) fn lines(case: &Case) -> impl Fn(Node) -> usize + use<> {
    let ends: Vec<usize> = case.source().match_indices('\n').map(|(at, _)| at).collect();
    move |node| 1 + ends.partition_point(|&end| end < node.span().start)
}

pub(super) fn apply(case: &Case, found: &mut Inspection) {
    let line = lines(case);
    found.gaps.extend(case.program().has_macros().then_some(Gap::Unexpanded));
    for node in case.program().nodes().filter(|node| node.is_expression()) {
        if let Some(what) = write_to_constant(node).or_else(|| empty_conditional(node)) {
            found.faults.push(Fault {
                kind: FaultKind::Warning,
                what: what.into(),
                line: Some(line(node)),
                item: None,
            });
        }
        let doubts = [pun(node), escaping_address(node), unsequenced(node)];
        found.doubts.extend(doubts.into_iter().flatten().map(|what| Doubt { what, line: line(node) }));
    }
}

/// A file often holds many kernels, and a flaw in code that this one cannot reach is not its fault.
pub(super) fn forget_unreachable(case: &Case, found: &mut Inspection) {
    let Some(kernel) = case.kernel().filter(|_| case.program().errors() == 0) else { return };
    let line = lines(case);
    let lines_of = |function: Node| line(function)..=line(function) + function.text().matches('\n').count();
    let mut unreachable: HashSet<usize> = case.program().all(Kind::Function).flat_map(lines_of).collect();
    for reachable in kernel.reachable_functions().into_iter().flat_map(lines_of) {
        unreachable.remove(&reachable);
    }
    found
        .faults
        .retain(|fault| fault.kind != FaultKind::Warning || fault.line.is_none_or(|line| !unreachable.contains(&line)));
    found.doubts.retain(|doubt| !unreachable.contains(&doubt.line));
    found.gaps.retain(|gap| !matches!(gap, Gap::UncheckedOperation(line) if unreachable.contains(line)));
}

/// The variables inside functions that have no initial value.
pub(super) fn unset_declarations(case: &Case) -> impl Iterator<Item = Declared<'_>> {
    let variables =
        case.program().symbols_of(SymbolKind::Variable).filter(|variable| variable.scope().kind() != Kind::Unit);
    variables.map(Symbol::declared).filter(|declared| declared.value().is_none())
}

/// Without Oclgrind, nothing sees a read of one of these. So a reduction must at least not add any.
pub(super) fn unset_variables(case: &Case) -> Vec<Doubt> {
    let line = lines(case);
    let doubt = |declared: Declared| Doubt { what: "a variable has no initial value", line: line(declared.name) };
    unset_declarations(case).map(doubt).collect()
}

/// A store whose address is, through casts, that of a `const` or `constant` variable.
fn write_to_constant(store: Node) -> Option<&'static str> {
    let name = store.target()?.base()?;
    let variable = name.symbol().filter(|variable| variable.is_variable() && !variable.ty().is_pointer())?;
    let declaration = variable.declared().declaration;
    let is_constant = declaration.has_qualifier("const") || declaration.space() == Space::Constant;
    let holds_no_pointers = variable.ty().element().unwrap_or(variable.ty()).number().is_some();
    (is_constant && holds_no_pointers && name.access() == Access::Address)
        .then_some("write to a const or constant object through a cast")
}

fn empty_conditional(node: Node) -> Option<&'static str> {
    (node.kind() == Kind::Conditional && node.child(Role::Then).is_none())
        .then_some("`?:` without a middle operand is not OpenCL C")
}

fn pun(node: Node) -> Option<&'static str> {
    let (from, to) = (node.ty(), node.expected_type()?);
    let Type::Pointer(target, _) = to else { return None };
    let Some(source) = from.element() else {
        return (from.number().is_some() && node.value() != Some(0))
            .then_some("an integer is cast to a pointer, and what that points to cannot be checked");
    };
    // Signedness and vector width make no difference to aliasing, and bytes may alias anything.
    let class = |ty: &Type| match ty.innermost() {
        Type::Number(number) if !number.scalar.is_float() => Type::from(number.unsigned().scalar),
        Type::Number(number) => number.scalar.into(),
        other => other.clone(),
    };
    let (source, target) = (class(source), class(target));
    let is_harmless = source == target
        || [&source, &target].contains(&&Scalar::Uchar.into())
        || target == Type::Void
        || node.text() == "NULL";
    (!is_harmless).then_some("a pointer is cast to another type: access through both breaks the aliasing rules")
}

/// `{ int x; p = &x; }`, where `p` lives longer than `x`.
fn escaping_address(store: Node) -> Option<&'static str> {
    let (target, value) = store.operands().filter(|_| store.kind() == Kind::Assign && store.ty().is_pointer())?;
    let name = value.base().filter(|name| name.access() == Access::Address && !name.ty().is_pointer())?;
    let block = name.symbol().filter(|variable| variable.kind() == SymbolKind::Variable)?.scope();
    let is_inner =
        block.is_statement() && !target.variable().is_some_and(|pointer| block.contains(pointer.declared().name));
    is_inner.then_some("the address of a variable is kept past the end of its block")
}

/// Operands that may be evaluated in either order, where one changes through a pointer what another may use.
fn unsequenced(node: Node) -> Option<&'static str> {
    let is_unordered = match node.kind() {
        Kind::Binary => !matches!(node.operator(), "&&" | "||"),
        Kind::Call | Kind::Index | Kind::Vector => true,
        Kind::Assign => node.operator() != "=",
        _ => false,
    };
    let operands: Vec<Node> = node.children().filter(|operand| is_unordered && operand.is_expression()).collect();
    // Passing over huge operands keeps a long chain linear.
    let small = |operand: &&Node| operand.token_count() < 2000;
    let clashes = |changing: &Node| {
        let changed = changed_through_pointers(*changing);
        let is_touched = |name: Node| {
            name.symbol().is_some_and(|used| {
                let is_reachable = || used.is_variable() && used.uses().any(|other| other.access() == Access::Address);
                changed.iter().any(|root| {
                    *root == used || (matches!(root.ty(), Type::Pointer(_, to) if matches!(to.space, Space::Private | Space::Generic)) && is_reachable())
                })
            }) && !is_only_an_address(name, node)
        };
        !changed.is_empty()
            && operands.iter().filter(|other| *other != changing).any(|other| other.all(Kind::Name).any(is_touched))
    };
    (operands.len() > 1 && operands.iter().filter(small).any(clashes))
        .then_some("operands whose order is unspecified may change and use the same object")
}

/// The pointers stored through, and the pointers and variables handed to a function that stores.
fn changed_through_pointers(operand: Node<'_>) -> Vec<Symbol<'_>> {
    let stored = operand.subtree().filter_map(Node::target).filter(|target| target.variable().is_none());
    let calls = operand.all(Kind::Call).filter(|call| call.builtin().is_none() && !call.is_pure());
    let is_writable = |argument: &Node| {
        argument.ty().element().is_some()
            && argument
                .base()
                .and_then(Node::symbol)
                .is_some_and(|root| root.is_variable() && !root.declared().declaration.has_qualifier("const"))
    };
    stored
        .chain(calls.flat_map(Node::arguments).filter(is_writable))
        .filter_map(|place| place.base()?.symbol())
        .collect()
}

/// `p` or `&x` as a whole argument of the outer call reads nothing that a sibling could change.
fn is_only_an_address(name: Node, outer: Node) -> bool {
    outer.arguments().any(|argument| argument.ty().element().is_some() && argument.base() == Some(name))
}
