//! Promises to the compiler that a run does not check.

use crate::interpreter::{Finding, Outputs};
use crate::launch::{Arg, Call};
use crate::syntax::{Kind, Node, Role, Symbol};

fn parameter(kernel: Node<'_>, index: usize) -> Option<Symbol<'_>> {
    kernel.parameters().get(index)?.declared_symbol()
}

/// `nonnull` and `[static N]` let a compiler drop a test for null, and load early.
pub(super) fn on_parameters(functions: &[Node]) -> Option<Finding> {
    let symbols = functions.iter().filter_map(|function| function.declared_symbol());
    symbols.flat_map(Symbol::declarations).find_map(|declared| {
        let body = declared.declaration.child(Role::Body);
        let mut head = declared.declaration.subtree().filter(|node| !body.is_some_and(|body| body.contains(*node)));
        head.find_map(|node| {
            let has = |word: &str| node.tokens().any(|token| token.trim_matches('_') == word);
            match node.kind() {
                Kind::Attribute if has("nonnull") => Some(Finding::unsupported(node, "`nonnull` is not checked")),
                Kind::ArrayOf if has("static") => Some(Finding::unsupported(node, "`[static N]` is not checked")),
                _ => None,
            }
        })
    })
}

/// A run follows a `restrict` pointer only from the value that it is declared with, and only in a plain variable.
pub(super) fn untracked_restrict(functions: &[Node]) -> Option<Finding> {
    let is_untracked = |node: &Node| match node.kind() {
        Kind::Name => node.symbol().is_some_and(|symbol| symbol.is_variable() && symbol.is_reseated_by(*node)),
        Kind::Member | Kind::Index => true,
        _ => false,
    };
    let nodes = functions.iter().flat_map(|function| function.subtree());
    let node = nodes.filter(|node| node.qualifiers().is_restrict && node.ty().is_pointer()).find(is_untracked)?;
    let message = "`restrict` is not checked for a pointer that is assigned to, or that lies in a struct or an array";
    Some(Finding::unsupported(node, message))
}

/// A run holds each work-item to `restrict` by itself. One item may still reach what another changes.
pub(super) fn restrict_on_shared_buffer(kernel: Node, call: &Call, outputs: &Outputs) -> Option<Finding> {
    let has_changed = |arg: usize| {
        outputs.memories.get(arg).and_then(Option::as_ref).is_some_and(|memory| *memory.bytes() != *memory.input.bytes)
    };
    let shared = call.args.iter().enumerate().filter_map(|(index, arg)| match arg {
        Arg::SameAs(owner) if has_changed(*owner) && call.range.items() > 1 => Some([*owner, index]),
        _ => None,
    });
    let mut parameters = shared.flatten().filter_map(|index| parameter(kernel, index));
    let restricted = parameters.find(|parameter| parameter.qualifiers().is_restrict)?;
    let message = format!(
        "`{}` is `restrict`, and shares a buffer that changes with another argument; that is not checked between work-items",
        restricted.name()
    );
    Some(Finding::unsupported(restricted.declared().name, message))
}
