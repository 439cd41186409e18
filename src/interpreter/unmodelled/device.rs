//! Devices that are unlike the one that a run assumes: 64-bit, little-endian, and of the full profile.

use crate::interpreter::{Finding, FindingKind, Target};
use crate::launch::BuildOptions;
use crate::syntax::{Kind, Node, Role, Scalar, Space, Type, VariableUse};

pub(super) fn unlike_the_assumed(functions: &[Node], target: &Target) -> Option<Finding> {
    let nodes = || functions.iter().flat_map(|function| function.subtree());
    if target.is_big_endian {
        return Some(Finding::new(FindingKind::Unsupported, "the device is big-endian, which is not modelled"));
    }
    if let Some(node) = target.is_embedded.then(|| nodes().find(|node| computes_float(*node))).flatten() {
        return Some(Finding::unsupported(node, "the looser arithmetic of the embedded profile is not modelled"));
    }
    let node = target.has_narrow_addresses.then(|| nodes().find(|node| shows_address_width(*node)))??;
    Some(Finding::unsupported(
        node,
        "this may depend on the width of `size_t` or of a pointer, and the device's is 32 bits",
    ))
}

/// A driver that builds what its device does not claim has promised nothing of the result.
pub(super) fn unclaimed_feature(kernel: Node, options: &BuildOptions, target: &Target) -> Option<Finding> {
    if !target.disclaims_version_two || options.language_version() != Some((2, 0)) {
        return None;
    }
    let claimed = target.dialect(&options.with(&BuildOptions::parse("-cl-std=CL3.0")));
    let place = kernel.program().violations(claimed).first()?.node;
    Some(Finding::unsupported(place, "this needs a part of OpenCL C 2.0 that the device does not claim"))
}

fn computes_float(node: Node) -> bool {
    let is_operation =
        matches!(node.kind(), Kind::Binary | Kind::Unary | Kind::Step | Kind::Cast | Kind::Call | Kind::Assign);
    let is_copy = node.is(Kind::Assign, "=") && node.operands().is_some_and(|(left, right)| left.ty() == right.ty());
    is_operation && !is_copy && (node.ty().is_float() || node.children().any(|operand| operand.ty().is_float()))
}

/// Whether this is the first expression in a chain whose type is `size_t` or its like.
fn is_address_sized(node: Node) -> bool {
    let is_declared_so = |name: Node| {
        name.symbol()
            .and_then(|symbol| symbol.declarations().next())
            .is_some_and(|one| one.declaration.is_spelled_address_sized())
    };
    node.ty().scalar().is_some_and(|scalar| scalar.size() == 8 && !scalar.is_float())
        && match node.kind() {
            Kind::Sizeof => true,
            Kind::Call => node.is_query() || node.callee().is_some_and(is_declared_so),
            Kind::Cast => node.child(Role::Type).is_some_and(Node::is_spelled_address_sized),
            Kind::Binary => node.children().all(|operand| operand.ty().element().is_some()),
            Kind::Name | Kind::Index | Kind::Unary => node.base().is_some_and(is_declared_so),
            Kind::Member => node.child(Role::Member).is_some_and(is_declared_so),
            _ => false,
        }
}

/// Whether the value is an id, a size or a small constant, and so the same at both widths.
fn is_small(node: Node) -> bool {
    let is_plain = |node: Node| node.is_query() || node.value().is_some_and(|value| (0..1 << 31).contains(&value));
    let variable = node.symbol().filter(|symbol| symbol.is_variable() && symbol.is_unchanging());
    is_plain(variable.and_then(|variable| variable.initial_value()).unwrap_or(node))
}

fn shows_address_width(node: Node) -> bool {
    // Such an object has another size, and so moves all that follows it.
    let holds_address = |ty: &Type| ty.element().is_some_and(Type::is_pointer) || ty.is_pointer();
    match node.kind() {
        Kind::Sizeof
            if node.children().any(|subject| {
                holds_address(subject.ty())
                    || matches!(subject.ty().innermost(), Type::Record(_))
                    || subject.is_spelled_address_sized()
                    || is_address_sized(subject)
            }) =>
        {
            true
        }
        Kind::Index | Kind::Member | Kind::Unary
            if node.qualifiers().space == Space::Global && (node.ty().is_pointer() || is_address_sized(node)) =>
        {
            true
        }
        _ => node.is_expression() && is_address_sized(node) && node.access() == VariableUse::Read && has_observer(node),
    }
}

/// Follows a value outward. Sums, products and masks agree in their low 32 bits at both widths, so such a value is
/// safe as an index or once it is narrowed.
fn has_observer(mut node: Node) -> bool {
    let mut is_same = is_small(node);
    loop {
        let outer = node.parent();
        let is_narrow = |ty: &Type| ty.scalar().is_some_and(|scalar| scalar <= Scalar::Uint) && *ty != Type::Bool;
        let other = outer.operands().map(|(left, right)| if left == node { right } else { left });
        let is_wide = |other: Node| other.ty().scalar() > Some(Scalar::Uint) && !other.subtree().any(is_address_sized);
        match outer.kind() {
            Kind::Parentheses => {}
            Kind::Unary if outer.operator() != "!" => is_same = false,
            Kind::Conditional if node.role() != Role::Condition => is_same = false,
            Kind::Index => return false,
            Kind::Binary | Kind::Assign if outer.ty().is_pointer() => return false,
            Kind::Binary if other.is_some_and(is_wide) => return !is_same || outer.ty().is_integer(),
            Kind::Binary => match outer.operator() {
                "+" | "-" | "*" | "|" | "^" => is_same = false,
                "&" => is_same |= other.is_some_and(is_small),
                "<<" if other.and_then(Node::value).is_some_and(|count| count < 32) => is_same = false,
                "/" | "%" | ">>" if is_same && other.is_some_and(is_small) => {}
                _ => return !is_same || !matches!(outer.precedence(), 4 | 5 | 9 | 10),
            },
            Kind::Initialised if outer.parent().is_spelled_address_sized() => return false,
            Kind::Assign if other.is_some_and(is_address_sized) => {
                return !matches!(outer.operator(), "=" | "+=" | "-=" | "*=");
            }
            Kind::Assign if is_narrow(outer.ty()) && matches!(outer.operator(), "=" | "+=" | "-=") => return false,
            Kind::Assign if outer.operator() != "=" => return true,
            _ => return !is_same && !node.expected_type().is_some_and(is_narrow),
        }
        node = outer;
    }
}
