//! Removes the functions, types and constants that the kernel cannot reach, and needless prototypes.
//!
//! `int f() {…} int g() {…} kernel void k() { g(); }` → `int g() {…} kernel void k() { g(); }`

use crate::case::Edit;
use crate::passes::Subject;
use crate::syntax::{Kind, Node, Role, SymbolKind};

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let items: Vec<Node> = subject.program.root().children().collect();
    let item_of = |node: Node| items.partition_point(|item| item.id() <= node.id()) - 1;
    let mut pending: Vec<usize> = roots(subject, &items).into_iter().map(item_of).collect();
    let mut reached = vec![false; items.len()];
    while let Some(item) = pending.pop() {
        if !std::mem::replace(&mut reached[item], true) {
            let declarations = items[item].mentions().flat_map(|symbol| symbol.declarations());
            pending.extend(declarations.map(|declared| item_of(declared.name)).filter(|&other| !reached[other]));
        }
    }
    let removable = items.iter().zip(reached).filter(|(item, reached)| !reached || is_needless_prototype(**item));
    removable.rev().map(|(item, _)| Edit::new().delete(item.span())).collect()
}

fn roots<'a>(subject: &Subject<'a>, items: &[Node<'a>]) -> Vec<Node<'a>> {
    let mut roots: Vec<Node> = match subject.kernel.or(subject.program.function("main")) {
        Some(entry) => vec![entry],
        None if subject.launch.call.is_some() => items.to_vec(),
        None => subject.program.kernels().collect(),
    };
    if roots.is_empty() {
        roots.extend(items.iter().filter(|item| item.kind() == Kind::Function));
    }
    roots.extend(items.iter().filter(|item| item.is_opaque()));
    roots
}

fn is_needless_prototype(item: Node) -> bool {
    let function =
        item.declared_symbol().filter(|symbol| symbol.kind() == SymbolKind::Function && !symbol.is_overloaded());
    item.kind() == Kind::Declaration
        && item.children_as(Role::Declarator).count() == 1
        && function.is_some_and(|function| {
            function.definition().is_some_and(|body| function.uses().all(|name| name.id() > body.id()))
        })
}

#[test]
fn keeps_what_the_kernel_needs() {
    use crate::passes::testing::*;
    let rest = "typedef int T; T g() { return 1; } kernel void k() { g(); }";
    offers(propose, &format!("int f() {{ return 0; }} {rest}"), rest);
    offers(propose, &format!("int g(); {rest}"), rest);
    offers_nothing(propose, "enum { A }; int g(); kernel void k() { g(A); } int g() { return 1; }");
}
