//! Promises to the compiler that a run does not check.

use crate::interpreter::Finding;
use crate::launch::Call;
use crate::syntax::builtins::Semantics;
use crate::syntax::{Callee, Kind, Node, Role, Space, SymbolKind, Type, VariableUse};

/// Attributes and qualifiers that the type checker accepts, and that may change what a kernel means.
const UNCHECKED: [&str; 5] =
    ["Atomic", "noescape", "noconvergent", "max_global_work_dim", "intel_reqd_workgroup_walk_order"];

fn nodes<'a>(functions: &[Node<'a>]) -> impl Iterator<Item = Node<'a>> {
    functions.iter().flat_map(|function| function.subtree())
}

pub(super) fn unchecked_words(functions: &[Node]) -> Option<Finding> {
    let prototypes = functions.iter().flat_map(|function| function.with_prototypes().skip(1));
    let prototypes = prototypes.map(|declared| declared.declaration).filter(|whole| whole.kind() != Kind::Function);
    nodes(functions).chain(prototypes.flat_map(Node::subtree)).find_map(|node| {
        let word = || node.text().trim_matches('_');
        let is_unchecked = match node.kind() {
            Kind::Name => node.parent().kind() == Kind::Attribute && UNCHECKED.contains(&word()),
            // Only a constant length can be held against an argument.
            Kind::ArrayOf if node.tokens().any(|token| token == "static") => node.child(Role::Size)?.value().is_none(),
            Kind::Qualifier => UNCHECKED.contains(&word()),
            _ => false,
        };
        is_unchecked.then(|| Finding::unsupported(node, format!("what `{}` promises is not checked", node.text())))
    })
}

/// Two vendors' attributes bound the size of a group, and their compilers rely on that.
pub(super) fn on_group_size(kernel: Node, call: &Call) -> Option<Finding> {
    let items = call.range.local.as_ref().map(|sizes| sizes.iter().product::<usize>() as i128);
    let (name, allowed) = match kernel.attribute_values("amdgpu_flat_work_group_size").as_deref() {
        Some(&[least, most]) if most > 0 => ("amdgpu_flat_work_group_size", least..=most),
        _ => {
            let sizes = kernel.attribute_values("max_work_group_size")?;
            ("max_work_group_size", 1..=sizes.into_iter().fold(1, i128::saturating_mul))
        }
    };
    let message = format!("the launch may break the promise of `{name}`");
    let place = kernel.signature().unwrap_or(kernel);
    items.is_none_or(|items| !allowed.contains(&items)).then(|| Finding::unsupported(place, message))
}

fn restrict_pointers<'a>(functions: &[Node<'a>]) -> impl Iterator<Item = Node<'a>> {
    nodes(functions).filter(|node| node.is_expression() && node.qualifiers().is_restrict && node.ty().is_pointer())
}

/// A run follows a `restrict` pointer only in a plain variable, and a parameter only from the value that it is given.
pub(super) fn untracked_restrict(functions: &[Node]) -> Option<Finding> {
    let is_untracked = |node: &Node| match (node.kind(), node.symbol()) {
        (Kind::Name, Some(symbol)) => {
            let is_reseated = symbol.kind() == SymbolKind::Parameter && symbol.is_reseated_by(*node);
            is_reseated || symbol.is_static() || node.access() == VariableUse::Address
        }
        (kind, _) => matches!(kind, Kind::Member | Kind::Index | Kind::Unary),
    };
    let node = restrict_pointers(functions).find(is_untracked)?;
    let message = "`restrict` is not checked for a parameter that is assigned to, or for a pointer that lies in memory";
    Some(Finding::unsupported(node, message))
}

/// A run holds each work-item to the `restrict` of its own pointers. Across a barrier, another item may change what
/// one of them reaches, and compilers do move loads over the barrier then.
pub(super) fn restrict_across_barrier(functions: &[Node]) -> Option<Finding> {
    let fences = |call: Node, flag: i128| {
        let is_barrier = |semantics| matches!(semantics, Semantics::Barrier | Semantics::SubGroupBarrier);
        matches!(call.callee_target(), Some(Callee::Builtin(overload)) if is_barrier(overload.semantics))
            && call.arguments().next().and_then(Node::value).is_none_or(|flags| flags & flag != 0)
    };
    functions.iter().find_map(|function| {
        let is_exposed = |node: &Node| {
            let Type::Pointer(_, pointee) = node.ty() else { return false };
            let is_argument = node.symbol().is_some_and(|symbol| symbol.kind() == SymbolKind::Parameter)
                && function.has_qualifier("kernel");
            let flag = match pointee.space {
                Space::Local => 1,
                Space::Global if !pointee.is_const => 2,
                _ => return false,
            };
            !is_argument && nodes(&function.reachable_functions()).any(|call| fences(call, flag))
        };
        let mut pointers: Vec<Node> = restrict_pointers(&[*function]).collect();
        pointers.sort_by_key(|name| name.symbol().map(|symbol| symbol.index()));
        pointers.dedup_by_key(|name| name.symbol().map(|symbol| symbol.index()));
        let node = pointers.into_iter().find(is_exposed)?;
        Some(Finding::unsupported(node, "`restrict` is not checked between the work-items that meet at a barrier"))
    })
}

/// What a pointer's type says of its object, and a run cannot follow once a conversion has dropped it.
pub(super) fn lost_in_conversion(functions: &[Node]) -> Option<Finding> {
    let is_exposed_volatile = |node: Node| {
        node.is_expression()
            && node.qualifiers().is_volatile
            && node.variable().is_some()
            && node.access() == VariableUse::Address
    };
    let has_volatile = nodes(functions).any(is_exposed_volatile);
    let mut found = None;
    let mut visit = |value: Node, to: &Type| {
        let (Type::Pointer(given, has), Type::Pointer(wanted, keeps)) = (&value.value_type(), to) else { return };
        let inner = given.element().zip(wanted.element()).filter(|_| given.is_pointer() && wanted.is_pointer());
        let is_compound = |ty: &Type| ty.number().is_none() && *ty != Type::Void;
        let message = if has_volatile && has.is_volatile && !keeps.is_volatile && !goes_to_builtin(value) {
            "it is not checked whether a `volatile` object is accessed through this pointer, which drops `volatile`"
        } else if inner.is_some_and(|(one, other)| is_compound(one) && is_compound(other) && !one.is_like(other)) {
            "aliasing is not checked between pointers to different structs, arrays or pointers"
        } else {
            return;
        };
        found.get_or_insert_with(|| Finding::unsupported(value, message));
    };
    for function in functions {
        for node in function.subtree() {
            node.visit_conversions(function.result_type(), &mut visit);
            if let Some(operand) = node.child(Role::Operand).filter(|_| node.kind() == Kind::Cast) {
                visit(operand, node.ty());
            }
        }
    }
    found
}

/// The vector loads and stores take no `volatile` pointer, and are defined by the bytes that they move.
fn goes_to_builtin(pointer: Node) -> bool {
    let passes_on =
        |outer: &Node| matches!(outer.kind(), Kind::Cast | Kind::Parentheses | Kind::Binary) && outer.ty().is_pointer();
    let user = pointer.ancestors().filter(|outer| *outer != pointer).find(|outer| !passes_on(outer));
    user.and_then(Node::builtin).is_some_and(|name| name.starts_with("vload") || name.starts_with("vstore"))
}
