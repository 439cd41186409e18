//! Edits that often make a compiler's bug go away.

use crate::case::{Case, Edit};
use crate::syntax::{Declared, Kind, Role, Space, SymbolKind, VariableUse};

pub(super) type Rewrite = fn(&Case) -> Edit;

/// Edits that keep the meaning.
pub(super) const EDITS: [(&str, Rewrite); 3] = [
    ("making the private variables `volatile`", volatile),
    ("marking the functions `noinline`", noinline),
    ("`#pragma unroll 1` on the loops", no_unrolling),
];

fn volatile(case: &Case) -> Edit {
    let declarations = case.program().nodes().filter(|node| {
        matches!(node.kind(), Kind::Declaration | Kind::Parameter) && node.enclosing(Kind::Function).is_some()
    });
    let is_plain = |declared: Declared| {
        declared.name.ty().number().is_some()
            && declared
                .name
                .symbol()
                .is_some_and(|symbol| symbol.uses().all(|name| name.access() != VariableUse::Address))
    };
    let plain = declarations.filter(|node| {
        node.space() == Space::Private
            && !node.has_qualifier("volatile")
            && node.declared().count() > 0
            && node.declared().all(is_plain)
    });
    plain.map(|declaration| Edit::new().insert(declaration.span().start, "volatile")).collect()
}

fn noinline(case: &Case) -> Edit {
    let helpers = case
        .program()
        .symbols_of(SymbolKind::Function)
        .filter_map(|function| function.definition())
        .filter(|function| !function.has_qualifier("kernel"));
    helpers.map(|function| Edit::new().insert(function.span().start, "__attribute__((noinline))")).collect()
}

fn no_unrolling(case: &Case) -> Edit {
    let pragmas = case
        .program()
        .directives()
        .iter()
        .filter(|span| case.source()[(*span).clone()].contains("unroll"))
        .map(|span| Edit::new().delete(span.clone()));
    let loops = case
        .program()
        .nodes()
        .filter(|node| node.is_loop() && (node.role() != Role::Body || node.parent().kind() != Kind::Attributed));
    pragmas.chain(loops.map(|repeated| Edit::new().insert(repeated.span().start, "\n#pragma unroll 1\n"))).collect()
}
