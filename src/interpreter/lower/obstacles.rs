//! Where a run must stop although the tree has types: the checker met something there that it does not know.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::syntax::{Kind, Node, Role, Type};

/// The flaw that stands in the way of each statement or function that has one.
pub(super) fn obstacles(kernel: Node<'_>) -> FxHashMap<usize, Node<'_>> {
    let mut found = FxHashMap::default();
    let mut passed = FxHashSet::default();
    for flaw in kernel.program().flaws().map(|flaw| flaw.node) {
        // The lowering meets these by itself, and can go past some.
        if *flaw.ty() == Type::Unknown && (flaw.is_expression() || flaw.kind() == Kind::Opaque) {
            continue;
        }
        let mut around = std::iter::once(flaw).chain(flaw.ancestors()).take_while(|outer| passed.insert(outer.id()));
        let holder = match around.find(|outer| outer.is_statement() || outer.parent().kind() == Kind::Unit) {
            // Calls may have gone to the wrong overload.
            _ if flaw.role() == Role::Declarator && matches!(flaw.ty(), Type::Function(_)) => kernel,
            Some(case) if case.kind() == Kind::Case => case.jump_target().unwrap_or(case),
            Some(holder) if holder.is_statement() || holder.kind() == Kind::Function => holder,
            Some(item) if flaw.kind() == Kind::Attribute && is_used(item) => kernel,
            _ => continue,
        };
        found.entry(holder.id()).or_insert(flaw);
    }
    found
}

fn is_used(declaration: Node) -> bool {
    let mut symbols = declaration.declared().filter_map(|declared| declared.name.symbol()).peekable();
    symbols.peek().is_none() || symbols.any(|symbol| symbol.uses().len() > 0)
}
